"""The one runner: it executes a head's next step, applies the rule, and records the frame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from time import perf_counter

from queuety import values, words
from queuety.errors import NoSuchStep, RuleError
from queuety.pruning import Plan
from queuety.recording import Head
from queuety.records import NO_READS, AttemptFailed, Cancelled, Details, FrameRecord, PartEnded, PartsReset
from queuety.runtime.cancelling import Undoing, call_last_handler
from queuety.runtime.failures import describe_error, original_error
from queuety.runtime.output.capture import Printed
from queuety.runtime.outside.dependencies import Dependencies
from queuety.runtime.outside.effects import Watch
from queuety.runtime.resuming.going_back import edited_slots, flattened, kept_frames, stands_at_head
from queuety.runtime.resuming.resume_point import next_index, rename_loops
from queuety.runtime.resuming.reuse import earlier_output, live_digests
from queuety.runtime.steps.context import Output, StepContext
from queuety.runtime.steps.definition import Definition, Step
from queuety.runtime.steps.options import seconds_to_wait
from queuety.runtime.steps.scope import Scope


class Runner:
    """Today's code on a recorded head. `instead` names the step to go on with, if not the recorded one."""

    def __init__(self, definition: Definition, scope: Scope, instead: str | None = None) -> None:
        self.definition = definition
        self.scope = scope
        self.head = scope.head
        self.runtime = scope.runtime
        self.cause: BaseException | None = None  # Why the last step failed.
        try:
            self.index = next_index(definition, self.head, instead)
        except NoSuchStep as error:
            if scope.path:
                error.instead = scope.path[0]  # Only an outermost step can be named.
            scope.outermost.refusal = error  # In a sub-workflow, this is no failure of the step around it.
            raise
        rename_loops(definition, self.head)
        self._spec: int | None = None
        self._instead = instead  # It holds only until the next frame is written.
        self._first_length = self.head.length
        self._writing = False  # If an interrupt leaves this set, the head may be half updated.

    @property
    def done(self) -> bool:
        return self.index == len(self.definition.steps)

    @property
    def next_step(self) -> str | None:
        return self._name_at(self.index)

    def is_current(self) -> bool:
        """Whether this runner, and those of the sub-workflows under way, stand where the recording says."""
        if self._writing or self.head.recording.length(self.head.branch) != self.head.length:
            return False
        return self.scope.child is None or self.scope.child.is_current()

    def reloaded(self) -> Runner:
        """A runner that stands where the recording says, after an interrupt or another owner's work."""
        if self.is_current():
            self.head.catch_up()
            return self
        head = Head(self.head.recording, self.head.branch)
        instead = self._instead if head.length == self._first_length else None
        return Runner(self.definition, Scope(head, self.runtime), instead)

    def restore_hidden_state(self) -> None:
        """Make the process as the head's frames left it, if its steps are watched."""
        if self.runtime.watcher and not stands_at_head(self.runtime.watcher, self.head):
            kept = [record for _, record in kept_frames(self.head)]
            self.runtime.watcher.restore(kept, self.scope.blobs, edited_slots(self.definition, self.head))

    def finish_watching(self) -> None:
        """Call this when no more steps will run for now."""
        if self.runtime.watcher:
            self.runtime.watcher.catch_up(self.head)

    def spec(self) -> int:
        """The recording's document for today's definition."""
        if self._spec is None:
            is_recorded = self.head.spec is self.definition.spec
            self._spec = self.head.last.spec if is_recorded else self.head.recording.add_spec(self.definition.spec)
        return self._spec

    async def step(self) -> FrameRecord:
        """Execute the next step and return its frame, completed or failed. It may raise `Suspended`."""
        step = self.definition.steps[self.index]
        context = StepContext(self.scope, step.name, self.spec, step.limits)
        self.cause = None
        started = perf_counter()
        with Printed() as printed:
            self.runtime.step_began(printed)
            try:
                output = await self._attempts(step, context)
                following = self._following(output, context)
                if context.with_caches:
                    context.store_caches(output)
                plan = self._plan(step, output, context, following)
            except (Exception, SystemExit) as error:
                if self.scope.is_engine_error(error):
                    raise
                self.cause = original_error(error)
                context.details.jump = None
                context.details.deleted = ()
                context.details.in_place = ()
                context.details.child_pruned = None
                context.details.appended = None
                context.details.cached = None
                self.scope.final_errors.clear()
                output = {}
                following = self.index
                plan = None
            finally:
                self.runtime.step_ended()
        duration = round(perf_counter() - started + context.earlier_seconds, 6)
        context.details.chunks = printed.chunks
        completed = self.cause is None
        spec = self.spec()
        self._writing = True
        record = self.head.write(
            step.kind,
            self.index,
            step.name,
            next=self._name_at(following),
            details=context.details,
            written=output,
            plan=plan,
            counts=step.counts and completed,
            loops=self._loops(context, following) if completed else None,
            spec=spec,
            reads=context.reads,
            duration=duration,
            printed=printed.text(),
            error=None if self.cause is None else describe_error(self.cause),
        )
        if completed:
            self.index = following
            self.scope.child = None
        self._writing = False
        return record

    async def cancel(self) -> None:
        """Undo the completed steps and run the cleanup handlers, a sub-workflow's first. Record how each ended.

        Each is recorded before it is called, so after a crash this goes on with the rest and repeats none.
        """
        self.cause = None
        begun = self.head.progress(Cancelled)
        if begun and not begun[-1].is_undoing:
            return
        has_undo = self.definition.spec.has_undo or self.head.spec.has_undo or bool(self.head.progress(PartEnded))
        if not begun:
            self.head.add_event(Cancelled(is_undoing=has_undo))
        causes = []
        if not self.done:  # A sub-workflow may have ended, and its output then been refused.
            step = self.definition.steps[self.index]
            causes.append(await step.cancel(StepContext(self.scope, step.name, self.spec)))
        if has_undo or begun:
            causes.append(await Undoing(self.scope).undo_all(self.definition))
            self.head.add_event(Cancelled())
        if (handler := self.definition.settings.on_cancel) and not self.done:
            ending = await call_last_handler(handler, "A cleanup handler", self.scope, self.scope.unpruned_keys())
            self.head.add_event(Cancelled(ending.result, ending.printed, ending.error))
            causes.append(ending.cause)
        self.cause = next((cause for cause in causes if cause is not None), None)

    async def _attempts(self, step: Step, context: StepContext) -> Output:
        settings = self.definition.settings
        if self.head.last.transitions >= settings.max_transitions:
            raise RuleError(
                f"The run has made {words.plural(settings.max_transitions, 'transition')}, which is its limit. "
                "Look for a loop that never ends, or raise max_transitions." + explain_last_check(self.head)
            )
        if (step.caches or self.runtime.reuse) and (earlier := earlier_output(self.scope, self.definition, self.index)):
            if self.runtime.watcher:
                frames = list(flattened(self.head.recording, [earlier.record]))
                self.runtime.watcher.repeat(frames, self.scope.blobs, context.details)
            return earlier.replay(context, self.head.state.live_keys)
        if not (step.caches or self.runtime.watcher):
            return await self._try(step, context)
        with self._watching(step, context):
            return await self._try(step, context)

    async def _try(self, step: Step, context: StepContext) -> Output:
        settings = self.definition.settings
        limits = step.limits
        attempt = 1
        waited = 0.0
        while True:
            context.last_attempt = attempt == (limits.attempts or settings.max_attempts)
            started = perf_counter()
            try:
                return await step.run(context)
            except Exception as error:
                if not context.can_retry(original_error(error)) or (context.last_attempt and limits.attempts):
                    context.make_final(original_error(error))  # A parent's attempts must not overrule the step's own.
                    raise
                if context.last_attempt:
                    raise
                duration = round(perf_counter() - started, 6)
                failure = describe_error(original_error(error))
                context.record(AttemptFailed(step.name, failure, duration, context.offset(started)))
            if seconds := seconds_to_wait(settings.backoff if limits.backoff is None else limits.backoff, attempt):
                started = perf_counter()
                await self.runtime.sleep(seconds, "backoff")
                waited += perf_counter() - started
            attempt += 1
            context.details.attempts = attempt
            context.details.backoff = round(waited, 6)

    @contextmanager
    def _watching(self, step: Step, context: StepContext) -> Iterator[None]:
        """Note in the frame what the step depends on and changes, besides the state."""
        details = context.details
        scope = self.scope
        targets = [handler.target for handler in step.all_handlers()]
        before = live_digests(self.definition, self.index, scope, NO_READS) if step.caches else {}
        watcher = self.runtime.watcher if step.child_spec() is None else None  # A sub-workflow's steps are watched.
        found = (
            watcher.dependencies(step, targets, self.head) if watcher else Dependencies(targets if step.caches else ())
        )
        watch = Watch()
        watch.begin()
        try:
            watch.add_texts(found.texts)
            watch.add_names(found.names)
            watch.add_read(self.definition.top_level_files.get((step.name,), {}))
            with (
                watcher.watching(step, (*scope.path, step.name), targets, watch, scope.heads, details)
                if watcher
                else nullcontext()
            ):
                yield
        finally:
            read = (live.value for key in context.reads.found if (live := scope.state.live_keys.get(key)))
            watch.add_texts(
                scope.blobs.view(value) for value in read if not (value.blob or value.unfolds) and "." in value.text
            )
            options = step.options()
            if "executor" in options and (items := scope.state.live_keys.get(options["items_key"])):
                listed = scope.blobs.view(items.value)  # What another process opens is not heard of here.
                watch.add_texts(listed if isinstance(listed, list | tuple) else ())
            watch.end(details)
            if details.child:
                _add_files_of_child(details, self.head.recording.records(details.child.branch, 1, details.child.length))
        if step.caches:  # What the step changes itself, such as a count of its calls, could never match.
            after = live_digests(self.definition, self.index, scope, context.reads)
            details.depends = {name: digest for name, digest in after.items() if before.get(name, digest) == digest}

    def _following(self, output: Output, context: StepContext) -> int:
        """The index of the step after this one. `_next_step` is taken out of the output."""
        details = context.details
        indexes = self.definition.indexes
        stored = output.pop(values.NEXT_STEP, None)
        target = context.load(stored) if stored and context.jump is None else context.jump
        if isinstance(target, str) and target in indexes:
            details.jump = str.__str__(target)
        elif target is not None:
            if details.parts is not None:
                context.record(PartsReset(context.name))  # Or a resume would only meet the same jump again.
            raise RuleError(f"_next_step is {self.definition.no_such_step(target)}")
        return self.index + 1 if details.jump is None else indexes[details.jump]

    def _plan(self, step: Step, output: Output, context: StepContext, following: int) -> Plan:
        state = self.head.state
        details = context.details
        unreadable: Sequence[str] = ()
        if state.pruning.auto:
            replaced = [*output, *details.deleted]
            unreadable = state.unreadable_after(context.reads, replaced, self.definition.spec, self._name_at(following))
        if not step.counts:
            return state.plan(output, pruned=unreadable, cached=details.cached)
        plan = state.plan(
            output,
            deleted=details.deleted,
            child_pruned=details.child_pruned,
            cached=details.cached,
            unreadable=unreadable,
        )
        budget = self.definition.settings.max_state_bytes
        if budget is not None and plan.size > budget:
            left = {key: live_key.value for key, live_key in state.live_keys.items()} | output
            staying = left.keys() - {*plan.pruned, *details.deleted}
            by_size = sorted(staying, key=lambda key: (-left[key].size, key))
            largest = [f"{key!r} ({words.size(left[key].size)})" for key in by_size[:3]]
            raise RuleError(
                f"The state would be {plan.size:,} bytes after pruning, over its max_state_bytes of {budget:,}. "
                f"The largest keys are {words.listing(largest)}."
            )
        return plan

    def _loops(self, context: StepContext, following: int) -> dict[str, int]:
        """The loops' counts after this step. Leaving a loop, at its end or by a jump, resets it."""
        loops = self.head.last.loops
        details = context.details
        if details.passes is not None:
            counts = {name: jumps for name, jumps in loops.items() if name != context.name}
            if details.jump is not None:
                counts[context.name] = details.passes
            return counts
        if loops and details.jump is not None:
            return {name: jumps for name, jumps in loops.items() if following in self.definition.loops.get(name, ())}
        return loops

    def _name_at(self, index: int) -> str | None:
        steps = self.definition.steps
        return steps[index].name if index < len(steps) else None


