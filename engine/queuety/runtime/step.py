"""What a kind of step must provide. The runner knows the kinds only through this."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from queuety.records import WorkflowSpec
from queuety.runtime.context import Output, StepContext
from queuety.runtime.handlers import Handler
from queuety.runtime.options import NO_OPTIONS, StepOptions


class Step(ABC):
    """One step of a definition. It keeps no state of its own, so it serves every pass, fork and run."""

    kind: ClassVar[str]
    counts: ClassVar[bool] = True  # Whether it moves the window.
    name: str
    handlers: Sequence[Handler] = ()
    limits: StepOptions = NO_OPTIONS
    undo_item: Handler | None = None  # What undoes one finished item.
    is_named = False  # Whether the user chose the name.
    caches = False  # Whether it takes an earlier output that had the same code and input.
    goes_back_to: str | None = None  # The first step of the loop that this step ends.

    @abstractmethod
    async def run(self, context: StepContext) -> Output:
        """Make one attempt and return its output. Raise to fail. A `RuleError` is not retried."""

    async def cancel(self, context: StepContext) -> BaseException | None:
        """Clean up whatever the step has under way, and return the error if that failed."""
        return None

    def options(self) -> dict[str, Any]:
        """The builder's arguments, as the recording keeps them."""
        return {}

    def child_spec(self) -> WorkflowSpec | None:
        """The workflow that this step runs."""
        return None

    def all_handlers(self) -> Sequence[Handler]:
        """Its own handlers, and those of the steps inside it."""
        return self.handlers
