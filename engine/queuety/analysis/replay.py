"""A run's frames as another pruning setting would have left them. No step runs, and no value is copied."""

from collections.abc import Iterator

from msgspec.structs import replace

from queuety.analysis.prediction import WhatIf, what_if
from queuety.pruning import RunState, safety, steps_left
from queuety.recording import Recording, Timeline, added_and_changed
from queuety.records import Edit, FrameRecord, Imported, Pruning, Reads, WorkflowSpec

_SETTING = -1  # No stored document has this id.


class _Replay(Recording):
    """The source's own values, events and sub-workflows, with other frames on one branch. It is only to be read."""

    def __init__(self, source: Timeline, pruning: Pruning) -> None:
        self._database = source.recording._database
        self.values = source.recording.values
        self.origin = source.recording.origin
        self._source = source.recording
        self._branch = source.branch
        self._pruning = pruning
        self._frames: list[FrameRecord] = []
        self._to_come = _replayed(source, what_if(source, pruning))

    def records(self, branch: int, start: int, stop: int) -> Iterator[FrameRecord]:
        if branch != self._branch:
            yield from self._source.records(branch, start, stop)
            return
        for number in range(start, stop):
            while len(self._frames) <= number:  # Made as they are asked for, so that a screen can take its time.
                self._frames.append(next(self._to_come))
            yield self._frames[number]

    def spec(self, document: int) -> WorkflowSpec:
        return self._source.spec(document)

    def pruning(self, document: int) -> Pruning:
        return self._pruning if document == _SETTING else self._source.pruning(document)


def replay_under(timeline: Timeline, pruning: Pruning) -> Timeline:
    """The same outputs under another setting, to show, analyse or compare like any timeline."""
    return Timeline(_Replay(timeline, pruning), timeline.branch, len(timeline))


def _replayed(timeline: Timeline, prediction: WhatIf) -> Iterator[FrameRecord]:
    state = RunState(prediction.pruning)
    for record in timeline.records(0, prediction.length):
        added, changed = added_and_changed(state, record.written, timeline.recording.values)
        pruned = prediction.pruned_at(record.number)
        record = replace(
            record, added=added, changed=changed, pruned=pruned, reads=_reads_in(state, record.reads), pruning=_SETTING
        )
        details = record.details
        if details.edit:
            state.simulate(record)
            live_keys = {key: state.live_keys[key] for key in record.written}
            details = replace(details, edit=Edit(details.edit.reason, (), live_keys))
        else:
            state.apply(record, prediction.pruning)
        if details.imported:
            # What the importer said of the recorded setting does not hold for this one.
            counts = {key: _steps_left(timeline, state, prediction, key, record) for key in state.live_keys}
            steps_left = {key: left for key, left in counts.items() if left is not None}
            details = replace(details, imported=Imported(steps_left, inferred=details.imported.inferred))
        yield replace(record, size=state.size, unpruned_size=state.unpruned_size, details=details)


def _reads_in(state: RunState, reads: Reads) -> Reads:
    """The same reads, had they met this state."""
    asked = sorted({*reads.found, *reads.missed})
    found = [key for key in asked if key in state.live_keys]
    missed = [key for key in asked if key not in state.live_keys]
    return replace(reads, found=found, missed=missed)


def _steps_left(timeline: Timeline, state: RunState, prediction: WhatIf, key: str, record: FrameRecord) -> int | None:
    """A key's countdown under another engine: to its prune if one is in sight, else as our rule has it."""
    if (frame := prediction.pruned_after(key, record.number)) is not None:
        return max(1, timeline[frame].counted - record.counted)
    written_at = state.live_keys[key].written_at
    window = state.pruning.window
    if written_at is None or window is None or safety(key, written_at, state.pruning, state.payload):
        return None
    left = steps_left(written_at, window, record.counted)
    return left if left > 0 else None
