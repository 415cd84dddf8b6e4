"""The event loop on which a plain `dispatch()` runs async handlers.

Most runs have none, so this file and `asyncio` are imported only when one turns up.
"""

import asyncio
import contextvars
import inspect
import threading
import traceback
import weakref
from collections.abc import Awaitable
from contextlib import suppress
from types import TracebackType
from typing import Any, TypeVar

from queuety.runtime.threads import in_thread

T = TypeVar("T")

# How long cancelled tasks get to clean up. An interrupt inside asyncio can leave one that never ends.
_GRACE_SECONDS = 5
_WAKE_SECONDS = 0.1  # Python can miss a signal that comes just as a wait begins, until that wait ends.


class SharedLoop:
    """The event loop of a run and its forks. It is closed when the last of them is gone."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # Held by whoever is running the loop.
        self.users: weakref.WeakSet[object] = weakref.WeakSet()  # The runtimes whose runs have not ended.
        self._on_another_thread = threading.Lock()  # Held by a thread that runs the loop on the caller's behalf.
        self._loop = asyncio.new_event_loop()
        weakref.finalize(self, _close, self._loop)

    def complete(self, awaitable: Awaitable[T], context: contextvars.Context) -> T:
        """Run the loop until the awaitable is done. An interrupt cancels it."""
        coroutine = awaitable if asyncio.iscoroutine(awaitable) else awaited(awaitable)
        with self._on_another_thread:  # An interrupted step may have yet to end there.
            task = self._loop.create_task(coroutine, context=context)
        try:
            if _loop_is_running():  # A plain `dispatch()` in a notebook, or in an async step.
                return self._run_on_another_thread(task)
            return self._run(task)
        except asyncio.CancelledError as error:
            raise RuntimeError("The step's task was cancelled.") from error

    def cancel_leftover_tasks(self) -> None:
        with self.lock:
            self.complete(_cancel_the_rest(), contextvars.copy_context())

    def _run(self, task: asyncio.Task[T]) -> T:
        try:
            return self._loop.run_until_complete(task)
        except (Exception, asyncio.CancelledError):
            raise
        except BaseException as error:  # An interrupt, `sys.exit()`, or the timeout of a step that began this run.
            with suppress(BaseException):
                stood = self._loop.run_until_complete(_stop(task))
                if stood and not _came_from_a_task(error):
                    error.__traceback__ = stood  # Where the loop was idling says nothing about a hang.
            raise

    def _run_on_another_thread(self, task: asyncio.Task[T]) -> T:
        has_ended = threading.Event()

        def run() -> T:
            try:
                with self._on_another_thread:
                    return self._run(task)
            finally:
                has_ended.set()

        try:
            outcome = in_thread(run)
            while not has_ended.wait(_WAKE_SECONDS):
                pass
        except BaseException:  # An interrupt reaches only this thread, so the other would go on with the step.
            self._loop.call_soon_threadsafe(task.cancel)
            has_ended.wait(_GRACE_SECONDS)
            raise
        return outcome.result()


def _close(loop: asyncio.AbstractEventLoop) -> None:
    if loop.is_running():  # The program is ending, and an interrupted step's thread still has it.
        return
    if not _loop_is_running():
        loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()


async def awaited(awaitable: Awaitable[T]) -> T:
    """Any awaitable as a coroutine, which is all that a task accepts."""
    return await awaitable


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _came_from_a_task(error: BaseException) -> bool:
    return any(frame.f_code.co_flags & inspect.CO_COROUTINE for frame, _ in traceback.walk_tb(error.__traceback__))


async def _stop(task: asyncio.Task[Any]) -> TracebackType | None:
    """Cancel a task, and return where it was waiting."""
    task.cancel()
    await asyncio.wait([task], timeout=_GRACE_SECONDS)
    try:
        if task.done():
            task.exception()  # Asking keeps asyncio from logging it, and raises what cancelled the task.
    except asyncio.CancelledError as error:
        return error.__traceback__
    return None


async def _cancel_the_rest() -> None:
    tasks = [task for task in asyncio.all_tasks() if task is not asyncio.current_task()]
    for task in tasks:
        task.cancel()
    await asyncio.wait([asyncio.gather(*tasks, return_exceptions=True)], timeout=_GRACE_SECONDS)
