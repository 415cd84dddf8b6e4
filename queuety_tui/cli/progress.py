"""A status line on the terminal, for work that takes more than a moment."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from rich.cells import set_cell_size

import queuety
from queuety import words
from queuety_tui.text import printable

_QUIET_SECONDS = 0.4
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Progress:
    """Shows `describe()` on standard error, if that is a terminal, and gets out of any other text's way."""

    def __init__(self, describe: Callable[[], str]) -> None:
        self._describe = describe
        self._terminal = sys.stderr
        self._mutex = threading.RLock()
        self._done = threading.Event()
        self._since = time.monotonic()
        self._shown = False
        self._held = False  # A prompt, or half a line of the user's, is on the screen.

    def __enter__(self) -> Progress:
        self._streams = sys.stdout, sys.stderr
        if self._terminal.isatty():
            sys.stdout, sys.stderr = (_Clearing(each, self) if each.isatty() else each for each in self._streams)
            sys.addaudithook(self._notice_prompt)
            os.register_at_fork(after_in_child=self._leave_to_parent)
            threading.Thread(target=self._draw, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self.clear()
        if self._terminal.isatty():
            sys.stdout, sys.stderr = self._streams

    def restart(self) -> None:
        """The work has moved on to its next piece."""
        self._since = time.monotonic()
        self._held = False
        if self._shown:
            self.clear()

    def clear(self, *, hold: bool = False) -> None:
        with self._mutex:
            self._held = hold
            if self._shown:
                self._shown = False
                self._terminal.write("\x1b[K")
                self._terminal.flush()

    def _notice_prompt(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "builtins.input" or (event == "open" and arguments[0] == "/dev/tty"):
            self.clear(hold=True)

    def _leave_to_parent(self) -> None:
        self._mutex, self._shown = threading.RLock(), False

    def _draw(self) -> None:
        while not self._done.wait(0.1):
            elapsed = time.monotonic() - self._since
            with self._mutex:
                if elapsed < _QUIET_SECONDS or self._held or self._done.is_set():
                    continue
                line = f"{_SPINNER[int(elapsed * 10) % 10]} {printable(self._describe())}  {words.duration(elapsed)}"
                width = (os.get_terminal_size(self._terminal.fileno()).columns or 80) - 1
                # The cursor is left at the line's start, so a subprocess's text overwrites it.
                self._terminal.write(f"{set_cell_size(line, width).rstrip()}\x1b[K\r")
                self._terminal.flush()
                self._shown = True


class _Clearing:
    def __init__(self, stream: TextIO, progress: Progress) -> None:
        self._stream = stream
        self._progress = progress

    def write(self, text: str) -> int:
        with self._progress._mutex:
            count = 0
            if text != "":
                self._progress.clear(hold=text[-1:] != "\n")
                count = self._stream.write(text)
            return count

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def load(file: str | Path) -> queuety.Run:
    """`queuety.load`, with progress shown for a large export."""
    done = [0.0]
    with Progress(lambda: f"Reading {file}: {done[0]:.0%}"):
        return queuety.load(file, lambda fraction: done.__setitem__(0, fraction))
