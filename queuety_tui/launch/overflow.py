"""What C code prints while it holds the worker's interpreter lock.

The worker reads its own output back from a pipe, which none of its threads can do then, so the C code would
wait for ever once the pipe was full. When output lies unread, the debugger therefore calls the worker. Until
that answers, the debugger reads the pipe in its place, and then it hands over what it took.
"""

import os
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from queuety.runtime import Printed

_PATIENCE_SECONDS = 0.05


class Overflow:
    """The debugger's end. It takes over the pipe's descriptor."""

    def __init__(self, pipe: int, worker: Connection) -> None:
        self._pipe = pipe
        self._worker = worker
        self._taken = Printed()
        os.set_blocking(pipe, False)
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def last_words(self) -> str:
        """Return the output that a worker which has ended never read."""
        self._thread.join(1)  # A process that it forked may have outlived it, and hold its end open.
        self._read()
        if not self._thread.is_alive():
            os.close(self._pipe)
        return self._taken.text()

    def _watch(self) -> None:
        with self._worker, suppress(EOFError, OSError):  # The worker has ended.
            while self._worker not in wait([self._pipe, self._worker]):
                time.sleep(_PATIENCE_SECONDS)
                if wait([self._pipe], 0):
                    self._stand_in()

    def _stand_in(self) -> None:
        self._worker.send(None)
        self._worker.poll(_PATIENCE_SECONDS)
        while self._worker not in wait([self._pipe, self._worker]):
            if not self._read():
                self._worker.poll(_PATIENCE_SECONDS)
        self._worker.recv()
        self._worker.send(self._taken.ends())
        self._taken = Printed()

    def _read(self) -> bool:
        data = b""
        with suppress(BlockingIOError):
            data = os.read(self._pipe, 1 << 20)
        self._taken.write(data)
        return bool(data)


def take_back(debugger: Connection) -> tuple[bytes, int]:
    """Answer the debugger's call. Returns what it took, as `Printed.ends` does."""
    debugger.recv()
    debugger.send(None)
    kept, left_out = debugger.recv()
    return kept, left_out
