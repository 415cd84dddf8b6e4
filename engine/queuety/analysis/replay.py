"""A run's frames as another pruning setting would have left them. No step runs, and no value is copied.

Each frame and each key is worked out when it is asked for, from the run's own index and the prediction.
So any frame is there at once, and a replay takes almost no memory.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from queuety.analysis.prediction import WhatIf, what_if
from queuety.pruning import safety, steps_left, total_size
from queuety.recording import Life, Recording, Timeline, added_and_changed
from queuety.records import EDIT, FrameRecord, Imported, LiveKey, PrunedKey, Pruning, Reads

_SETTING = -1  # No stored document has this id.
_NEAR = 64  # The keys at a frame are derived from those last asked for, if that frame was no further off.


def replay_under(timeline: Timeline, pruning: Pruning, length: int | None = None) -> Timeline:
    """The same outputs under another setting, or the first `length` frames of them, to use like any timeline."""
    return _Replay(timeline, what_if(timeline, pruning, length))


class _WithSetting(Recording):
    """The source's own values, events and sub-workflows, and one more setting. It is only to be read."""

    def __init__(self, source: Recording, pruning: Pruning) -> None:
        vars(self).update(vars(source))
        self._source = source  # Its database is closed once nothing holds it.
        self._pruning = pruning

    def pruning(self, document: int) -> Pruning:
        return self._pruning if document == _SETTING else super().pruning(document)


class _Replay(Timeline):
    def __init__(self, source: Timeline, prediction: WhatIf) -> None:
        self._source = source
        self._prediction = prediction
        self._last_keys: tuple[int, list[str]] = (-1, [])
        super().__init__(_WithSetting(source.recording, prediction.pruning), source.branch, prediction.length)
        self.sizes = prediction.sizes
        self.gaps = prediction.gaps
        # No setting changes which keys appear, or when.
        self.lifetimes = source.lifetimes
        self.order = source.order
        self.rank = source.rank

    def records(self, start: int = 0, stop: int | None = None) -> Iterator[FrameRecord]:
        return map(self._replayed, self._source.records(start, len(self) if stop is None else min(stop, len(self))))

    def index_to(self, stop: int) -> None:
        self._source.index_to(stop)
        self.indexed = min(self._source.indexed, len(self))

    def seen(self, number: int) -> int:
        return self._source.seen(number)

    def nothing_removed(self, number: int) -> bool:
        return number < self._prediction.first_removal

    def keys_at(self, number: int) -> list[str]:
        """The keys present after an indexed frame, by first appearance."""
        if self.nothing_removed(number):
            return self._source.order[: self.seen(number)]
        known, keys = self._last_keys
        if abs(number - known) > _NEAR:
            keys = self._prediction.keys_at(number)
        else:
            candidates = set(keys)
            for record in self._source.records(min(number, known) + 1, max(number, known) + 1):
                candidates.update(record.written, record.deleted, self._prediction.pruned_at(record.number))
            present = [key for key in candidates if self._prediction.holds(key, number)]
            keys = sorted(present, key=self._source.rank.__getitem__)
        self._last_keys = (number, keys)
        return list(keys)

    def find(self, key: str, number: int) -> LiveKey | PrunedKey | None:
        life = self._source.lifetimes.life_at(key, number)
        if life is None:
            return None
        frame = self._prediction.pruned_after(key, number)
        if frame is None or number < frame:
            return self._live_key(life)
        inside = (self._source[frame].details.child_pruned or {}).get(key) if life.pruned_by_child else None
        is_auto = self._prediction.pruning.auto
        return PrunedKey(self._live_key(life), frame, self._source.lifetimes.names[frame], inside, is_auto)

    def _live_key(self, life: Life) -> LiveKey:
        recorded = life.state_at(life.start)
        value = recorded.value if isinstance(recorded, LiveKey) else recorded.live_key.value
        name = self._source.lifetimes.names[life.start]
        if life.birth != "edited":
            return LiveKey(value, life.written_at, life.start, name, life.weight)
        # An edited key keeps its owner, and one that the edit brings in has none.
        before = self.find(life.key, life.start - 1)
        if isinstance(before, LiveKey) and life.key not in self._source[life.start].deleted:
            return replace(before, value=value, weight=life.weight)
        return LiveKey(value, None, life.start, EDIT, life.weight)

    def _live_keys(self, keys: Iterable[str], number: int) -> dict[str, LiveKey]:
        return {key: found for key in keys if isinstance(found := self.find(key, number), LiveKey)}

    def _replayed(self, record: FrameRecord) -> FrameRecord:
        number = record.number
        details = record.details
        if number >= self._source.indexed:
            self._source.index_to(min(number + _NEAR, self._prediction.length))
        before = self._live_keys(record.written, number - 1)
        added, changed = added_and_changed(before, record.written, self._source.recording.values)
        if record.is_edit:
            details = replace(details, restored=(), edited=self._live_keys(record.written, number))
        if details.imported:
            # What the importer said of the recorded setting does not hold for this one.
            live_keys = self._live_keys(self.keys_at(number), number)
            counts = {key: self._steps_left(key, live_key, record) for key, live_key in live_keys.items()}
            countdowns = {key: left for key, left in counts.items() if left is not None}
            details = replace(details, imported=Imported(countdowns, inferred=details.imported.inferred))
        return replace(
            record,
            added=added,
            changed=changed,
            pruned=self._prediction.pruned_at(number),
            size=self._prediction.sizes[number],
            unpruned_size=total_size(self._source.lifetimes.weights[number]),
            reads=self._reads_after(record.reads, number - 1),
            pruning=_SETTING,
            details=details,
        )

    def _reads_after(self, reads: Reads, number: int) -> Reads:
        """The same reads, had they met the state after that frame."""
        asked = sorted({*reads.found, *reads.missed})
        found = [key for key in asked if self._prediction.holds(key, number)]
        missed = [key for key in asked if not self._prediction.holds(key, number)]
        return replace(reads, found=found, missed=missed)

    def _steps_left(self, key: str, live_key: LiveKey, record: FrameRecord) -> int | None:
        """A key's countdown under another engine: to its prune if one is in sight, else as our rule has it."""
        if (frame := self._prediction.pruned_after(key, record.number)) is not None:
            return max(1, self._source.lifetimes.counted[frame] - record.counted)
        pruning = self._prediction.pruning
        written_at = live_key.written_at
        if written_at is None or pruning.window is None or safety(key, written_at, pruning, self._source.payload):
            return None
        left = steps_left(written_at, pruning.window, record.counted)
        return left if left > 0 else None
