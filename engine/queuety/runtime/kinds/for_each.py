"""`for_each`: one handler over a list, and the list of its results."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from queuety import values
from queuety.errors import RuleError
from queuety.runtime.arguments import check_int, check_key
from queuety.runtime.context import Output, StepContext
from queuety.runtime.handlers import Handler
from queuety.runtime.parts import Parts
from queuety.runtime.state import StateTracker
from queuety.runtime.step import Step
from queuety.runtime.streams import Listed

_READER = "A for-each handler"


class ForEach(Step):
    kind = "for_each"

    def __init__(
        self, items_key: object, handler: object, result_key: object, concurrency: object, executor: object
    ) -> None:
        self.items_key = check_key(items_key, "items_key")
        self.handlers = (Handler(handler, _READER, ("state", "item")),)
        self.result_key = check_key(result_key, "result_key")
        self.concurrency = None if concurrency is None else check_int(concurrency, "concurrency")
        if executor is not None and not isinstance(executor, Executor):
            raise TypeError(
                "executor must be a concurrent.futures.Executor, such as ProcessPoolExecutor() or Dask's "
                f"client.get_executor(), not {executor!r}."
            )
        self.executor = executor

    def options(self) -> dict[str, Any]:
        options = {"items_key": self.items_key, "result_key": self.result_key, "concurrency": self.concurrency or 1}
        if self.executor:
            options["executor"] = type(self.executor).__name__
        return options

    async def run(self, context: StepContext) -> Output:
        items_class = _ExecutorItems if self.executor else _Items
        items = items_class(context, self, self._items(context))
        try:
            # While attempts remain every item gets its try. On the last, a failure starts no more work.
            in_order = items.at_once == 1 and not self.executor
            parts = await items.run(items.at_once, in_order=in_order, stop_at_failure=context.last_attempt)
        except (Exception, SystemExit):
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

    gather = Listed

    def __init__(self, context: StepContext, step: ForEach, items: Sequence[Any]) -> None:
        super().__init__(context, len(items), items_key=step.items_key)
        self._step = step
        self._items = items
        self._shared = context.tracker(_READER)
        self._bytes = 0
        self.at_once = step.concurrency or 1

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


class _ExecutorItems(_Items):
    """Each item under way has a thread here, which waits for the executor."""

    has_executor = True

    def __init__(self, context: StepContext, step: ForEach, items: Sequence[Any]) -> None:
        from queuety.runtime.executors import Shipment, items_at_once  # Most runs never need `multiprocessing`.

        super().__init__(context, step, items)
        assert step.executor
        self._executor = step.executor
        self.at_once = items_at_once(step.executor, step.concurrency)
        self._shipment = None
        if not isinstance(step.executor, ThreadPoolExecutor):  # Threads share the state as it is.
            self._shipment = Shipment(step.executor, context, step.handlers[0], self._shared, step.result_key)

    def call(self, index: int, handler: Handler, tracker: StateTracker, arguments: tuple[Any, ...]) -> Any:
        if self._shipment:
            return self._shipment.run(self.label(index), self._items[index], tracker)
        return self._executor.submit(copy_context().run, super().call, index, handler, tracker, arguments).result()

    def check_unchanged(self) -> None:
        if self._shipment and self._shipment.changed_state:
            self.start_over()
        super().check_unchanged()
