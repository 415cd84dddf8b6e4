"""Timing the user's own functions while a step runs, on its thread and on those that it starts.

Time in a library counts towards the user's function that called it, since that is the code they can change.
The standard profilers cannot do that, and do not keep the threads of a parallel step apart.
"""

import sys
import threading
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from time import perf_counter
from types import CodeType, FrameType
from typing import Any

from queuety_tui.launch.protocol import HotFunction

_MOST_REPORTED = 200


@dataclass(slots=True)
class _Times:
    calls: int = 0
    own: float = 0.0
    total: float = 0.0
    under_way: int = 0  # A recursive function's total is that of its outermost call.


@dataclass
class _ThreadTimes:
    """One thread's times. No other thread writes them, so they need no lock."""

    files: Collection[str]
    times: dict[CodeType, _Times] = field(default_factory=lambda: defaultdict(_Times))
    began: list[float] = field(default_factory=list)  # When each call under way began.
    inner: list[float] = field(default_factory=lambda: [0.0])  # How long each has spent in the user's other functions.
    stopped: bool = False

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_filename not in self.files:
            return None
        if self.stopped:  # A thread that outlives the step.
            sys.settrace(None)
            return None
        times = self.times[frame.f_code]
        if frame.f_trace is None:  # Otherwise a generator or a coroutine is going on.
            times.calls += 1
        times.under_way += 1
        frame.f_trace_lines = False
        self.inner.append(0.0)
        self.began.append(perf_counter())
        return self.on_event

    def on_event(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "return" and self.began:
            seconds = perf_counter() - self.began.pop()
            times = self.times[frame.f_code]
            times.own += seconds - self.inner.pop()
            times.under_way -= 1
            if not times.under_way:
                times.total += seconds
            self.inner[-1] += seconds
        return self.on_event


class Profiler:
    """`files` are the user's. It times what runs inside its `with` block."""

    def __init__(self, files: Collection[str]) -> None:
        self._files = files
        self._threads: list[_ThreadTimes] = []

    def __enter__(self) -> None:
        threading.settrace(self._on_first_call)
        sys.settrace(self._on_first_call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)
        threading.settrace(None)
        for thread in self._threads:
            thread.stopped = True

    def hottest(self) -> tuple[HotFunction, ...]:
        merged: dict[CodeType, _Times] = defaultdict(_Times)
        for thread in self._threads:
            for code, times in list(thread.times.items()):
                merged[code].calls += times.calls
                merged[code].own += times.own
                merged[code].total += times.total
        functions = [
            HotFunction(code.co_qualname, code.co_filename, code.co_firstlineno, times.calls, times.own, times.total)
            for code, times in merged.items()
        ]
        return tuple(sorted(functions, key=lambda function: -function.own)[:_MOST_REPORTED])

    def _on_first_call(self, frame: FrameType, event: str, argument: object) -> Any:
        thread = _ThreadTimes(self._files)
        self._threads.append(thread)
        sys.settrace(thread.on_call)
        return thread.on_call(frame, event, argument)
