"""`repeat_while` and `repeat_until`: a check that jumps back."""

import copy
from typing import Any

from queuety import values, words
from queuety.errors import RuleError
from queuety.runtime.runner import explain_absent
from queuety.runtime.steps.arguments import check_int, check_key, check_name
from queuety.runtime.steps.context import Output, StepContext
from queuety.runtime.steps.definition import Step
from queuety.runtime.steps.handlers import Handler

_READER = "A loop's condition"


class Repeat(Step):
    kind = "repeat"
    counts = False

    def __init__(self, target: object, condition: object, expected: object, limit: object, *, until: bool) -> None:
        self.goes_back_to = check_name(target, "The name of the step to go back to")
        self.key = check_key(condition, "The condition") if isinstance(condition, str) else None
        self.handlers = (Handler(condition, _READER),) if self.key is None else ()
        self._is_plain = values.encode(("expected",), expected).form is values.Form.JSON
        self.expected = copy.deepcopy(expected)
        self.max_iterations = None if limit is None else check_int(limit, "max_iterations")
        self.until = until

    def options(self) -> dict[str, Any]:
        return {
            "target": self.goes_back_to,
            "condition": self.key,
            "expected": self.expected if self._is_plain else values.preview(self.expected, 200),
            "until": self.until,
            "max_iterations": self.max_iterations,
        }

    def reads(self) -> set[str] | None:
        return self.handlers[0].parameters() if self.key is None else {self.key}

    async def run(self, context: StepContext) -> Output:
        jumps = context.loop_count()
        context.details.passes = jumps + 1
        if await self._holds(context) != self.until:
            if jumps == self.max_iterations:
                raise RuleError(
                    f"The loop has gone back to {self.goes_back_to} {words.plural(jumps, 'time')}, which is its "
                    "max_iterations, and is still not done. Check its condition, or raise the limit."
                    + explain_absent(context.head, context.reads.absent)
                )
            context.details.jump = self.goes_back_to
        return {}

    async def _holds(self, context: StepContext) -> bool:
        if self.key is not None:
            value = context.require(self.key, "The loop's key")
            return value is not None and self._matches(context.load(value, self.key))
        tracker = context.tracker(_READER)
        try:
            result = await context.call(self.handlers[0], tracker)
            tracker.check_unchanged()
            return self._matches(result)
        finally:
            context.add_reads(tracker.close())

    def _matches(self, found: Any) -> bool:
        if isinstance(self.expected, bool):
            return bool(found) == self.expected
        if values.equal(found, self.expected):
            return True
        # An enum or a NumPy scalar also matches the plain value that Python takes it for, and a tuple a list.
        if self._is_plain and values.plain_text(found) is not None:
            return False
        if isinstance(found, list | tuple) and isinstance(self.expected, list | tuple):
            return list(found) == list(self.expected)
        return bool(found == self.expected)
