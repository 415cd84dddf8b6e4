"""Finding a recording's secrets, so that they can be masked wherever else they turn up.

A value is decoded only if the sieve catches its stored text or that of its cells, and is looked at once.
Small values and those of secret keys are looked at as their frames are read. The others wait their turn, in the
order of their frames, so that a screen can draw a frame as soon as the search has passed it.
"""

from __future__ import annotations

import heapq
import itertools
import math
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from queuety import values
from queuety.errors import RecordingError
from queuety.recording.store import Recording
from queuety.records import Event, PartEnded, SecretsStored, SignalSent
from queuety.secrets import (
    SearchedLists,
    Secrecy,
    Secrets,
    Sieve,
    labelled_secrets,
    mask_view,
    secrecy_of,
    secrets_in,
)
from queuety.values import Encoded, Form, Value
from queuety.values.families.arrays import cell_chunks

_READING_BYTES = 5_000  # What it costs to fetch a value, however small, as so many bytes of searching.
_UNPACKING_SPEED = 5  # So many bytes are decompressed in the time that one is searched.
_TEXT_CHUNK = re.compile(rb'"arrow":"([0-9a-f]{32})"|"layout":"[<>|][SU]\d+","chunk":"([0-9a-f]{32})"')
_SERIES = b'"pandas.Series"'  # Its index may name its cells, as in one row of a DataFrame.
_MAY_NAME = re.compile(r'[:=(]|", ?"|(?i:bearer) ')
_ENCODED = re.compile(rb'"base64"|"hex"|\\\\')  # These nodes do not spell their strings as they are.


