"""Hears of saves, by looking at each file's status a few times a second.

A project has few files, so this costs little. Unlike the system's notifications it has no limit to reach, and it
works on network drives and in containers.
"""

import os
import threading
import time
from collections.abc import Callable

_SECONDS_BETWEEN_LOOKS = 0.1
_MOST_CPU = 0.005  # With very many files, the looks are further apart.


class Watcher:
    """`stirred` is called, from another thread, whenever one of `files` may have changed. Assign to `files` freely."""

    def __init__(self, files: frozenset[str], stirred: Callable[[], object]) -> None:
        self.files = files
        self._stirred = stirred
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True, name="queuety watcher")
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(1)

    def _run(self) -> None:
        previous = reported = None
        pause = 0.0
        while not self._stopped.wait(pause):
            began = time.thread_time()
            current = {file: _status(file) for file in self.files}
            pause = max(_SECONDS_BETWEEN_LOOKS, (time.thread_time() - began) / _MOST_CPU)
            if current == previous and current != reported:  # Two looks agree, so the editor has finished writing.
                reported = current
                self._stirred()
            previous = current


def _status(file: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
