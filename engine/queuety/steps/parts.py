"""The branches of a parallel group and the items of a for-each: run, and recorded as each ends."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from inspect import isawaitable
from typing import Any

from queuety import failures, printing
from queuety.errors import RuleError
from queuety.handlers import Handler
from queuety.host import in_thread
from queuety.records import Part, Reads
from queuety.steps.base import Output, Turn
from queuety.view import Access, merge_reads


class Parts(ABC):
    """One attempt at a step's parts. Those that have succeeded before are not run again.

    Branches are known by their `labels`, and items by their place in the list at `items_key`.
    """

    def __init__(
        self, turn: Turn, total: int, labels: Sequence[str] | None = None, items_key: str | None = None
    ) -> None:
        self.turn = turn
        self._total = total
        self._labels = labels
        self._items_key = items_key
        self._done: dict[str, Part] = {}
        self._reads: list[Reads] = []
        self._errors: dict[int, BaseException] = {}

    @abstractmethod
    def prepare(self, place: int) -> tuple[Handler, Access, tuple[Any, ...]]:
        """A part's handler, its access to the state, and its further arguments."""

    @abstractmethod
    def output(self, place: int, access: Access, result: Any) -> Output:
        """What to record of a part's result."""

    def label(self, place: int) -> str:
        return self._labels[place] if self._labels else f"item {place}"

    async def run(self, concurrency: int, *, in_order: bool, stop_at_failure: bool) -> list[Part]:
        """Every part, in the order written. `in_order` calls plain handlers on this thread."""
        turn = self.turn
        self._recall()
        turn.facts["parts"] = self._total
        turn.note(
            "parts",
            {"total": self._total, "labels": self._labels, "items_key": self._items_key, "concurrency": concurrency},
        )
        pending = self._pending(stop_at_failure)
        try:
            if in_order:
                await self._work(pending, threaded=False)
            else:
                await turn.runner.host.finish(self._work_together(pending, concurrency))
        finally:
            turn.saw(merge_reads(self._reads))
        if self._errors:
            # A broken rule comes first, since no retry can mend it.
            place = min(self._errors, key=lambda place: (not isinstance(self._errors[place], RuleError), place))
            turn.facts["failed_part"] = self.label(place)
            raise self._errors[place]
        return [self._done[self.label(place)] for place in range(self._total)]

    def start_over(self) -> None:
        self.turn.note("reset", {})

    def _recall(self) -> None:
        earlier = self.turn.progress("parts")
        if not earlier:
            return
        if earlier[-1].body["items_key"] != self._items_key:  # Today's code goes over another list.
            self.start_over()
        reset = max((note.id for note in self.turn.progress("reset")), default=0)
        for note in self.turn.progress("part"):
            part = Part.of(note.body)
            if note.id > reset and not part.error and (not self._labels or part.label in self._labels):
                self._done[part.label] = part
                self._reads.append(part.reads)

    def _pending(self, stop_at_failure: bool) -> Iterator[int]:
        for place in range(self._total):
            if self._errors and stop_at_failure:
                return
            if self.label(place) not in self._done:
                yield place

    async def _work_together(self, pending: Iterator[int], concurrency: int) -> None:
        workers = [
            asyncio.create_task(self._work(pending, threaded=True)) for _ in range(min(concurrency, self._total))
        ]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    async def _work(self, pending: Iterator[int], *, threaded: bool) -> None:
        for place in pending:
            handler, access, arguments = self.prepare(place)
            printed = printing.Printed(printing.CURRENT.get())
            token = printing.CURRENT.set(printed)
            started = time.perf_counter()
            written, failure = {}, None
            try:
                written = self.output(place, access, await self._call(handler, access, arguments, threaded))
            except (Exception, SystemExit) as error:
                if error is self.turn.runner.head.recording.database.last_error:
                    raise
                self._errors[place] = failures.original(error)
                failure = failures.describe(self._errors[place])
            finally:
                printing.CURRENT.reset(token)
            duration = round(time.perf_counter() - started, 6)
            part = Part(place, self.label(place), written, access.close(), duration, printed.text(), failure)
            self._reads.append(part.reads)
            self.turn.note("part", part._asdict())
            if not failure:
                self._done[part.label] = part

    async def _call(self, handler: Handler, access: Access, arguments: tuple[Any, ...], threaded: bool) -> Any:
        def call() -> tuple[Any, Exception | None]:
            # A future would hang on a StopIteration, and strip a TimeoutError of its traceback.
            try:
                return handler.call(access.view(), *arguments), None
            except Exception as error:
                return None, error

        result, error = await asyncio.wrap_future(in_thread(call)) if threaded and not handler.is_async else call()
        if error is not None:
            raise error
        if isawaitable(result):
            return await (result if threaded else self.turn.runner.host.finish(result))
        return result
