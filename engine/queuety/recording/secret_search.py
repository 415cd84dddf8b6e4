"""Finding a recording's secrets, so that they can be masked wherever else they turn up.

Each large value is searched once. A command that records does so before it writes the value's frame, and leaves a note
of the result, which every reader takes. A reader searches the values that have no note, and the small ones.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

from queuety import values
from queuety.caching import Cache
from queuety.errors import RecordingError
from queuety.recording.blobs import GONE
from queuety.recording.environment import new_parts
from queuety.recording.store import Recording
from queuety.recording.texts import changed_part
from queuety.records import STATEMENT, PartEnded, SecretsStored, SignalSent
from queuety.secrets import (
    LONGEST_SECRET,
    Secrets,
    ViewMasker,
    ViewSearch,
    may_name_secret,
    printed_secrets,
    secrecy_of,
)
from queuety.values import Array, Column, Encoded, Form, Value

_LATEST_SUB_RUNS = 16
_MANY_ROWS = 50_000
_NAME_REACH = 1000  # A name that has not changed may stand so many bytes from a value that has.
_PLAIN_TEXT_BYTES = 16_000_000
_DIGEST = re.compile(r"'([0-9a-f]{32})'")
_ENCODED = re.compile(rb'"base64"|"hex"|\\\\u')  # These nodes do not spell their strings as they are.


class SecretSearch:
    """Adds a recording's secrets to `secrets`. A `thorough` search trusts no note, and does not pass over damage."""

    def __init__(self, recording: Recording, secrets: Secrets, *, thorough: bool = False) -> None:
        self.secrets = secrets
        self.frames_read = 0
        self._recording = recording
        self._thorough = thorough
        self._mutex = threading.RLock()
        self._next_frames: dict[int, int] = {}  # Each branch that may still grow has one.
        self._lowest_branch = 0
        self._highest_branch = -1
        self._last_event = 0
        self._searched_blobs: set[int] = set()
        self._searched_under: set[tuple[str, int]] = set()  # Secret keys, each with a blob that it has held.
        self._harmless: dict[str, Value] = {}  # The last large value of each key, if it had no secret.
        self._suspect_chunks: dict[str, bool] = {}
        self._long_columns: set[str] = set()  # The chunks of those that have been read.
        self._noted: set[str] = set()  # The secrets that the recording's notes list.
        # The last text of a key that had nothing to mask, by that key and how many secrets were known.
        self._plain_texts: Cache[tuple[str, int], bytes] = Cache(_PLAIN_TEXT_BYTES)

    def catch_up(self) -> None:
        """Find the secrets in all that has been recorded since the last call."""
        with self._mutex:
            for key, value in self._new_values():
                self.secrets.add(self._search(key, value))

    def note_from_now_on(self) -> None:
        """Search all that the recording holds, and each value before it is recorded. Store the result for readers."""
        self._search_and_note(self._new_values())
        self._recording.before_writing = self._before_writing

    def _before_writing(self, written: Mapping[str, Value]) -> None:
        if any(value.can_grow or secrecy_of(key) for key, value in written.items()):  # Many steps write only numbers.
            self._search_and_note(written.items())

    def mask(self, key: str, value: Value, view: Any) -> Any:
        """Return the view of a key's value with every secret masked. A large one is walked only if it must be."""
        masker = ViewMasker(self.secrets)
        if value.blob and not secrecy_of(key) and not value.binary_size:
            parts = self._recording.values.parts(value)
            text = b",".join(part.text for part in parts)
            known_as = (key, len(self.secrets))
            untested = changed_part(text, self._plain_texts.get(known_as) or b"", LONGEST_SECRET)
            if not any(map(_is_partly_hidden, parts)) and not masker.may_change(untested):
                self._plain_texts.put(known_as, text, len(text))
                return view
        return masker.mask(view, secrecy_of(key))

    def summary(self, key: str, value: Value) -> str:
        """Return one masked line about a key's value. A large value is read only if it is itself a secret."""
        if not self._recording.values.has(value) and (secrecy_of(key) or not value.blob):
            return GONE
        if value.blob and (value.unfolds or not secrecy_of(key)):
            return self.secrets.mask(value.text, labelled=True)
        return values.preview(self.mask(key, value, self._recording.values.view(value)), values.INLINE_BYTES)

    def _new_values(self) -> Iterator[tuple[str, Value]]:
        """Yield the values that are new since the last call, and take in the notes and what the steps printed."""
        recording = self._recording
        lengths = {}
        written: list[tuple[str, Value]] = []
        with self._passing_over_damage():
            for branch in recording.branches_outside(self._lowest_branch, self._highest_branch):
                self._next_frames[branch.id] = branch.at + 1
                self._lowest_branch = min(self._lowest_branch, branch.id)
                self._highest_branch = max(self._highest_branch, branch.id)
            # A frame's note is written before it, so the notes that are read next cover these frames.
            lengths = {branch_id: recording.length(branch_id) for branch_id in self._next_frames}
            for _, _, event in recording.all_events(after=self._last_event):
                self._last_event = event.id
                if isinstance(event, SecretsStored):
                    self.secrets.add(event.secrets)
                    self._noted.update(event.secrets)
                    self._searched_blobs.update(() if self._thorough else event.blobs)
                elif isinstance(event, PartEnded):
                    written += event.written.items()
                elif isinstance(event, SignalSent):
                    written.append((event.name, event.value))
        yield from written
        for branch_id, length in lengths.items():
            with self._passing_over_damage():
                yield from self._values_in_frames(branch_id, length)
                if branch_id < 0 < length and self._has_ended(branch_id, length):
                    del self._next_frames[branch_id]

    def _values_in_frames(self, branch: int, stop: int) -> Iterator[tuple[str, Value]]:
        start = self._next_frames[branch]
        if start >= stop:
            return
        self._next_frames[branch] = stop
        for records in self._recording.unchecked_pages(branch, start, stop):
            self.frames_read += len(records)
            written = [pair for record in records for pair in record.written.items()]
            written += [pair for record in records if record.details.cached for pair in record.details.cached.items()]
            # One test of a page's keys and small values spares most of them a search of their own.
            if may_name_secret("\n".join([f"{key}\n{value.text}" for key, value in written]).encode(errors="replace")):
                yield from written
            else:
                yield from [(key, value) for key, value in written if value.blob or value.form is not Form.JSON]
            for record in records:
                if record.printed or record.error:
                    message = record.error.message if record.error else ""
                    self.secrets.add(printed_secrets(f"{record.printed}\n{message}"))

    def _has_ended(self, branch: int, length: int) -> bool:
        """Whether a sub-run will have no more frames. The latest of a script may go on, with another call."""
        last = self._recording.record(branch, length - 1)
        return last.next is None and (last.kind != STATEMENT or branch > self._lowest_branch + _LATEST_SUB_RUNS)

    def _search_and_note(self, written: Iterable[tuple[str, Value]]) -> None:
        to_note: set[str] = set()
        blobs = []
        with self._mutex:
            for key, value in written:
                is_new = value.blob not in self._searched_blobs
                found = self._search(key, value)
                self.secrets.add(found)
                if value.blob and is_new:
                    blobs.append(value.blob)
                    to_note |= found
            to_note -= self._noted
            self._noted |= to_note
        if (blobs or to_note) and self._recording.writable:
            self._recording.add_event(0, 0, SecretsStored(sorted(to_note), blobs))

    def _search(self, key: str, value: Value) -> set[str]:
        """Return the secrets in a value that has not been searched. A secret key's value is searched under that key."""
        secrecy = secrecy_of(key)
        if not secrecy and not value.can_grow:  # It is a number, as many values are.
            return set()

        def is_searched(blob: int) -> bool:
            return (key, blob) in self._searched_under if secrecy else blob in self._searched_blobs

        found: set[str] = set()
        with self._passing_over_damage():
            for blob, parts in new_parts(self._recording.values, value, is_searched):
                for part in parts:
                    if secrecy or _is_partly_hidden(part) or may_name_secret(self._changed_text(key, part)):
                        search = ViewSearch(partial(self._is_worth_reading, part))
                        search.mask(self._recording.values.view_part(part), secrecy)
                        found |= search.found
                if blob:
                    self._searched_blobs.add(blob)
                    if secrecy:
                        self._searched_under.add((key, blob))
        if value.blob and value.form is not Form.APPENDED and not found:
            self._harmless[key] = value
        elif found:
            self._harmless.pop(key, None)
        return found

    def _changed_text(self, key: str, part: Encoded) -> bytes:
        """Return what is new in a text since its key last had no secret, so that a growing list costs only its end."""
        if key not in self._harmless or not self._recording.values.has(self._harmless[key]):
            return part.text
        return changed_part(part.text, self._recording.values.text(self._harmless[key]), _NAME_REACH)

    def _is_worth_reading(self, part: Encoded, cells: Column | Array) -> bool:
        """Whether a column or an array could name a secret. A chunk is tested once, however many tables share it."""
        digests = [digest for digest in _DIGEST.findall(repr(cells._node)) if f'"{digest}":'.encode() in part.text]
        if isinstance(cells, Column) and cells.rows > _MANY_ROWS and cells.dtype != "object":
            is_new = not self._long_columns.issuperset(digests)  # Its distinct strings are quicker to test.
            self._long_columns.update(digests)
            return is_new or self._thorough
        for digest in digests:
            if digest not in self._suspect_chunks:
                # NumPy pads its strings with zeros, and spells each character in four bytes.
                data = self._recording.values.chunk(digest).replace(b"\0", b"")
                self._suspect_chunks[digest] = may_name_secret(data) or _ENCODED.search(data) is not None
        return self._thorough or any(self._suspect_chunks[digest] for digest in digests)

    def _passing_over_damage(self) -> AbstractContextManager[None]:
        """What cannot be read cannot be shown either, and whatever tries to show it reports the damage."""
        return nullcontext() if self._thorough else suppress(RecordingError)


def _is_partly_hidden(part: Encoded) -> bool:
    """Whether a value has strings that its stored text does not show: in chunks, or encoded."""
    return part.form is not Form.JSON and (part.size > len(part.text) or _ENCODED.search(part.text) is not None)
