"""A run's frames as another pruning setting would have left them. No step runs, and no value is copied."""

from collections.abc import Iterator

from queuety import forks, rule
from queuety.analysis.prediction import WhatIf, what_if
from queuety.outline import Outline
from queuety.recording import Recording, Timeline
from queuety.records import Entry, Facts, Pruning

_SETTING = -1  # No stored document has this id.


class _Replay(Recording):
    """The source's own values, notes and sub-workflows, with other frames on one branch. It is only to be read."""

    def __init__(self, source: Timeline, pruning: Pruning) -> None:
        self.database, self.values = source.recording.database, source.recording.values
        self._source = source.recording
        self._branch = source.branch
        self._pruning = pruning
        self._frames: list[Entry] = []
        self._to_come = _replayed(source, what_if(source, pruning))

    def entries(self, branch: int, start: int, stop: int) -> Iterator[Entry]:
        if branch != self._branch:
            yield from self._source.entries(branch, start, stop)
            return
        for number in range(start, stop):
            while len(self._frames) <= number:  # Made as they are asked for, so that a screen can take its time.
                self._frames.append(next(self._to_come))
            yield self._frames[number]

    def outline(self, document: int) -> Outline:
        return self._source.outline(document)

    def pruning(self, document: int) -> Pruning:
        return self._pruning if document == _SETTING else self._source.pruning(document)


def replay_under(timeline: Timeline, pruning: Pruning) -> Timeline:
    """The same outputs under another setting, to show, analyse or compare like any timeline."""
    return Timeline(_Replay(timeline, pruning), timeline.branch, len(timeline))


def _replayed(timeline: Timeline, prediction: WhatIf) -> Iterator[Entry]:
    state = rule.State(prediction.pruning)
    for entry in timeline.entries(0, prediction.length):
        added, changed = forks.compare(state, entry.written, timeline.recording)
        reads = entry.reads
        if asked := sorted({*reads.found, *reads.missed}):
            found = [key for key in asked if key in state.slots]
            reads = reads._replace(found=found, missed=[key for key in asked if key not in state.slots])
        entry = entry._replace(
            added=added, changed=changed, pruned=prediction.pruned_at(entry.number), reads=reads, pruning=_SETTING
        )
        if entry.kind == "edit":
            state.simulate(entry)
            slots = {key: state.slots[key][:4] for key in entry.written}
            facts: Facts = {"deleted": entry.facts["deleted"], "restored": [], "slots": dict(slots)}
        else:
            state.apply(entry, prediction.pruning)
            facts = entry.facts.copy()
        if timeline.recording.outline(entry.outline).origin is not None:
            # What the importer said of the recorded setting does not hold for this one.
            facts.pop("findings", None)
            facts.pop("step_outputs", None)
            facts["left"] = {key: _steps_left(timeline, state, prediction, key, entry) for key in state.slots}
        yield entry._replace(size=state.size, unpruned_size=state.unpruned_size, facts=facts)


def _steps_left(timeline: Timeline, state: rule.State, prediction: WhatIf, key: str, entry: Entry) -> int | None:
    """A key's countdown under another engine: to its prune if one is in sight, else as our rule has it."""
    if (frame := prediction.pruned_after(key, entry.number)) is not None:
        return max(1, timeline[frame].counted - entry.counted)
    age, window = state.slots[key].age, state.pruning.window
    if age is None or window is None or rule.safety(key, age, state.pruning, state.payload):
        return None
    left = rule.steps_left(age, window, entry.counted)
    return left if left > 0 else None
