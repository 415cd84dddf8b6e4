"""Giving a step the output that it had before, in place of running it: on request, or under `cache=True`."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from queuety import values
from queuety.errors import QueuetyError, ValueGone
from queuety.recording import Head, Recording, Timeline
from queuety.records import ChildBegan, FrameRecord, LiveKey, Reads, Reused, StepPath, Value, WorkflowSpec
from queuety.runtime.outside.dependencies import Dependencies, HeldValues
from queuety.runtime.outside.effects import stamp_of
from queuety.runtime.resuming.matching import Match, Matches
from queuety.runtime.steps.context import Output, StepContext, append_again
from queuety.runtime.steps.definition import Definition
from queuety.runtime.steps.scope import Scope
from queuety.values import Form


class Earlier(NamedTuple):
    """A frame whose output a step can take. It is stale if the step's code or what it read differs now."""

    record: FrameRecord
    is_stale: bool

    def replay(self, context: StepContext, live_keys: Mapping[str, LiveKey]) -> Output:
        """Fill in the new frame, and return the recorded values as they are stored."""
        record = self.record
        details = context.details
        details.reused = Reused(record.branch, record.number, self.is_stale)
        details.jump = record.details.jump
        details.appended = record.details.appended
        details.in_place = record.details.in_place
        details.copied = record.details.copied
        details.files_read = None if self.is_stale else record.details.files_read
        details.child_pruned = record.details.child_pruned
        details.deleted = [key for key in record.deleted if context.knows(key)]
        asked = _asked(record.reads)
        found = [key for key in asked if key in live_keys]
        absent = [key for key in asked if not context.knows(key)]
        context.add_reads(Reads(found, (), absent, record.reads.iterated, record.reads.only_appended))
        if self.is_stale:  # The lists that it appended to may hold other items now.
            return record.written | append_again(context, record)
        details.cached = record.details.cached
        return dict(record.written)


class _PassCounts(NamedTuple):
    """How often each step has completed in the first frames of a branch."""

    branch: int
    frames_read: int
    by_step: Counter[int | None]