class SecretFinder:
    """Adds a recording's secrets to `secrets`.

    A `thorough` one reads every cell, and does not pass over damage.
    """

    def __init__(self, recording: Recording, secrets: Secrets, *, thorough: bool = False) -> None:
        self.secrets = secrets
        self._recording = recording
        self._thorough = thorough
        self._mutex = threading.RLock()
        self._next_frames: dict[int, int] = {}  # Of each branch that may still grow.
        self._lowest_branch = 0
        self._highest_branch = -1
        self._last_event = 0
        self._frames_left = 0.0  # How many more this call of `catch_up` may read.
        self.has_unread_frames = False
        self._queue: list[tuple[int, int, str, Value]] = []  # A heap, by the frame and then the order of arrival.
        self._arrivals = itertools.count()
        self._sieve = Sieve()
        self._lists = SearchedLists()
        self._searched: dict[int, Secrecy] = {}  # By blob.
        self._holders: set[int] = set()  # The blobs that may have a secret name in them.
        self._has_appended_secrets = False  # The versions of a list share their items, so this covers them all.
        self._searched_chunks: set[str] = set()
        self._caught_chunks: dict[str, bool] = {}  # Whether the sieve caught each column of strings.
        self._sifting: tuple[Value, Iterator[object]] | None = None  # The value that a slice has stopped inside.

    @property
    def is_behind(self) -> bool:
        return bool(self._queue) or self.has_unread_frames

    def is_behind_at(self, frame: float) -> bool:
        """Whether a value of this frame, or of an earlier one, has yet to be searched."""
        return bool(self._queue) and self._queue[0][0] <= frame

    def catch_up(self) -> None:
        """Find the secrets in all that has been recorded since."""
        self.read()
        self.search_more()

    def read(self, frames: float = math.inf) -> None:
        """Read what has been recorded since, up to so many frames. Its large values wait for `search_more`."""
        with self._mutex:
            self._frames_left = frames
            self.has_unread_frames = False
            with self._passing_over_damage():
                self._read_events()
            with self._passing_over_damage():
                self._read_frames()

    def search_more(self, budget: float = math.inf, up_to: float = math.inf) -> None:
        """Search about this many bytes of the values that wait, as far as the frame `up_to`."""
        with self._mutex:
            while budget > 0 and self.is_behind_at(up_to):
                _, _, key, value = self._queue[0]
                if self._sifting is None or self._sifting[0] is not value:
                    self._sifting = (value, self._sift(key, value))
                sifted = self._sieve.bytes_sifted
                if next(self._sifting[1], None) is None:
                    self._sifting = None
                    is_new = value.blob not in self._searched and value.form is not Form.APPENDED
                    self._search(key, value, Secrecy.NONE)
                    heapq.heappop(self._queue)
                    budget -= _READING_BYTES + (value.text_size / _UNPACKING_SPEED if is_new else 0)
                budget -= self._sieve.bytes_sifted - sifted

    def search(self, key: str, value: Value) -> None:
        """Find the secrets in a key's value now, since it or a part of it is about to be shown."""
        with self._mutex:
            self._search(key, value, secrecy_of(key))

    def view(self, key: str, value: Value) -> Any:
        """An inert view of a key's value, with every secret masked."""
        return self.mask(key, value, self._recording.values.view(value))

    def mask(self, key: str, value: Value, view: Any) -> Any:
        """The same, given the value's true view. A large one is walked only if it may have something to mask."""
        self.search(key, value)
        if value.blob and self._is_clean(value):
            return view
        return mask_view(view, secrecy_of(key), self.secrets)

    def summary(self, key: str, value: Value) -> str:
        """One line about a key's value, with every secret masked. A large value is read only if it is a secret."""
        if value.blob and (value.unfolds or not secrecy_of(key)):
            return self.secrets.mask(value.text)
        return values.preview(self.view(key, value), values.INLINE_BYTES)

    def _is_clean(self, value: Value) -> bool:
        """Whether the text of a value that has been searched shows that it has nothing to mask."""
        blobs = self._recording.values
        if value.form is Form.APPENDED:
            items = blobs.items(value)
            if self._has_appended_secrets or any(item.form is not Form.JSON for item in items):
                return False
            return not self.secrets.are_in(b",".join([item.text for item in items]))
        if value.blob in self._holders:
            return False
        text = blobs.text(value)
        has_hidden_parts = value.form is not Form.JSON and (value.binary_size or _ENCODED.search(text))
        return not has_hidden_parts and not self.secrets.are_in(text)

    def _passing_over_damage(self) -> AbstractContextManager[None]:
        """What cannot be read cannot be shown either, and whatever tries to show it reports the damage."""
        return nullcontext() if self._thorough else suppress(RecordingError)

    def _read_events(self) -> None:
        for branch, number, event in self._recording.all_events(after=self._last_event):
            self._last_event = event.id
            if isinstance(event, SecretsStored):
                self.secrets.add(event.secrets)
            for key, value in self._values_of(event):
                self._take(branch, number, key, value)

    def _values_of(self, event: Event) -> Iterator[tuple[str, Value]]:
        if isinstance(event, PartEnded):
            yield from event.written.items()
        elif isinstance(event, SignalSent):
            yield event.name, event.value

    def _read_frames(self) -> None:
        recording = self._recording
        for branch in recording.branches_outside(self._lowest_branch, self._highest_branch):
            self._next_frames[branch.id] = branch.at + 1
            self._lowest_branch = min(self._lowest_branch, branch.id)
            self._highest_branch = max(self._highest_branch, branch.id)
        for number in sorted(self._next_frames, key=abs):
            with self._passing_over_damage():
                self._read_branch(number)

    def _read_branch(self, branch: int) -> None:
        start = self._next_frames[branch]
        length = self._recording.length(branch)
        stop = int(min(length, start + self._frames_left))
        self.has_unread_frames = self.has_unread_frames or stop < length
        if start >= stop:
            return
        self._frames_left -= stop - start
        self._next_frames[branch] = stop
        recording = self._recording
        for texts in recording.texts(branch, start, stop):
            for key, value in texts.written:
                self._take(branch, texts.number, key, value)
            if texts.said:  # A label there may be on any word, so only what looks like a credential is taken.
                self.secrets.add(filter(Secrecy.DOUBTFUL.covers, labelled_secrets(texts.said)))
        if branch < 0 and recording.record(branch, stop - 1).next is None:  # It has ended, and gets no more frames.
            del self._next_frames[branch]

    def _take(self, branch: int, number: int, key: str, value: Value) -> None:
        secrecy = secrecy_of(key)
        if secrecy >= Secrecy.TOKEN or (secrecy and value.text_size <= _READING_BYTES) or not value.blob:
            self._search(key, value, secrecy)
        elif value.blob not in self._searched:
            frame = number if branch >= 0 else 1  # A sub-workflow could have run at any step of its parent.
            heapq.heappush(self._queue, (frame, next(self._arrivals), key, value))

    def _search(self, key: str, value: Value, secrecy: Secrecy) -> None:
        if not value.blob and value.form is Form.JSON:
            # Most values are numbers or short strings, which this turns away quickly.
            if not (secrecy or _MAY_NAME.search(value.text)) or not value.can_grow:
                return
        elif value.blob and self._searched.get(value.blob, -1) >= secrecy:
            return
        with self._passing_over_damage():
            parts = self._new_parts(key, value, secrecy)
            finds = [set(each) for part in parts for each in self._suspects(part, secrecy)]
            self.secrets.add(set().union(*finds))
            if finds:
                self._holders.add(value.blob)
                self._has_appended_secrets = self._has_appended_secrets or value.form is Form.APPENDED

    def _new_parts(self, key: str, value: Value, secrecy: Secrecy) -> Iterator[Encoded]:
        blobs = self._recording.values
        if value.form is Form.APPENDED:
            for addition in blobs.additions(value, lambda blob: self._searched.get(blob, -1) >= secrecy):
                self._searched[addition.blob] = secrecy
                yield from addition.items
            return
        if value.blob:
            self._searched[value.blob] = secrecy
        text = blobs.text(value)
        earlier, added = self._lists.added_since(key, secrecy, value, text)
        if earlier in self._holders:
            self._holders.add(value.blob)
        yield Encoded(added, value.size, value.form)
        self._lists.remember(key, secrecy, value, text)

    def _sift(self, key: str, value: Value) -> Iterator[bool]:
        """Put a value through the sieve a piece at a time, so that `_search` finds that work done."""
        if value.blob in self._searched or value.form is Form.APPENDED or value.size <= _READING_BYTES:
            return
        blobs = self._recording.values
        with self._passing_over_damage():
            text = blobs.text(value)
            _, added = self._lists.added_since(key, Secrecy.NONE, value, text)
            yield from self._sieve.verdicts(added, is_plain=value.form is Form.JSON)
            if value.form is not Form.JSON:
                for digest in self._string_chunks(text) - self._caught_chunks.keys():
                    yield from self._sift_chunk(digest)

    def _sift_chunk(self, digest: str) -> Iterator[bool]:
        """NumPy pads its strings with zeros, and spells each character in four bytes."""
        is_caught = False
        for verdict in self._sieve.verdicts(self._recording.values.chunk(digest).replace(b"\0", b""), is_plain=True):
            is_caught = is_caught or verdict
            yield verdict
        self._caught_chunks[digest] = is_caught

    def _string_chunks(self, text: bytes) -> set[str]:
        """The digests of the columns and arrays in a stored text that could hold strings."""
        named = {b"".join(found).decode() for found in _TEXT_CHUNK.findall(text)}
        return named & self._recording.values.chunk_sizes(text).keys()

    def _suspects(self, part: Encoded, secrecy: Secrecy) -> Iterator[Iterator[str]]:
        """For each view in a part that may have secrets, those secrets."""
        blobs = self._recording.values
        if part.form is Form.JSON:
            if secrecy or self._sieve.catches(part.text, is_plain=True):
                yield secrets_in(blobs.view_part(part), secrecy, self._sieve)
            return
        in_cells = self._thorough or any(map(self._catches_chunk, self._string_chunks(part.text)))
        if secrecy or in_cells or _SERIES in part.text or self._sieve.catches(part.text, is_plain=False):
            yield secrets_in(blobs.view_part(part), secrecy, self._sieve, in_cells=in_cells)
        # A table shows a cell that holds a dict or an object as text, in which no name can be seen.
        for node in cell_chunks(part.text):
            [digest] = node.values()
            if digest not in self._searched_chunks:
                self._searched_chunks.add(digest)
                if self._thorough or self._sieve.catches(blobs.chunk(digest), is_plain=False):
                    yield secrets_in(blobs.view_cells(node), Secrecy.NONE, self._sieve)

    def _catches_chunk(self, digest: str) -> bool:
        if digest not in self._caught_chunks:
            return any(list(self._sift_chunk(digest)))
        return self._caught_chunks[digest]
