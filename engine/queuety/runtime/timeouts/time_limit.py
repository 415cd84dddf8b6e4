"""`timeout=`: a limit on one call of a handler.

An async handler is cancelled, and a plain one on the main thread is interrupted. Any other cannot be stopped,
so it is left behind on a thread of its own. No handler is called again while any work of its last call still runs.
"""

from __future__ import annotations

import inspect
import linecache
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import suppress
from contextvars import ContextVar
from itertools import takewhile
from traceback import walk_stack
from types import FrameType, TracebackType
from typing import Any, TypeVar

from queuety import words
from queuety.runtime.failures import add_remark, is_users_file
from queuety.runtime.threads import Place, in_thread, thread_stacks
from queuety.runtime.timeouts.background import BackgroundWork
from queuety.runtime.timeouts.clock import CLOCK

T = TypeVar("T")

GRACE_SECONDS = 2.0  # What a handler gets to clean up in, before it is interrupted again.
_TICK = 0.02  # The shortest wait between two looks at the clock, or at work that was left behind.
_NO_RETRY = "It is not tried again while it runs."

_left_behind: dict[Hashable, BackgroundWork] = {}
_leaving = threading.RLock()
_on_this_thread: ContextVar[TimeLimit | None] = ContextVar("time limit", default=None)
_alarmed: list[TimeLimit] = []  # The limits of the calls that the main thread is inside, the outermost first.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_left_behind.clear)
    os.register_at_fork(after_in_child=_alarmed.clear)
    os.register_at_fork(before=_leaving.acquire, after_in_parent=_leaving.release, after_in_child=_leaving.release)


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
        self._background = BackgroundWork()

    def call(self, function: Callable[[], T]) -> T:
        for seconds in self._waits_for_last_try():
            time.sleep(seconds)
        on_main_thread = threading.current_thread() is threading.main_thread()
        with self:
            if on_main_thread and hasattr(signal, "setitimer"):
                return self._call_with_alarm(function)
            return self._call_on_thread(function)

    async def wait(self, awaitable: Awaitable[T]) -> T:
        import asyncio  # It is slow to import, and only an async handler needs it.

        try:
            for seconds in self._waits_for_last_try():
                await asyncio.sleep(seconds)
        except BaseException:
            if inspect.iscoroutine(awaitable):
                awaitable.close()  # Or Python would warn that it was never awaited.
            raise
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
                self._background.find_processes()
                _stop_at_next_pass(_awaiting_frames(awaitable))
                cancels += 1
                task.cancel()
            timer = loop.call_later(max(left, _TICK) if left > 0 else GRACE_SECONDS, check)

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
        deadline = time.monotonic() + patience
        while self._left_running() and time.monotonic() < deadline:
            time.sleep(_TICK)
        return not self._left_running()

    def still_running(self, where: str) -> TimeoutError:
        return TimeoutError(f"{self.name} timed out, and its work goes on in {where}. {_NO_RETRY}")

    # `contextmanager` would not do, since it assigns to the error that passes through, which may be frozen.
    def __enter__(self) -> None:
        CLOCK.patches.apply()
        self._background.watch()
        if self._deadline is None:
            self._deadline = CLOCK.now() + self.seconds

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        """A handler that ends late has timed out, whatever it then returns or raises."""
        is_late = self._left() <= 0
        if sys.gettrace() is _trace_no_new_calls:
            sys.settrace(None)
        self._background.stop_watching()
        CLOCK.patches.remove()
        if is_late and isinstance(error, _Expired | Exception | None):
            self._leave_behind()
            raise self._error().with_traceback(self._stack_at_expiry or traceback) from None

    def _waits_for_last_try(self) -> Iterator[float]:
        """The seconds to sleep, until the last try's work has ended. Raises `TimeoutError` if it does not end soon."""
        deadline = time.monotonic() + max(self.seconds, GRACE_SECONDS)
        while where := self._left_running():
            if time.monotonic() > deadline:
                raise self.still_running(where)
            yield _TICK

    def _left_running(self) -> str | None:
        """Where the last try's work goes on, if it does."""
        last = _left_behind.get(self.work)
        return last.still_running() if last else None

    def _leave_behind(self) -> None:
        """Remember this try's work, and forget all that has ended, since its key may hold on to a recording."""
        with _leaving:
            _left_behind[self.work] = self._background
            for work, background in list(_left_behind.items()):
                if not background.still_running():
                    del _left_behind[work]

    def _left(self) -> float:
        assert self._deadline is not None
        return self._deadline - CLOCK.now()

    def _error(self) -> TimeoutError:
        message = f"{self.name} took longer than its timeout of {words.duration(self.seconds)}."
        if where := self._left_running():
            message += f" Its work goes on in {where}. {_NO_RETRY}"
        return TimeoutError(message)

    def _call_with_alarm(self, function: Callable[[], T]) -> T:
        """A process has one alarm. So a limit inside another, in a workflow that a step runs, rings for both."""

        def ring(_: int, frame: FrameType | None) -> None:
            limit = min(limits, key=TimeLimit._left)
            left = limit._left()
            signal.setitimer(signal.ITIMER_REAL, max(left, _TICK) if left > 0 else GRACE_SECONDS)
            if left <= 0 and not CLOCK.is_paused:
                frames = _handlers_frames(frame)
                limit._stack_at_expiry = limit._stack_at_expiry or _traceback_of(frames)
                limit._background.find_processes()
                _stop_at_next_pass(frames)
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
                    self._stack_at_expiry = _traceback_of_thread(thread)
                    raise _Expired
                wait([future], max(left, _TICK))
        except BaseException:
            self._leave_behind()  # The thread outlives an interrupt too.
            raise
        error = future.exception()
        if error and _is_about_threads(error):
            add_remark(
                error, "With a timeout, the handler runs on a thread of its own here. Open what it uses inside it."
            )
        return future.result()


