"""Finding a step that ran again on a branch with the same code and input, and gave another result."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from queuety.recording import Recording
from queuety.records import FrameRecord, WorkflowSpec
from queuety.values import Value

_FARTHEST = 200  # Frames from the fork. Each answer reads all the frames between, on both branches.


def branch_with_other_result(recording: Recording, record: FrameRecord) -> int | None:
    """The branch on which this frame's step had the same code, values, files and hidden state, but another result."""
    fork = recording.branch(record.branch)
    while fork.parent is not None and recording.length(fork.parent) <= record.number:
        fork = recording.branch(fork.parent)
    if fork.parent is None or record.branch < 0 or record.number - fork.at > _FARTHEST:
        return None
    twin = recording.record(fork.parent, record.number)
    if twin.name != record.name or not (_has_run(twin) and _has_run(record)):
        return None
    if _are_equal(recording, record.written, twin.written, {*record.written, *twin.written}):
        return None
    if _inputs_of(twin) != _inputs_of(record) or _code_of(recording, twin) != _code_of(recording, record):
        return None

    ours, theirs = (list(recording.records(each.branch, fork.at + 1, each.number)) for each in (record, twin))
    ours_left, theirs_left = _left_by(ours), _left_by(theirs)
    keys = {name for each in (*ours, *theirs) for name in each.details.hidden or ()}
    keys.update([*ours_left, *theirs_left] if record.reads.iterated else record.reads.asked)
    return twin.branch if _are_equal(recording, ours_left, theirs_left, keys) else None


def _has_run(record: FrameRecord) -> bool:
    """Whether its result came from its own code, and not from a signal, a handle or another frame."""
    details = record.details
    return record.is_timed and not (record.error or details.reused or details.handles or details.since)


def _inputs_of(record: FrameRecord) -> object:
    reads = record.reads
    return set(reads.found), set(reads.asked), reads.iterated, record.details.files_read, record.details.depends


def _left_by(frames: Sequence[FrameRecord]) -> dict[str, Value | None]:
    left: dict[str, Value | None] = {}
    for record in frames:
        left |= {**record.written, **(record.details.hidden or {})}
    return left


def _are_equal(
    recording: Recording, one: Mapping[str, Value | None], other: Mapping[str, Value | None], keys: Collection[str]
) -> bool:
    pairs = ((one.get(key), other.get(key)) for key in keys)
    return all(recording.values.equal(ours, theirs) if ours and theirs else ours is theirs for ours, theirs in pairs)


def _code_of(recording: Recording, record: FrameRecord) -> object:
    """Something that is equal for two frames only if their steps had the same code."""
    spec = recording.spec(record.spec)
    step = spec.steps[spec.indexes[record.name]]
    if spec.is_script:
        frames = recording.records(record.branch, 0, record.number + 1)
        modules = {file: code for each in frames for file, code in (each.details.imported_code or {}).items()}
        return modules, _lines_of(spec, record.name)
    if not spec.stamp or step.child:
        return record.spec
    return step.work, step.options, {use.digest for use in spec.uses if (step.name,) in map(tuple, use.steps)}


def _lines_of(spec: WorkflowSpec, name: str) -> list[list[str]]:
    """The text of a statement, and of every definition and lambda that it could use."""
    source = spec.sources[0]
    lines = source.text.split("\n")
    found = []
    for step in spec.steps:
        own = lines[step.options["line"] - source.line : step.options["end_line"] - source.line + 1]
        if step.name == name or "definitions" in step.options or any("lambda" in line for line in own):
            found.append(own)
    return found
