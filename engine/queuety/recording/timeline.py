"""Random access to one branch: any frame, and the state after it, without decoding a value.

Frames are read a page at a time. The index of keys is built in one pass, and only as far as it is
asked for, so a long recording opens at once.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import orjson

from queuety import rule
from queuety.outline import Outline
from queuety.recording.blobs import Blobs
from queuety.recording.store import Recording
from queuety.records import Entry, Note, Part, Pruning, Status
from queuety.rule import Gone, Safety, Slot, State

_PAGE = 32
_PAGES_KEPT = 64
_FRAME = itemgetter(0)

# From this frame on, the key is in the state, is pruned, or (None) has been deleted.
Change = tuple[int, Slot | Gone | None]


class Timeline:
    """The frames of one branch. `refresh` picks up new ones, unless a `length` was given."""

    def __init__(self, recording: Recording, branch: int, length: int | None = None) -> None:
        self.recording = recording
        self.branch = branch
        self._fixed = length is not None
        self._length = recording.length(branch) if length is None else length
        self._pages: dict[int, list[Entry]] = {}
        self._state = State(recording.pruning(self[0].pruning))

        self.indexed = 0  # What follows covers this many frames.
        self.changes: dict[str, list[Change]] = {}
        self.order: list[str] = []  # Every key, by first appearance.
        self.rank: dict[str, int] = {}  # Each key's place in `order`.
        self.sizes: list[int] = []
        self.unpruned_sizes: list[int] = []
        self.counted_frames: list[int] = []  # The frame of each step that counts, by its count.
        self.skipped: list[int] = []  # How many steps have been jumped over, up to and by each frame.
        self.first_frames: dict[int, dict[str, int]] = {}  # Where each step first completed, under each outline.
        self._seen: list[int] = []
        self._first_removal: int | None = None
        # Which keys are present: a full list now and then, and each arrival and departure between.
        self._moves: list[tuple[str, bool]] = []
        self._moves_by_frame: list[int] = []
        self._checkpoints: list[tuple[int, list[str]]] = [(0, [])]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, number: int) -> Entry:
        if not -self._length <= number < self._length:
            raise IndexError(f"There is no frame {number}: the frames are 0 to {self._length - 1}.")
        page, offset = divmod(number % self._length, _PAGE)
        entries = self._pages.get(page, [])
        if offset >= len(entries):
            start = page * _PAGE
            entries += self.entries(start + len(entries), start + _PAGE)
            self._pages[page] = entries
            if len(self._pages) > _PAGES_KEPT:
                del self._pages[next(iter(self._pages))]
        return entries[offset]

    def entries(self, start: int = 0, stop: int | None = None) -> Iterator[Entry]:
        """A stretch of frames, streamed: the way to make a pass over many."""
        return self.recording.entries(self.branch, start, self._length if stop is None else min(stop, self._length))

    def refresh(self) -> bool:
        """Pick up frames appended since, and say whether there were any."""
        before = self._length
        if not self._fixed:
            self._length = self.recording.length(self.branch)
        return self._length != before

    def at(self, number: int) -> Snapshot:
        """The state after a frame."""
        entry = self[number]
        self.index_to(entry.number + 1)
        return Snapshot(self, entry)

    def child(self, entry: Entry) -> Timeline | None:
        """The frames of a sub-workflow, as they stood when its frame was recorded."""
        child = entry.facts.get("child")
        return Timeline(self.recording, *child) if child else None

    def parts(self, entry: Entry) -> list[Part]:
        """How each branch or item of a frame last ended, in the order written."""
        notes = self.recording.notes(entry.branch, "part", entry.facts.get("since", entry.number), entry.number)
        parts = {note.body["place"]: Part.of(note.body) for note in notes if note.body["step"] == entry.name}
        return [parts[place] for place in sorted(parts)]

    def cancellation(self) -> Note | None:
        notes = self.recording.notes(self.branch, "cancelled", self._length, self._length)
        return notes[-1] if notes else None

    def waiting_for(self) -> str | None:
        """The name of the signal that the run has stopped for, unless it has come since."""
        waits = self.recording.notes(self.branch, "waiting", self._length, self._length)
        if not waits:
            return None
        name: str = waits[-1].body["name"]
        since = self.recording.notes(self.branch, "signal", self._length, self._length, after=waits[-1].id)
        return None if any(note.body["name"] == name for note in since) else name

    def status(self) -> Status:
        """Where the branch stands. A recording cannot tell that a step is running."""
        if self.cancellation():
            return "cancelled"
        if self.waiting_for() is not None:
            return "waiting"
        if told := self.recording.notes(self.branch, "status", self._length, self._length):
            status: Status = told[-1].body["status"]
            return status
        last = self[-1]
        if last.error and last.branch == self.branch:  # A fork of a failed frame has yet to try.
            return "failed"
        return "completed" if last.next is None else "paused"

    @cached_property
    def payload(self) -> frozenset[str]:
        return frozenset(self[0].written)

    def index_to(self, stop: int) -> None:
        """Extend the index over the frames before `stop`."""
        if stop <= self.indexed:
            return
        state = self._state
        for entry in self.entries(self.indexed, stop):
            if entry.counted > state.counted:
                self.counted_frames.append(entry.number)
            state.apply(entry, self.recording.pruning(entry.pruning))
            if entry.kind == "edit":
                for key in entry.facts["deleted"]:
                    self._move(key, False, entry.number)
                self._note_changes(entry.number, [*entry.facts["slots"], *entry.pruned, *entry.facts["deleted"]])
            else:
                self._note_changes(entry.number, [*entry.written, *entry.pruned])
            if entry.place is not None and not entry.error:
                self.first_frames.setdefault(entry.outline, {}).setdefault(entry.name, entry.number)
            self.sizes.append(entry.size)
            self.unpruned_sizes.append(entry.unpruned_size)
            self.skipped.append((self.skipped[-1] if self.skipped else 0) + len(self.jumped_over(entry)))
            self._seen.append(len(self.order))
            self._moves_by_frame.append(len(self._moves))
            if len(self._moves) - self._checkpoints[-1][0] > max(64, len(state.slots)):
                self._checkpoints.append((len(self._moves), list(state.slots)))
            self.indexed += 1

    def of_fork(self, branch: int) -> Timeline:
        """The timeline of a fork of this branch, with the index of the frames that they share."""
        fork = Timeline(self.recording, branch)
        fork.indexed = count = min(self.indexed, self.recording.branch(branch).at + 1)
        if count == 0:
            return fork
        last = self[count - 1]
        for name in ("sizes", "unpruned_sizes", "skipped", "_seen", "_moves_by_frame"):
            setattr(fork, name, getattr(self, name)[:count])
        fork.order = self.order[: self._seen[last.number]]
        fork.rank = {key: rank for rank, key in enumerate(fork.order)}
        for key in fork.order:
            changes = self.changes[key]
            fork.changes[key] = changes[: bisect_right(changes, last.number, key=_FRAME)]
        fork.counted_frames = self.counted_frames[: last.counted]
        for outline, frames in self.first_frames.items():
            if shared := {name: number for name, number in frames.items() if number < count}:
                fork.first_frames[outline] = shared
        fork._first_removal = None if self.nothing_removed(last.number) else self._first_removal
        fork._moves = self._moves[: self._moves_by_frame[last.number]]
        fork._checkpoints = [each for each in self._checkpoints if each[0] <= len(fork._moves)]
        gone = {key: found for key, changes in fork.changes.items() if isinstance(found := changes[-1][1], Gone)}
        now = self.at(last.number)
        fork._state = State.holding(now.pruning, self.payload, last.counted, now.slots(), gone)
        return fork

    def jumped_over(self, entry: Entry) -> range:
        """The places of the steps that a frame's jump skipped."""
        if "jump" not in entry.facts or entry.place is None or entry.error:
            return range(0)
        return range(entry.place + 1, self.recording.outline(entry.outline).places.get(entry.facts["jump"], 0))

    def seen(self, number: int) -> int:
        """How many keys had appeared by that frame: they are the start of `order`."""
        return self._seen[number]

    def nothing_removed(self, number: int) -> bool:
        """Whether every key that had appeared by that frame is still there."""
        return self._first_removal is None or number < self._first_removal

    def keys_at(self, number: int) -> list[str]:
        """The keys present after an indexed frame, in the state's own order."""
        if self.nothing_removed(number):
            return self.order[: self._seen[number]]
        stop = self._moves_by_frame[number]
        start, listed = self._checkpoints[bisect_right(self._checkpoints, stop, key=_FRAME) - 1]
        keys = dict.fromkeys(listed)
        for key, present in self._moves[start:stop]:
            if present:
                keys[key] = None
            else:
                keys.pop(key, None)
        return list(keys)

    def find(self, key: str, number: int) -> Slot | Gone | None:
        """What had become of a key after an indexed frame."""
        changes = self.changes.get(key, ())
        position = bisect_right(changes, number, key=_FRAME)
        return changes[position - 1][1] if position else None

    def _note_changes(self, number: int, keys: Sequence[str]) -> None:
        slots, gone = self._state.slots, self._state.gone
        for key in keys:
            changes = self.changes.get(key)
            if changes is None:
                changes = self.changes[key] = []
                self.rank[key] = len(self.order)
                self.order.append(key)
            elif changes[-1][0] == number:
                continue
            slot = slots.get(key)
            changes.append((number, slot or gone.get(key)))
            self._move(key, slot is not None, number)

    def _move(self, key: str, present: bool, number: int) -> None:
        self._moves.append((key, present))
        if not present and self._first_removal is None:
            self._first_removal = number


