"""Lists that are built by appending. Each version stores only its new items, and how many old ones fell off.

A row of `blobs` holds the new items, with the version before as its `base` and the number that fell off as
its `version`. Once more have fallen off than remain, the list is written whole and a new chain begins.
"""

from collections.abc import Callable, Iterator, Sequence

import msgspec
import zstandard
from msgspec import Struct

from queuety.caching import Cache
from queuety.recording.database import Database
from queuety.values import Encoded, Form

_CACHE_BYTES = 32_000_000
_CACHE_AT_LEAST = 8
_BYTES_AN_ITEM = 100  # What Python needs to hold one, besides its text.
_CHAIN = """
WITH RECURSIVE chain AS (
    SELECT * FROM blobs WHERE id = ? AND data NOT NULL
    UNION ALL SELECT blobs.* FROM blobs JOIN chain ON blobs.id = chain.base AND chain.base < chain.id
) SELECT base, version, data FROM chain ORDER BY id
"""
_ADDITION = "SELECT base, version, data FROM blobs WHERE id = ? AND base < id AND data NOT NULL"
_decode_items = msgspec.json.Decoder(list[tuple[Form, int, msgspec.Raw]]).decode


class Items(Struct, frozen=True):
    """One version of a list: a stretch of a `log` that it shares with the versions before it."""

    log: list[Encoded]
    start: int
    stop: int
    size: int  # Of the items alone.
    before: int = 0  # The blob that was extended to make it, if this process did that.

    def __len__(self) -> int:
        return self.stop - self.start

    def __iter__(self) -> Iterator[Encoded]:
        return (self.log[index] for index in range(self.start, self.stop))

    def all(self) -> list[Encoded]:
        return self.log[self.start : self.stop]


class Addition(Struct, frozen=True):
    """What one version of a list adds to the version `base`, or to an empty list if that is 0."""

    blob: int
    base: int
    fell_off: int
    items: list[Encoded]


class AppendedLists:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self._cache: Cache[int, Items] = Cache(_CACHE_BYTES, _CACHE_AT_LEAST)

    def extend(self, base: int, new: Sequence[Encoded], keep_last: int | None) -> tuple[int, Items]:
        """Store the version that follows the blob `base`, or 0 for an empty list. Returns its blob and its items."""
        old = self.read(base) if base else Items([], 0, 0, 0)
        log = old.log if old.stop == len(old.log) else old.log[: old.stop]  # A fork cannot share the rest.
        log += new
        start = old.start if keep_last is None else max(old.start, len(log) - keep_last)
        size = old.size + sum(item.size for item in new) - sum(item.size for item in log[old.start : start])
        if start > len(log) - start:
            items = Items(log[start:], 0, len(log) - start, size, base)
            blob = self.insert(0, 0, items.log)
        else:
            items = Items(log, start, len(log), size, base)
            blob = self.insert(base, start - old.start, new)
        self._cache.discard(old.before)  # Or one busy list's old versions would push the other lists out.
        self._remember(blob, items)
        return blob, items

    def read(self, blob: int) -> Items:
        items = self._cache.get(blob)
        if items is None:
            items = self._read_chain(blob)
            self._remember(blob, items)
        return items

    def _remember(self, blob: int, items: Items) -> None:
        self._cache.put(blob, items, items.size + _BYTES_AN_ITEM * (len(items) + 1))

    def additions(self, blob: int, is_known: Callable[[int], bool]) -> list[Addition]:
        """How a version came to be, oldest first, since the last version that the caller knows."""
        additions = []
        while blob and not is_known(blob):
            rows = self._database.query(_ADDITION, (blob,))
            if not rows:
                raise self._database.missing("a part of a list")
            [(base, fell_off, data)] = rows
            additions.append(Addition(blob, base, fell_off, self._items_of(data)))
            blob = base
        return additions[::-1]

    def forget(self, blob: int) -> None:
        self._cache.discard(blob)

    def shrink_cache(self, size: int) -> None:
        self._cache.shrink(size)

    def insert(self, base: int, fell_off: int, items: Sequence[Encoded]) -> int:
        """Store one addition, and return its blob."""
        text = msgspec.json.encode([(item.form, item.size, msgspec.Raw(item.text)) for item in items])
        row = (base, fell_off, self._compressor.compress(text))
        return self._database.write("INSERT INTO blobs VALUES (NULL, ?, ?, ?)", row, commit=False)

    def _read_chain(self, blob: int) -> Items:
        rows = self._database.query(_CHAIN, (blob,))
        if not rows:
            raise self._database.missing("a list")
        if rows[0][0] != 0:
            raise self._database.damaged("a list's history is broken")
        log: list[Encoded] = []
        start = 0
        for _, fell_off, data in rows:
            if not isinstance(fell_off, int):
                raise self._database.damaged("a list's history is broken")
            log += self._items_of(data)
            start += fell_off
        return Items(log, start, len(log), sum(item.size for item in log[start:]))

    def _items_of(self, data: bytes) -> list[Encoded]:
        try:
            return [Encoded(bytes(text), size, form) for form, size, text in _decode_items(zstandard.decompress(data))]
        except (zstandard.ZstdError, ValueError, TypeError, MemoryError):
            raise self._database.damaged("a value fails its checksum") from None
