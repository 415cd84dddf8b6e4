"""`delay`: a step that only waits."""

from typing import Any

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
        if self.seconds and not await context.sleep(self.seconds, "delay"):
            context.details.skipped = True
        return {}
