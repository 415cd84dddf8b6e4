"""`run_workflow`: another workflow as one step. Its frames are a branch of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from queuety import values
from queuety.head import Head
from queuety.records import Reads
from queuety.steps.base import Output, Step, Suspended, Turn
from queuety.view import merge_reads

if TYPE_CHECKING:
    from queuety.definition import Definition
    from queuety.runner import Runner


class Child(Step):
    kind = "workflow"

    def __init__(self, name: str, definition: Definition) -> None:
        self.name = name
        self.definition = definition

    def detail(self) -> dict[str, Any]:
        return {"child": self.definition.outline.body()}

    async def run(self, turn: Turn) -> Output:
        child = self.begun(turn) or self._begin(turn)
        first = child.head.length
        try:
            while not child.done:
                if turn.runner.host.pauses_in(child):
                    raise Suspended(None)
                await child.step()
                if child.cause is not None:
                    raise child.cause
        except (Exception, SystemExit):
            self._report(turn, child, first)
            raise
        self._report(turn, child, first)
        turn.facts["signals"] = sorted(child.head.used_signals)
        output = {key: slot.value for key, slot in child.head.state.slots.items() if slot.age is not None}
        values.check_size(sum(value.size for value in output.values()))
        return output

    def begun(self, turn: Turn) -> Runner | None:
        """The child as an earlier attempt, a pause or a crash left it."""
        parent = turn.runner
        if parent.child is None and (notes := turn.progress("child")):
            parent.adopt(self.definition, Head(parent.head.recording, notes[-1].body["branch"]))
            turn.note("child", notes[-1].body | {"outline": parent.outline()})
        return parent.child

    def _begin(self, turn: Turn) -> Runner:
        parent = turn.runner
        recording = parent.head.recording
        payload = {key: slot.value for key, slot in parent.head.state.slots.items()}
        outline = self.definition.outline
        with recording.atomic():
            head = Head.begin(recording, outline, outline.declared, payload, child=True)
            turn.note("child", {"branch": head.branch, "outline": parent.outline()})
        return parent.adopt(self.definition, head)

    def _report(self, turn: Turn, child: Runner, first: int) -> None:
        """What the child read of its parent's keys counts as read by this step.

        Its failures before frame `first` were reported when they happened, and the output owes them nothing.
        """
        head = child.head
        turn.facts["child"] = (head.branch, head.length)
        own: set[str] = set()
        seen = []
        for entry in head.recording.entries(head.branch, 1, head.length):
            if entry.error and entry.number < first:
                continue
            found, missed, absent = ([key for key in keys if key not in own] for keys in entry.reads[:3])
            seen.append(Reads(found, missed, absent, entry.reads.iterated))
            if entry.facts.get("copied"):
                turn.facts["copied"] = True
            own.update(entry.written)
        turn.saw(merge_reads(seen))