class Outputs:
    """The outputs in one recording, as one workflow's steps can take them. `path` leads to that workflow."""

    def __init__(self, recording: Recording, definition: Definition, path: StepPath = ()) -> None:
        self._recording = recording
        self._definition = definition
        self._path = path
        self._matches = Matches(recording, definition)
        self._timelines: dict[int, Timeline] = {}
        self._digests: dict[Value, bytes] = {}
        self._passes: dict[tuple[int, int], dict[tuple[int, int], FrameRecord]] | None = None
        self._pass_counts = _PassCounts(0, 0, Counter())

    def has_run(self, index: int) -> bool:
        """Whether a step has an output on any branch."""
        return (index, 0) in self._by_pass()

    def requested(self, index: int, scope: Scope) -> Earlier | None:
        """A step's output from the same pass on another branch: the newest that is fresh, or else the newest."""
        newest = None
        for record in self._same_pass(index, scope.head):
            if self._is_fresh(record, index, scope):
                return Earlier(record, is_stale=False)
            newest = newest or Earlier(record, is_stale=True)
        return newest

    def cached(self, index: int, scope: Scope) -> Earlier | None:
        """A step's output from the same pass on another branch, if nothing that it depends on differs."""
        own = _own_children(scope)
        for record in self._same_pass(index, scope.head):
            is_valid = record.branch not in own and record.details.depends is not None and not record.reads.missed
            if is_valid and self._is_fresh(record, index, scope):
                files = (record.details.files_read or {}).items()
                today = live_digests(self._definition, index, scope, record.reads)
                is_same = all(
                    today.get(name, digest) == digest for name, digest in (record.details.depends or {}).items()
                )
                if is_same and all(stamp_of(path) == stamp for path, stamp in files):
                    return Earlier(record, is_stale=False)
        return None

    def _same_pass(self, index: int, head: Head) -> Iterator[FrameRecord]:
        """The frames that a step could take its output from, newest first."""
        if self.has_run(index):
            for record in reversed(self._by_pass().get((index, self._passes_on(head)[index]), {}).values()):
                if reused := record.details.reused:
                    record = self._recording.record(reused.branch, reused.number)
                if self._can_replay(record):
                    yield record

    def _is_fresh(self, record: FrameRecord, index: int, scope: Scope) -> bool:
        with suppress(ValueGone):  # Without history, what it read may no longer be known.
            is_same = self._has_same_code(record, index) and self._has_same_input(record, scope.head)
            return is_same and not _would_miss_a_key(record, scope)
        return False

    def _digest(self, value: Value) -> bytes:
        if value not in self._digests:
            text = values.canonical_in_order(self._recording.values.view(value))
            self._digests[value] = hashlib.blake2b(text).digest()
        return self._digests[value]

    def _by_pass(self) -> dict[tuple[int, int], dict[tuple[int, int], FrameRecord]]:
        """For each step and each count of its earlier passes, the frames of every branch, oldest first."""
        if self._passes is None:
            self._passes = {}
            for branch in branches_at(self._recording, self._path):
                counts: Counter[int] = Counter()
                for record in self._recording.records(branch, 1, self._recording.length(branch)):
                    if (index := self._index_of(record)) is not None:
                        self._passes.setdefault((index, counts[index]), {})[record.branch, record.number] = record
                        counts[index] += 1
        return self._passes

    def _passes_on(self, head: Head) -> Counter[int | None]:
        """How often each step has completed on the head's branch."""
        branch, length, counts = self._pass_counts
        if branch != head.branch:
            length = 0
            counts = Counter()
        counts.update(map(self._index_of, self._recording.records(head.branch, length, head.length)))
        self._pass_counts = _PassCounts(head.branch, head.length, counts)
        return counts

    def _index_of(self, record: FrameRecord) -> int | None:
        """Today's index of the step that a frame completed, if that step is still of the same kind."""
        index = self._matches.index_of(record)
        return index if index is not None and self._definition.steps[index].kind == record.kind else None

    def _has_same_code(self, record: FrameRecord, index: int) -> bool:
        assert record.index is not None
        return self._matches.of(record).is_unchanged(record.index, index)

    def _has_same_input(self, record: FrameRecord, head: Head) -> bool:
        before = self._timeline(record).at(record.number - 1)
        live_keys = head.state.live_keys
        keys = {*before.keys(), *live_keys} if record.reads.iterated else record.reads.asked
        return all(self._is_same(before.live_key(key), live_keys.get(key)) for key in keys)

    def _is_same(self, then: LiveKey | None, now: LiveKey | None) -> bool:
        if then is None or now is None:
            return then is now
        if then.value == now.value:
            return True
        is_equal = self._recording.values.equal(then.value, now.value)
        return is_equal and self._digest(then.value) == self._digest(now.value)  # Equal dicts may differ in order.

    def _can_replay(self, record: FrameRecord) -> bool:
        """Whether the frame's jump leads to one of today's steps, and the recording still has its output."""
        details = record.details
        if details.jump is not None and details.jump not in self._definition.indexes:
            return False
        return all(map(self._recording.values.has, [*record.written.values(), *(details.cached or {}).values()]))

    def _timeline(self, record: FrameRecord) -> Timeline:
        if record.branch not in self._timelines:
            self._timelines[record.branch] = Timeline(self._recording, record.branch)
        self._timelines[record.branch].refresh()
        return self._timelines[record.branch]


_outputs: WeakKeyDictionary[Scope, dict[StepPath, Outputs]] = WeakKeyDictionary()


def outputs_for(scope: Scope, definition: Definition) -> Outputs:
    """A running workflow's `Outputs`. All the passes of a sub-workflow share one."""
    known = _outputs.setdefault(scope.outermost, {})
    if scope.path not in known:
        known[scope.path] = Outputs(scope.head.recording, definition, scope.path)
    return known[scope.path]


def earlier_output(scope: Scope, definition: Definition, index: int) -> Earlier | None:
    """The output that a step takes in place of running, if the user has asked for that and there is one."""
    step = definition.steps[index]
    earlier = None
    if (*scope.path, step.name) in scope.runtime.reuse and step.goes_back_to is None:
        earlier = outputs_for(scope, definition).requested(index, scope)
    is_named = not scope.path and step.name == scope.runtime.must_run
    if is_named:
        scope.runtime.must_run = None
    if step.caches and scope.runtime.uses_cache and not is_named and (earlier is None or earlier.is_stale):
        earlier = outputs_for(scope, definition).cached(index, scope) or earlier
    return earlier


