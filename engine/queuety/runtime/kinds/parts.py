"""The branches of a parallel group and the items of a for-each: run, and recorded as each ends.

A thread cannot be stopped. So a part that is still running after an interrupt is recorded whenever it ends, and the
step waits for that before it goes on.
"""

from __future__ import annotations

import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any, ClassVar, NamedTuple, TypeVar

from queuety.errors import RecordingError
from queuety.recording import Head, Recording
from queuety.records import PartEnded, PartsBegan, PartsReset, Reads, merge_reads
from queuety.runtime.failures import describe_error, original_error
from queuety.runtime.output.capture import Printed
from queuety.runtime.resuming.reopening import finished_parts
from queuety.runtime.steps.context import Output, StepContext
from queuety.runtime.steps.handlers import Handler
from queuety.runtime.steps.state import StateTracker
from queuety.runtime.steps.streams import Chunks
from queuety.runtime.threads import in_thread

T = TypeVar("T")


class LatePart(NamedTuple):
    owner: Hashable
    branch: int
    label: str
    recorded: Future[None]


_running: set[LatePart] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)  # A forked child has none of the threads.


def record_when_done(head: Head, label: str, call: Future[T], ended: Callable[[T], PartEnded]) -> None:
    """Record what `ended` gives once the call is over, if the recording can be written then."""
    recording = head.recording
    number = head.length
    late = LatePart(recording.identity, head.branch, label, Future())
    late.recorded.set_running_or_notify_cancel()
    _running.add(late)

    def record(_: object) -> None:
        try:
            if call.exception() is None:
                with suppress(RecordingError), recording.briefly_owned():
                    recording.add_event(late.branch, number, ended(call.result()))
        finally:
            _running.discard(late)
            late.recorded.set_result(None)

    call.add_done_callback(record)


def late_parts(recording: Recording) -> list[LatePart]:
    """The parts of this recording's runs that are running still, in this process."""
    return [late for late in _running.copy() if late.owner == recording.identity]


@dataclass(slots=True)
class _Outcome:
    """What a handler's call returned or raised."""

    result: Any = None
    error: BaseException | None = None


