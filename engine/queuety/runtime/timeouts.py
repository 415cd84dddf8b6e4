"""`timeout=`: a limit on one call of a handler.

An async handler is cancelled, and a plain one on the main thread is interrupted. Any other cannot be stopped,
so it is left behind on a thread of its own, and is not called again until it has ended.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future, wait
from contextvars import ContextVar
from types import FrameType, TracebackType
from typing import Any, TypeVar

from queuety import words
from queuety.runtime.pauses import CLOCK, TICK
from queuety.runtime.threads import in_thread

T = TypeVar("T")

GRACE_SECONDS = 2.0  # What a handler gets to clean up in, before it is interrupted again.

_left_behind: dict[Hashable, Future[Any]] = {}
_on_this_thread: ContextVar[TimeLimit | None] = ContextVar("time limit", default=None)
_alarmed: list[TimeLimit] = []  # The limits of the calls that the main thread is inside, the outermost first.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_left_behind.clear)
    os.register_at_fork(after_in_child=_alarmed.clear)


class _Expired(BaseException):
    """Raised inside a handler. It is no `Exception`, so that the handler's own retries do not swallow it."""


class TimeLimit:
    """`name` is for the message, and `work` is the same for every try of one step, branch or item."""

    def __init__(self, seconds: float, name: str, work: Hashable) -> None:
        self.seconds = seconds
        self.name = name
        self.work = work
        self.has_expired = False
        self._deadline: float | None = None
        self._stack_at_expiry: TracebackType | None = None

    def call(self, function: Callable[[], T]) -> T:
        if not self.has_stopped(max(self.seconds, GRACE_SECONDS)):
            raise self.still_running()
        on_main_thread = threading.current_thread() is threading.main_thread()
        with self:
            if on_main_thread and hasattr(signal, "setitimer"):
                return self._call_with_alarm(function)
            return self._call_on_thread(function)

    async def wait(self, awaitable: Awaitable[T]) -> T:
        import asyncio  # It is slow to import, and only an async handler needs it.

        task = asyncio.current_task()
        assert task
        loop = task.get_loop()
        cancelled_before = task.cancelling()
        cancels = 0
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer, cancels
            left = self._left()
            if left <= 0:
                cancels += 1
                task.cancel()
            timer = loop.call_later(max(left, TICK) if left > 0 else GRACE_SECONDS, check)

        with self:
            timer = loop.call_later(self._left(), check)
            try:
                return await awaitable
            except asyncio.CancelledError:
                if cancels and task.cancelling() == cancelled_before + cancels:  # Nobody else has cancelled it.
                    raise _Expired().with_traceback(sys.exc_info()[2]) from None
                raise
            finally:
                timer.cancel()
                for _ in range(cancels):
                    task.uncancel()

    def has_stopped(self, patience: float) -> bool:
        """Whether the last try of this work is over, after waiting that long for it."""
        last = _left_behind.get(self.work)
        return last is None or bool(wait([last], patience).done)

    def still_running(self) -> TimeoutError:
        return TimeoutError(f"{self.name} timed out and could not be stopped. It is not tried again while it runs.")

    # `contextmanager` would not do, since it assigns to the error that passes through, which may be frozen.
    def __enter__(self) -> None:
        CLOCK.start()
        if self._deadline is None:
            self._deadline = CLOCK.now() + self.seconds

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        """A handler that ends late has timed out, whatever it then returns or raises."""
        is_late = self._left() <= 0
        CLOCK.stop()
        if is_late and isinstance(error, _Expired | Exception | None):
            raise self._error().with_traceback(self._stack_at_expiry or traceback) from None

    def _left(self) -> float:
        assert self._deadline is not None
        return self._deadline - CLOCK.now()

    def _error(self) -> TimeoutError:
        return TimeoutError(f"{self.name} took longer than its timeout of {words.duration(self.seconds)}.")

    def _call_with_alarm(self, function: Callable[[], T]) -> T:
        """A process has one alarm. So a limit inside another, in a workflow that a step runs, rings for both."""

        def ring(_: int, frame: FrameType | None) -> None:
            limit = min(limits, key=TimeLimit._left)
            left = limit._left()
            signal.setitimer(signal.ITIMER_REAL, max(left, TICK) if left > 0 else GRACE_SECONDS)
            if left <= 0:
                limit._stack_at_expiry = limit._stack_at_expiry or _traceback_to(frame)
                raise _Expired

        outer = list(_alarmed)
        limits = (*outer, self)
        began = time.monotonic()
        their_delay, their_interval = signal.setitimer(signal.ITIMER_REAL, 0)
        their_handler = signal.signal(signal.SIGALRM, ring)
        _alarmed[:] = limits
        delay = min(self.seconds, their_delay) if outer and their_delay else self.seconds
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                return _enter(function)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        finally:  # The alarm may have rung once more during the first `finally`.
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, their_handler or signal.SIG_DFL)
            _alarmed[:] = outer
            if any(limit._stack_at_expiry for limit in outer):  # It has just rung, and its handler may clean up.
                signal.setitimer(signal.ITIMER_REAL, GRACE_SECONDS)
            elif their_delay:
                signal.setitimer(
                    signal.ITIMER_REAL, max(their_delay - (time.monotonic() - began), 1e-6), their_interval
                )

    def _call_on_thread(self, function: Callable[[], T]) -> T:
        thread = 0

        def call() -> T:
            nonlocal thread
            thread = threading.get_ident()
            _on_this_thread.set(self)
            return _enter(function)

        future = in_thread(call)
        try:
            while not future.done():
                left = self._left()
                if left <= 0:
                    self.has_expired = True
                    self._stack_at_expiry = _traceback_to(sys._current_frames().get(thread))
                    raise _Expired
                wait([future], max(left, TICK))
        except BaseException:
            _left_behind[self.work] = future
            future.add_done_callback(self._forget)
            raise
        return future.result()

    def _forget(self, future: Future[Any]) -> None:
        if _left_behind.get(self.work) is future:
            del _left_behind[self.work]


def stop_if_abandoned() -> None:
    """End a handler that was left behind. A generator can be ended so, between two chunks."""
    limit = _on_this_thread.get()
    if limit and limit.has_expired:
        raise _Expired


def _enter(function: Callable[[], T]) -> T:
    """Marks where the handler's part of a stack begins."""
    return function()


def _traceback_to(frame: FrameType | None) -> TracebackType | None:
    traceback = None
    while frame and frame.f_code is not _enter.__code__:
        traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno or 0)
        frame = frame.f_back
    return traceback
