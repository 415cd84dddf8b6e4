"""Stored values as the screen shows them: decoded, masked, compared with their earlier selves, and cached.

Every view in the State pane or a viewer comes from here. Views are shared, so nobody may change one.
"""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import msgspec
import orjson

from queuety import comparing, values
from queuety.caching import Cache
from queuety.comparing import Count
from queuety.recording import Recording, shared_ends
from queuety.values import Form, Value
from queuety_tui.common.masking import Masking
from queuety_tui.common.members import LineUp, Matcher, Members

_LONG_LIST_BYTES = 100_000
_ITEMS_PER_BATCH = 5000
_LARGE_BYTES = 2_000_000
_SMALL_VIEWS_KEPT = 32
_LARGE_VIEWS_KEPT = 4
_COUNTS_KEPT = 200

_split_json_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


class ChangedValue(NamedTuple):
    """A top-level key's stored value before a frame, and after it."""

    recording: Recording
    key: str
    old: Value
    new: Value


class _ViewId(NamedTuple):
    recording: Recording
    key: str
    stored: Value
    masking_version: object


class _ParsedList(NamedTuple):
    text: bytes
    sizes: list[int]  # Of each item's text, with one comma.
    items: list[Any]


class DecodedValues:
    """A cache of views, and of the counts of changes between them. Threads may share it."""

    def __init__(self, masking: Masking) -> None:
        self.masking = masking
        self.matcher = Matcher()
        self.generation = 0  # When this changes, a caller should drop the results of `members` that it has kept.
        self._small_views: Cache[_ViewId, Any] = Cache(_SMALL_VIEWS_KEPT)
        self._large_views: Cache[_ViewId, Any] = Cache(_LARGE_VIEWS_KEPT)
        self._decoding_locks: WeakValueDictionary[_ViewId, threading.RLock] = WeakValueDictionary()
        self._counts: Cache[tuple[object, ...], list[Count]] = Cache(_COUNTS_KEPT)
        self._last_list = _ParsedList(b"", [], [])

    # Decoding

    def view(self, recording: Recording, key: str, stored: Value) -> Any:
        """Return the view of a top-level key's value, with secrets masked unless they have been revealed.

        If another thread is at work on the same value, as it may be just after a step, this waits for its result.
        """
        view_id = _ViewId(recording, key, stored, self.masking.version)
        views = self._large_views if stored.size > _LARGE_BYTES else self._small_views
        with self._decoding_locks.setdefault(view_id, threading.RLock()):
            return views.get_or_make(view_id, partial(self._make_view, recording, key, stored))

    def is_slow_to_view(self, recording: Recording, key: str, stored: Value) -> bool:
        """Whether `view` would take so long that it should be called in the background."""
        view_id = _ViewId(recording, key, stored, self.masking.version)
        return stored.text_size > _LARGE_BYTES and view_id not in self._large_views

    def _make_view(self, recording: Recording, key: str, stored: Value) -> Any:
        unmasked = self._decode(recording, stored)
        comparing.report("Masking secrets" if self.masking.secrets and not self.masking.is_revealed else "Reading")
        view = self.masking.mask(recording, key, stored, unmasked)
        if stored.size > _LARGE_BYTES and len(self._large_views) == _LARGE_VIEWS_KEPT:
            self.generation += 1  # The view that now goes is freed only once no `Members` holds it.
        return view

    def _decode(self, recording: Recording, stored: Value) -> Any:
        blobs = recording.values
        if stored.size >= _LONG_LIST_BYTES:
            with suppress(ValueError):  # The value is damaged, as `view` will say.
                if stored.is_plain_list:
                    text = blobs.text(stored)
                    if text.startswith((b"[{", b"[[")):  # Numbers and strings are quick to parse all at once.
                        return self._parse_list(text)
                elif stored.form is Form.APPENDED:
                    items = blobs.items(stored)
                    if all(item.form is Form.JSON for item in items):
                        return self._parse_list(b"[%b]" % b",".join([item.text for item in items]))
        return blobs.view(stored)

    def _parse_list(self, text: bytes) -> list[Any]:
        """Parse a long list, and share the items at each end that the last list also had.

        A step seldom changes all of a list, and shared items are quick to compare. Without this, a step over
        20,000 unfolded records takes twice as long.
        """
        last = self._last_list
        start, end = shared_ends(text, last.text)
        first_new = bisect_left(list(accumulate(last.sizes)), start)
        first_kept = len(last.items) - bisect_left(list(accumulate(reversed(last.sizes))), end)
        head, tail = last.sizes[:first_new], last.sizes[first_kept:]
        middle = _split_json_list(b"[%b]" % text[1 + sum(head) : -1 - sum(tail)])
        items = last.items[:first_new] + _parse_in_batches(middle) + last.items[first_kept:]
        self._last_list = _ParsedList(text, [*head, *(len(item) + 1 for item in middle), *tail], items)
        return items

    # Comparing

    def members(self, change: ChangedValue) -> Members:
        """Return the new value's members, each beside its earlier self."""
        recording, key, old, new = change
        before = self.view(recording, key, old)
        after = before if old == new else self.view(recording, key, new)
        return Members(after, before, self.line_up(key))

    def line_up(self, key: object) -> LineUp:
        """Return the function that matches old rows with new ones under a top-level key."""
        return partial(self.matcher.rows, str(key))

    def match_by(self, key: str, column: values.Name | None) -> None:
        """Choose the column that the rows under a top-level key are matched by."""
        self.matcher.chosen[key] = column
        self.generation += 1

    def count_changes(self, change: ChangedValue) -> list[Count]:
        """Count how much of a value has changed. For a large value, call this in the background."""
        counts_id = self._counts_id(change)
        counts = self._counts.get(counts_id)
        if counts is None:
            recording, key, old, new = change
            counts = self.matcher.counts(key, self.view(recording, key, old), self.view(recording, key, new))
            self._counts.put(counts_id, counts)
        return counts

    def known_counts(self, change: ChangedValue) -> list[Count] | None:
        """Return the counts of a change if they have been worked out already."""
        return self._counts.get(self._counts_id(change))

    def note_counts(self, change: ChangedValue, counts: list[Count]) -> None:
        """Keep the counts that a viewer has worked out."""
        self._counts.put(self._counts_id(change), counts)

    def _counts_id(self, change: ChangedValue) -> tuple[object, ...]:
        return change, self.matcher.chosen.get(change.key), self.masking.is_revealed


def _parse_in_batches(item_texts: Sequence[msgspec.Raw]) -> list[Any]:
    """Parse items a few thousand at a time, since no key is heard during one call of `orjson.loads`."""
    items = []
    for start in range(0, len(item_texts), _ITEMS_PER_BATCH):
        comparing.report(f"Reading: {start / len(item_texts):.0%}")
        items += orjson.loads(b"[%b]" % b",".join(item_texts[start : start + _ITEMS_PER_BATCH]))
    return items
