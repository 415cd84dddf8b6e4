"""`delay`: a step that only waits."""

import time
from typing import Any

from queuety.records import DelayBegan
from queuety.runtime.arguments import check_time
from queuety.runtime.context import Output, StepContext
from queuety.runtime.step import Step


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