def _add_files_of_child(details: Details, frames: Iterable[FrameRecord]) -> None:
    """A sub-workflow may have paused, so its own frames know more than one watch around it."""
    files = details.files_read or {}
    effects = {(effect.kind, effect.what): effect for effect in details.effects}
    for record in frames:
        files = (record.details.files_read or {}) | files
        effects |= {(effect.kind, effect.what): effect for effect in record.details.effects}
    details.files_read = files or None
    details.effects = list(effects.values()) or ()


def explain_absent(head: Head, absent: Sequence[str]) -> str:
    """Sentences to add to a message, with a space before them, about the keys that a condition did not find."""
    from difflib import get_close_matches  # Only an error needs it.

    said = ""
    known = [*head.state.live_keys, *head.state.pruned_keys]
    for key in absent[:3]:
        if key in head.deleted:
            said += f" The loop's condition asks for {key!r}, which has been deleted."
            continue
        said += f" The loop's condition asks for {key!r}, which was never written."
        if near := [repr(name) for name in get_close_matches(key, known, n=3, cutoff=0)]:
            verb = "key is" if len(near) == 1 else "keys are"
            said += f" The nearest {verb} {words.listing(near)}."
    return said


def explain_last_check(head: Head) -> str:
    """Sentences about the keys that the latest loop's check did not find, if that loop is still under way."""
    first = max(0, head.length - len(head.spec.steps))
    for record in reversed(list(head.recording.records(head.branch, first, head.length))):
        if record.name in head.last.loops and record.details.jump is not None:
            return explain_absent(head, [key for key in record.reads.absent if key not in head.state.live_keys])
    return ""
