"""`for_each`: one handler over a list, and the list of its results."""

from typing import Any

import orjson

from queuety import values
from queuety.errors import RuleError
from queuety.handlers import Handler
from queuety.steps.base import Output, Step, Turn, check_int, check_key
from queuety.steps.parts import Parts
from queuety.view import Access

_READER = "A for-each handler"


class ForEach(Step):
    kind = "for_each"

    def __init__(self, items_key: object, handler: object, result_key: object, concurrency: object) -> None:
        self.items_key = check_key(items_key, "items_key")
        self.handlers = (Handler(handler, _READER, ("state", "item")),)
        self.result_key = check_key(result_key, "result_key")
        self.concurrency = check_int(concurrency, "concurrency")

    def detail(self) -> dict[str, Any]:
        return {"items_key": self.items_key, "result_key": self.result_key, "concurrency": self.concurrency}

    async def run(self, turn: Turn) -> Output:
        items = _Items(turn, self, self._items(turn))
        try:
            # While attempts remain every item gets its try. On the last, a failure starts no more work.
            parts = await items.run(self.concurrency, in_order=self.concurrency == 1, stop_at_failure=turn.last_attempt)
        except Exception:
            items.check_unchanged()
            raise
        items.check_unchanged()
        results = [result for part in parts for result in part.written.values()]
        values.check_size(sum(result.size + 1 for result in results))
        text = b"[%b]" % b",".join(map(turn.runner.scope.blobs.text, results))
        return turn.store({self.result_key: values.Encoded(text, orjson.loads(text))})

    def _items(self, turn: Turn) -> list[Any]:
        scope = turn.runner.scope
        value = turn.require(self.items_key, "The for-each's list")
        if value is None:
            raise RuleError(f"The for-each has no list: {Access(scope).missing(self.items_key)}")
        items = scope.blobs.load(value)
        if not isinstance(items, list):
            raise RuleError(f"A for-each needs a list, but {self.items_key!r} is of type {type(items).__name__}.")
        return items


class _Items(Parts):
    """The items share one copy of each value that they read, so a large one is checked once."""

    def __init__(self, turn: Turn, step: ForEach, items: list[Any]) -> None:
        super().__init__(turn, len(items), items_key=step.items_key)
        self._step = step
        self._items = items
        self._shared = Access(turn.runner.scope, _READER)
        self._bytes = 0

    def prepare(self, place: int) -> tuple[Handler, Access, tuple[Any, ...]]:
        access = Access(self.turn.runner.scope, _READER, self._shared.copies)
        return self._step.handlers[0], access, (self._items[place],)

    def output(self, place: int, access: Access, result: Any) -> Output:
        key = self._step.result_key
        encoded = values.encode((key, place), result)
        self._bytes += len(encoded.text)
        values.check_size(self._bytes)
        return {key: self.turn.runner.scope.blobs.put(encoded)}

    def check_unchanged(self) -> None:
        try:
            self._shared.check_unchanged()
        except RuleError:
            self.start_over()  # Any result may rest on the changed value.
            raise
