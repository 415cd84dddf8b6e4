"""Where a run meets the world: the event loop, the clock and the output streams.

The runner is written once, as coroutines. `dispatch_async` awaits it. `dispatch` calls `drive`,
under which it never really suspends, because the runtime then finishes each awaitable on the spot.
Plain handlers therefore run on the calling thread with no event loop around them.
"""

from __future__ import annotations

import asyncio
import contextvars
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from queuety.recording import Head
from queuety.records import StepPath
from queuety.runtime.logs import capturing_logs
from queuety.runtime.printing import Printed, capturing

T = TypeVar("T")

# How long cancelled tasks get to clean up. An interrupt inside asyncio can leave one that never ends.
_GRACE_SECONDS = 5


def drive(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine whose runtime is not `inside_loop`."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("The runner suspended outside an event loop.")


def in_thread(function: Callable[[], T]) -> Future[T]:
    """Call a function on a new thread, which does not keep an interrupted program from ending."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


class Runtime:
    """The library's runtime. The command and the debugger's worker override parts of it."""

    hears_subprocesses = False  # Whether what they print reaches the frame of the step that is running.
    warns = True  # Whether a silent read of a pruned key issues a warning.

    def __init__(self) -> None:
        self.inside_loop = False
        self.uses_cache = True
        self.has_sent_code = False  # Whether an executor's workers have been given a handler.
        self.reuse: frozenset[StepPath] = frozenset()  # The steps that take their output from another branch.
        self._loop: _SharedLoop | None = None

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

    def pauses_in(self, child: Head, depth: int) -> bool:
        """Whether to stop before the next step of a sub-workflow, which is `depth` levels down."""
        return False

    async def sleep(self, seconds: float, why: str) -> bool:
        """Wait out a "delay" or a "backoff". False means that the wait was cut short."""
        if self.inside_loop:
            await asyncio.sleep(seconds)
        else:
            time.sleep(seconds)
        return True

    async def finish(self, awaitable: Awaitable[T]) -> T:
        """Await something on the run's event loop."""
        if self.inside_loop:
            return await awaitable
        if self._loop is None or not self._loop.lock.acquire(blocking=False):  # A fork is using it this moment.
            self._loop = _SharedLoop()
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
                with loop.lock:
                    loop.complete(_cancel_the_rest(), contextvars.copy_context())


class _SharedLoop:
    """The event loop of a run and its forks. It is closed when the last of them is gone."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # Held by whoever is running the loop.
        self.users: weakref.WeakSet[Runtime] = weakref.WeakSet()  # Those whose runs have not ended.
        self._loop = asyncio.new_event_loop()
        weakref.finalize(self, _close, self._loop)

    def complete(self, awaitable: Awaitable[T], context: contextvars.Context) -> T:
        loop = self._loop
        task = loop.create_task(awaitable if asyncio.iscoroutine(awaitable) else _awaited(awaitable), context=context)
        try:
            if _loop_is_running():  # A plain `dispatch()` in a notebook, or in an async step.
                return in_thread(lambda: loop.run_until_complete(task)).result()
            return loop.run_until_complete(task)
        except asyncio.CancelledError as error:
            raise RuntimeError("The step's task was cancelled.") from error
        except (KeyboardInterrupt, SystemExit):
            if not loop.is_running():
                with suppress(BaseException):
                    loop.run_until_complete(_cancel([task]))
            raise


def _adopt(context: contextvars.Context) -> None:
    """Keep the variables that an async step set, as they would be kept had the caller awaited it."""
    current = contextvars.copy_context()
    for variable, value in context.items():
        if variable not in current or current[variable] is not value:
            variable.set(value)


def _close(loop: asyncio.AbstractEventLoop) -> None:
    if loop.is_running():  # The program is ending, and an interrupted step's thread still has it.
        return
    if not _loop_is_running():
        loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def _cancel(tasks: Collection[asyncio.Future[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.wait([asyncio.gather(*tasks, return_exceptions=True)], timeout=_GRACE_SECONDS)


async def _cancel_the_rest() -> None:
    await _cancel([task for task in asyncio.all_tasks() if task is not asyncio.current_task()])