class Snapshot:
    """The state after one frame. Making one costs nothing, whatever the state's size."""

    def __init__(self, timeline: Timeline, entry: Entry) -> None:
        self.timeline = timeline
        self.entry = entry

    @property
    def outline(self) -> Outline:
        return self.timeline.recording.outline(self.entry.outline)

    @property
    def pruning(self) -> Pruning:
        return self.timeline.recording.pruning(self.entry.pruning)

    def keys(self) -> list[str]:
        return self.timeline.keys_at(self.entry.number)

    def slot(self, key: str) -> Slot | None:
        found = self.timeline.find(key, self.entry.number)
        return found if isinstance(found, Slot) else None

    def gone(self, key: str) -> Gone | None:
        found = self.timeline.find(key, self.entry.number)
        return found if isinstance(found, Gone) else None

    def slots(self) -> dict[str, Slot]:
        return {key: slot for key in self.keys() if (slot := self.slot(key))}

    def fate(self, key: str) -> Safety | int:
        """Why a present key is never pruned, or how many more steps can read it."""
        slot = self.slot(key)
        assert slot
        pruning = self.pruning
        safe = rule.safety(key, slot.age, pruning, self.timeline.payload)
        if "left" in self.entry.facts:
            left = self.entry.facts["left"].get(key)
            return (safe or "kept") if left is None else left
        if safe:
            return safe
        assert slot.age is not None
        assert pruning.window is not None
        return rule.steps_left(slot.age, pruning.window, self.entry.counted)

    def data(self) -> dict[str, Any]:
        """The state without the engine's keys, as a fresh plain dict."""
        return decode(self.timeline.recording.values, self.slots())

    def reserved(self) -> dict[str, Any]:
        """The engine's keys, as a fresh plain dict."""
        slots = self.slots() if self.pruning.window is not None else {}
        return reserved_keys(self.timeline.recording, self.entry, slots, self.timeline.payload)


def decode(values: Blobs, slots: Mapping[str, Slot]) -> dict[str, Any]:
    return {key: values.load(slot.value) for key, slot in slots.items()}


def reserved_keys(
    recording: Recording, entry: Entry, slots: Mapping[str, Slot], payload: frozenset[str]
) -> dict[str, Any]:
    outline, pruning = recording.outline(entry.outline), recording.pruning(entry.pruning)
    reserved = {"_steps": [{"name": step.name, "type": step.kind} for step in outline.steps]}
    given: dict[str, Any] = dict(outline.reserved)
    if "step_outputs" in entry.facts:
        given["_step_outputs"] = entry.facts["step_outputs"]
    elif pruning.window is not None and outline.origin is None:
        given["_prune_state_after"] = pruning.window
        given["_step_outputs"] = rule.step_outputs(slots.items(), pruning, payload, entry.counted)
    copied: dict[str, Any] = orjson.loads(orjson.dumps(given))
    return reserved | copied
