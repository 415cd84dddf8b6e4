"""A command in a real pty, and the moment at which some text reached its screen."""

import os
import pty
import re
import select
import subprocess
import termios
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import pyte

from benchmarks.isolated import ROOT

_COLUMNS, _LINES = 120, 36
_QUIET_SECONDS = 0.03
_PATIENCE_SECONDS = 60


class Terminal:
    """The command's state folder is `folder`, so the user's own is left alone."""

    def __init__(self, command: Sequence[str | Path], folder: Path) -> None:
        self._screen = pyte.Screen(_COLUMNS, _LINES)
        self._stream = pyte.ByteStream(self._screen)
        self._descriptor, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (_LINES, _COLUMNS))
        settings = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        settings |= {"PATH": os.defpath, "HOME": str(folder)}
        self._since = time.perf_counter()
        self._process = subprocess.Popen(command, cwd=ROOT, env=settings, preexec_fn=lambda: os.login_tty(theirs))
        os.close(theirs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        while self._process.poll() is None:
            self._read()
        os.close(self._descriptor)

    @property
    def text(self) -> str:
        cells = self._screen.buffer  # Many times quicker than `display`.
        return "\n".join("".join([cells[y][x].data for x in range(_COLUMNS)]) for y in range(_LINES))

    def press(self, keys: str, *patterns: str, quiet: float = _QUIET_SECONDS) -> float:
        """The seconds from sending the keys until the screen matches every pattern. `quiet` is as in `_read`."""
        self._since = time.perf_counter()
        os.write(self._descriptor, keys.encode())
        return self.shows(*patterns, quiet=quiet)

    def shows(self, *patterns: str, quiet: float = _QUIET_SECONDS) -> float:
        """The same, from the last key or the command's start."""
        while time.perf_counter() - self._since < _PATIENCE_SECONDS and self._process.poll() is None:
            seen = None
            for arrived, data in self._read(quiet):
                self._stream.feed(data)
                if seen is None and self._matches(patterns):
                    seen = arrived
            if seen is not None:
                return seen - self._since
        raise AssertionError(f"The screen did not come to show {patterns}:\n{self.text}")

    def watch(self, seconds: float) -> float:
        """Leave the command alone for a while, and return the CPU seconds that it and its children used."""
        before = _cpu_seconds(self._process.pid)
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            for _, data in self._read():
                self._stream.feed(data)
        return _cpu_seconds(self._process.pid) - before

    def settle(self) -> None:
        """Wait for the end of any work in the background."""
        while not 0 <= self.watch(0.3) <= 0.03:  # A thread that has ended takes its time out of the sum.
            pass

    def _matches(self, patterns: Sequence[str]) -> bool:
        text = self.text
        return all(re.search(pattern, text) for pattern in patterns)

    def _read(self, quiet: float = _QUIET_SECONDS) -> list[tuple[float, bytes]]:
        """The output up to a silence of `quiet` seconds. The emulator is slow, so it must not run before then."""
        burst: list[tuple[float, bytes]] = []
        while len(burst) < 100 and select.select([self._descriptor], [], [], quiet)[0]:
            try:
                data = os.read(self._descriptor, 1 << 16)
            except OSError:  # The command has ended.
                break
            burst.append((time.perf_counter(), data))
        return burst


def _cpu_seconds(pid: int) -> float:
    """Of every thread of a process and its descendants, from Linux's scheduler, which counts in nanoseconds."""
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid="], text=True)
    parents = dict(map(int, line.split()) for line in listed.splitlines())
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    threads = [path for member in family for path in Path(f"/proc/{member}/task").glob("*/schedstat")]
    assert threads, "The debugger section needs Linux."
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
