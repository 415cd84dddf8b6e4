"""The installed command in a real pty, with an emulator to read its screen."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pyte
import pytest

from tests.support.command import QUEUETY, wait_until

# Makes the pty the controlling terminal, then becomes the command.
_ADOPT = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"


def _is_running(ancestor):
    """Whether the main thread of this process, or of one that it started, is doing anything but waiting."""
    parents, running = {}, []
    for record in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):
            state, parent, *_ = record.read_text().rpartition(")")[2].split()
            parents[int(record.parent.name)] = int(parent)
            if state == "R":
                running.append(int(record.parent.name))
    while running and ancestor not in running:
        running = [parents[process] for process in running if process in parents]
    return bool(running)


class Terminal:
    def __init__(self, command, size=(80, 24), cwd=None, env=None):
        self.descriptor, theirs = pty.openpty()
        self.raw = b""
        self._text = ""
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self.resize(*size)
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _ADOPT, *map(str, command)],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=cwd,
            env=os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | (env or {}),
            start_new_session=True,
        )
        os.close(theirs)

    def text(self):
        self._read()
        if self._screen.dirty:  # Reading the emulator's screen is slow, and tests poll it.
            self._text = "\n".join(line.rstrip() for line in self._screen.display)
            self._screen.dirty.clear()
        return self._text

    def see(self, text):
        wait_until(lambda: text in self.text(), lambda: f"for {text!r} in\n{self.text()}")

    def send(self, keys):
        os.write(self.descriptor, keys.encode())

    def interrupt_prompt(self):
        """Python misses a Ctrl-C that comes between writing a prompt and reading, so wait until it is reading."""
        wait_until(lambda: not _is_running(self.process.pid), self.text)
        self.send("\x03")

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        fcntl.ioctl(self.descriptor, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def exit_status(self):
        wait_until(lambda: self._read() or self.process.poll() is not None, self.text)
        self._read()
        return self.process.returncode

    def hang_up(self):
        """As when SSH drops."""
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None

    def close(self):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def _read(self):
        with suppress(OSError):
            for _ in range(50):
                if self.descriptor is None or not select.select([self.descriptor], [], [], 0)[0]:
                    break
                data = os.read(self.descriptor, 1 << 16)
                self.raw += data
                self._stream.feed(data)


@pytest.fixture
def terminal(tmp_path):
    """`terminal("demo")` starts `queuety demo` in a pty, in the test's folder."""
    opened = []

    def start(*arguments, command=QUEUETY, **options):
        opened.append(Terminal([command, *arguments], **{"cwd": tmp_path} | options))
        return opened[-1]

    yield start
    for each in opened:
        each.close()
