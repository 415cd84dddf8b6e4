"""Random access to one branch: any frame, and the state after it, without decoding a value.

Frames are read a page at a time. The index of keys is built in one pass, and only as far as it is
asked for, so a long recording opens at once.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import orjson

from queuety.caching import Cache
from queuety.pruning import Reprieve, RunState, Safety, auto_steps_left, safety, step_outputs, steps_left
from queuety.recording.blobs import Blobs
from queuety.recording.codec import E
from queuety.recording.lifetimes import Life, Lifetimes
from queuety.recording.store import Recording
from queuety.records import (
    Cancelled,
    FrameRecord,
    LiveKey,
    PartEnded,
    PrunedKey,
    Pruning,
    SignalSent,
    Status,
    StatusReported,
    Undo,
    Waiting,
    WorkflowSpec,
)

_PAGE = 32
_PAGES_KEPT = 64
_MOVE_COUNT = itemgetter(0)  # Of a checkpoint.


class Timeline:
    """The frames of one branch. `refresh` picks up new ones, unless a `length` was given."""

    def __init__(self, recording: Recording, branch: int, length: int | None = None) -> None:
        self.recording = recording
        self.branch = branch
        self._fixed = length is not None
        self._length = recording.length(branch) if length is None else length
        self._pages: Cache[int, list[FrameRecord]] = Cache(_PAGES_KEPT)
        self._state = RunState(recording.pruning(self[0].pruning))

        self.indexed = 0  # What follows covers this many frames.
        self.lifetimes = Lifetimes()
        self.gaps: Callable[[Life], Sequence[int]] = Life.gaps  # A replay under another setting has its own.
        self.order: list[str] = []  # Every key, by first appearance.
        self.rank: dict[str, int] = {}  # Each key's place in `order`.
        self.sizes: list[int] = []
        self.unpruned_sizes: list[int] = []
        self.memory: list[int] = []  # The process's, as it was last measured by each frame. It is 0 if it never was.
        self.skipped: list[int] = []  # How many steps have been jumped over, up to and by each frame.
        self.first_frames: dict[int, dict[str, int]] = {}  # Where each step first completed, under each spec.
        self.first_reads: dict[tuple[str, str], int] = {}  # Where each data file was first read with each stamp.
        self._seen: list[int] = []
        self._first_removal: int | None = None
        # Which keys are present: a full list now and then, and each arrival and departure between.
        self._moves: list[tuple[str, bool]] = []
        self._moves_by_frame: list[int] = []
        self._checkpoints: list[tuple[int, list[str]]] = [(0, [])]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, number: int) -> FrameRecord:
        if not -self._length <= number < self._length:
            raise IndexError(f"There is no frame {number}: the frames are 0 to {self._length - 1}.")
        page, offset = divmod(number % self._length, _PAGE)
        records = self._pages.get_or_make(page, list)
        if offset >= len(records):
            start = page * _PAGE
            records += self.records(start + len(records), start + _PAGE)
        return records[offset]

    def records(self, start: int = 0, stop: int | None = None) -> Iterator[FrameRecord]:
        """A stretch of frames, streamed: the way to make a pass over many."""
        return self.recording.records(self.branch, start, self._length if stop is None else min(stop, self._length))

    def refresh(self) -> bool:
        """Pick up frames appended since, and say whether there were any."""
        before = self._length
        if not self._fixed:
            self._length = self.recording.length(self.branch)
        return self._length != before

    def at(self, number: int) -> Snapshot:
        """The state after a frame."""
        record = self[number]
        self.index_to(record.number + 1)
        return Snapshot(self, record)

    def child(self, record: FrameRecord) -> Timeline | None:
        """The frames of a sub-workflow, as they stood when its frame was recorded."""
        child = record.details.child
        return Timeline(self.recording, child.branch, child.length) if child else None

    def counts(self, record: FrameRecord) -> bool:
        """Whether a frame moved the window."""
        return not record.is_start and record.counted > self[record.number - 1].counted

    def parts(self, record: FrameRecord) -> list[PartEnded]:
        """How each branch or item of a frame last ended, in the order written."""
        ended = self.recording.events(record.branch, PartEnded, record.details.since or record.number, record.number)
        latest = {part.index: part for part in ended if part.step == record.name}
        if (total := record.details.parts) is not None:  # Earlier code may have had more branches.
            latest = {index: part for index, part in latest.items() if index < total}
        return [latest[index] for index in sorted(latest)]

    def events_at_end(self, kind: type[E], after: int = 0) -> list[E]:
        """The events of this kind since the last frame."""
        return self.recording.events(self.branch, kind, self._length, self._length, after)

    def cancellation(self) -> Cancelled | None:
        return self.recording.last_event(self.branch, Cancelled, self._length)

    def undos(self) -> list[Undo]:
        """The undo handlers that cancelling has called, in that order, each as it last stood."""
        return list({(undo.branch, undo.number, undo.part): undo for undo in self.events_at_end(Undo)}.values())

    def waiting_for(self) -> str | None:
        """The name of the signal that the run has stopped for, unless it has come or the run was cancelled."""
        wait = self.recording.last_event(self.branch, Waiting, self._length)
        if wait is None or self.cancellation():
            return None
        has_come = any(signal.name == wait.name for signal in self.events_at_end(SignalSent, after=wait.id))
        return None if has_come else wait.name

    def status(self) -> Status:
        """Where the branch stands. A recording cannot tell that a step is running."""
        if self.cancellation():
            return "cancelled"
        if self.waiting_for() is not None:
            return "waiting"
        if reports := self.events_at_end(StatusReported):
            return reports[-1].status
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
        for record in self.records(self.indexed, stop):
            details = record.details
            self._note_moves(record)
            state.apply(record, self.recording.pruning(record.pruning))
            self.lifetimes.take(record, state)
            if record.index is not None and not record.error:
                self.first_frames.setdefault(record.spec, {}).setdefault(record.name, record.number)
            if details.files_read and record.number:  # Frame 0 lists what the payload was made from.
                for read in details.files_read.items():
                    self.first_reads.setdefault(read, record.number)
            self.sizes.append(record.size)
            self.unpruned_sizes.append(record.unpruned_size)
            self.memory.append(details.memory or (self.memory[-1] if self.memory else 0))
            self.skipped.append((self.skipped[-1] if self.skipped else 0) + len(self.jumped_over(record)))
            self._seen.append(len(self.order))
            moves = len(self._moves)
            self._moves_by_frame.append(moves)
            if moves - self._checkpoints[-1][0] > 64 + len(state.live_keys):
                self._checkpoints.append((moves, list(state.live_keys)))
            self.indexed += 1

    def whole_lifetimes(self) -> Lifetimes:
        """The index of keys, over all the frames."""
        self.index_to(self._length)
        return self.lifetimes

    def jumped_over(self, record: FrameRecord) -> range:
        """The indexes of the steps that a frame's jump skipped."""
        if record.details.jump is None or record.index is None or record.error:
            return range(0)
        return range(record.index + 1, self.recording.spec(record.spec).indexes.get(record.details.jump, 0))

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
        start, listed = self._checkpoints[bisect_right(self._checkpoints, stop, key=_MOVE_COUNT) - 1]
        keys = dict.fromkeys(listed)
        for key, present in self._moves[start:stop]:
            if present:
                keys[key] = None
            else:
                keys.pop(key, None)
        return list(keys)

    def find(self, key: str, number: int) -> LiveKey | PrunedKey | None:
        """What had become of a key after an indexed frame. None means that it was deleted, or not yet written."""
        life = self.lifetimes.life_at(key, number)
        return life.state_at(number) if life else None

    def _note_moves(self, record: FrameRecord) -> None:
        """Note the keys that a frame takes out of the state or brings in, before it is applied."""
        details = record.details
        moves = self._moves
        for key in details.deleted:
            if key in self.rank:  # A sub-workflow can delete a key that only its parent knew, as a pruned one.
                moves.append((key, False))
                if self._first_removal is None:
                    self._first_removal = record.number
        for key in details.restored:
            moves.append((key, True))
        for key in record.written:
            if key not in self.rank:
                self.rank[key] = len(self.order)
                self.order.append(key)
            if key not in self._state.live_keys or key in details.deleted:
                moves.append((key, True))
        for key in record.pruned:
            moves.append((key, False))
        if record.pruned and self._first_removal is None:
            self._first_removal = record.number


