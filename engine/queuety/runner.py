"""The one runner: it executes a head's next step, applies the rule, and records the frame."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from queuety import failures, printing, rule, values, words
from queuety.definition import Definition
from queuety.errors import NoSuchStep, RecordingError, RuleError
from queuety.forks import compare
from queuety.head import Head
from queuety.host import Host
from queuety.records import Entry, Value
from queuety.steps.base import Output, Step, Turn
from queuety.steps.child import Child
from queuety.view import Access, Scope


class Runner:
    """Today's code on a recorded head. `instead` names the step to go on with, if not the recorded one."""

    def __init__(
        self,
        definition: Definition,
        head: Head,
        host: Host,
        parent: Runner | None = None,
        instead: str | None = None,
    ) -> None:
        self.definition = definition
        self.head = head
        self.host = host
        self.parent = parent
        self.child: Runner | None = None  # The sub-workflow under way.
        self.cause: BaseException | None = None  # Why the last step failed.
        self.scope: Scope = Scope(head.state, head.recording.values, host.warns, parent.scope if parent else None)
        if instead is not None and instead not in definition.places:
            raise NoSuchStep(f"Cannot go on with {definition.no_such_step(instead)}")
        self.place = _find_place(definition, head) if instead is None else definition.places[instead]
        self._outline: int | None = None
        self._chosen = (head.length, instead)
        self._appending = False  # If an interrupt leaves this set, the head may be half updated.

    @property
    def done(self) -> bool:
        return self.place == len(self.definition.steps)

    @property
    def root(self) -> Runner:
        return self.parent.root if self.parent else self

    def reloaded(self) -> Runner:
        """A runner that stands where the recording says, after an interrupt or another owner's work."""
        self.child = None
        if not self._appending and self.head.recording.length(self.head.branch) == self.head.length:
            self.head.catch_up()
            return self
        head = Head(self.head.recording, self.head.branch)
        length, instead = self._chosen
        return Runner(self.definition, head, self.host, instead=instead if head.length == length else None)

    def used_signals(self) -> set[int]:
        """The signals that sub-workflows under way have used, which the root's frames do not show yet."""
        return self.head.used_signals | self.parent.used_signals() if self.parent else set()

    def outline(self) -> int:
        """The recording's document for today's definition."""
        self._outline = self._outline or self.head.recording.add_outline(self.definition.outline)
        return self._outline

    def adopt(self, definition: Definition, head: Head) -> Runner:
        self.child = Runner(definition, head, self.host, self)
        return self.child

    async def step(self) -> Entry:
        """Execute the next step and return its frame, completed or failed. It may raise `Suspended`."""
        step = self.definition.steps[self.place]
        host = self.host
        turn = Turn(self, step.name)
        outer = host.printed
        printed = host.printed = printing.Printed(printing.CURRENT.get())
        token = printing.CURRENT.set(printed)
        self.cause = None
        started = perf_counter()
        try:
            output = await self._attempts(step, turn)
            place = self._go_on(output, turn)
            plan = self._plan(step, output)
        except (Exception, SystemExit) as error:
            if self._is_ours(error):
                raise
            self.cause = failures.original(error)
        finally:
            host.flush()
            host.printed = outer
            printing.CURRENT.reset(token)
        duration = round(perf_counter() - started, 6)
        outline = self._outline or self.outline()
        self._appending = True
        if self.cause is not None:
            turn.facts.pop("jump", None)
            entry = self.head.unchanged(step.kind, self.place, step.name, turn.facts)._replace(
                next=step.name,
                outline=outline,
                reads=turn.reads,
                duration=duration,
                printed=printed.text(),
                error=failures.describe(self.cause),
            )
            self.head.append(entry)
            self._appending = False
            return entry
        head, last, steps = self.head, self.head.last, self.definition.steps
        added, changed = compare(head.state, output, head.recording)
        entry = Entry(
            head.branch,
            head.length,
            step.kind,
            self.place,
            step.name,
            output,
            added,
            changed,
            plan.pruned,
            plan.size,
            plan.unpruned_size,
            last.counted + (step.kind in rule.COUNTED_KINDS),
            last.transitions + 1,
            steps[place].name if place < len(steps) else None,
            self._loops(step, turn, place),
            outline,
            last.pruning,
            turn.reads,
            duration,
            printed.text(),
            None,
            turn.facts,
        )
        head.append(entry)
        self.place, self.child = place, None
        self._appending = False
        return entry

    async def cancel(self) -> None:
        """Run the cleanup handlers, a sub-workflow's first, and record how each ended."""
        step = self.definition.steps[self.place]
        child = step.begun(Turn(self, step.name)) if isinstance(step, Child) else None
        # Noted first, so that not even a crash can make a cleanup run twice.
        outcome: dict[str, Any] = {"result": None, "printed": "", "error": None}
        self.head.note("cancelled", outcome)
        self.cause = None
        if child and not child.done:
            await child.cancel()
            self.cause = child.cause
        handler = self.definition.settings.on_cancel
        if handler is None:
            return
        printed = self.host.printed = printing.Printed()
        token = printing.CURRENT.set(printed)
        try:
            access = Access(self.scope, "A cleanup handler")
            result = await Turn(self, "cleanup").call(handler, access)
            access.close()
            access.check_unchanged()
            outcome["result"] = None if result is None else words.storable(repr(result)[:10_000])
        except (Exception, SystemExit) as error:
            self.cause = failures.original(error)
            outcome["error"] = failures.describe(self.cause)
        finally:
            self.host.flush()
            self.host.printed = None
            printing.CURRENT.reset(token)
        self.head.note("cancelled", {**outcome, "printed": printed.text()})

    async def _attempts(self, step: Step, turn: Turn) -> Output:
        settings = self.definition.settings
        if self.head.last.transitions >= settings.max_transitions:
            raise RuleError(
                f"The run has made {words.plural(settings.max_transitions, 'transition')}, which is its limit. "
                "Look for a loop that never ends, or raise max_transitions."
            )
        attempt = 1
        while True:
            turn.last_attempt = attempt == settings.max_attempts
            started = perf_counter()
            try:
                return await step.run(turn)
            except Exception as error:
                if turn.last_attempt or isinstance(error, RuleError) or self._is_ours(error):
                    raise
                duration = round(perf_counter() - started, 6)
                turn.note("attempt", {"error": failures.describe(failures.original(error)), "duration": duration})
            turn.facts.pop("failed_part", None)
            turn.facts["attempts"] = attempt = attempt + 1
            if settings.backoff:
                started = perf_counter()
                await self.host.sleep(settings.backoff, "backoff")
                turn.facts["backoff"] = round(turn.facts.get("backoff", 0) + perf_counter() - started, 6)

    def _is_ours(self, error: BaseException) -> bool:
        """Whether the engine, not the step, is what could not go on."""
        if isinstance(error, RecordingError):
            return error is self.head.recording.database.last_error
        # From a sub-workflow that could not be taken up again, at whatever depth.
        return (
            isinstance(error, NoSuchStep)
            and self.definition.steps[self.place].kind == "workflow"
            and (self.child is None or self.child._is_ours(error))
        )

    def _go_on(self, output: Output, turn: Turn) -> int:
        """The place of the step after this one. `_next_step` is taken out of the output."""
        if values.NEXT_STEP in output:
            target = self.scope.blobs.load(output.pop(values.NEXT_STEP))
            if target is not None:
                if not isinstance(target, str) or target not in self.definition.places:
                    if "parts" in turn.facts:
                        turn.note("reset", {})  # Or a resume would only meet the recorded jump again.
                    raise RuleError(f"_next_step is {self.definition.no_such_step(target)}")
                turn.facts["jump"] = target
        return self.definition.places[turn.facts["jump"]] if "jump" in turn.facts else self.place + 1

    def _plan(self, step: Step, output: Output) -> rule.Plan:
        state = self.head.state
        if step.kind not in rule.COUNTED_KINDS:
            return rule.Plan([], state.size, state.unpruned_size)
        plan = state.plan(output)
        budget = self.definition.settings.max_state_bytes
        if budget is not None and plan.size > budget:
            left: dict[str, Value] = {key: slot.value for key, slot in state.slots.items()} | output
            largest = sorted(left.keys() - set(plan.pruned), key=lambda key: (-left[key].size, key))[:3]
            raise RuleError(
                f"The state would be {plan.size:,} bytes after pruning, over its max_state_bytes of {budget:,}. "
                f"The largest keys are {words.listing([f'{key!r} ({words.size(left[key].size)})' for key in largest])}."
            )
        return plan

    def _loops(self, step: Step, turn: Turn, place: int) -> dict[str, int]:
        """The loops' counts after this step. Leaving a loop, at its end or by a jump, resets it."""
        loops = self.head.last.loops
        if step.kind == "repeat":
            others = {name: jumps for name, jumps in loops.items() if name != step.name}
            return others | {step.name: turn.facts["passes"]} if "jump" in turn.facts else others
        if "jump" in turn.facts:
            return {name: jumps for name, jumps in loops.items() if place in self.definition.loops.get(name, ())}
        return loops


def _find_place(definition: Definition, head: Head) -> int:
    """Where today's code goes on. Steps match by name, and one added at that very point runs first."""
    if head.previous is None and head.last.error is None:
        return 0
    name, places, recorded = head.last.next, definition.places, head.outline.places
    previous = -1 if head.previous is None else places.get(head.previous)
    if name is not None and name not in places:
        follows = previous is not None and previous + 1 < len(places)
        raise NoSuchStep(
            f"The run's next step is {name!r}, but {definition.name!r} no longer has one of that name.",
            definition.steps[previous + 1].name if follows and previous is not None else None,
        )
    place = len(places) if name is None else places[name]
    if previous is None or head.jumped:
        return place
    if all(step.name not in recorded for step in definition.steps[previous + 1 : place]):
        return min(place, previous + 1)
    return place
