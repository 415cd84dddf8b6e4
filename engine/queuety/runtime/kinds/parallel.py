"""`parallel`: branches that see the same state, and merge together."""

from collections.abc import Iterable, Sequence
from typing import Any

from queuety import values
from queuety.errors import RuleError
from queuety.records import PartEnded
from queuety.runtime.kinds.parts import Parts
from queuety.runtime.steps.context import Output, StepContext, store_appends
from queuety.runtime.steps.definition import Step, union_of
from queuety.runtime.steps.handlers import Handler
from queuety.runtime.steps.state import StateTracker
from queuety.runtime.steps.streams import Merged


class Parallel(Step):
    kind = "parallel"

    def __init__(self, handlers: object) -> None:
        if not isinstance(handlers, Iterable) or isinstance(handlers, str | dict | set):
            raise TypeError(f"parallel takes a list of handlers, not {handlers!r}.")
        self.handlers = [Handler(handler, "A parallel branch") for handler in handlers]
        if not self.handlers:
            raise ValueError("parallel needs at least one handler.")
        labels: dict[str, None] = {}
        for index, handler in enumerate(self.handlers, 1):
            label = handler.name or f"branch_{index}"
            while label in labels:
                label = f"{label}_{index}"
            labels[label] = None
        self._labels = list(labels)

    def options(self) -> dict[str, Any]:
        return {"branches": self._labels}

    def reads(self) -> set[str] | None:
        return union_of(handler.keys_for_step() for handler in self.handlers)

    async def run(self, context: StepContext) -> Output:
        branches = _Branches(context, self.handlers, self._labels)
        parts = await branches.run(len(self.handlers), in_order=False, stop_at_failure=False)
        if conflict := _conflict(context, parts):
            branches.start_over()
            raise RuleError(f"{conflict} Give each its own key, and combine them in the next step.")
        merged = {key: value for part in parts for key, value in part.written.items()}
        values.check_total(merged.values())
        if appends := _appends(context, parts):
            merged |= store_appends(context, appends)
        context.details.deleted = sorted({key for part in parts for key in part.deleted})
        context.details.in_place = sorted({key for part in parts for key in part.in_place})
        return merged


def _appends(context: StepContext, parts: Sequence[PartEnded]) -> dict[str, values.Append]:
    """The branches' appends to each key, combined in the order written."""
    by_key: dict[str, list[values.Append]] = {}
    for part in parts:
        for key, keep_last in part.appends.items():
            by_key.setdefault(key, []).append(values.Append(context.load(part.written[key], key), keep_last))
    return {key: values.combine(appends) for key, appends in by_key.items()}


def _conflict(context: StepContext, parts: Sequence[PartEnded]) -> str | None:
    """Why the branches cannot be merged, if they cannot."""
    writers: dict[str, PartEnded] = {}
    updaters: dict[str, PartEnded] = {}
    for part in parts:
        asked = set(part.reads.asked)
        for key in (*part.written, *part.deleted):
            first = writers.setdefault(key, part)
            both = f"The branches {first.label} and {part.label}"
            if (key in first.written) != (key in part.written):
                return f"{both} disagree: one deleted {key!r}, and the other wrote it."
            if (key in first.appends) != (key in part.appends):
                return f"{both} disagree: one appended to {key!r}, and the other replaced it."
            if key not in part.written or key in part.appends:
                continue
            if not context.equal(first.written[key], part.written[key]):
                return f"{both} wrote different values to {key!r}."
            # A copy of the whole state hands most keys back as they were, which updates nothing.
            if key in asked or (part.reads.iterated and not context.holds(key, part.written[key])):
                other = updaters.setdefault(key, part)
                if other is not part:
                    both = f"The branches {other.label} and {part.label}"
                    return f"{both} both read and wrote {key!r}, so one update would be lost."
    return None


class _Branches(Parts):
    gather = Merged

    def __init__(self, context: StepContext, handlers: Sequence[Handler], labels: Sequence[str]) -> None:
        super().__init__(context, len(handlers), labels)
        self._handlers = handlers

    def prepare(self, index: int) -> tuple[Handler, StateTracker, tuple[Any, ...]]:
        return self._handlers[index], self.context.tracker(), ()

    def output(self, index: int, tracker: StateTracker, result: Any) -> Output:
        self.context.note_copy(tracker, result)
        output = self.context.store(tracker.output(result))
        for key, append in (tracker.appends or {}).items():
            output[key] = self.context.store_item(values.encode((key,), list(append.items)))
        return output
