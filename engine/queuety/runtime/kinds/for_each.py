"""`for_each`: one handler over a list, and the list of its results."""

from collections.abc import Mapping, MutableSequence, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from queuety import values
from queuety.errors import RuleError
from queuety.runtime.kinds.parts import Parts
from queuety.runtime.steps.arguments import check_int, check_key
from queuety.runtime.steps.context import Output, StepContext
from queuety.runtime.steps.definition import Step
from queuety.runtime.steps.handlers import Handler
from queuety.runtime.steps.state import StateTracker
from queuety.runtime.steps.streams import Listed
from queuety.values import Encoded, Value, WorkingCopy

_READER = "A for-each handler"


class ForEach(Step):
    kind = "for_each"

    def __init__(
        self,
        items_key: object,
        handler: object,
        result_key: object,
        concurrency: object,
        executor: object,
        undo_item: object = None,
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
        if any(kind.__name__ == "InterpreterPoolExecutor" for kind in type(executor).__mro__):  # It is new in 3.14.
            raise TypeError(
                "executor cannot be an InterpreterPoolExecutor, since the libraries that store values do not load "
                "in a second interpreter. Use ProcessPoolExecutor()."
            )
        self.executor = executor
        if undo_item is not None:
            self.undo_item = Handler(undo_item, "undo_item", ("state", "item", "result"))

    def options(self) -> dict[str, Any]:
        options = {"items_key": self.items_key, "result_key": self.result_key, "concurrency": self.concurrency or 1}
        if self.executor:
            options["executor"] = type(self.executor).__name__
        if self.undo_item:
            options["undo_item"] = self.undo_item.name or "undo_item"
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
        results = [part.item_result for part in parts]
        values.check_total(results)
        output: dict[str, Any] = {self.result_key: [context.load(result, self.result_key) for result in results]}
        if changed := {part.index: part.written[self.items_key] for part in parts if part.in_place}:
            output[self.items_key] = self._with_changes(context, changed)
            context.details.in_place = [self.items_key]
        return context.store(values.encode_all(output))

    def _with_changes(self, context: StepContext, changed: Mapping[int, Value]) -> Sequence[Any]:
        """The list with these items replaced. They are as recorded, since another process may have changed them."""
        before = self._items(context)
        items = before if isinstance(before, MutableSequence) else list(before)
        for index, item in changed.items():
            items[index] = context.load(item, self.items_key)
        return tuple(items) if type(before) is tuple else items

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
        self._copies: dict[int, WorkingCopy] = {}  # Of the items that are under way.
        self._shared = context.tracker(_READER)
        self._bytes = 0
        self.at_once = step.concurrency or 1

    def prepare(self, index: int) -> tuple[Handler, StateTracker, tuple[Any, ...]]:
        tracker = self.context.tracker(_READER, self._shared.copies)
        return self._step.handlers[0], tracker, (self._items[index],)

    def call(self, index: int, handler: Handler, tracker: StateTracker, arguments: tuple[Any, ...]) -> Any:
        self._copies[index] = WorkingCopy.of(self._step.items_key, self._items[index])
        return super().call(index, handler, tracker, arguments)

    def output(self, index: int, tracker: StateTracker, result: Any) -> Output:
        key = self._step.result_key
        encoded = values.encode((key, index), result)
        self._bytes += len(encoded.text)
        values.check_size(self._bytes)
        output = {key: self.context.store_item(encoded)}
        items_key = self._step.items_key
        changed = self._changed_item(index, result)
        if changed and items_key != key:  # Otherwise the results take the list's place.
            if not (isinstance(self._items, MutableSequence) or type(self._items) is tuple):
                raise RuleError(
                    f"The handler changed {self.label(index)}, and the change cannot be kept in {items_key!r}. "
                    "Return the item, or work on a copy."
                )
            output[items_key] = self.context.store_item(changed)
            tracker.in_place = [items_key]
        return output

    def _changed_item(self, index: int, result: Any) -> Encoded | None:
        """The item as the handler left it, unless that is as it was, or is the result."""
        copy = self._copies.pop(index)
        return None if result is copy.value else copy.change()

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
        from queuety.runtime.kinds.executors import Shipment, items_at_once  # Most runs never need `multiprocessing`.

        super().__init__(context, step, items)
        assert step.executor
        self._executor = step.executor
        self.at_once = items_at_once(step.executor, step.concurrency)
        self._shipment = None
        self._changed_there: dict[int, object] = {}  # The items that a worker has changed, and not returned.
        if not isinstance(step.executor, ThreadPoolExecutor):  # Threads share the state as it is.
            self._shipment = Shipment(
                step.executor, context, step.handlers[0], self._shared, step.items_key, step.result_key
            )

    def call(self, index: int, handler: Handler, tracker: StateTracker, arguments: tuple[Any, ...]) -> Any:
        if self._shipment:
            result, changed = self._shipment.run(self.label(index), self._items[index], tracker)
            self._changed_there[index] = changed
            return result
        return self._executor.submit(copy_context().run, super().call, index, handler, tracker, arguments).result()

    def _changed_item(self, index: int, result: Any) -> Encoded | None:
        if not self._shipment:
            return super()._changed_item(index, result)
        changed = self._changed_there.pop(index)
        return None if changed is None else values.encode((self._step.items_key, index), changed)

    def check_unchanged(self) -> None:
        if self._shipment and self._shipment.changed_state:
            self.start_over()
        super().check_unchanged()
