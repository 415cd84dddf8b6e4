"""A status line on the terminal, for work that takes more than a moment."""

from __future__ import annotations

import os
import stat
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TextIO

from rich.cells import set_cell_size

import queuety
from queuety import words
from queuety_tui.text import printable

_QUIET_SECONDS = 0.4
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
# After these audit events, a prompt or another process may write to the terminal without our seeing it.
_TAKES_THE_TERMINAL = frozenset(
    {"builtins.input", "subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "queuety.lend_terminal"}
)


class Progress:
    """Shows `describe()` on standard error once the terminal has been quiet, and gets out of any text's way.

    Nothing shows if `results`, standard output by default, is a pipe: its reader may be using the terminal.
    """

    def __init__(self, describe: Callable[[], str], results: TextIO | None = None) -> None:
        self._describe = describe
        self._results = results
        self._mutex = threading.RLock()
        self._done = threading.Event()
        self._watches = ExitStack()
        self._began = self._last_text = time.monotonic()
        self._shown = False
        self._half_line = False
        self._lent = False

    def __enter__(self) -> Progress:
        piped = stat.S_ISFIFO(os.fstat(self._results.fileno() if self._results else 1).st_mode)
        if os.isatty(2) and not piped and os.environ.get("TERM") != "dumb":
            for stream in (sys.__stdout__, sys.__stderr__, self._results):
                with suppress(ValueError):  # The script has closed or detached it.
                    if stream and stream.isatty():
                        self._watch(getattr(stream.buffer, "raw", stream.buffer))
            sys.addaudithook(self._notice)
            os.register_at_fork(after_in_child=self._leave_to_parent)
            threading.Thread(target=self._draw, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._clear()
        self._watches.close()

    def restart(self) -> None:
        """The work has moved on to its next piece."""
        self._began, self._lent = time.monotonic(), False

    def _clear(self) -> None:
        with self._mutex:
            self._last_text = time.monotonic()
            if self._shown:
                self._shown = False
                _paint("")

    def _watch(self, file: Any) -> None:
        """Replacing `sys.stderr` would miss a logging handler that already holds it, so this goes underneath."""
        original = file.write

        def write(data: bytes) -> Any:
            with self._mutex:
                self._clear()
                self._half_line = data[-1:] != b"\n" if data else self._half_line
                return original(data)

        file.write = write
        self._watches.callback(delattr, file, "write")

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _TAKES_THE_TERMINAL or (event == "open" and arguments[0] == "/dev/tty"):
            self._lent = True
            self._clear()

    def _leave_to_parent(self) -> None:
        self._mutex, self._shown = threading.RLock(), False

    def _draw(self) -> None:
        while not self._done.wait(0.1):
            with self._mutex:
                now = time.monotonic()
                if now - self._last_text < _QUIET_SECONDS or self._half_line or self._lent or self._done.is_set():
                    continue
                took = f"  {words.duration(now - self._began)}" if now - self._began >= _QUIET_SECONDS else ""
                _paint(f"{_SPINNER[int(now * 10) % 10]} {printable(self._describe())}{took}")
                self._shown = True


def _paint(line: str) -> None:
    with suppress(OSError):  # The terminal has gone away.
        fitted = set_cell_size(line, (os.get_terminal_size(2).columns or 80) - 1).rstrip()
        os.write(2, f"{fitted}\x1b[K\r".encode(os.device_encoding(2) or "ascii", "replace"))


def load(file: str | Path) -> queuety.Run:
    """`queuety.load`, with progress shown for a large export."""
    done = [0.0]
    with Progress(lambda: f"Reading {file}: {done[0]:.0%}"):
        return queuety.load(file, lambda fraction: done.__setitem__(0, fraction))