def stop_if_abandoned() -> None:
    """End a handler that was left behind. A generator can be ended so, between two chunks."""
    limit = _on_this_thread.get()
    if limit and limit.has_expired:
        raise _Expired


def _enter(function: Callable[[], T]) -> T:
    """Marks where the handler's part of a stack begins."""
    return function()


def _is_about_threads(error: BaseException) -> bool:
    """Whether something refused to be used from another thread, as an SQLite connection does."""
    return any(isinstance(argument, str) and "same thread" in argument for argument in error.args)


# Where a handler stood


def _handlers_frames(innermost: FrameType | None) -> list[FrameType]:
    """The frames of this thread that are inside the handler, innermost first."""
    frames = (frame for frame, _ in walk_stack(innermost))
    return list(takewhile(lambda frame: frame.f_code is not _enter.__code__, frames))


def _awaiting_frames(awaitable: object) -> Iterator[FrameType]:
    while inspect.iscoroutine(awaitable) and awaitable.cr_frame:
        yield awaitable.cr_frame
        awaitable = awaitable.cr_await


def _traceback_of(frames: Iterable[FrameType]) -> TracebackType | None:
    traceback = None
    for frame in frames:
        traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno or 0)
    return traceback


def _traceback_of_thread(thread: int) -> TracebackType | None:
    traceback = None
    with suppress(OSError):  # With no temporary folder, the error only lacks its lines.
        for place in thread_stacks().get(thread, ()):
            if place.function == _enter.__name__ and place.file == _enter.__code__.co_filename:
                break
            traceback = TracebackType(traceback, _stand_in_frame(place), -1, place.line)
    return traceback


def _stand_in_frame(place: Place) -> FrameType:
    """A traceback needs a frame, from which it takes the names of the file and the function."""
    code = compile("get_frame()", "", "eval").replace(co_filename=place.file, co_name=place.function)
    frame: FrameType = eval(code.replace(co_firstlineno=place.line), {"get_frame": sys._getframe})
    return frame


# A handler that swallows the interrupt


def _stop_at_next_pass(frames: Iterable[FrameType]) -> None:
    """Interrupt these frames again if one of them goes round its loop.

    A bare `except:` in a loop would swallow any number of alarms, since each rings inside its `try`. A trace
    function can raise outside it, at the top of the loop, where that cuts no clean-up short.
    """
    if sys.gettrace() not in (None, _trace_no_new_calls):  # A debugger or a profiler is at work.
        return
    sys.settrace(_trace_no_new_calls)
    for frame in frames:
        if is_users_file(frame.f_code.co_filename):
            frame.f_trace = _raising_above(frame.f_lineno or 0)


def _trace_no_new_calls(frame: FrameType, event: str, argument: object) -> None:
    """Python heeds a frame's own trace function only while its thread has one too."""


def _raising_above(interrupted_line: int) -> Callable[[FrameType, str, Any], Any]:
    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line" and frame.f_lineno < interrupted_line:
            line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
            if line.lstrip().startswith(("for ", "async for ", "while ", "try:")):
                raise _Expired
        return trace

    return trace