def live_digests(definition: Definition, index: int, scope: Scope, reads: Reads) -> dict[str, str]:
    """What a step depends on in this process, with the code of the objects that it reads from the state."""
    live_keys = scope.state.live_keys
    targets = [handler.target for handler in definition.steps[index].all_handlers()]
    objects = []
    for key in live_keys if reads.iterated else live_keys.keys() & reads.found:
        if live_keys[key].value.form is not Form.JSON:
            with suppress(QueuetyError):  # The step fails on it too, if it asks for more than the key.
                objects.append(scope.blobs.load(live_keys[key].value, key))
    return Dependencies([*targets, *objects]).digests(HeldValues(targets))


def _own_children(scope: Scope) -> set[int]:
    """The branches of the sub-workflows that this run has finished, as in an outer loop's earlier passes."""
    head = scope.outermost.head
    pending = [(head.branch, head.length)] * bool(scope.outer)
    if scope.outer and scope.outer.outer:
        pending.append((scope.outer.head.branch, scope.outer.head.length))
    for branch, length in pending:  # The list grows as sub-workflows are found.
        children = (record.details.child for record in head.recording.records(branch, 1, length))
        pending += [(child.branch, child.length) for child in children if child]
    return {branch for branch, _ in pending}


def todays_path(path: StepPath, recorded: WorkflowSpec, definition: Definition) -> StepPath:
    """The names that a recorded step and the sub-workflows around it have now."""
    index = Match(recorded, definition).index_of(path[0])
    if index is None:
        return ()
    name = definition.steps[index].name
    if len(path) == 1:
        return (name,)
    then = recorded.steps[recorded.indexes[path[0]]].child
    now = definition.child(index)
    inner = todays_path(path[1:], then, now) if then and now and path[1] in then.indexes else ()
    return (name, *inner) if inner else ()


def check_reusable(recording: Recording, definition: Definition, path: StepPath) -> None:
    """Refuse a request to reuse a step that has no output to take."""
    inner: Definition | None = definition
    for name in path:
        if inner is None:
            raise QueuetyError(f"Cannot reuse {name!r}: the step before it in {'/'.join(path)!r} is no sub-workflow.")
        if name not in inner.indexes:
            raise QueuetyError(f"Cannot reuse {inner.no_such_step(name)}")
        definition = inner
        inner = definition.child(definition.indexes[name])
    index = definition.indexes[path[-1]]
    if definition.steps[index].goes_back_to is not None:
        raise QueuetyError(f"Cannot reuse {path[-1]!r}: it is a loop's check, which has no output.")
    if not Outputs(recording, definition, path[:-1]).has_run(index):
        raise QueuetyError(f"Cannot reuse {path[-1]!r}: it has not completed on any branch of this recording.")


def _would_miss_a_key(record: FrameRecord, scope: Scope) -> bool:
    """Whether a key that had never been written when the frame's step asked for it is a pruned one now."""
    return any(scope.why_pruned(key) for key in record.reads.absent)


def _asked(reads: Reads) -> tuple[str, ...]:
    return tuple(sorted(set(reads.asked)))


def branches_at(recording: Recording, path: StepPath) -> list[int]:
    """The branches on which the workflow at that path has run, oldest first."""
    if not path:
        return [branch.id for branch in recording.branches()]
    return list(dict.fromkeys(_child_branches(recording, path)))


def _own_frames(recording: Recording, branch: int) -> tuple[int, int]:
    """The start and the stop of the frames that a branch does not share with its parent."""
    return recording.branch(branch).at + 1, recording.length(branch)


def _child_branches(recording: Recording, path: StepPath) -> Iterator[int]:
    for branch in branches_at(recording, path[:-1]):
        for began in recording.events(branch, ChildBegan, *_own_frames(recording, branch)):
            if began.step == path[-1]:
                yield began.branch
