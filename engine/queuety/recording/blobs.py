"""Stored values. Small ones are inline; large ones are compressed against their previous version.

Versions of a key form a skip list: each is a delta on the one before, each 16th on the one 16
before, each 256th on the one 256 before, and so on. A growing list then takes about linear space,
and reading any version undoes a few dozen deltas at most.
"""

import threading
from typing import Any

import orjson
import zstandard

from queuety import words
from queuety.recording.database import Database
from queuety.records import Value
from queuety.values import Encoded, equal_texts

_INLINE_BYTES = 200
_PREVIEW_CHARACTERS = 120
_STRIDE = 16
_CACHE_BYTES = 16_000_000
_CACHE_AT_LEAST = 4


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._mutex = threading.RLock()
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self._texts: dict[int, bytes] = {}  # Least recently used first.
        self._spares: dict[int, Any] = {}  # Decoded copies of cached texts, each handed out once.
        self._cached_bytes = 0
        self._rollbacks = database.rollbacks

    def put(self, encoded: Encoded, previous: Value | None = None) -> Value:
        """Store a value, or return `previous` if it is the same. The next frame or note commits it."""
        text = encoded.text
        if len(text) <= _INLINE_BYTES:
            return Value(len(text), text.decode(), 0)
        with self._mutex:
            self._drop_rolled_back()
            if previous and previous.size == len(text) and self.text(previous) == text:
                value = previous
            else:
                value = Value(len(text), _preview(encoded.copy), self._insert(text, previous))
            self.give_back(value, encoded.copy)
            return value

    def text(self, value: Value) -> bytes:
        """The value's compact JSON."""
        if not value.blob:
            return value.text.encode()
        with self._mutex:
            self._drop_rolled_back()
            text = self._read(value.blob)
        if len(text) != value.size:
            raise self._database.damaged("a value has the wrong size")
        return text

    def load(self, value: Value) -> Any:
        """A plain copy of the value that nobody else holds."""
        if not value.blob:
            return orjson.loads(value.text)
        with self._mutex:
            self._drop_rolled_back()
            spare = self._spares.pop(value.blob, None)
        return orjson.loads(self.text(value)) if spare is None else spare

    def give_back(self, value: Value, copy: Any) -> None:
        """Offer an untouched copy to the next reader, which saves decoding it."""
        with self._mutex:
            if value.blob in self._texts:
                self._spares[value.blob] = copy
                if len(self._spares) > _CACHE_AT_LEAST * 2:
                    self._spares.pop(next(iter(list(self._spares))), None)

    def equal(self, one: Value, other: Value) -> bool:
        """Whether two stored values are equal."""
        if one == other:
            return True
        return one.size == other.size and equal_texts(self.text(one), self.text(other))

    def _insert(self, text: bytes, previous: Value | None) -> int:
        base, version = self._choose_base(previous.blob) if previous and previous.blob else (0, 0)
        compressor = _delta_compressor(self._read(base), len(text)) if base else self._compressor
        row = (base, version, compressor.compress(text))
        blob = self._database.write("INSERT INTO blobs VALUES (NULL, ?, ?, ?)", row, commit=False)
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

    def _read(self, blob: int) -> bytes:
        deltas = []
        base = blob
        while base and base not in self._texts:
            earlier, data = self._row(base, "base, data")
            if not isinstance(earlier, int) or not isinstance(data, bytes) or earlier >= base:
                raise self._database.damaged("a value's history is broken")
            deltas.append(data)
            base = earlier
        text = self._texts[base] if base else b""
        try:
            for data in reversed(deltas):
                decompressor = zstandard.ZstdDecompressor(_dictionary(text) if text else None)
                text = decompressor.decompress(data)
        except (zstandard.ZstdError, MemoryError):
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
            self._spares.pop(oldest, None)

    def _drop_rolled_back(self) -> None:
        """After a rollback SQLite uses the same ids again, for other values."""
        if self._rollbacks != self._database.rollbacks:
            self._rollbacks = self._database.rollbacks
            self._texts.clear()
            self._spares.clear()
            self._cached_bytes = 0


def _dictionary(text: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(text, dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def _delta_compressor(base: bytes, size: int) -> zstandard.ZstdCompressor:
    parameters = zstandard.ZstdCompressionParameters.from_level(
        1,
        window_log=min(30, max(10, (len(base) + size).bit_length())),
        # Level 1's own table forgets the start of a base over about 100 kB: 40 kB a delta, not 270 B.
        hash_log=min(22, max(10, len(base).bit_length() - 3)),
        write_checksum=1,
    )
    return zstandard.ZstdCompressor(dict_data=_dictionary(base), compression_params=parameters)


def _preview(copy: Any) -> str:
    """What the tree shows of a value without reading it. It starts as the value's JSON does."""
    if isinstance(copy, list):
        return f"[{words.plural(len(copy), 'item')}]"
    if isinstance(copy, dict):
        return f"{{{words.plural(len(copy), 'key')}}}"
    return orjson.dumps(copy[:_PREVIEW_CHARACTERS]).decode()[:-1] + '…"'
