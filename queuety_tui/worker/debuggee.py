"""The worker's one seam. It debugs a workflow or a script, and the debugger says the same things to either.

A debuggee answers `Load` with `Ready`, once the recording has its spec. It answers `Execute` with `Stopped`, having
gone on from the end of the command's branch, wherever it stood before. It answers `Swap` with `Swapped`.
"""

from abc import ABC, abstractmethod
from types import CodeType

from queuety import QueuetyError
from queuety_tui.launch.protocol import Ending, Load, Swap, Swapped
from queuety_tui.launch.script import ForkEnded, user_traceback
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.imports import watch_imports
from queuety_tui.worker.runtime import WorkerRuntime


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
