"""The worker's one seam. It debugs a workflow or a script, and the debugger says the same things to either.

A debuggee answers `Load` with `Ready`, once the recording has its spec. It answers `Execute` with `Stopped`, having
gone on from the end of the command's branch, wherever it stood before. It answers `Swap` with `Swapped`.
"""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from queuety import QueuetyError
from queuety.runtime import is_users_file
from queuety_tui.launch.protocol import Ending, Load, Swap, Swapped
from queuety_tui.launch.script import OUR_FOLDERS, ForkEnded, user_traceback
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.runtime import WorkerRuntime


def watch_imports(script: str, loaded: Callable[[CodeType, bytes], None]) -> None:
    """`loaded` is given a local file's code and source, just before it runs. `script` counts wherever it is."""
    pid = os.getpid()
    cached_code = SourceFileLoader.get_code
    compiled: dict[str, bytes] = {}

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        """A save of the same size within one second would otherwise run a stale `.pyc`."""
        if not _is_local(loader.path):
            return cached_code(loader, fullname)
        source = compiled[loader.path] = loader.get_data(loader.path)
        return loader.source_to_code(source, loader.path)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        """Every way of loading ends in `exec`: an import hook, `runpy`, or the user's own call."""
        if event == "exec" and isinstance(code := arguments[0], CodeType) and os.getpid() == pid:
            file = code.co_filename
            if file == script or _is_local(file):
                with suppress(OSError):
                    loaded(code, compiled.pop(file) if file in compiled else Path(file).read_bytes())

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    sys.addaudithook(audit)


def _is_local(file: str) -> bool:
    return file.lower().endswith((".py", ".pyw")) and is_users_file(file) and not file.startswith(OUR_FOLDERS)


class Quit(SystemExit):
    """Raised into the user's code when the debugger quits or restarts, so that it unwinds."""


class Debuggee(ABC):
    def __init__(self, channel: Channel, load: Load, runtime: WorkerRuntime) -> None:
        self._channel = channel
        self._load = load
        self._runtime = runtime
        self._file = load.launch.file.absolute()  # Now, since the user's code may change the working folder.
        self._why_left = ""  # It is set if the user's code left the run of its own accord.

    @abstractmethod
    def serve(self) -> None:
        """Obey the debugger until it quits, or the user's program is over."""

    @abstractmethod
    def swap(self, command: Swap) -> Swapped:
        """Take in saved files. No step runs."""

    @abstractmethod
    def note_loaded(self, code: CodeType, source: bytes) -> None:
        """One of the user's files is about to run."""

    def main(self) -> None:
        self._channel.swap = self._swap
        watch_imports(str(self._file), self.note_loaded)
        problem = ""
        try:
            self.serve()
        except ForkEnded:
            raise
        except Quit:
            pass
        except SystemExit as error:
            problem = f"The script exited with {error.code!r}." if error.code else ""
        except QueuetyError as error:
            problem = str(error)
        except BaseException as error:
            problem = user_traceback(error)
        self._runtime.relay.flush()
        self._runtime.handoff.give_back()
        self._channel.send(Ending(f"{self._why_left}\n{problem}".strip()))

    def _swap(self, command: Swap) -> Swapped:
        self._runtime.stopping.conditions.evaluator.close()
        return self.swap(command)
