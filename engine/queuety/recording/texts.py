"""The texts of large values, each compressed against the previous version of its key.

Versions of a key form a skip list: each is a delta on the one before, each 16th on the one 16
before, each 256th on the one 256 before, and so on. A growing list then takes about linear space,
and reading any version undoes a few dozen deltas at most.
"""

import struct
from typing import Any

import xxhash
import zstandard

from queuety.caching import Cache
from queuety.recording.database import Database

_STRIDE = 16
_CACHE_BYTES = 16_000_000
_CACHE_AT_LEAST = 4

_MIDDLE_ONLY = b"\0"  # No zstd frame begins with this.
_HEADER = struct.Struct("<cIIQ")  # That mark, the lengths of the shared start and end, and the whole text's xxh3.
_CONTEXT_BYTES = 32_768  # So much of the shared start stays in the dictionary, since the middle often resembles it.


class Texts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self._texts: Cache[int, bytes] = Cache(_CACHE_BYTES, _CACHE_AT_LEAST)

    def insert(self, text: bytes, previous: int) -> int:
        """Store a text, against the blob `previous` unless that is 0, and return its own blob."""
        base, version = self._choose_base(previous) if previous else (0, 0)
        data = compress(text, self.read(base)) if base else self._compressor.compress(text)
        blob = self._database.write("INSERT INTO blobs VALUES (NULL, ?, ?, ?)", (base, version, data), commit=False)
        self._texts.put(blob, text, len(text))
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
        text = self._texts.get(base) or b""
        try:
            for data in reversed(chain):
                text = decompress(data, text)
        except (ValueError, MemoryError):
            raise self._database.damaged("a value fails its checksum") from None
        self._texts.put(blob, text, len(text))
        return text

    def _row(self, blob: int, columns: str) -> Any:
        rows = self._database.query(f"SELECT {columns} FROM blobs WHERE id = ? AND data NOT NULL", (blob,))
        if not rows:
            raise self._database.missing("a value")
        return rows[0]

    def forget(self, blob: int) -> None:
        self._texts.discard(blob)

    def shrink_cache(self, size: int) -> None:
        self._texts.shrink(size)


def compress(text: bytes, base: bytes) -> bytes:
    start, end = shared_ends(text, base) if len(base) > _CONTEXT_BYTES else (0, 0)
    if start + end <= _CONTEXT_BYTES:
        return _compress(text, base)
    header = _HEADER.pack(_MIDDLE_ONLY, start, end, xxhash.xxh3_64_intdigest(text))
    return header + _compress(text[start : len(text) - end], _middle(base, start, end))


def decompress(data: bytes, base: bytes) -> bytes:
    """The text that `compress` was given. With no base, `data` is a plain zstd frame. Damage raises `ValueError`."""
    try:
        if not data.startswith(_MIDDLE_ONLY):
            return _decompress(data, base)
        _, start, end, digest = _HEADER.unpack_from(data)
        middle = _decompress(data[_HEADER.size :], _middle(base, start, end))
    except (zstandard.ZstdError, struct.error) as error:
        raise ValueError(str(error)) from None
    if start + end > len(base):
        raise ValueError("The delta shares more than its base has.")
    whole = memoryview(base)
    text = b"".join([whole[:start], middle, whole[len(base) - end :]])
    if xxhash.xxh3_64_intdigest(text) != digest:
        raise ValueError("The text fails its checksum.")
    return text


def _middle(base: bytes, start: int, end: int) -> bytes:
    return base[max(0, start - _CONTEXT_BYTES) : len(base) - end]


def shared_ends(text: bytes, base: bytes) -> tuple[int, int]:
    """How many bytes the two have in common at their start, and how many more at their end."""
    shortest = min(len(text), len(base))
    whole = memoryview(base)
    strides = [2**power for power in reversed(range(shortest.bit_length()))]
    start = 0
    for stride in strides:
        if start + stride <= shortest and text.startswith(whole[start : start + stride], start):
            start += stride
    end = 0
    for stride in strides:
        stop = len(base) - end
        if start + end + stride <= shortest and text.endswith(whole[stop - stride : stop], 0, len(text) - end):
            end += stride
    return start, end


def changed_part(text: bytes, base: bytes, margin: int) -> bytes:
    """Return the part of a text that differs from the base, with so many more bytes at each end."""
    start, end = shared_ends(text, base)
    return text[max(0, start - margin) : len(text) - end + margin]


def _compress(text: bytes, base: bytes) -> bytes:
    # Beyond 16 MiB, the fast strategies stop looking at the base.
    strategy = zstandard.STRATEGY_GREEDY if len(base) > 2**24 - 2**20 else zstandard.STRATEGY_FAST
    parameters = zstandard.ZstdCompressionParameters.from_level(
        1,
        window_log=min(30, max(10, (len(base) + len(text)).bit_length())),
        # Level 1's own table forgets the start of a base over about 100 kB: 40 kB a delta, not 270 B.
        hash_log=min(22, max(10, len(base).bit_length() - 3)),
        strategy=strategy,
        write_checksum=1,
    )
    return zstandard.ZstdCompressor(dict_data=_dictionary(base), compression_params=parameters).compress(text)


def _decompress(data: bytes, base: bytes) -> bytes:
    return zstandard.ZstdDecompressor(_dictionary(base)).decompress(data)


def _dictionary(text: bytes) -> zstandard.ZstdCompressionDict | None:
    return zstandard.ZstdCompressionDict(text, dict_type=zstandard.DICT_TYPE_RAWCONTENT) if text else None
