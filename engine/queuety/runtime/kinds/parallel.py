"""`parallel`: branches that see the same state, and merge together."""

from collections.abc import Iterable, Sequence
from typing import Any

from queuety import values
from queuety.errors import RuleError
from queuety.runtime.context import Output, StepContext
from queuety.runtime.handlers import Handler
from queuety.runtime.parts import Parts
from queuety.runtime.state import StateTracker
from queuety.runtime.step import Step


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

    async def run(self, context: StepContext) -> Output:
        branches = _Branches(context, self.handlers, self._labels)
        merged: Output = {}
        writers: dict[str, str] = {}
        for part in await branches.run(len(self.handlers), in_order=False, stop_at_failure=False):
            for key, value in part.written.items():
                if key in merged and not context.equal(merged[key], value):
                    branches.start_over()
                    raise RuleError(
                        f"The branches {writers[key]} and {part.label} wrote different values to {key!r}. "
                        "Give each its own key, and combine them in the next step."
                    )
                merged[key], writers[key] = value, part.label
        values.check_size(sum(value.size for value in merged.values()))
        return merged


class _Branches(Parts):
    def __init__(self, context: StepContext, handlers: Sequence[Handler], labels: Sequence[str]) -> None:
        super().__init__(context, len(handlers), labels)
        self._handlers = handlers

    def prepare(self, index: int) -> tuple[Handler, StateTracker, tuple[Any, ...]]:
        return self._handlers[index], self.context.tracker(), ()

    def output(self, index: int, tracker: StateTracker, result: Any) -> Output:
        if tracker.copied_all(result):
            self.context.details.copied = True
        return self.context.store(tracker.output(result))
