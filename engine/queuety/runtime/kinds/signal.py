"""`wait_for_signal`: a step whose output is sent from outside."""

from typing import Any

from queuety import values
from queuety.runtime.arguments import check_key, check_name
from queuety.runtime.context import Output, StepContext, Suspended
from queuety.runtime.step import Step


class Wait(Step):
    kind = "signal"

    def __init__(self, signal: object, result_key: object) -> None:
        self.signal = check_name(signal, "A signal's name")
        self.result_key = None if result_key is None else check_key(result_key, "result_key")

    def options(self) -> dict[str, Any]:
        return {"signal": self.signal, "result_key": self.result_key}

    async def run(self, context: StepContext) -> Output:
        sent = context.pending_signal(self.signal)
        if sent is None:
            raise Suspended(self.signal)
        context.details.signals = [sent.id]  # It is used up even if it is refused, so that a better one can follow.
        return context.store(values.encode_signal(self.signal, context.load(sent.value), self.result_key))
