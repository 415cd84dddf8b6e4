"""What cancelling runs: the undo handlers of the completed steps and items, newest first, and the cleanup handler."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from queuety import words
from queuety.errors import RuleError
from queuety.recording import Head, Timeline
from queuety.records import Failure, FrameRecord, LiveKey, PartEnded, PartsBegan, Undo
from queuety.runtime.failures import describe_error, original_error
from queuety.runtime.output.capture import Printed
from queuety.runtime.resuming.matching import Matches
from queuety.runtime.steps.context import StepContext
from queuety.runtime.steps.definition import Definition, Step
from queuety.runtime.steps.handlers import Handler
from queuety.runtime.steps.scope import Scope
from queuety.runtime.steps.streams import ReturnedOrListed
from queuety.secrets import environment_secrets

_Keys = dict[str, LiveKey]
_Arguments = Callable[[], tuple[Any, ...]]


class Ending(NamedTuple):
    """How an undo or cleanup handler ended."""

    result: str | None
    printed: str
    error: Failure | None
    cause: BaseException | None


async def call_last_handler(
    handler: Handler, role: str, scope: Scope, keys: Mapping[str, LiveKey], arguments: _Arguments = tuple
) -> Ending:
    """Call a handler that may only read. `keys` has the pruned ones too, so that it cannot fail for want of one.

    `arguments` gives what follows the state. It restores values, so it can fail as the handler can.
    """
    context = StepContext(scope, role, lambda: scope.head.last.spec)
    result = cause = None
    with Printed() as printed:
        scope.runtime.step_began(printed)
        try:
            tracker = context.tracker(role)
            tracker.live_keys = keys
            returned = await context.call(handler, tracker, ReturnedOrListed, arguments())
            tracker.close()
            tracker.check_unchanged()
            if returned is not None and not (type(returned) is list and not returned):
                result = words.storable(environment_secrets().mask(repr(returned))[:10_000])
        except (Exception, SystemExit) as error:
            cause = original_error(error)
        finally:
            scope.runtime.step_ended()
    return Ending(result, printed.text(), None if cause is None else describe_error(cause), cause)


@dataclass
class _Branch:
    """A branch that is being taken back, with today's code for it, if there is any."""

    definition: Definition | None
    matches: Matches | None
    path: tuple[str, ...]
    keys: _Keys  # The state as it would be with no pruning, at the frame that has been reached.

    def todays_step(self, spec: int, name: str) -> Step | None:
        index = self.matches.of_spec(spec).index_of(name) if self.matches else None
        return self.definition.steps[index] if self.definition and index is not None else None

    def name_of(self, *names: str) -> str:
        return " › ".join([*self.path, *names])