class Parts(ABC):
    """One attempt at a step's parts. Those that have succeeded before are not run again.

    Branches are known by their `labels`, and items by their index in the list at `items_key`.
    """

    gather: ClassVar[Callable[[], Chunks]]  # What the chunks of a part that streams add up to.
    has_executor = False

    def __init__(
        self, context: StepContext, total: int, labels: Sequence[str] | None = None, items_key: str | None = None
    ) -> None:
        self.context = context
        self._total = total
        self._labels = labels
        self._items_key = items_key
        self._done: dict[str, PartEnded] = {}
        self._reads: list[Reads] = []
        self._errors: dict[int, BaseException] = {}
        self._final: set[int] = set()  # The parts whose errors no attempt can follow.

    @abstractmethod
    def prepare(self, index: int) -> tuple[Handler, StateTracker, tuple[Any, ...]]:
        """A part's handler, its access to the state, and its further arguments."""

    @abstractmethod
    def output(self, index: int, tracker: StateTracker, result: Any) -> Output:
        """What to record of a part's result."""

    def call(self, index: int, handler: Handler, tracker: StateTracker, arguments: tuple[Any, ...]) -> Any:
        """Call a part's handler. The result is awaitable if the handler is async."""
        limit = self.context.time_limit(self.label(index))
        return handler.begin((tracker.view(), *arguments), type(self).gather, limit)

    def label(self, index: int) -> str:
        return self._labels[index] if self._labels else f"item {index}"

    async def run(self, concurrency: int, *, in_order: bool, stop_at_failure: bool) -> list[PartEnded]:
        """Every part, in the order written. `in_order` calls plain handlers on this thread."""
        context = self.context
        for late in late_parts(context.head.recording):
            if late.branch == context.head.branch:
                print(f"Waiting for {late.label}, which has been running since the interrupt.", file=sys.stderr)
                await context.finish(_wait_for(late.recorded))
        self._recall()
        context.details.parts = self._total
        context.details.failed_part = None
        context.record(
            PartsBegan(context.name, self._total, self._labels, self._items_key, concurrency, context.spec())
        )
        pending = self._pending(stop_at_failure)
        try:
            if in_order:
                await self._work(pending, threaded=False)
            else:
                await context.finish(self._work_together(pending, concurrency))
        finally:
            context.add_reads(merge_reads(self._reads))
        if self._errors:
            # An error that forbids a retry comes first, or the step would be retried and run that part again.
            index = min(self._final or self._errors)
            context.details.failed_part = self.label(index)
            raise self._errors[index]
        return [self._done[self.label(index)] for index in range(self._total)]

    def start_over(self) -> None:
        self.context.record(PartsReset(self.context.name))

    def _recall(self) -> None:
        earlier = self.context.progress(PartsBegan)
        if not earlier:
            return
        if earlier[-1].items_key != self._items_key:  # Today's code goes over another list.
            self.start_over()
        for part in finished_parts(self.context.head, self.context.name):
            if not self._labels or part.label in self._labels:
                self._done[part.label] = part
                self._reads.append(part.reads)

    def _pending(self, stop_at_failure: bool) -> Iterator[int]:
        for index in range(self._total):
            if self._errors and (stop_at_failure or (self._final and self._items_key is not None)):
                return
            if self.label(index) not in self._done:
                yield index

    async def _work_together(self, pending: Iterator[int], concurrency: int) -> None:
        import asyncio  # It is slow to import, and parts that run in order do not need it.

        workers = [
            asyncio.create_task(self._work(pending, threaded=True)) for _ in range(min(concurrency, self._total))
        ]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    async def _work(self, pending: Iterator[int], *, threaded: bool) -> None:
        for index in pending:
            part = await self._run_part(index, threaded)
            self._reads.append(part.reads)
            self.context.record(part)
            if not part.error:
                self._done[part.label] = part

    async def _run_part(self, index: int, threaded: bool) -> PartEnded:
        handler, tracker, arguments = self.prepare(index)
        started = time.perf_counter()

        def call() -> _Outcome:
            # A future would hang on a StopIteration, and strip a TimeoutError of its traceback.
            try:
                return _Outcome(self.call(index, handler, tracker, arguments))
            except (Exception, SystemExit) as error:
                return _Outcome(error=error)

        def ended(outcome: _Outcome) -> PartEnded:
            return self._ended(index, tracker, outcome, started, printed)

        with Printed() as printed:
            if self.has_executor or (threaded and not handler.is_async):
                outcome = await self._call_on_thread(index, call, ended)
            else:
                outcome = call()
            if isawaitable(outcome.result):
                try:
                    outcome.result = await (outcome.result if threaded else self.context.finish(outcome.result))
                except (Exception, SystemExit) as error:
                    outcome = _Outcome(error=error)
            return ended(outcome)

    async def _call_on_thread(
        self, index: int, call: Callable[[], _Outcome], ended: Callable[[_Outcome], PartEnded]
    ) -> _Outcome:
        """An interrupt cannot stop the thread, so the part is then recorded whenever it ends."""
        import asyncio

        thread = in_thread(call)
        try:
            return await asyncio.wrap_future(thread)
        except asyncio.CancelledError:
            record_when_done(self.context.head, self.label(index), thread, ended)
            raise

    def _ended(
        self, index: int, tracker: StateTracker, outcome: _Outcome, started: float, printed: Printed
    ) -> PartEnded:
        written: Output = {}
        failure = None
        try:
            with tracker:
                if outcome.error is not None:
                    raise outcome.error
            written = self.output(index, tracker, outcome.result)
        except (Exception, SystemExit) as error:
            if self.context.is_engine_error(error):
                raise
            self._errors[index] = original_error(error)
            if isinstance(error, SystemExit) or not self.context.can_retry(self._errors[index]):
                self._final.add(index)
            failure = describe_error(self._errors[index])
        outcome.result = None  # It may be the view, which `close` would take for one that the handler kept.
        appends = {} if failure else tracker.appends or {}
        return PartEnded(
            step=self.context.name,
            index=index,
            label=self.label(index),
            written=written,
            duration=round(time.perf_counter() - started, 6),
            reads=tracker.close(),
            printed=printed.text(),
            error=failure,
            started=self.context.offset(started),
            deleted=() if failure else sorted(tracker.deleted - written.keys()),
            appends={key: append.keep_last for key, append in appends.items()},
            in_place=() if failure else tracker.in_place,
        )


async def _wait_for(future: Future[None]) -> None:
    import asyncio

    await asyncio.wrap_future(future)
