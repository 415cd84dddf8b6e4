"""`then`: one handler."""

from typing import Any

from queuety.runtime.steps.context import Output, StepContext, store_appends
from queuety.runtime.steps.definition import Step
from queuety.runtime.steps.handlers import Handler


class Call(Step):
    kind = "step"

    def __init__(self, handler: object, cache: object = False) -> None:
        if not isinstance(cache, bool):
            raise TypeError(f"cache must be True or False, not {cache!r}.")
        self.caches = cache
        self.handlers = (Handler(handler),)

    def options(self) -> dict[str, Any]:
        return {"cache": True} if self.caches else {}

    def reads(self) -> set[str] | None:
        return self.handlers[0].keys_for_step()

    async def run(self, context: StepContext) -> Output:
        tracker = context.tracker()
        try:
            result = await context.call(self.handlers[0], tracker)
            output = tracker.output(context.take_jump(result))
            context.note_copy(tracker, result)
            del result  # It may be the view, which `close` would take for one that the handler kept.
        finally:
            context.add_reads(tracker.close())
        if tracker.deleted:
            context.details.deleted = sorted(tracker.deleted - output.keys())
        if tracker.in_place:
            context.details.in_place = tracker.in_place
        tracker.release_copies()  # Storing a large output makes a copy of it, so its input goes first.
        if tracker.appends:
            return context.store(output) | store_appends(context, tracker.appends)
        return context.store(output)
