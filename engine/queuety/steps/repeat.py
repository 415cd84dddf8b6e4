"""`repeat_while` and `repeat_until`: a check that jumps back."""

from typing import Any

import orjson

from queuety import values, words
from queuety.errors import RuleError
from queuety.handlers import Handler
from queuety.steps.base import Output, Step, Turn, check_int, check_key, check_name
from queuety.view import Access

_READER = "A loop's condition"


class Repeat(Step):
    kind = "repeat"

    def __init__(self, target: object, condition: object, expected: object, limit: object, *, until: bool) -> None:
        self.target = check_name(target, "The name of the step to go back to")
        self.key = check_key(condition, "The condition") if isinstance(condition, str) else None
        self.handlers = (Handler(condition, _READER),) if self.key is None else ()
        self.expected = values.encode(("expected",), expected).copy
        self.max_iterations = None if limit is None else check_int(limit, "max_iterations")
        self.until = until

    def detail(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "condition": self.key,
            "expected": self.expected,
            "until": self.until,
            "max_iterations": self.max_iterations,
        }

    async def run(self, turn: Turn) -> Output:
        jumps = turn.runner.head.last.loops.get(self.name, 0)
        turn.facts["passes"] = jumps + 1
        if await self._holds(turn) != self.until:
            if jumps == self.max_iterations:
                raise RuleError(
                    f"The loop has gone back to {self.target} {words.plural(jumps, 'time')}, which is its "
                    "max_iterations, and is still not done. Check its condition, or raise the limit."
                )
            turn.facts["jump"] = self.target
        return {}

    async def _holds(self, turn: Turn) -> bool:
        scope = turn.runner.scope
        if self.key is not None:
            value = turn.require(self.key, "The loop's key")
            return value is not None and _same(scope.blobs.load(value), self.expected)
        access = Access(scope, _READER)
        try:
            result = await turn.call(self.handlers[0], access)
            access.check_unchanged()
            if isinstance(self.expected, bool):
                return bool(result) == self.expected
            return _same(values.encode(("condition",), result).copy, self.expected)
        finally:
            turn.saw(access.close())


def _same(one: Any, other: Any) -> bool:
    """Equal as JSON, where `1`, `1.0` and `true` all differ."""
    return orjson.dumps(one, option=orjson.OPT_SORT_KEYS) == orjson.dumps(other, option=orjson.OPT_SORT_KEYS)
