"""`run_workflow`: another workflow as one step. Its frames are a branch of their own."""

from msgspec.structs import replace

from queuety import values
from queuety.recording import Head
from queuety.records import Appended, ChildFrames, ChildPrune, FrameRecord, Reads, WorkflowSpec, merge_reads
from queuety.runtime.runner import Runner
from queuety.runtime.steps.context import Output, StepContext, Suspended
from queuety.runtime.steps.definition import Definition, RunsWorkflow, union_of
from queuety.runtime.steps.handlers import Handler
from queuety.runtime.steps.scope import Scope


class Child(RunsWorkflow):
    kind = "workflow"
    is_named = True

    def __init__(self, name: str, definition: Definition) -> None:
        self.name = name
        self.definition = definition

    def child_spec(self) -> WorkflowSpec:
        return self.definition.spec

    def reads(self) -> set[str] | None:
        return union_of(step.options.get("reads") for step in self.definition.spec.steps)

    def all_handlers(self) -> list[Handler]:
        return [handler for step in self.definition.steps for handler in step.all_handlers()]

    async def run(self, context: StepContext) -> Output:
        child = context.child_under_way(self._runner) or context.begin_child(self.definition.spec, self._runner)
        head = child.scope.head
        first = head.length
        try:
            while child.next_step is not None:
                if context.pauses_in(child):
                    raise Suspended(None)
                await child.step()
                if child.cause is not None:
                    raise child.cause
        except (Exception, SystemExit):
            _report(context, head, first)
            context.details.appended = None
            raise
        _report(context, head, first)
        context.details.signals = sorted(head.used_signals)
        output = {key: live.value for key, live in head.state.live_keys.items() if live.written_at is not None}
        values.check_total(output.values())
        # What the child pruned is part of its output, so that the parent knows those keys as pruned ones.
        pruned = {key: pruned_key.live_key.value for key, pruned_key in head.state.pruned_keys.items()}
        context.details.child_pruned = _prunes(head) or None
        deleted = head.deleted - head.state.live_keys.keys() - pruned.keys()
        context.details.deleted = sorted(key for key in deleted if context.knows(key))
        context.details.cached = _cached_in_payload(head) or None
        return pruned | output

    async def cancel(self, context: StepContext) -> BaseException | None:
        child = context.child_under_way(self._runner)
        if child is None:
            return None
        await child.cancel()
        return child.cause

    def _runner(self, scope: Scope) -> Runner:
        return Runner(self.definition, scope)


def _cached_in_payload(child: Head) -> Output:
    """The parent's values in which the child has filled cached properties, and which it has not written."""
    given = child.recording.record(child.branch, 0).written
    unwritten = {key: live.value for key, live in child.state.live_keys.items() if live.written_at is None}
    return {key: value for key, value in unwritten.items() if key in given and value != given[key]}


def _prunes(child: Head) -> dict[str, ChildPrune]:
    """How each key that the child lacks at its end was pruned, by the child or by one of its own children."""
    pruning = child.state.pruning
    prunes = {}
    for key, pruned in child.state.pruned_keys.items():
        if pruned.inside:
            prunes[key] = pruned.inside
        else:
            writer = pruned.live_key.step
            prunes[key] = ChildPrune(child.spec.name, pruning.window or 0, pruning.strict, writer, pruned.step)
    return prunes


def _seconds_before(context: StepContext, child: Head, first: int) -> float:
    """How long the child's steps before `first` took, but for those that a failed frame of this step has counted."""
    last = context.head.last
    counted = last.details.child if last.error else None
    start = counted.length if counted and counted.branch == child.branch else 1
    return sum(record.duration for record in child.recording.records(child.branch, start, first))


def _report(context: StepContext, child: Head, first: int) -> None:
    """Count what the child read of its parent's keys as read by this step.

    Failed frames before `first` are left out, since an earlier attempt of this step has reported them.
    """
    if context.details.child is None:  # A later attempt's `first` comes after frames that the runner is timing.
        context.earlier_seconds = _seconds_before(context, child, first)
    context.details.child = ChildFrames(child.branch, child.length)
    own: set[str] = set()
    seen = []
    looked_at: set[str] = set()
    appended: dict[str, Appended] = {}
    for record in child.recording.records(child.branch, 1, child.length):
        if record.error and record.number < first:
            continue
        reads = record.reads
        found = [key for key in reads.found if key not in own]
        missed = [key for key in reads.missed if key not in own]
        absent = [key for key in reads.absent if key not in own]
        seen.append(Reads(found, missed, absent, reads.iterated, reads.only_appended - own))
        # A list that the child has appended to still holds the parent's items.
        looked_at.update(key for key in reads.found if key in appended and key not in reads.only_appended)
        if record.details.copied:
            context.details.copied = True
        _add_up_appends(appended, record, own)
        own.update(record.written, record.deleted)
    context.details.appended = appended or None
    merged = merge_reads(seen)
    context.add_reads(replace(merged, only_appended=merged.only_appended - looked_at))


def _add_up_appends(totals: dict[str, Appended], record: FrameRecord, own: set[str]) -> None:
    """Keep a total for each key that the child has only appended to. `own` has the keys of its earlier frames."""
    appended = record.details.appended or {}
    for key in (*record.deleted, *record.written):
        latest = appended.get(key)
        if latest is None:
            totals.pop(key, None)
        elif key not in own:
            totals[key] = latest
        elif so_far := totals.get(key):
            totals[key] = Appended(so_far.added + latest.added, so_far.fell_off + latest.fell_off, latest.keep_last)
