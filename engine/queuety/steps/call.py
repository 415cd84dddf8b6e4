"""`then`: one handler."""

from queuety.handlers import Handler
from queuety.steps.base import Output, Step, Turn
from queuety.view import Access


class Call(Step):
    kind = "step"

    def __init__(self, handler: object) -> None:
        self.handlers = (Handler(handler),)

    async def run(self, turn: Turn) -> Output:
        access = Access(turn.runner.scope)
        try:
            result = await turn.call(self.handlers[0], access)
            output = access.output(result)
            if access.copied_all(result):
                turn.facts["copied"] = True
            del result  # It may be the view, which `close` would take for one that the handler kept.
        finally:
            turn.saw(access.close())
        return turn.store(output)
