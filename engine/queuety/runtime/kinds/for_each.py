"""`for_each`: one handler over a list, and the list of its results."""

from collections.abc import Sequence
from typing import Any

from queuety import values
from queuety.errors import RuleError
from queuety.runtime.arguments import check_int, check_key
from queuety.runtime.context import Output, StepContext
from queuety.runtime.handlers import Handler
from queuety.runtime.parts import Parts
from queuety.runtime.state import StateTracker
from queuety.runtime.step import Step

_READER = "A for-each handler"


class ForEach(Step):
    kind = "for_each"

    def __init__(self, items_key: object, handler: object, result_key: object, concurrency: object) -> None:
        self.items_key = check_key(items_key, "items_key")
        self.handlers = (Handler(handler, _READER, ("state", "item")),)
        self.result_key = check_key(result_key, "result_key")
        self.concurrency = check_int(concurrency, "concurrency")

    def options(self) -> dict[str, Any]:
        return {"items_key": self.items_key, "result_key": self.result_key, "concurrency": self.concurrency}

    async def run(self, context: StepContext) -> Output:
        items = _Items(context, self, self._items(context))
        try:
            # While attempts remain every item gets its try. On the last, a failure starts no more work.
            parts = await items.run(
                self.concurrency, in_order=self.concurrency == 1, stop_at_failure=context.last_attempt
            )
        except Exception:
            items.check_unchanged()
            raise
        items.check_unchanged()
        results = [result for part in parts for result in part.written.values()]
        values.check_total(results)
        return context.store(
            values.encode_all({self.result_key: [context.load(result, self.result_key) for result in results]})
        )

    def _items(self, context: StepContext) -> Sequence[Any]:
        value = context.require(self.items_key, "The for-each's list")
        if value is None:
            raise RuleError(f"The for-each has no list: {context.tracker().missing(self.items_key)}")
        items = context.load(value, self.items_key)
        if not isinstance(items, Sequence) or isinstance(items, str | bytes):
            raise RuleError(f"A for-each needs a list, but {self.items_key!r} is of type {type(items).__name__}.")
        return items


class _Items(Parts):
    """The items share one copy of each value that they read, so a large one is checked once."""

    def __init__(self, context: StepContext, step: ForEach, items: Sequence[Any]) -> None:
        super().__init__(context, len(items), items_key=step.items_key)
        self._step = step
        self._items = items
        self._shared = context.tracker(_READER)
        self._bytes = 0

    def prepare(self, index: int) -> tuple[Handler, StateTracker, tuple[Any, ...]]:
        tracker = self.context.tracker(_READER, self._shared.copies)
        return self._step.handlers[0], tracker, (self._items[index],)

    def output(self, index: int, tracker: StateTracker, result: Any) -> Output:
        key = self._step.result_key
        encoded = values.encode((key, index), result)
        self._bytes += len(encoded.text)
        values.check_size(self._bytes)
        return {key: self.context.store_item(encoded)}

    def check_unchanged(self) -> None:
        try:
            self._shared.check_unchanged()
        except RuleError:
            self.start_over()  # Any result may rest on the changed value.
            raise
