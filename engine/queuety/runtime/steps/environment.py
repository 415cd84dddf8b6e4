"""Where a run meets the world: the event loop, the clock and the output streams.

The runner is written once, as coroutines. `dispatch_async` awaits it. `dispatch` calls `drive`,
under which it never really suspends, because the runtime then finishes each awaitable on the spot.
Plain handlers therefore run on the calling thread with no event loop around them.
"""

from __future__ import annotations

import contextvars
import time
from collections.abc import Awaitable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from queuety.recording import Head
from queuety.records import StepPath
from queuety.runtime.output.capture import Printed, capturing, capturing_logs

if TYPE_CHECKING:
    from queuety.runtime.outside.watching import StepWatcher
    from queuety.runtime.steps.event_loop import SharedLoop

T = TypeVar("T")


def drive(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine whose runtime is not `inside_loop`."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("The runner suspended outside an event loop.")


class Runtime:
    """The library's runtime. The command and the debugger's worker override parts of it."""

    hears_subprocesses = False  # Whether what they print reaches the frame of the step that is running.
    warns = True  # Whether a silent read of a pruned key issues a warning.

    def __init__(self) -> None:
        self.inside_loop = False
        self.uses_cache = True
        self.has_sent_code = False  # Whether an executor's workers have been given a handler.
        self.reuse: frozenset[StepPath] = frozenset()  # The steps that take their output from another branch.
        self.must_run: str | None = None  # The step that the user has named, which next runs even if it is cached.
        self.watcher: StepWatcher | None = None  # The library has none, and leaves its host's process alone.
        self._loop: SharedLoop | None = None

    def for_fork(self) -> Runtime:
        """The runtime of a fork. It shares the event loop, to which the clients that steps opened are bound."""
        runtime = Runtime()
        runtime._loop = self._loop
        return runtime

    @contextmanager
    def capturing(self) -> Iterator[None]:
        """While steps run inside this, what they print and log goes to their frames too."""
        with capturing(), capturing_logs():
            yield

    def step_began(self, printed: Printed) -> None:
        """Called when a step or a cleanup handler begins, with what will take its output."""

    def step_ended(self) -> None:
        """Called when that has ended, before its output is read."""

    def key_assigned(self, key: str, value: object) -> None:
        """Called when a step sets a key of its state, which is recorded only when the step ends."""

    def abandons(self, error: BaseException) -> bool:
        """Whether this error means that the user has given up the step, which then leaves no frame."""
        return False

    def pauses_in(self, child: Head, depth: int) -> bool:
        """Whether to stop before the next step of a sub-workflow, which is `depth` levels down."""
        return False

    async def sleep(self, seconds: float, why: str) -> bool:
        """Wait out a "delay" or a "backoff". False means that the wait was cut short."""
        if self.inside_loop:
            import asyncio

            await asyncio.sleep(seconds)
        else:
            time.sleep(seconds)
        return True

    async def finish(self, awaitable: Awaitable[T]) -> T:
        """Await something on the run's event loop."""
        if self.inside_loop:
            return await awaitable
        if self._loop is None or not self._loop.lock.acquire(blocking=False):  # A fork is using it this moment.
            from queuety.runtime.steps.event_loop import SharedLoop

            self._loop = SharedLoop()
            self._loop.lock.acquire()
        context = contextvars.copy_context()
        try:
            self._loop.users.add(self)
            return self._loop.complete(awaitable, context)
        finally:
            self._loop.lock.release()
            _adopt(context)

    def close(self) -> None:
        """End the tasks that steps left behind, as `asyncio.run` does, unless a fork still needs them."""
        loop = self._loop
        if loop and self in loop.users:
            loop.users.remove(self)
            if not loop.users:
                loop.cancel_leftover_tasks()


def _adopt(context: contextvars.Context) -> None:
    """Keep the variables that an async step set, as they would be kept had the caller awaited it."""
    current = contextvars.copy_context()
    for variable, value in context.items():
        if variable not in current or current[variable] is not value:
            variable.set(value)
