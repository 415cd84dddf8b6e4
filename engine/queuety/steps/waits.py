"""`delay` and `wait_for_signal`."""

from typing import Any

from queuety import values
from queuety.errors import BadValue
from queuety.steps.base import Output, Step, Suspended, Turn, check_key, check_name, check_time


class Delay(Step):
    kind = "delay"

    def __init__(self, seconds: object, minutes: object, hours: object, days: object) -> None:
        total = (
            check_time(seconds, "seconds")
            + check_time(minutes, "minutes") * 60
            + check_time(hours, "hours") * 3600
            + check_time(days, "days") * 86400
        )
        self.seconds = check_time(total, "The delay in seconds")

    def detail(self) -> dict[str, Any]:
        return {"seconds": self.seconds}

    async def run(self, turn: Turn) -> Output:
        if self.seconds and not await turn.runner.host.sleep(self.seconds, "delay"):
            turn.facts["skipped"] = True
        return {}


class Wait(Step):
    kind = "signal"

    def __init__(self, signal: object, result_key: object) -> None:
        self.signal = check_name(signal, "A signal's name")
        self.result_key = None if result_key is None else check_key(result_key, "result_key")

    def detail(self) -> dict[str, Any]:
        return {"signal": self.signal, "result_key": self.result_key}

    async def run(self, turn: Turn) -> Output:
        found = turn.runner.root.head.pending_signal(self.signal, turn.runner.used_signals())
        if found is None:
            raise Suspended(self.signal)
        note, value = found
        turn.facts["signals"] = [note]  # Used up even if it is refused, so that a better one can follow.
        data = turn.runner.scope.blobs.load(value)
        return turn.store(signal_output(self.signal, data, self.result_key))


def signal_output(signal: str, data: Any, result_key: str | None) -> dict[str, values.Encoded]:
    """The output that a signal's data makes."""
    if result_key is not None:
        return values.encode_all({result_key: data})
    if data is not None and not isinstance(data, dict):
        raise BadValue(
            f"The data of the signal {signal!r} is of type {type(data).__name__}. Send a mapping, "
            "or give wait_for_signal a result_key to store it under."
        )
    return values.encode_all(data or {})
