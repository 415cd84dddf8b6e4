"""`delay` and `wait_for_signal`: the steps that only wait."""

import time
from typing import Any

from queuety import values
from queuety.records import DelayBegan
from queuety.runtime.steps.arguments import check_key, check_name, check_time
from queuety.runtime.steps.context import Output, StepContext, Suspended
from queuety.runtime.steps.definition import Step


class Delay(Step):
    kind = "delay"
    counts = False

    def __init__(self, seconds: object, minutes: object, hours: object, days: object) -> None:
        total = (
            check_time(seconds, "seconds")
            + check_time(minutes, "minutes") * 60
            + check_time(hours, "hours") * 3600
            + check_time(days, "days") * 86400
        )
        self.seconds = check_time(total, "The delay in seconds")

    def options(self) -> dict[str, Any]:
        return {"seconds": self.seconds}

    def reads(self) -> set[str]:
        return set()

    async def run(self, context: StepContext) -> Output:
        left = self._time_left(context) if self.seconds else 0
        if left > 0 and not await context.sleep(left, "delay"):
            context.details.skipped = True
        return {}

    def _time_left(self, context: StepContext) -> float:
        """The delay runs from when it first began, even while the run is stopped."""
        if earlier := context.progress(DelayBegan):
            return self.seconds - max(0.0, time.time() - earlier[-1].time)
        context.record(DelayBegan(self.name, time.time(), context.spec()))
        return self.seconds


class Wait(Step):
    kind = "signal"

    def __init__(self, signal: object, result_key: object) -> None:
        self.signal = check_name(signal, "A signal's name")
        self.result_key = None if result_key is None else check_key(result_key, "result_key")

    def options(self) -> dict[str, Any]:
        return {"signal": self.signal, "result_key": self.result_key}

    def reads(self) -> set[str] | None:
        """Without a result key the signal's data is the whole output, which can hold a jump."""
        return None if self.result_key in (None, values.NEXT_STEP) else {str(self.result_key)}

    async def run(self, context: StepContext) -> Output:
        sent = context.pending_signal(self.signal)
        if sent is None:
            raise Suspended(self.signal)
        context.details.signals = [sent.id]  # It is used up even if it is refused, so that a better one can follow.
        return context.store(values.encode_signal(self.signal, context.load(sent.value), self.result_key))
