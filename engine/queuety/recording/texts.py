"""The texts of large values, each compressed against the previous version of its key.

Versions of a key form a skip list: each is a delta on the one before, each 16th on the one 16
before, each 256th on the one 256 before, and so on. A growing list then takes about linear space,
and reading any version undoes a few dozen deltas at most.
"""

from typing import Any

import zstandard

from queuety.recording.database import Database
from queuety.recording.deltas import compress, decompress

_STRIDE = 16
_CACHE_BYTES = 16_000_000
_CACHE_AT_LEAST = 4


class Texts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self._texts: dict[int, bytes] = {}  # Least recently used first.
        self._cached_bytes = 0

    def insert(self, text: bytes, previous: int) -> int:
        """Store a text, against the blob `previous` unless that is 0, and return its own blob."""
        base, version = self._choose_base(previous) if previous else (0, 0)
        data = compress(text, self.read(base)) if base else self._compressor.compress(text)
        blob = self._database.write("INSERT INTO blobs VALUES (NULL, ?, ?, ?)", (base, version, data), commit=False)
        self._remember(blob, text)
        return blob

    def _choose_base(self, blob: int) -> tuple[int, int]:
        base, version = self._row(blob, "base, version")
        new_version = version + 1
        distance = 1
        while new_version % (distance * _STRIDE) == 0:
            distance *= _STRIDE
        while base and version > new_version - distance:
            blob = base
            base, version = self._row(blob, "base, version")
        return blob, new_version

    def read(self, blob: int) -> bytes:
        chain = []
        base = blob
        while base and base not in self._texts:
            earlier, data = self._row(base, "base, data")
            if not isinstance(earlier, int) or not isinstance(data, bytes) or earlier >= base:
                raise self._database.damaged("a value's history is broken")
            chain.append(data)
            base = earlier
        text = self._texts[base] if base else b""
        try:
            for data in reversed(chain):
                text = decompress(data, text)
        except (ValueError, MemoryError):
            raise self._database.damaged("a value fails its checksum") from None
        self._remember(blob, text)
        return text

    def _row(self, blob: int, columns: str) -> Any:
        rows = self._database.query(f"SELECT {columns} FROM blobs WHERE id = ?", (blob,))
        if not rows:
            raise self._database.damaged("a value is missing")
        return rows[0]

    def _remember(self, blob: int, text: bytes) -> None:
        self._cached_bytes += len(text) - len(self._texts.pop(blob, b""))
        self._texts[blob] = text
        while self._cached_bytes > _CACHE_BYTES and len(self._texts) > _CACHE_AT_LEAST:
            oldest = next(iter(self._texts))
            self._cached_bytes -= len(self._texts.pop(oldest))

    def forget(self) -> None:
        self._texts.clear()
        self._cached_bytes = 0
