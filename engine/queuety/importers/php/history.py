"""An export's events, grouped into the steps that were executed, in order.

Queuety records no rewind, no end of a sub-workflow and, in 0.12, no signal. Each is found here,
from where the run went next, and what that takes is marked as inferred.
"""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct, field

from queuety import words
from queuety.importers.php.document import Export, ExportEvent
from queuety.importers.php.shapes import Members, public
from queuety.records import Failure


class ExecutedStep(Struct, gc=False):
    """One execution of a step, over all its attempts."""

    index: int
    before: Members | None = None
    after: Members = field(default_factory=dict)
    # The events after which Queuety merged an output and pruned: one, or one a parallel branch.
    merges: list[ExportEvent] = field(default_factory=list)
    attempts: list[ExportEvent] = field(default_factory=list)  # The failures that were followed by a retry.
    parts: dict[int, ExportEvent] = field(default_factory=dict)
    duration: float = 0.0
    error: Failure | None = None
    failed_part: int | None = None
    inferred: str = ""
    next: int = 0
    jumped: bool = False
    position: int | None = None  # Of the event that `after` comes from. None is the final state.


class Rewind(NamedTuple):
    """The run went back to just after the execution `to`. None means before the first one in the export."""

    to: ExecutedStep | None
    step: int


class History:
    """`start` is the first known state. `pending` is the step under way, if it has left any event."""

    def __init__(self, export: Export) -> None:
        self.export = export
        self.moves: list[ExecutedStep | Rewind] = []
        self.pending: ExecutedStep | None = None
        self._steps = export.definition.steps
        self._open: dict[int, ExecutedStep] = {}
        self._last: ExecutedStep | None = None  # The execution that `_due` follows from.
        self._unseen: list[str] = []  # Silent steps in a row, with no known state between them.
        self._rewound: list[int | None] = []  # Logged, and waiting for a state to tell the pass by.

        events = export.events
        self.first = events[0].index if events else export.current_step
        if events and self._passed_silently(0, self.first):
            self.first = 0
        self.mid_run = self.first > 0 or export.has_lost_its_start()
        self.start, self.start_position, self.start_inferred = self._first_state()
        self.state = self.start
        self._due = [self.first]  # Where the run may go next: a jump's target, then the next step.
        if not events:
            return
        rewinds = export.rewinds()
        for count, event in enumerate(events):
            if count in rewinds:
                self._expect_rewinds(rewinds[count])
            self._take(event)
        self._expect_rewinds(rewinds[len(events)])
        self._finish()

    def is_silent(self, index: int) -> bool:
        """Whether this step ends with no event. Queuety then neither lists its keys nor prunes."""
        kind = self._steps[index].kind
        # Queuety 0.12 knew one kind of wait, and gave it no mode.
        return kind == "workflow" or (kind == "signal" and "wait_mode" not in self.export.reserved["_steps"][index])

    def _first_state(self) -> tuple[Members, int | None, str]:
        for event in self.export.events:
            if event.before is not None:
                return event.before, event.position, ""
            if event.after is not None:
                start = {key: value for key, value in event.after.items() if key not in event.output}
                return start, event.position, "Inferred from the first recorded state, less its step's output."
        inferred = "Inferred from the final state, since no event holds one." if self.export.events else ""
        return self.export.state, None, inferred

    # Events

    def _take(self, event: ExportEvent) -> None:
        execution = self._open.get(event.index)
        if execution is None:
            execution = self._open[event.index] = ExecutedStep(event.index)
        kind = event.kind
        # A start's state is the worker's and can be stale. A merge's is the database's.
        if not execution.merges and event.before is not None:
            execution.before = event.before
            execution.position = event.position
        if kind == "completed":
            self._complete(execution, event)
            return
        execution.duration += event.duration
        if kind == "branch":
            execution.merges.append(event)
        if kind == "started" and not self.export.old:  # In old exports, a start is all that a part leaves.
            return
        index = self._part_index(execution, event)
        if index is not None:
            earlier = execution.parts.get(index)
            if earlier and earlier.error:
                execution.attempts.append(earlier)
            execution.parts[index] = event
        elif event.error:
            execution.attempts.append(event)

    def _part_index(self, execution: ExecutedStep, event: ExportEvent) -> int | None:
        step = self._steps[execution.index]
        if step.kind != "parallel":
            return event.item if step.kind == "for_each" else None
        # One class can be several branches, each with its own job.
        indexes = [index for index, handler in enumerate(step.options["handlers"]) if handler == event.handler]
        for index in indexes:
            if index in execution.parts and execution.parts[index].job == event.job:
                return index
        for index in indexes:
            if index not in execution.parts:
                return index
        return indexes[-1] if indexes else None

    def _complete(self, execution: ExecutedStep, event: ExportEvent) -> None:
        assert event.after is not None
        if not execution.merges:  # Otherwise it only repeats the last parallel branch.
            execution.merges.append(event)
            if self.export.old or not execution.parts:
                execution.duration += event.duration
        if self.export.old and self._steps[execution.index].kind == "parallel":
            execution.inferred = "The keys of all but the last branch are inferred from the state after the step."
            if (index := self._part_index(execution, event)) is not None:
                execution.parts[index] = event
        self._arrive(execution)
        execution.after = event.after
        execution.position = event.position
        name = event.output.get("_next_step")
        if self.export.old and "_next_step" not in event.output:
            name = event.output.get("_goto")
        target = self.export.definition.indexes.get(name) if isinstance(name, str) else None
        self._add(execution, target)
        self._open.clear()

    def _add(self, execution: ExecutedStep, target: int | None = None) -> None:
        self._due = [execution.index + 1] if target is None else [target, execution.index + 1]
        execution.next = self._due[0]
        execution.jumped = target is not None
        self.moves.append(execution)
        self.state = execution.after
        self._last = execution

    # What lies between events

    def _arrive(self, execution: ExecutedStep) -> None:
        """Account for how the run got from the last execution to this one."""
        index = execution.index
        if self._rewound:
            first = min(self._open, default=index)
            for step in self._rewound:
                self._rewind(min(first, index) - 1 if step is None else step, execution.before)
            self._rewound = []
        if index == self._due[0]:
            return
        start = next((due for due in self._due if due <= index and self._passed_silently(due, index)), None)
        if start is None and index < self._due[-1] and execution.before != self.state:
            # A handler can hide its jump from the trace, but a jump leaves the state as it was.
            self._abandon([due for due in self._due if due > index])
            self._rewind(index - 1, execution.before)
            return
        start = index if start is None else start
        if self._last:
            self._last.next = start
            self._last.jumped = start != self._last.index + 1
        self._unseen = []
        for silent in range(start, index):
            self._infer(silent, execution)

    def _passed_silently(self, start: int, stop: int) -> bool:
        return all(
            self.is_silent(index) and (index in self._open or self._steps[index].kind == "signal")
            for index in range(start, stop)
        )

    def _infer(self, index: int, arrived: ExecutedStep) -> None:
        execution = ExecutedStep(index, after=self.state)
        following = arrived if index + 1 == arrived.index else self._open.get(index + 1)
        what = "sub-workflow" if self._steps[index].kind == "workflow" else "signal"
        source = "so this state is inferred from the state that the next step found"
        if following and following.before is not None:
            execution.after = following.before
            execution.position = following.position
        elif following is arrived and arrived.merges:
            merge = arrived.merges[0]
            execution.after = self.state | {k: v for k, v in (merge.after or {}).items() if k not in merge.output}
            execution.position = merge.position
            source = "so this state is inferred from the next recorded state, less its step's output"
        else:
            source = "nor the state after it, so any keys that it wrote appear in a later step"
        execution.inferred = f"The export does not record the end of this {what}, {source}."
        if execution.after is self.state:
            self._unseen.append(self._steps[index].name)
        elif self._unseen:
            execution.inferred += f" Some of its keys may be those of {words.listing(self._unseen)}."
        self._add(execution)

    def _expect_rewinds(self, steps: list[int | None]) -> None:
        if steps:
            self._abandon(list(self._open))
            self._open.clear()
            self._rewound += steps

    def _abandon(self, indexes: list[int]) -> None:
        """A step that had failed when the run was rewound ends its branch."""
        for index in indexes:
            execution = self._open.get(index)
            late = self._last and self._last.index == index and index not in self._due  # An item past its quorum.
            if execution and not late and _failures(execution):
                self._arrive(execution)
                self._fail(execution, "")
                return

    def _rewind(self, step: int, state: Members | None) -> None:
        passes = [
            move
            for move in reversed(self.moves)
            if isinstance(move, ExecutedStep) and move.index == step and not move.error
        ]
        candidates = [execution for execution in passes if execution.after == state] or passes
        to = candidates[0] if candidates else None
        self.moves.append(Rewind(to, step))
        self.state = to.after if to else self.start
        self._last = None
        self._due = [max(0, step + 1)]

    def _finish(self) -> None:
        export = self.export
        failed = export.status == "failed"
        last_index = len(self._steps) - 1 if failed else len(self._steps)
        index = min(export.current_step, last_index)
        execution = self._open.get(index) or ExecutedStep(index)
        if not execution.merges:
            execution.before = export.state
            execution.position = None
        self._arrive(execution)
        if failed:
            self._fail(execution, export.error)
            if execution.after != export.state:  # Old exports have no event for the branches that succeeded.
                self.state = execution.after = export.state
                execution.position = None
        elif index < len(self._steps):
            self.pending = execution

    def _fail(self, execution: ExecutedStep, message: str) -> None:
        """`message` is the run's own error, which may not be a step's: a deadline, or a missed quorum."""
        failures = _failures(execution)
        last = next((each for each in failures if each.error and message in each.error.message), None)
        if last is None:
            last = next((each for each in failures if each.error and each.error.message in message), None)
        if last is None:
            execution.error = Failure("", message or "The run failed, and the export does not say why.")
            execution.inferred = "No event records this failure, so it is inferred from the run's status and error."
        else:
            execution.error = last.error
            execution.attempts = [each for each in execution.attempts if each is not last]
            execution.failed_part = next((index for index, each in execution.parts.items() if each is last), None)
        execution.after = self.state
        execution.next = execution.index
        if execution.merges:
            execution.after = execution.merges[-1].after or {}
            execution.position = execution.merges[-1].position
        self.moves.append(execution)
        self.state = execution.after

    # For the user

    def remarks(self) -> list[str]:
        export = self.export
        remarks = []
        if not export.events and not self.mid_run and export.status != "failed":
            remarks.append("The export has no events, because no step had run yet. This is the payload.")
        elif not export.events:
            remarks.append(
                "The export has no events, so this is only the final state. "
                "Events can be lost when Queuety is upgraded or cleaned up, and a new fork has none."
            )
            if export.error:
                remarks.append(f"The run's error was: {export.error}")
        elif self.mid_run:
            remarks.append(
                f"The events begin mid-run, at step {self.first}, as they do in a fork. "
                "#0 is the state at that point, and the payload is unknown."
            )
        if self.moves and isinstance(self.moves[-1], Rewind):
            remarks.append("The run had been rewound to this step, and no step had ended since.")
        if export.replayed:
            remarks.append("This run is a replay: the steps before it resumed were imported from another run's export.")
        if export.window is not None and export.window < 1:
            remarks.append(
                f"The window is {export.window}, so Queuety deletes every output at once. "
                "Use 1 or more, or drop prune_state_after to turn pruning off."
            )
        if self.pending and self._steps[self.pending.index].kind == "workflow" and self.pending.index in self._open:
            remarks.append(
                f"The run had not come back from the sub-workflow {self._steps[self.pending.index].name}, "
                "which may have failed. It is a run of its own: export that one to see it."
            )
        state = public(self.state)
        final = export.state
        if later := [repr(key) for key in final | state if state.get(key, ...) != final.get(key, ...)]:
            remarks.append(
                f"The export's final state differs from the last step's in {words.listing(later)}, "
                "which no completed step accounts for."
            )
        return remarks


def _failures(execution: ExecutedStep) -> list[ExportEvent]:
    """Return the events of its failed attempts and parts, newest first."""
    events = [*execution.attempts, *execution.parts.values()]
    return sorted((event for event in events if event.error), key=lambda event: -event.position)
