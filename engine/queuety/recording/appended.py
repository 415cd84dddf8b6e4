"""Lists that are built by appending. Each version stores only its new items, and how many old ones fell off.

A row of `blobs` holds the new items, with the version before as its `base` and the number that fell off as
its `version`. Once more have fallen off than remain, the list is written whole and a new chain begins.
"""

from collections.abc import Sequence

import msgspec
import zstandard
from msgspec import Struct

from queuety.recording.database import Database
from queuety.values import Encoded, Form

_LISTS_CACHED = 16
_CHAIN = """
WITH RECURSIVE chain AS (
    SELECT * FROM blobs WHERE id = ?
    UNION ALL SELECT blobs.* FROM blobs JOIN chain ON blobs.id = chain.base AND chain.base < chain.id
) SELECT base, version, data FROM chain ORDER BY id
"""
_decode_items = msgspec.json.Decoder(list[tuple[Form, int, msgspec.Raw]]).decode


class Items(Struct, frozen=True):
    """One version of a list: a stretch of a `log` that it shares with the versions before it."""

    log: list[Encoded]
    start: int
    stop: int
    size: int  # Of the items alone.

    def __len__(self) -> int:
        return self.stop - self.start

    def all(self) -> list[Encoded]:
        return self.log[self.start : self.stop]


class AppendedLists:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self._cache: dict[int, Items] = {}  # Least recently used first.

    def extend(self, base: int, new: Sequence[Encoded], keep_last: int | None) -> tuple[int, Items]:
        """Store the version that follows the blob `base`, or 0 for an empty list. Returns its blob and its items."""
        old = self.read(base) if base else Items([], 0, 0, 0)
        log = old.log if old.stop == len(old.log) else old.log[: old.stop]  # A fork cannot share the rest.
        log += new
        start = old.start if keep_last is None else max(old.start, len(log) - keep_last)
        size = old.size + sum(item.size for item in new) - sum(item.size for item in log[old.start : start])
        if start > len(log) - start:
            items = Items(log[start:], 0, len(log) - start, size)
            blob = self._insert(0, 0, items.log)
        else:
            items = Items(log, start, len(log), size)
            blob = self._insert(base, start - old.start, new)
        self._remember(blob, items)
        return blob, items

    def read(self, blob: int) -> Items:
        items = self._cache.get(blob)
        if items is None:
            items = self._read_chain(blob)
        self._remember(blob, items)
        return items

    def forget(self) -> None:
        self._cache.clear()

    def _insert(self, base: int, fell_off: int, items: Sequence[Encoded]) -> int:
        text = msgspec.json.encode([(item.form, item.size, msgspec.Raw(item.text)) for item in items])
        row = (base, fell_off, self._compressor.compress(text))
        return self._database.write("INSERT INTO blobs VALUES (NULL, ?, ?, ?)", row, commit=False)

    def _read_chain(self, blob: int) -> Items:
        rows = self._database.query(_CHAIN, (blob,))
        if not rows or rows[0][0] != 0:
            raise self._database.damaged("a list's history is broken")
        log: list[Encoded] = []
        start = 0
        try:
            for _, fell_off, data in rows:
                stored = _decode_items(zstandard.decompress(data))
                log += [Encoded(bytes(text), size, form) for form, size, text in stored]
                start += fell_off
            return Items(log, start, len(log), sum(item.size for item in log[start:]))
        except (zstandard.ZstdError, ValueError, TypeError, MemoryError):
            raise self._database.damaged("a value fails its checksum") from None

    def _remember(self, blob: int, items: Items) -> None:
        self._cache.pop(blob, None)
        self._cache[blob] = items
        if len(self._cache) > _LISTS_CACHED:
            del self._cache[next(iter(self._cache))]
