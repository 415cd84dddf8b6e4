"""A run without history: which values it still needs, and deleting the rest. Its frames stay as they are.

The end of each branch needs its state, the finished parts of the step under way, the signals that are pending,
the same of the sub-workflows under way, and all that cancelling would hand to undo and cleanup handlers.
That is worked out from the recording alone, so it is the same after a crash.

A sweep is part of a frame's commit. Its cost grows with what is needed, so it waits until the run has stored or
dropped an eighth as much. A large value therefore goes at once, and a small one may stay for some frames.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from weakref import WeakKeyDictionary

from queuety.pruning import RunState
from queuety.recording.store import Recording
from queuety.records import ChildBegan, FrameRecord, PartEnded, Value

_SHARE_THAT_MAY_BE_DEAD = 1 / 8

_Keys = frozenset[str] | None  # None is every key.


def append_and_sweep(recording: Recording, record: FrameRecord, size_before: int) -> None:
    """Commit a step's frame, and with it delete the values that are no longer needed."""
    if recording not in _sweepers:
        _sweepers[recording] = _Sweeper()
    _sweepers[recording].append(recording, record, size_before)


class _Sweeper:
    """It is handed the recording at each call, because holding it would keep it from ever being freed."""

    def __init__(self) -> None:
        self._ends: dict[int, _BranchEnd] = {}
        self._needed_bytes = 0  # At the last sweep.
        self._turnover = 0  # The bytes that have been stored or dropped since.
        self._bytes_stored = 0

    def append(self, recording: Recording, record: FrameRecord, size_before: int) -> None:
        blobs = recording.values
        self._turnover += blobs.bytes_stored - self._bytes_stored + max(0, size_before - record.size)
        self._bytes_stored = blobs.bytes_stored
        has_ended = record.next is None and record.branch >= 0
        if self._turnover <= self._needed_bytes * _SHARE_THAT_MAY_BE_DEAD and not has_ended:
            recording.append(record)
            return
        earlier, self._ends = self._ends, {}  # After a rollback they would be ahead of the recording.
        ends: dict[int, _BranchEnd] = {}
        needed: set[Value] = set()
        with blobs.sweeping(needed):
            recording.append(record)
            for branch in recording.branches():
                needed.update(_needed_on(recording, branch.id, earlier, ends))
        self._ends = ends
        self._needed_bytes = sum(value.size for value in needed)
        self._turnover = 0


_sweepers: WeakKeyDictionary[Recording, _Sweeper] = WeakKeyDictionary()


def _needed_on(
    recording: Recording, branch: int, earlier: Mapping[int, _BranchEnd], ends: dict[int, _BranchEnd]
) -> Iterator[Value]:
    """The values that one branch needs. Its end and those of its sub-workflows are added to `ends`."""
    end = earlier.get(branch) or _BranchEnd(recording, branch)
    end.catch_up(recording, recording.length(branch))
    ends[branch] = end
    yield from end.live_values()
    if end.last.next is None:  # A run that has completed cannot be cancelled.
        return
    outermost = end
    read_on_cancel = recording.spec(end.last.spec).read_on_cancel
    kept: set[str] = set()  # A workflow gets back the keys that it keeps, even if its sub-workflow has pruned them.
    while True:
        yield from end.for_undo
        pruned_keys = end.state.pruned_keys
        for key in pruned_keys if read_on_cancel is None else pruned_keys.keys() & (kept | read_on_cancel):
            yield pruned_keys[key].live_key.value
        yield from _parts_values(recording, end.branch, end.since, end.length)
        begun = recording.events(end.branch, ChildBegan, end.since, end.length)
        if not begun:
            break
        kept |= end.state.pruning.keep
        child = begun[-1].branch
        end = ends.get(child) or earlier.get(child) or _BranchEnd(recording, child)
        end.catch_up(recording, recording.length(child))
        ends[child] = end
        yield from end.live_values()
        for signal in end.used_signals:
            outermost.signals.pop(signal, None)
    yield from outermost.signals.values()


class _BranchEnd:
    """One branch, followed frame by frame."""

    def __init__(self, recording: Recording, branch: int) -> None:
        self.branch = branch
        self.last = recording.record(branch, 0)
        self.state = RunState(recording.pruning(self.last.pruning))
        self.length = 0
        self.since = 0  # As in `Head`.
        self.signals: dict[int, Value] = {}  # Those that have been sent and not used.
        self.used_signals: list[int] = []  # By the frames that were last taken in.
        self.for_undo: set[Value] = set()
        self._hidden: dict[str, Value | None] = {}  # What going on needs besides the state.
        self._last_signal = 0
        self._unseen: dict[str, Value] = {}  # The keys' last values, pruned or not, that no undo handler is owed yet.

    def live_values(self) -> Iterator[Value]:
        yield from (live_key.value for live_key in self.state.live_keys.values())
        yield from filter(None, self._hidden.values())

    def catch_up(self, recording: Recording, length: int) -> None:
        for sent in recording.signals(self.branch, self.length, length, self._last_signal):
            self.signals[sent.id] = sent.value
            self._last_signal = max(self._last_signal, sent.id)
        self.used_signals = []
        for record in recording.records(self.branch, self.length, length):
            self._take(recording, record)
        for signal in self.used_signals:
            self.signals.pop(signal, None)
        self.length = length

    def _take(self, recording: Recording, record: FrameRecord) -> None:
        spec = recording.spec(record.spec)
        step = None if record.index is None else spec.steps[record.index]
        if step and "undo_item" in step.options:
            self._owe_state(None)
            self.for_undo.update(_parts_values(recording, record.branch, record.number, record.number))
        if step and step.child and step.child.has_undo and (child := record.details.child):
            self._owe_state(spec.read_on_cancel)
            inner = _BranchEnd(recording, child.branch)
            inner.catch_up(recording, child.length)
            self.for_undo |= inner.for_undo
        for key in record.deleted:
            self._unseen.pop(key, None)
        self._unseen |= record.written
        if step and "undo" in step.options and not record.error:
            self._owe_state(spec.read_on_cancel)

        self.state.apply(record, recording.pruning(record.pruning))
        self._hidden |= record.details.hidden or {}
        self.used_signals += record.details.signals
        self.last = record
        if not record.error:
            self.since = record.number + 1

    def _owe_state(self, keys: _Keys) -> None:
        """Keep these keys' values as they are now, since an undo handler sees the state of its own frame."""
        for key in list(self._unseen) if keys is None else keys & self._unseen.keys():
            self.for_undo.add(self._unseen.pop(key))


def _parts_values(recording: Recording, branch: int, first: int, last: int) -> Iterator[Value]:
    for part in recording.events(branch, PartEnded, first, last):
        yield from part.written.values()
