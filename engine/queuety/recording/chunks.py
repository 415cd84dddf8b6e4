"""The binary parts of values, such as a table's columns. Each is stored once, under a digest of its bytes."""

from collections import deque

import xxhash
import zstandard

from queuety.recording.database import Database

_PIECE_BYTES = 64_000_000  # SQLite holds at most 1 GB in a row, and copies what it is given.
_VALUES_CACHED = 2


class Chunks:
    """The chunks of the last few values are cached, so the cache follows the state and not the history."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._recent: deque[dict[str, bytes]] = deque(maxlen=_VALUES_CACHED)

    def put(self, chunks: dict[str, bytes | memoryview]) -> None:
        """Store those of one value's chunks that are new. The next frame or event commits them."""
        cached = {}
        for digest, data in chunks.items():
            if not self._has(digest):
                self._insert(digest, memoryview(data))
            cached[digest] = self._cached(digest) or bytes(data)
        self.cache(cached)

    def cache(self, chunks: dict[str, bytes]) -> None:
        """Keep the chunks of a value that has just been stored or read."""
        if not any(chunks.keys() == recent.keys() for recent in list(self._recent)):
            self._recent.append(chunks)

    def read(self, digest: str) -> bytes:
        if (data := self._cached(digest)) is not None:
            return data
        rows = self._database.query("SELECT data FROM chunks WHERE digest = ? ORDER BY piece", (digest,))
        try:
            data = b"".join(_decompress(piece) for (piece,) in rows)
        except (zstandard.ZstdError, TypeError):
            data = None
        if data is None or xxhash.xxh3_128_hexdigest(data) != digest:
            raise self._database.damaged("a table or an array fails its checksum")
        return data

    def _cached(self, digest: str) -> bytes | None:
        return next((chunks[digest] for chunks in list(self._recent) if digest in chunks), None)

    def _has(self, digest: str) -> bool:
        database = self._database
        return database.has_table("chunks") and bool(database.query("SELECT 1 FROM chunks WHERE digest = ?", (digest,)))

    def _insert(self, digest: str, data: memoryview) -> None:
        for piece, start in enumerate(range(0, len(data), _PIECE_BYTES)):
            row = (digest, piece, self._compressor.compress(data[start : start + _PIECE_BYTES]))
            self._database.write("INSERT INTO chunks VALUES (?, ?, ?)", row, commit=False)


def _decompress(piece: bytes) -> bytes:
    if zstandard.frame_content_size(piece) > _PIECE_BYTES:
        raise zstandard.ZstdError
    return zstandard.decompress(piece)
