"""Everything that the worker prints: into the running step's frame, and live to the debugger.

Python's own streams deliver directly, so that each parallel branch keeps its own text and a line
printed just before a crash is not lost. Descriptors 1 and 2 are a pipe that this process reads back,
which catches subprocesses and C code. While C code keeps this process from reading it, the debugger does
(`launch/overflow.py`).
"""

import io
import os
import select
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from queuety.runtime import Printed
from queuety.secrets import Pieces
from queuety_tui.common.masking import Masking
from queuety_tui.launch.overflow import take_back
from queuety_tui.launch.protocol import PrintedOutput
from queuety_tui.worker.channel import Channel

_INTERVAL = 0.05
_SENDS_AN_INTERVAL = 40
_BACKLOG_BYTES = 64_000
# A pipe writes a message this small whole or not at all, so an interrupt cannot tear it.
_ATOMIC_BYTES = 380


class OutputRelay:
    def __init__(
        self, channel: Channel, pipe: int, overflow: int, current: Callable[[], tuple[int, Printed | None]]
    ) -> None:
        self.masking = Masking()
        self.lent = False  # Descriptors 1 and 2 are the terminal for now.
        self._for_terminal = Pieces()
        self._unseen: bytearray | None = None  # The latest text that the terminal has not shown.
        self._channel = channel
        self._pipe = pipe
        self._current = current
        self._pid = os.getpid()
        self._overflow = Connection(overflow)
        self._mutex = threading.Condition()
        self._backlog = bytearray()
        self._frame = -1
        self._interval_began = 0.0
        self._sends = 0  # In this interval.
        self._behind = threading.Event()
        self._poll = select.poll()
        self._poll.register(pipe, select.POLLIN)
        self._poll.register(overflow, select.POLLIN)
        os.set_inheritable(pipe, False)
        os.set_inheritable(overflow, False)
        os.set_blocking(pipe, False)
        for name, descriptor in (("stdout", 1), ("stderr", 2)):
            raw: Any = _Stream(self, descriptor)
            stream = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)
        threading.Thread(target=self._pump, daemon=True, name="queuety output").start()
        threading.Thread(target=self._catch_up, daemon=True, name="queuety live output").start()

    @property
    def is_forked(self) -> bool:
        """Whether this is a process that the script forked, which must leave the debugger to its parent."""
        return os.getpid() != self._pid

    def has_stdout(self) -> bool:
        """Whether `sys.stdout` still leads here."""
        try:
            return sys.stdout.fileno() in (1, 2)
        except (AttributeError, OSError, ValueError):
            return False

    def write(self, descriptor: int, data: bytes) -> None:
        forked = self.is_forked
        if self.lent:
            _write_all(descriptor, self._for_terminal.take(data, self.masking.current_secrets()))
        elif forked:
            _write_all(descriptor, data)
        if not forked:
            with self._mutex:
                self.drain()
                self._deliver(data, Printed.current())
                if not self.lent:
                    self._hold(data)

    def begin_holding(self) -> None:
        """From now on the screen hides the terminal, so keep what is printed for `show_unseen`."""
        with self._mutex:
            if self._unseen is None:
                self._unseen = bytearray()

    def show_unseen(self) -> None:
        """Put on the lent terminal what was printed while the screen had it, such as what a prompt asks about."""
        unseen = ""
        with self._mutex:
            if self._unseen:
                unseen = self._masked(self._unseen)
                self._unseen.clear()
        _write_all(1, self._for_terminal.take(unseen.encode("latin-1"), self.masking.current_secrets()))
        self.show_held()

    def show_held(self) -> None:
        """Put on the lent terminal what has been held back as the possible start of a secret."""
        _write_all(1, self._for_terminal.release())

    def _hold(self, data: bytes) -> None:
        if self._unseen is not None:
            self._unseen += data
            del self._unseen[:-_BACKLOG_BYTES]

    def show(self, data: bytes) -> None:
        """Send the debugger some text that the step's `Printed` has taken already."""
        with self._mutex:
            self._deliver(data, Printed(apart=True))

    def drain(self) -> None:
        """Take in what is in the pipe now. A subprocess that prints without end cannot hold this up."""
        with self._mutex:
            # What the debugger took came first. Only the pump fetches it, since no interrupt reaches that thread.
            while (ready := dict(self._poll.poll(0))).get(self._overflow.fileno()) == select.POLLIN:
                self._mutex.wait()
            if self._pipe in ready:
                self._read_pipe()

    def flush(self) -> None:
        with self._mutex:
            self.drain()
            self._send(whole=True)

    def _deliver(self, data: bytes, printed: Printed | None) -> None:
        frame, running = self._current()
        if sink := printed or running:
            sink.write(data)
        if frame != self._frame:
            self._frame = frame
            self._backlog.clear()
        self._backlog += data
        del self._backlog[:-_BACKLOG_BYTES]
        now = time.monotonic()
        if now - self._interval_began >= _INTERVAL:
            self._interval_began = now
            self._sends = 0
        if self._sends < _SENDS_AN_INTERVAL and len(self._backlog) <= _ATOMIC_BYTES:
            self._sends += 1
            self._send()
        else:
            self._behind.set()

    def _send(self, *, whole: bool = False) -> None:
        """Send the backlog, masked, since the debugger records it if the step crashes.

        Unless `whole` is asked for, an ending that may be the start of a secret is held back until the rest comes.
        """
        if not self._backlog:
            return
        text = self._masked(self._backlog)
        ready = len(text) if whole else len(text) - self.masking.secrets.unfinished(text)
        self._backlog[:] = text[ready:].encode("latin-1")
        if ready:
            self._channel.send(PrintedOutput(self._frame, text[:ready].encode("latin-1")))

    def _masked(self, latest: bytearray) -> str:
        """Text that was cut to its last `_BACKLOG_BYTES` if it was longer, with a character for each byte."""
        secrets = self.masking.current_secrets()
        mask = secrets.mask_after_cut if len(latest) == _BACKLOG_BYTES else secrets.mask
        return mask(latest.decode("latin-1"))

    def _pump(self) -> None:
        waiting = select.poll()
        waiting.register(self._pipe, select.POLLIN)
        waiting.register(self._overflow, select.POLLIN)
        while all(events == select.POLLIN for _, events in waiting.poll()):
            with self._mutex:
                if self._overflow.poll():
                    self._fetch_overflow()
                else:
                    self._read_pipe()

    def _fetch_overflow(self) -> None:
        with suppress(EOFError, OSError):  # The debugger is gone.
            kept, left_out = take_back(self._overflow)
            self._deliver(kept, None)
            _, running = self._current()
            if running:
                running.count_left_out(left_out)
        self._mutex.notify_all()

    def _read_pipe(self) -> None:
        with suppress(BlockingIOError):
            data = os.read(self._pipe, 1 << 20)
            self._deliver(data, None)
            self._hold(data)

    def _catch_up(self) -> None:
        while self._behind.wait():
            with self._mutex:
                self._behind.clear()
                self._send()
            time.sleep(_INTERVAL)


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


class _Stream(io.RawIOBase):
    def __init__(self, relay: OutputRelay, descriptor: int) -> None:
        self._relay = relay
        self._descriptor = descriptor
        self.name = "<stdout>" if descriptor == 1 else "<stderr>"

    def write(self, data: Any) -> int:
        data = bytes(data)
        self._relay.write(self._descriptor, data)
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)
