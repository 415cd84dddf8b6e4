"""What cancelling runs: the undo handlers of the completed steps, newest first, and the cleanup handler."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from queuety import words
from queuety.errors import RuleError
from queuety.recording import Head
from queuety.records import Failure, FrameRecord, LiveKey, Undo
from queuety.runtime.context import StepContext
from queuety.runtime.definition import Definition
from queuety.runtime.failures import describe_error, original_error
from queuety.runtime.handlers import Handler
from queuety.runtime.matching import Matches
from queuety.runtime.printing import Printed
from queuety.runtime.scope import Scope
from queuety.runtime.streams import Listed
from queuety.secrets import environment_secrets

_Keys = dict[str, LiveKey]


class Ending(NamedTuple):
    """How an undo or cleanup handler ended."""

    result: str | None
    printed: str
    error: Failure | None
    cause: BaseException | None


async def call_last_handler(handler: Handler, role: str, scope: Scope, keys: Mapping[str, LiveKey]) -> Ending:
    """Call a handler that may only read. `keys` has the pruned ones too, so that it cannot fail for want of one."""
    context = StepContext(scope, role, lambda: scope.head.last.spec)
    result = cause = None
    with Printed() as printed:
        scope.runtime.step_began(printed)
        try:
            tracker = context.tracker(role)
            tracker.live_keys = keys
            returned = await context.call(handler, tracker, Listed)
            tracker.close()
            tracker.check_unchanged()
            if returned is not None and not (type(returned) is list and not returned):
                result = words.storable(environment_secrets().mask(repr(returned))[:10_000])
        except (Exception, SystemExit) as error:
            cause = original_error(error)
        finally:
            scope.runtime.step_ended()
    return Ending(result, printed.text(), None if cause is None else describe_error(cause), cause)


class Undoing:
    """Each undo is recorded before it is called, on the outermost branch, and no branch calls it again."""

    def __init__(self, scope: Scope) -> None:
        self._cause: BaseException | None = None
        self._scope = scope
        self._head = scope.outermost.head
        recording = self._head.recording
        self._recording = recording
        self._begun: set[tuple[int, int]] = set()
        for branch in recording.branches():
            events = recording.events(branch.id, Undo, 0, recording.length(branch.id))
            self._begun.update((event.branch, event.number) for event in events)

    async def undo_all(self, definition: Definition) -> BaseException | None:
        """Undo every completed step, even if some undos fail, and return the first error."""
        scope = self._scope
        around = scope.outer.unpruned_keys() if scope.outer else {}
        await self._undo_branch(definition, scope.head.branch, scope.head.length, scope.path, around)
        return self._cause

    async def _undo_branch(
        self, definition: Definition | None, branch: int, length: int, path: tuple[str, ...], around: _Keys
    ) -> None:
        """Play the frames forward with no pruning, and then take them back one at a time."""
        keys = dict(around)
        history = [(record, _apply(record, keys)) for record in self._recording.records(branch, 0, length)]
        matches = Matches(self._recording, definition) if definition else None
        for record, replaced in reversed(history):
            if record.index is None or record.error:
                _restore(replaced, keys)
                continue
            index = matches.index_of(record) if matches else None
            handler = definition.steps[index].limits.undo if definition and index is not None else None
            work = record
            while reused := work.details.reused:  # The step did not run here, so there is only the first to undo.
                work = self._recording.record(reused.branch, reused.number)
            if handler or (index is None and "undo" in self._recording.spec(record.spec).steps[record.index].options):
                await self._undo(handler, work, " › ".join([*path, record.name]), keys)
            _restore(replaced, keys)
            if child := work.details.child:
                inner = definition.child(index) if definition and index is not None else None
                await self._undo_branch(inner, child.branch, child.length, (*path, record.name), keys)

    async def _undo(self, handler: Handler | None, work: FrameRecord, name: str, keys: _Keys) -> None:
        if (work.branch, work.number) in self._begun:
            return
        self._begun.add((work.branch, work.number))
        self._head.add_event(Undo(name, work.branch, work.number))
        if handler:
            # At frame 0 nothing is pruned, so a key that a later step wrote reads as one that was never written.
            scope = Scope(Head(self._recording, self._head.branch, 1), self._scope.runtime)
            ending = await call_last_handler(handler, "An undo handler", scope, keys)
        else:
            missing = RuleError(f"{name} had an undo handler, but today's code has no such step. Undo it by hand.")
            ending = Ending(None, "", describe_error(missing), missing)
        self._head.add_event(Undo(name, work.branch, work.number, True, ending.result, ending.printed, ending.error))
        if self._cause is None:
            self._cause = ending.cause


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
