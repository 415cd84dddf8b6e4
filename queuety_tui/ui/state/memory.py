"""What the tree keeps from frame to frame. Every view that the State pane or a viewer shows is got from here."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from weakref import WeakValueDictionary

import msgspec
import orjson

from queuety import RecordingError, values
from queuety.recording import Recording
from queuety.values import Count, Form, Value
from queuety_tui.common.masking import MASKING
from queuety_tui.common.matcher import Matcher
from queuety_tui.common.members import LineUp, Members
from queuety_tui.ui.state.listing import Folds, Listing, Node, Path, ValueListing

_LONG_LIST_BYTES = 100_000
_ITEMS_PER_BATCH = 500
_SMALL_VIEWS_KEPT = 32
_LARGE_VIEWS_KEPT = 4
_LARGE_BYTES = 2_000_000
_COUNTS_KEPT = 200

_split_json_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


class TreeMemory:
    def __init__(self) -> None:
        self.folds = Folds()
        self.matcher = Matcher()
        self._views: dict[tuple[Recording, str, Value, object], Any] = {}  # The last to be used comes last.
        self._decoding: WeakValueDictionary[object, threading.RLock] = WeakValueDictionary()
        self._views_mutex = threading.Lock()
        self._listings = lru_cache(maxsize=16)(self._listing)
        self._counts: dict[tuple[object, ...], list[Count]] = {}
        self._last_batches: dict[bytes, list[Any]] = {}

    def decode(self, recording: Recording, key: object, stored: Value) -> Any:
        """The view of a top-level key's value, with secrets masked unless they have been revealed.

        If another thread is at work on the same value, as it may be just after a step, this waits for its result.
        """
        subject = (recording, str(key), stored, MASKING.version)
        with self._decoding.setdefault(subject, threading.RLock()):
            view = self._views.get(subject, values.ABSENT)
            if view is values.ABSENT:
                true = self._decode(recording, stored)
                values.report("Masking secrets" if MASKING.secrets and not MASKING.is_revealed else "Reading")
                view = MASKING.mask(recording, str(key), stored, true)
            self._remember(subject, view)
        return view

    def is_slow_to_decode(self, recording: Recording, key: str, stored: Value) -> bool:
        """Whether `decode` would take so long that it should be called in the background."""
        return stored.text_size > _LARGE_BYTES and (recording, key, stored, MASKING.version) not in self._views

    def listing(self, recording: Recording, path: Path, stored: Value, old: Value) -> Listing:
        return self._listings(recording, path, stored, old, (self.folds.version, MASKING.version))

    def line_up(self, key: object) -> LineUp:
        return partial(self.matcher.rows, str(key))

    def match_by(self, key: str, column: values.Name | None) -> None:
        """Choose the column that the rows under a top-level key are matched by."""
        self.matcher.chosen[key] = column
        self._listings.cache_clear()

    def known_counts(self, recording: Recording, node: Node) -> list[Count] | None:
        return self._counts.get(self._subject(recording, node))

    def count(self, recording: Recording, node: Node) -> list[Count]:
        """How much of a top-level key has changed. For a large value, call it in the background."""
        subject = self._subject(recording, node)
        if (counts := self._counts.get(subject)) is None:
            assert node.old_stored
            assert node.stored
            key = str(node.path[0])
            old = self.decode(recording, key, node.old_stored)
            counts = self.matcher.counts(key, old, self.decode(recording, key, node.stored))
            self._keep_counts(subject, counts)
        return counts

    def note_counts(self, recording: Recording, node: Node, counts: list[Count]) -> None:
        """Take the counts that a viewer has worked out."""
        self._keep_counts(self._subject(recording, node), counts)

    def _keep_counts(self, subject: tuple[object, ...], counts: list[Count]) -> None:
        self._counts = dict([*self._counts.items(), (subject, counts)][-_COUNTS_KEPT:])

    def _remember(self, subject: tuple[Recording, str, Value, object], view: Any) -> None:
        with self._views_mutex:
            views = dict(self._views)  # A copy, since another thread may be reading it.
            views.pop(subject, None)
            views[subject] = view
            small = [each for each in views if each[2].size <= _LARGE_BYTES]
            large = [each for each in views if each[2].size > _LARGE_BYTES]
            if len(small) > _SMALL_VIEWS_KEPT:
                del views[small[0]]
            if len(large) > _LARGE_VIEWS_KEPT:
                del views[large[0]]
                self._listings.cache_clear()  # These hold views too.
            self._views = views

    def _subject(self, recording: Recording, node: Node) -> tuple[object, ...]:
        return recording, node.old_stored, node.stored, self.matcher.chosen.get(str(node.path[0])), MASKING.is_revealed

    def _decode(self, recording: Recording, stored: Value) -> Any:
        blobs = recording.values
        if stored.size >= _LONG_LIST_BYTES:
            with suppress(ValueError):  # The value is damaged, as `view` will say.
                if stored.form is Form.JSON and stored.text.startswith("["):
                    text = blobs.text(stored)
                    if text.startswith((b"[{", b"[[")):  # Numbers and strings are quick to parse all at once.
                        return self._parse_in_batches(_split_json_list(text))
                elif stored.form is Form.APPENDED:
                    items = blobs.items(stored)
                    if all(item.form is Form.JSON for item in items):
                        return self._parse_in_batches([item.text for item in items])
        return blobs.view(stored)

    def _parse_in_batches(self, item_texts: Sequence[bytes | msgspec.Raw]) -> list[Any]:
        """Parse a long list's items, a batch at a time, since no key is heard during one call of `orjson.loads`.

        A step seldom changes all of a list, so a batch that the previous list also had is taken from that. Such
        items are quick to compare too. Without this, a step over 20,000 records takes 17 ms longer.
        """
        items: list[Any] = []
        batches = {}
        for start in range(0, len(item_texts), _ITEMS_PER_BATCH):
            values.report(f"Reading: {start / len(item_texts):.0%}")
            text = b"[%b]" % b",".join(item_texts[start : start + _ITEMS_PER_BATCH])
            batches[text] = self._last_batches.get(text) or orjson.loads(text)
            items += batches[text]
        self._last_batches = batches
        return items

    def _listing(self, recording: Recording, path: Path, stored: Value, old: Value, version: object) -> Listing:
        line_up = self.line_up(path[0])
        try:
            before = self.decode(recording, path[0], old)
            value = before if old == stored else self.decode(recording, path[0], stored)
            return ValueListing(self.folds, path, Members(value, before, line_up))
        except RecordingError as error:
            return _Unreadable(self.folds, path, Members([None], values.ABSENT, line_up), error)


class _Unreadable(ValueListing):
    """The inside of a damaged value: one row, which says so."""

    def __init__(self, folds: Folds, parent: Path, members: Members, error: RecordingError) -> None:
        super().__init__(folds, parent, members)
        self._error = error

    def make(self, index: int) -> Node:
        return Node((*self.parent, index), value=self._error)
