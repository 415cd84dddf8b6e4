"""`run_workflow`: another workflow as one step. Its frames are a branch of their own."""

from queuety import values
from queuety.recording import Head
from queuety.records import ChildFrames, Reads, WorkflowSpec, merge_reads
from queuety.runtime.context import Output, StepContext, Suspended
from queuety.runtime.definition import Definition
from queuety.runtime.handlers import Handler
from queuety.runtime.runner import Runner
from queuety.runtime.scope import Scope
from queuety.runtime.step import Step


class Child(Step):
    kind = "workflow"

    def __init__(self, name: str, definition: Definition) -> None:
        self.name = name
        self._definition = definition

    def child_spec(self) -> WorkflowSpec:
        return self._definition.spec

    def all_handlers(self) -> list[Handler]:
        return [handler for step in self._definition.steps for handler in step.all_handlers()]

    async def run(self, context: StepContext) -> Output:
        child = context.child_under_way(self._runner) or context.begin_child(self._definition.spec, self._runner)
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
            raise
        _report(context, head, first)
        context.details.signals = sorted(head.used_signals)
        output = {key: live.value for key, live in head.state.live_keys.items() if live.written_at is not None}
        values.check_size(sum(value.size for value in output.values()))
        return output

    async def cancel(self, context: StepContext) -> BaseException | None:
        child = context.child_under_way(self._runner)
        if child is None or child.next_step is None:
            return None
        await child.cancel()
        return child.cause

    def _runner(self, scope: Scope) -> Runner:
        return Runner(self._definition, scope)


def _report(context: StepContext, child: Head, first: int) -> None:
    """Count what the child read of its parent's keys as read by this step.

    Its failures before frame `first` were reported when they happened, and the output owes them nothing.
    """
    context.details.child = ChildFrames(child.branch, child.length)
    own: set[str] = set()
    seen = []
    for record in child.recording.records(child.branch, 1, child.length):
        if record.error and record.number < first:
            continue
        reads = record.reads
        found = [key for key in reads.found if key not in own]
        missed = [key for key in reads.missed if key not in own]
        absent = [key for key in reads.absent if key not in own]
        seen.append(Reads(found, missed, absent, reads.iterated))
        if record.details.copied:
            context.details.copied = True
        own.update(record.written)
    context.add_reads(merge_reads(seen))
