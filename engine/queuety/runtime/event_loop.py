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


class SharedLoop:
    """The event loop of a run and its forks. It is closed when the last of them is gone."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # Held by whoever is running the loop.
        self.users: weakref.WeakSet[object] = weakref.WeakSet()  # The runtimes whose runs have not ended.
        self._loop = asyncio.new_event_loop()
        weakref.finalize(self, _close, self._loop)

    def complete(self, awaitable: Awaitable[T], context: contextvars.Context) -> T:
        loop = self._loop
        task = loop.create_task(awaitable if asyncio.iscoroutine(awaitable) else awaited(awaitable), context=context)
        try:
            if _loop_is_running():  # A plain `dispatch()` in a notebook, or in an async step.
                return in_thread(lambda: loop.run_until_complete(task)).result()
            return loop.run_until_complete(task)
        except asyncio.CancelledError as error:
            raise RuntimeError("The step's task was cancelled.") from error
        except (KeyboardInterrupt, SystemExit) as error:
            if not loop.is_running():
                with suppress(BaseException):
                    stood = loop.run_until_complete(_stop(task))
                    if stood and not _came_from_a_task(error):
                        error.__traceback__ = stood  # Where the loop was idling says nothing about a hang.
            raise

    def cancel_leftover_tasks(self) -> None:
        with self.lock:
            self.complete(_cancel_the_rest(), contextvars.copy_context())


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
