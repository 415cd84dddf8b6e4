"""One worker process, from the debugger's side."""

import os
import queue
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from queuety.runtime import Printed
from queuety_tui.common.processes import Watchdog
from queuety_tui.launch.overflow import Overflow
from queuety_tui.launch.protocol import (
    Exited,
    PrintedOutput,
    Request,
    Sources,
    Swap,
    Swapped,
    WorkerCommand,
    WorkerEvent,
)

_CHUNK_BYTES = 1 << 16

_SECONDS_TO_ANSWER = 10
_SECONDS_TO_DIE = 0.5


class PipedInput:
    """It is read only as far as a script asks, and kept, so that a restarted script can read it from the start."""

    def __init__(self, source: int) -> None:
        self._source = source
        self._kept = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._mutex = threading.Lock()

    def open(self) -> int:
        """A descriptor that gives all of the input. The caller closes it."""
        reading, writing = os.pipe()
        threading.Thread(target=self._feed, args=(writing,), daemon=True, name="queuety input").start()
        return reading

    def _feed(self, pipe: int) -> None:
        offset = 0
        with suppress(OSError), open(pipe, "wb") as stream:  # The script may end before it has read everything.
            while chunk := self._kept_at(offset) or self._read_on(offset):
                stream.write(chunk)
                stream.flush()
                offset += len(chunk)

    def _kept_at(self, offset: int) -> bytes:
        return os.pread(self._kept.fileno(), _CHUNK_BYTES, offset)

    def _read_on(self, offset: int) -> bytes:
        with self._mutex:
            if not self._kept_at(offset):  # An earlier script's thread may have read it meanwhile.
                self._kept.write(os.read(self._source, _CHUNK_BYTES))
            return self._kept_at(offset)


class Scratch:
    """A temporary folder that is deleted however this process ends."""

    def __init__(self) -> None:
        self.path = Path(tempfile.gettempdir(), f"queuety-{secrets.token_hex(8)}")
        # Watched before it exists. A worker that is being killed can still add a file, hence the second try.
        self._watchdog = Watchdog('rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }', self.path)
        self.path.mkdir(mode=0o700)

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._watchdog.dismiss()


