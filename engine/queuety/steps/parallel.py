"""`parallel`: branches that see the same state, and merge together."""

from collections.abc import Iterable, Sequence
from typing import Any

from queuety import values
from queuety.errors import RuleError
from queuety.handlers import Handler
from queuety.steps.base import Output, Step, Turn
from queuety.steps.parts import Parts
from queuety.view import Access


class Parallel(Step):
    kind = "parallel"

    def __init__(self, handlers: object) -> None:
        if not isinstance(handlers, Iterable) or isinstance(handlers, str | dict | set):
            raise TypeError(f"parallel takes a list of handlers, not {handlers!r}.")
        self.handlers = [Handler(handler, "A parallel branch") for handler in handlers]
        if not self.handlers:
            raise ValueError("parallel needs at least one handler.")
        labels: dict[str, None] = {}
        for place, handler in enumerate(self.handlers, 1):
            label = handler.name or f"branch_{place}"
            while label in labels:
                label = f"{label}_{place}"
            labels[label] = None
        self._labels = list(labels)

    def detail(self) -> dict[str, Any]:
        return {"branches": self._labels}

    async def run(self, turn: Turn) -> Output:
        branches = _Branches(turn, self.handlers, self._labels)
        merged: Output = {}
        writers: dict[str, str] = {}
        for part in await branches.run(len(self.handlers), in_order=False, stop_at_failure=False):
            for key, value in part.written.items():
                if key in merged and not turn.runner.scope.blobs.same(merged[key], value):
                    branches.start_over()
                    raise RuleError(
                        f"The branches {writers[key]} and {part.label} wrote different values to {key!r}. "
                        "Give each its own key, and combine them in the next step."
                    )
                merged[key], writers[key] = value, part.label
        values.check_size(sum(value.size for value in merged.values()))
        return merged


class _Branches(Parts):
    def __init__(self, turn: Turn, handlers: Sequence[Handler], labels: Sequence[str]) -> None:
        super().__init__(turn, len(handlers), labels)
        self._handlers = handlers

    def prepare(self, place: int) -> tuple[Handler, Access, tuple[Any, ...]]:
        return self._handlers[place], Access(self.turn.runner.scope), ()

    def output(self, place: int, access: Access, result: Any) -> Output:
        if access.copied_all(result):
            self.turn.facts["copied"] = True
        return self.turn.store(access.output(result))