class Undoing:
    """Each undo is recorded before it is called, on the outermost branch, and no branch calls it again."""

    def __init__(self, scope: Scope) -> None:
        self._cause: BaseException | None = None
        self._scope = scope
        self._head = scope.outermost.head
        recording = self._head.recording
        self._recording = recording
        self._begun: set[object] = set()
        self._parts_met: set[int] = set()  # A part that was carried over to new code has several events.
        for branch in recording.branches():
            events = recording.events(branch.id, Undo, 0, recording.length(branch.id))
            self._begun.update(_work_of(event) for event in events if not event.not_undone)

    async def undo_all(self, definition: Definition) -> BaseException | None:
        """Undo every completed step and item, even if some undos fail, and return the first error."""
        scope = self._scope
        around = scope.outer.unpruned_keys() if scope.outer else {}
        await self._undo_branch(definition, scope.head.branch, scope.head.length, scope.path, around)
        return self._cause

    async def _undo_branch(
        self, definition: Definition | None, branch_id: int, length: int, path: tuple[str, ...], around: _Keys
    ) -> None:
        """Play the frames forward with no pruning, and then take them back one at a time."""
        keys = dict(around)
        history = [(record, _apply(record, keys)) for record in self._recording.records(branch_id, 0, length)]
        matches = Matches(self._recording, definition) if definition else None
        branch = _Branch(definition, matches, path, keys)
        await self._undo_parts(branch, branch_id, length, length, has_completed=False)  # The step under way.
        for record, replaced in reversed(history):
            if record.index is None or record.error:
                _restore(replaced, keys)
                await self._undo_parts(branch, record.branch, record.number, record.number, has_completed=False)
                continue
            index = matches.index_of(record) if matches else None
            handler = definition.steps[index].limits.undo if definition and index is not None else None
            work = record
            while reused := work.details.reused:  # The step did not run here, so there is only the first to undo.
                work = self._recording.record(reused.branch, reused.number)
            if handler or (index is None and "undo" in self._recording.spec(record.spec).steps[record.index].options):
                await self._undo(handler, Undo(branch.name_of(record.name), work.branch, work.number), keys)
            _restore(replaced, keys)
            # A step of another kind can have parts too: those of an interrupted step, in whose place it ran.
            first = work.details.since or work.number
            await self._undo_parts(
                branch, work.branch, first, work.number, has_completed=work.details.parts is not None
            )
            if child := work.details.child:
                inner = definition.child(index) if definition and index is not None else None
                await self._undo_branch(inner, child.branch, child.length, (*path, record.name), keys)

    async def _undo_parts(self, branch: _Branch, made_on: int, first: int, last: int, *, has_completed: bool) -> None:
        """Undo the items that finished on the way to the frames `first` to `last` of a branch, the last item first.

        Those that have no handler are named, unless their step `has_completed`, and is so undone as a whole.
        """
        for began, parts in self._finished_parts(made_on, first, last):
            step = branch.todays_step(began.spec or self._recording.record(made_on, last - 1).spec, began.step)
            handler = step.undo_item if step else None
            if began.items_key is not None and (handler or (step is None and self._had_undo_item(began))):
                items = cache(partial(self._items, made_on, last, began.items_key))
                for part in reversed(parts):
                    undo = Undo(branch.name_of(began.step, part.label), made_on, last, part=part.identity)
                    await self._undo(handler, undo, branch.keys, partial(self._item_and_result, items, part))
            elif not has_completed and (left := [part for part in parts if part.identity not in self._begun]):
                undo = Undo(branch.name_of(began.step), made_on, last, has_ended=True, part=left[0].identity)
                self._head.add_event(replace(undo, not_undone=[part.label for part in left]))

    def _finished_parts(self, branch: int, first: int, last: int) -> list[tuple[PartsBegan, list[PartEnded]]]:
        """The parts that succeeded and have not been met yet, in the order written, for each step and list."""
        attempts = self._recording.events(branch, PartsBegan, first, last)
        if not attempts:
            return []
        found: dict[tuple[str, str | None], tuple[PartsBegan, list[PartEnded]]] = {}
        for part in reversed(self._recording.events(branch, PartEnded, first, last)):
            if not part.error and part.identity not in self._parts_met:
                self._parts_met.add(part.identity)
                began = attempts[bisect(attempts, part.id, key=lambda attempt: attempt.id) - 1]
                found.setdefault((began.step, began.items_key), (began, []))[1].append(part)
        return [(began, sorted(parts, key=lambda part: (part.index, part.id))) for began, parts in found.values()]

    def _had_undo_item(self, began: PartsBegan) -> bool:
        steps = self._recording.spec(began.spec).steps if began.spec else ()
        return any(step.name == began.step and "undo_item" in step.options for step in steps)

    def _items(self, branch: int, number: int, key: str) -> Sequence[Any]:
        """The list that the for-each of a frame went over. A branch that reused its output may have had another."""
        live_key = Timeline(self._recording, branch, number).at(number - 1).live_key(key)
        assert live_key
        items: Sequence[Any] = self._recording.values.load(live_key.value, key)
        return items

    def _item_and_result(self, items: Callable[[], Sequence[Any]], part: PartEnded) -> tuple[Any, Any]:
        load = self._recording.values.load
        item = load(part.written[part.in_place[0]], part.label) if part.in_place else items()[part.index]
        return item, load(part.item_result, part.label)

    async def _undo(self, handler: Handler | None, undo: Undo, keys: _Keys, arguments: _Arguments = tuple) -> None:
        if _work_of(undo) in self._begun:
            return
        self._begun.add(_work_of(undo))
        self._head.add_event(undo)
        if handler:
            # At frame 0 nothing is pruned, so a key that a later step wrote reads as one that was never written.
            scope = Scope(Head(self._recording, self._head.branch, 1), self._scope.runtime)
            ending = await call_last_handler(handler, "An undo handler", scope, keys, arguments)
        else:
            missing = RuleError(f"{undo.name} had an undo handler, but today's code has no such step. Undo it by hand.")
            ending = Ending(None, "", describe_error(missing), missing)
        self._head.add_event(
            replace(undo, has_ended=True, result=ending.result, printed=ending.printed, error=ending.error)
        )
        if self._cause is None:
            self._cause = ending.cause


def _work_of(undo: Undo) -> object:
    """What is undone only once: an item's call, whichever frames it has been carried to, or else a frame."""
    return undo.part or (undo.branch, undo.number)


def _apply(record: FrameRecord, keys: _Keys) -> dict[str, LiveKey | None]:
    """Merge a frame's output, and return what that replaced."""
    replaced = {key: keys.get(key) for key in (*record.deleted, *record.written)}
    for key in record.deleted:
        keys.pop(key, None)
    for key, value in record.written.items():
        keys[key] = LiveKey(value, None, record.number, record.name, 0)
    return replaced


def _restore(replaced: Mapping[str, LiveKey | None], keys: _Keys) -> None:
    for key, live_key in replaced.items():
        if live_key:
            keys[key] = live_key
        else:
            keys.pop(key, None)
