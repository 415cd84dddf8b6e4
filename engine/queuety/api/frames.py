"""Frames as users of the library see them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, overload

from queuety.errors import PrunedKeyError
from queuety.pruning import explain_prune
from queuety.recording import Timeline
from queuety.records import STATEMENT, AttemptFailed, Failure, FrameRecord, PartEnded, Reads


class Attempt(NamedTuple):
    """One try at a step. `error` is None for the one that succeeded."""

    duration: float
    error: Failure | None


class FramePart(NamedTuple):
    """A parallel branch or a for-each item that ended."""

    label: str
    status: str
    output: Any  # A branch's mapping, or an item's result. None if it failed.
    reads: list[str]
    duration: float
    printed: str
    error: Failure | None


class Frame:
    """One executed step. It never changes, and each list or dict that it gives is a fresh one."""

    __slots__ = ("record", "timeline")

    def __init__(self, timeline: Timeline, record: FrameRecord) -> None:
        self.timeline = timeline
        self.record = record

    @property
    def number(self) -> int:
        return self.record.number

    @property
    def branch(self) -> int:
        return self.record.branch

    @property
    def kind(self) -> str:
        return self.record.kind

    @property
    def index(self) -> int | None:
        return self.record.index

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def line(self) -> int | None:
        """The first line of a script's statement."""
        index = self.record.index
        return None if index is None else self.timeline.recording.spec(self.record.spec).steps[index].line

    @property
    def status(self) -> str:
        return "failed" if self.record.error else "completed"

    @property
    def written(self) -> list[str]:
        return self._own(sorted(self.record.written))

    @property
    def added(self) -> list[str]:
        return self._own(self.record.added)

    @property
    def changed(self) -> list[str]:
        return list(self.record.changed)

    @property
    def pruned(self) -> list[str]:
        return self._own(self.record.pruned)

    @property
    def deleted(self) -> list[str]:
        return list(self.record.deleted)

    @property
    def restored(self) -> list[str]:
        return list(self.record.restored)

    @property
    def keys(self) -> list[str]:
        return sorted(self.timeline.at(self.number).keys())

    @property
    def bytes(self) -> int:
        return self.record.size

    @property
    def state(self) -> dict[str, Any]:
        snapshot = self.timeline.at(self.number)
        return explaining(snapshot.data() | snapshot.reserved(), self.timeline, self.record)

    @property
    def data(self) -> dict[str, Any]:
        """The state without the engine's keys."""
        return explaining(self.timeline.at(self.number).data(), self.timeline, self.record)

    @property
    def reads(self) -> list[str] | None:
        """Every key that the step asked for, found or not. None where reads are unknown: in an export."""
        if not self.timeline.recording.origin.reads_known:
            return None
        return self._asked(self.record.reads)

    @property
    def missed(self) -> list[str]:
        """The keys that the step asked for after they had been pruned."""
        return list(self.record.reads.missed)

    @property
    def duration(self) -> float:
        return self.record.duration

    @property
    def printed(self) -> str:
        return self.record.printed

    @property
    def error(self) -> Failure | None:
        return self.record.error

    @property
    def reused(self) -> bool:
        """Whether the step took an earlier frame's output, and did not run."""
        return self.record.details.reused is not None

    @property
    def stale(self) -> bool:
        """Whether that output came from other code, or from other values than the step would have read."""
        reused = self.record.details.reused
        return reused is not None and reused.is_stale

    @property
    def attempts(self) -> list[Attempt]:
        record = self.record
        if record.index is None:
            return []
        failed = self.timeline.recording.events(record.branch, AttemptFailed, record.number, record.number)
        earlier = [Attempt(event.duration, event.error) for event in failed if event.step == record.name]
        before = sum(attempt.duration for attempt in earlier) + record.details.backoff
        return [*earlier, Attempt(max(0.0, record.duration - before), record.error)]

    @property
    def parts(self) -> list[FramePart]:
        """The parallel branches or for-each items that have ended, or a statement's calls that gave tables."""
        return [self._part(part) for part in self.timeline.parts(self.record)]

    @property
    def children(self) -> Sequence[Frame]:
        """The frames of a sub-workflow, or those inside a statement's loop or functions."""
        child = self.timeline.child(self.record)
        return Frames(child) if child else ()

    def as_dict(self, *, state: bool = False) -> dict[str, Any]:
        """The frame as `--json` prints it."""
        names = ["number", "branch", "kind", "index", "name", "status", "written", "added", "changed", "pruned"]
        names += ["keys", "bytes", "reads", "missed", "duration", "printed"]
        if self.record.is_edit:
            names += ["deleted", "restored"]
        elif self.record.deleted:
            names.append("deleted")
        if self.kind == STATEMENT:
            names.append("line")
        if self.reused:
            names += ["reused", "stale"]
        fields = {name: getattr(self, name) for name in names}
        fields["error"] = self.error._asdict() if self.error else None
        if self.record.branch > 0:  # Only a fork can differ, and analysis is slow to import.
            from queuety.analysis import branch_with_other_result

            if (other := branch_with_other_result(self.timeline.recording, self.record)) is not None:
                fields["differs_from_branch"] = other
        if self.record.inferred:
            fields["inferred"] = self.record.inferred
        if state:
            snapshot = self.timeline.at(self.number)
            fields["state"] = snapshot.json_data() | snapshot.reserved()
        return fields

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frame) and self.as_dict(state=True) == other.as_dict(state=True)

    def __hash__(self) -> int:
        return hash((self.branch, self.number, self.name))

    def __repr__(self) -> str:
        return f"<Frame #{self.number} {self.name} {self.status}>"

    def _own(self, keys: Sequence[str]) -> list[str]:
        """The keys, less those that a sub-workflow wrote and pruned. Its own frames list them."""
        child_pruned = self.record.details.child_pruned
        if not child_pruned:
            return list(keys)
        gone = child_pruned.keys() & self.record.pruned
        return [key for key in keys if key not in gone]

    def _asked(self, reads: Reads) -> list[str]:
        present = self.timeline.at(self.number - 1).keys() if reads.iterated else []
        return sorted({*reads.asked, *present})

    def _has_items(self) -> bool:
        assert self.record.index is not None
        return "items_key" in self.timeline.recording.spec(self.record.spec).steps[self.record.index].options

    def _part(self, part: PartEnded) -> FramePart:
        output: Any = None
        if not part.error:
            output = {key: self.timeline.recording.values.load(value, key) for key, value in part.written.items()}
            if self.kind == STATEMENT or self._has_items():
                output = next(iter(output.values()), None)
        reads = self._asked(part.reads)
        return FramePart(part.label, part.status, output, reads, part.duration, part.printed, part.error)


