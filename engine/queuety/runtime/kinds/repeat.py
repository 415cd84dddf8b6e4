"""`repeat_while` and `repeat_until`: a check that jumps back."""

from typing import Any

from queuety import values, words
from queuety.errors import RuleError
from queuety.runtime.arguments import check_int, check_key, check_name
from queuety.runtime.context import Output, StepContext
from queuety.runtime.handlers import Handler
from queuety.runtime.step import Step

_READER = "A loop's condition"


class Repeat(Step):
    kind = "repeat"
    counts = False

    def __init__(self, target: object, condition: object, expected: object, limit: object, *, until: bool) -> None:
        self.goes_back_to = check_name(target, "The name of the step to go back to")
        self.key = check_key(condition, "The condition") if isinstance(condition, str) else None
        self.handlers = (Handler(condition, _READER),) if self.key is None else ()
        self.expected = values.encode(("expected",), expected).copy
        self.max_iterations = None if limit is None else check_int(limit, "max_iterations")
        self.until = until

    def options(self) -> dict[str, Any]:
        return {
            "target": self.goes_back_to,
            "condition": self.key,
            "expected": self.expected,
            "until": self.until,
            "max_iterations": self.max_iterations,
        }

    async def run(self, context: StepContext) -> Output:
        jumps = context.loop_count()
        context.details.passes = jumps + 1
        if await self._holds(context) != self.until:
            if jumps == self.max_iterations:
                raise RuleError(
                    f"The loop has gone back to {self.goes_back_to} {words.plural(jumps, 'time')}, which is its "
                    "max_iterations, and is still not done. Check its condition, or raise the limit."
                )
            context.details.jump = self.goes_back_to
        return {}

    async def _holds(self, context: StepContext) -> bool:
        if self.key is not None:
            value = context.require(self.key, "The loop's key")
            if value is None:
                return False
            if isinstance(self.expected, bool):
                return bool(context.load(value)) == self.expected
            return values.equal(context.load(value), self.expected)
        tracker = context.tracker(_READER)
        try:
            result = await context.call(self.handlers[0], tracker)
            tracker.check_unchanged()
            if isinstance(self.expected, bool):
                return bool(result) == self.expected
            return values.equal(values.encode(("condition",), result).copy, self.expected)
        finally:
            context.add_reads(tracker.close())