class Worker:
    """Its events queue up in `events`, and `wake` is called, from another thread, for each."""

    def __init__(self, terminal: tuple[int, ...], piped: PipedInput | None, wake: Callable[[], object]) -> None:
        import fcntl  # Windows has none, and the other commands import this module too.

        self.events: queue.SimpleQueue[WorkerEvent] = queue.SimpleQueue()
        self.sources: dict[str, bytes] = {}
        self.script_output = Printed()
        self._step_output = (-1, Printed())
        self._wake = wake
        self._answers: queue.SimpleQueue[Swapped] = queue.SimpleQueue()
        their_commands, commands = os.pipe()
        events, their_events = os.pipe()
        output, their_output = os.pipe()
        overflow, their_overflow = Pipe()
        if hasattr(fcntl, "F_SETPIPE_SZ"):
            with suppress(OSError):  # Most C code that prints then never has to wait for the overflow.
                fcntl.fcntl(their_output, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._helpers, helpers = socket.socketpair()
        self._sending = threading.Lock()
        self._in_transit: deque[int] = deque()  # Our copies of the descriptors that the worker has yet to receive.
        their_helpers = helpers.detach()
        descriptors = (their_commands, their_events, output, their_overflow.fileno(), their_helpers)
        stdin = piped.open() if piped else os.open(os.devnull, os.O_RDONLY)
        warnings = [f"-W{option}" for option in sys.warnoptions]
        # In a session of its own, Ctrl-C does not reach it, and it may read the terminal when lent.
        self._process = subprocess.Popen(
            [sys.executable, "-P", *warnings, "-m", "queuety_tui.worker", *map(str, descriptors)],
            stdin=stdin,
            stdout=their_output,
            stderr=their_output,
            pass_fds=(*descriptors, *terminal),
            start_new_session=True,
        )
        self._watchdog = Watchdog('kill -s KILL -- "-$1"', self._process.pid)
        for descriptor in (stdin, their_commands, their_events, their_output, their_helpers):
            os.close(descriptor)
        their_overflow.close()
        self._overflow = Overflow(output, overflow)
        self._commands = Connection(commands, readable=False)
        self._gone = threading.Event()
        threading.Thread(target=self._reap, daemon=True).start()
        threading.Thread(target=self._close_when_received, daemon=True).start()
        threading.Thread(target=self._listen, args=(Connection(events, writable=False),), daemon=True).start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def printed(self, frame: int) -> str:
        """What has been printed so far for the frame with this number."""
        number, printed = self._step_output
        return printed.text() if number == frame else ""

    def forget_printed(self) -> None:
        """Another branch has a frame of the same number."""
        self._step_output = (-1, Printed())

    def send(self, command: WorkerCommand) -> None:
        with suppress(OSError):  # It has died, and `Exited` is on its way.
            self._commands.send(command)

    def start_helper(self, descriptor: int) -> None:
        """Have the worker start a process that evaluates expressions on that connection. Any thread may ask."""
        with self._sending:
            kept = os.dup(descriptor)  # macOS may discard a socket that is open only in transit.
            try:
                socket.send_fds(self._helpers, [b"?"], [descriptor])
            except OSError:
                os.close(kept)
                raise
            self._in_transit.append(kept)

    def signal(self, number: signal.Signals) -> None:
        """Signal the worker and whatever it started, as a terminal would."""
        if not self._gone.is_set():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def swap(self, files: dict[str, bytes]) -> Swapped:
        """Offer saved files to the worker, which is idle, and wait for its answer."""
        while not self._answers.empty():  # One that came too late.
            self._answers.get()
        self.send(Swap(files))
        try:
            return self._answers.get(timeout=_SECONDS_TO_ANSWER)
        except queue.Empty:
            return Swapped("The program is too busy to take in the saved code.")

    def ask_to_quit(self, *, busy: bool) -> None:
        """Have the script unwind, through its `finally` blocks and exit handlers."""
        self.send(Request("quit"))
        if busy:
            self.signal(signal.SIGINT)

    def wait(self, seconds: float) -> bool:
        """Whether the process ended in that time."""
        return self._gone.wait(seconds)

    def close(self) -> None:
        """Kill the process, if it is still there."""
        self.signal(signal.SIGKILL)
        self._gone.wait(_SECONDS_TO_DIE)
        self._commands.close()
        self._helpers.close()

    def _reap(self) -> None:
        self._process.wait()
        self.signal(signal.SIGKILL)
        self._watchdog.dismiss()
        self._gone.set()

    def _close_when_received(self) -> None:
        """The worker answers each descriptor with a byte. If it dies first, the asker must see its connection end."""
        with suppress(OSError):
            while self._helpers.recv(1):
                with self._sending:
                    os.close(self._in_transit.popleft())
        with self._sending:
            while self._in_transit:
                os.close(self._in_transit.popleft())

    def _listen(self, events: Connection) -> None:
        with events, suppress(EOFError, OSError):
            while True:
                match event := events.recv():
                    case PrintedOutput(frame, data):
                        self._take(frame, data)
                        if frame < 0:
                            self._post(event)
                    case Sources(files):
                        self.sources = self.sources | files
                    case Swapped():
                        self._answers.put(event)
                    case _:
                        self._post(event)
        self._gone.wait()
        self._answers.put(Swapped("The program has ended."))
        self._post(Exited(self._process.returncode, self._overflow.last_words()))

    def _take(self, frame: int, data: bytes) -> None:
        if frame < 0:
            self.script_output.write(data)
            return
        if frame != self._step_output[0]:
            self._step_output = (frame, Printed())
        self._step_output[1].write(data)

    def _post(self, event: WorkerEvent) -> None:
        self.events.put(event)
        self._wake()
