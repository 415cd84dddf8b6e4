"""What was piped to the command, for the script's standard input."""

import os
import tempfile
import threading
from contextlib import suppress

_CHUNK_BYTES = 1 << 16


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