class Snapshot:
    """The state after one frame. Making one costs nothing, whatever the state's size."""

    def __init__(self, timeline: Timeline, record: FrameRecord) -> None:
        self.timeline = timeline
        self.record = record

    @property
    def spec(self) -> WorkflowSpec:
        return self.timeline.recording.spec(self.record.spec)

    @property
    def pruning(self) -> Pruning:
        return self.timeline.recording.pruning(self.record.pruning)

    def keys(self) -> list[str]:
        return self.timeline.keys_at(self.record.number)

    def live_key(self, key: str) -> LiveKey | None:
        found = self.timeline.find(key, self.record.number)
        return found if isinstance(found, LiveKey) else None

    def pruned_key(self, key: str) -> PrunedKey | None:
        found = self.timeline.find(key, self.record.number)
        return found if isinstance(found, PrunedKey) else None

    def live_keys(self) -> dict[str, LiveKey]:
        return {key: live_key for key in self.keys() if (live_key := self.live_key(key))}

    def retention(self, key: str) -> Safety | Reprieve | int:
        """Why a present key is never pruned, or how many more steps can read it."""
        live_key = self.live_key(key)
        assert live_key
        pruning = self.pruning
        if self.spec.is_script and not pruning.is_on:  # It has no payload, though a loop begins with variables.
            return "off"
        safe = safety(key, live_key.written_at, pruning, self.timeline.payload)
        if imported := self.record.details.imported:
            left = imported.steps_left.get(key)
            return (safe or "kept") if left is None else left
        if safe:
            return safe
        if pruning.auto:
            return auto_steps_left(key, self.spec, self.record.next)
        assert live_key.written_at is not None
        assert pruning.window is not None
        return steps_left(live_key.written_at, pruning.window, self.record.counted)

    def data(self) -> dict[str, Any]:
        """The state without the engine's keys, as a fresh plain dict."""
        return decode_state(self.timeline.recording.values, self.live_keys())

    def json_data(self) -> dict[str, Any]:
        """The state as `--json` prints it. No object is restored."""
        values = self.timeline.recording.values
        return {key: values.as_json(live_key.value) for key, live_key in self.live_keys().items()}

    def reserved(self) -> dict[str, Any]:
        """The engine's keys, as a fresh plain dict."""
        live_keys = self.live_keys() if self.pruning.window is not None else {}
        return reserved_keys(self.timeline.recording, self.record, live_keys, self.timeline.payload)


def decode_state(values: Blobs, live_keys: Mapping[str, LiveKey]) -> dict[str, Any]:
    return {key: values.load(live_key.value, key) for key, live_key in live_keys.items()}


def reserved_keys(
    recording: Recording, record: FrameRecord, live_keys: Mapping[str, LiveKey], payload: frozenset[str]
) -> dict[str, Any]:
    spec = recording.spec(record.spec)
    pruning = recording.pruning(record.pruning)
    reserved = {"_steps": [{"name": step.name, "type": step.kind} for step in spec.steps]}
    given: dict[str, Any] = dict(spec.reserved)
    if imported := record.details.imported:
        given.update(imported.engine_keys)
    elif pruning.window is not None:
        given["_prune_state_after"] = pruning.window
        given["_step_outputs"] = step_outputs(live_keys.items(), pruning, payload, record.counted)
    copied: dict[str, Any] = orjson.loads(orjson.dumps(given))
    return reserved | copied
