"""The binary parts of values, such as a table's columns. Each is stored once, under a digest of its bytes."""

import io
import mmap
from collections.abc import Collection, Mapping
from contextlib import suppress

import xxhash
import zstandard

from queuety.caching import Cache
from queuety.recording.database import Database

_PIECE_BYTES = 4_000_000  # SQLite makes two copies of a row that it is given.
_LARGEST_PIECE_BYTES = 64_000_000  # Format 2 has pieces of this size.
_CACHE_BYTES = 100_000_000
_OWN_PAGES_BYTES = 1_000_000


class Chunks:
    """The chunks of the values that were last stored or built are cached, unless a value is too large for that.

    The chunks of a workflow with neither a file nor a history `stay_in_memory`, since they are only its state.
    """

    def __init__(self, database: Database) -> None:
        self.stay_in_memory = False
        self.caches_new = True  # A script keeps its own objects, so it seldom reads back what it has stored.
        self._database = database
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._recent: Cache[str, bytes] = Cache(_CACHE_BYTES, at_least=0)
        self._in_memory: dict[str, bytes | memoryview] = {}

    def put(self, chunks: Mapping[str, bytes | memoryview]) -> None:
        """Store those of one value's chunks that are new. The next frame or event commits them."""
        new = {digest: data for digest, data in chunks.items() if not self.has(digest)}
        if self.stay_in_memory:
            self._in_memory |= {digest: _copy_to_hold(data) for digest, data in new.items()}
            return
        for digest, data in new.items():
            self._insert(digest, memoryview(data))
        if self.caches_new:
            self.cache(chunks)

    def cache(self, chunks: Mapping[str, bytes | memoryview]) -> None:
        """Keep the chunks of a value that has just been stored or read."""
        if self.stay_in_memory or sum(map(len, chunks.values())) > _CACHE_BYTES:
            return
        new = [digest for digest in chunks if self._recent.get(digest) is None]
        for digest in new:
            self._recent.put(digest, bytes(chunks[digest]), len(chunks[digest]))

    def has(self, digest: str) -> bool:
        if digest in self._in_memory:
            return True
        database = self._database
        return database.has_table("chunks") and bool(database.query("SELECT 1 FROM chunks WHERE digest = ?", (digest,)))

    def read(self, digest: str) -> bytes | memoryview:
        if found := self._in_memory.get(digest) or self._recent.get(digest):
            return found
        whole = io.BytesIO()  # It gives up its bytes without a copy, where joining the pieces would make one.
        piece = 0
        while rows := self._database.query("SELECT data FROM chunks WHERE digest = ? AND piece = ?", (digest, piece)):
            whole.write(_decompress(rows[0][0]))
            piece += 1
        data = whole.getvalue()
        if xxhash.xxh3_128_hexdigest(data) == digest:
            return data
        if not self.has(digest):
            raise self._database.missing("a table or an array")
        raise self._database.damaged("a table or an array fails its checksum")

    def delete_all_but(self, needed: Collection[str]) -> None:
        """Delete the other chunks from the database, with the next commit."""
        for (digest,) in self._database.query("SELECT DISTINCT digest FROM chunks"):
            if digest not in needed:
                self._database.write("DELETE FROM chunks WHERE digest = ?", (digest,), commit=False)
                self._recent.discard(digest)

    def release_all_but(self, needed: Collection[str]) -> None:
        """Let go of the other chunks that are in memory. No rollback brings them back, so commit first."""
        self._in_memory = {digest: data for digest, data in self._in_memory.items() if digest in needed}

    def write_out(self) -> None:
        """Put the chunks that are in memory in the database, which is about to be given a file."""
        with self._database.atomic():
            for digest, data in self._in_memory.items():
                self._insert(digest, memoryview(data))
        self._in_memory = {}
        self.stay_in_memory = False

    def shrink_cache(self, size: int) -> None:
        self._recent.shrink(size)

    def _insert(self, digest: str, data: memoryview) -> None:
        for piece, start in enumerate(range(0, len(data), _PIECE_BYTES)):
            row = (digest, piece, self._compressor.compress(data[start : start + _PIECE_BYTES]))
            self._database.write("INSERT INTO chunks VALUES (?, ?, ?)", row, commit=False)


def _copy_to_hold(data: bytes | memoryview) -> bytes | memoryview:
    """A large copy has pages of its own. On the heap, the system would not get them back when its key is pruned."""
    if len(data) < _OWN_PAGES_BYTES:
        return bytes(data)
    pages = mmap.mmap(-1, len(data), access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # Only Linux has huge pages, which it fills twice as fast.
        pages.madvise(mmap.MADV_HUGEPAGE)
    pages.write(data)
    return memoryview(pages).toreadonly()


def _decompress(piece: bytes) -> bytes:
    """A damaged piece gives no bytes, so its chunk fails its checksum."""
    try:
        return zstandard.decompress(piece) if zstandard.frame_content_size(piece) <= _LARGEST_PIECE_BYTES else b""
    except (zstandard.ZstdError, TypeError):
        return b""