class Frames(Sequence[Frame]):
    """A branch's frames so far, read from the recording as they are asked for."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._numbers = range(len(timeline))

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, number: int) -> Frame: ...
    @overload
    def __getitem__(self, number: slice) -> list[Frame]: ...
    def __getitem__(self, number: int | slice) -> Frame | list[Frame]:
        if isinstance(number, slice):
            return [self[each] for each in self._numbers[number]]
        if not -len(self) <= number < len(self):
            raise IndexError(f"There is no frame {number}: the frames are 0 to {len(self) - 1}.")
        return Frame(self._timeline, self._timeline[self._numbers[number]])

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(self._timeline, record) for record in self._timeline.records(0, len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} frames>"


class _Data(dict[str, Any]):
    """A dict that says where a pruned key went."""

    timeline: Timeline
    record: FrameRecord

    def __missing__(self, key: str) -> NoReturn:
        if pruned := self.timeline.at(self.record.number).pruned_key(key):
            spec = self.timeline.recording.spec(self.record.spec)
            raise PrunedKeyError(key, explain_prune(key, pruned, self.record.counted, spec, self.record.next))
        raise KeyError(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def explaining(data: dict[str, Any], timeline: Timeline, record: FrameRecord) -> dict[str, Any]:
    """The state after a frame, as a dict whose `[]` explains a pruned key. It stays plain if none is pruned."""
    if record.size == record.unpruned_size or timeline.recording.origin.rule is not None:
        return data
    explained = _Data(data)
    explained.timeline = timeline
    explained.record = record
    return explained
