"""A status line on the terminal, for work that takes more than a moment.

The line has the terminal's last row to itself, outside the region that scrolls. So whatever else is
written, by a step, a subprocess or a prompt, never meets it, and nothing needs to be watched.
"""

from __future__ import annotations

import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from rich.cells import set_cell_size

import queuety
from queuety import words
from queuety.recording import Recording
from queuety_tui.common.masking import SEARCHING, Masking
from queuety_tui.common.processes import Watchdog
from queuety_tui.common.text import printable

_QUIET_SECONDS = 0.4
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SAVE_CURSOR = "\x1b7"
_RESTORE_CURSOR = "\x1b8"
_MAKE_ROOM = "\x1bD\x1b[A"  # Down and up again, which scrolls only if the cursor is on the last row.
_CLEAR_LAST_ROW = "\x1b[9999;1H\x1b[K"
_GIVE_BACK = f"{_SAVE_CURSOR}\x1b[r{_CLEAR_LAST_ROW}{_RESTORE_CURSOR}"


class Progress:
    """Shows `describe()` on standard error, once the work has gone on for a moment.

    Nothing shows if `results`, standard output by default, is a pipe: its reader may be using the terminal.
    """

    def __init__(self, describe: Callable[[], str], results: TextIO | None = None) -> None:
        self._describe = describe
        self._results = results
        self._mutex = threading.RLock()
        self._done = threading.Event()
        self._began = time.monotonic()
        self._pid = os.getpid()
        self._terminal = -1  # A descriptor of our own, which the script cannot redirect.
        self._rows = 0  # The terminal's height when the row was taken, or 0 if it is not taken.
        self._watchdog: Watchdog | None = None

    def __enter__(self) -> Progress:
        if sys.platform == "win32":
            return self
        piped = stat.S_ISFIFO(os.fstat(self._results.fileno() if self._results else 1).st_mode)
        if os.isatty(2) and not piped and os.environ.get("TERM") != "dumb":
            self._terminal = os.dup(2)
            self._handle_ctrl_z(signal.SIG_DFL, self._suspend)
            threading.Thread(target=self._draw, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._terminal < 0 or os.getpid() != self._pid:
            return
        with self._mutex:
            self._done.set()
            self._give_back()
            os.close(self._terminal)
        self._handle_ctrl_z(self._suspend, signal.SIG_DFL)
        if self._watchdog:
            self._watchdog.dismiss()

    def restart(self) -> None:
        """The work has moved on to its next piece."""
        self._began = time.monotonic()

    def _draw(self) -> None:
        import termios  # Windows has none.

        self._done.wait(_QUIET_SECONDS)
        while not self._done.wait(0.1):
            with self._mutex, suppress(OSError, termios.error):  # The terminal may have gone away.
                if self._done.is_set():
                    return
                if self._may_draw():
                    self._paint()
                else:
                    self._give_back()

    def _may_draw(self) -> bool:
        """We may not draw from the background, or while a program such as an editor has the terminal."""
        import termios

        local_modes = termios.tcgetattr(self._terminal)[3]
        return bool(local_modes & termios.ICANON) and os.tcgetpgrp(self._terminal) == os.getpgrp()

    def _paint(self) -> None:
        columns, rows = os.get_terminal_size(self._terminal)
        if rows < 3:
            return
        if rows != self._rows:
            self._give_back()
            # If this process is killed, the terminal must still get its row back.
            self._watchdog = self._watchdog or Watchdog('printf %s "$1"', _GIVE_BACK, output=self._terminal)
            self._rows = rows
            self._write(f"{_MAKE_ROOM}{_SAVE_CURSOR}\x1b[1;{rows - 1}r{_RESTORE_CURSOR}")
        now = time.monotonic()
        took = f"  {words.duration(now - self._began)}" if now - self._began >= _QUIET_SECONDS else ""
        line = f"{_SPINNER[int(now * 10) % 10]} {printable(self._describe())}{took}"
        self._write(f"{_SAVE_CURSOR}\x1b[m\x1b[{rows};1H{set_cell_size(line, columns - 1)}{_RESTORE_CURSOR}")

    def _give_back(self) -> None:
        if self._rows:
            self._rows = 0
            self._write(_GIVE_BACK)

    def _write(self, text: str) -> None:
        with suppress(OSError):
            os.write(self._terminal, text.encode(os.device_encoding(self._terminal) or "ascii", "replace"))

    def _handle_ctrl_z(self, old: Any, new: Any) -> None:
        """Change the handler, unless the script has one of its own."""
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTSTP) == old:
            signal.signal(signal.SIGTSTP, new)

    def _suspend(self, *_: object) -> None:
        if os.getpid() == self._pid:
            with self._mutex:
                self._give_back()
                os.kill(self._pid, signal.SIGSTOP)
        else:
            os.kill(os.getpid(), signal.SIGSTOP)


def load(file: str | Path, masking: Masking | None = None) -> queuety.Run:
    """Call `queuety.load`, with progress shown for a large export.

    With `masking`, it also finds the secrets. That reads the whole recording, so damaged sub-workflows are refused.
    """
    done = 0.0

    def report(fraction: float) -> None:
        nonlocal done
        done = fraction

    with Progress(lambda: f"Reading {file}: {done:.0%}"):
        run = queuety.load(file, report)
    if masking:
        run.recording.check_sub_workflows()
        find_secrets(run.recording, masking)
    return run


def find_secrets(recording: Recording, masking: Masking) -> None:
    search = masking.search(recording)
    with Progress(lambda: f"{SEARCHING}: step {search.frames_read:,}"):
        search.catch_up()
