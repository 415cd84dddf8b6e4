"""Asking frames questions: at the prompt, as pins, and as conditions over recorded frames.

Each kind has a thread and a helper process of its own, so the screen never waits, and a slow pin holds up
nothing else.
"""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any, Generic, NamedTuple, TypeVar

from queuety import QueuetyError
from queuety.recording import Snapshot, Timeline
from queuety_tui.asking.conditions import Conditions
from queuety_tui.asking.evaluator import Cancelled, Evaluator, Interrupted, spawn_helper
from queuety_tui.asking.expression import parse
from queuety_tui.asking.messages import Goal, Reply
from queuety_tui.asking.source import Source
from queuety_tui.common.jobs import Wakeup, waiting_for
from queuety_tui.common.masking import Masking
from queuety_tui.common.phrases import Phrase
from queuety_tui.session.program import Program

T = TypeVar("T")

_FORK_IDLE_SECONDS = 0.5  # A fork holds on to memory, and to the script's locks, that the worker may let go of.
_IDLE_SECONDS = 120
MOST_PINS = 6
PIN_SECONDS = 10.0
_STALE_PIN_SECONDS = 2.0


class Result(NamedTuple):
    """A reply, and the inert view of its value, with secrets masked."""

    reply: Reply
    view: Any = None


class Task(Generic[T]):
    def __init__(self, work: Callable[[Evaluator, Cancelled], T]) -> None:
        self.work = work
        self.future: Future[T] = Future()
        self.is_cancelled = False

    def cancel(self) -> None:
        self.is_cancelled = True


class _Lane:
    """A thread that does tasks in turn with one helper: the worker's if that is alive, and otherwise a plain one."""

    def __init__(self, program: Program | None, *, trust: bool) -> None:
        self._program = program
        self._trust = trust
        self._tasks: queue.SimpleQueue[Task[Any] | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._evaluator = Evaluator(spawn_helper, restores=trust)
        self._code: object = None  # The worker's sources, as its helper has them.
        self._commands = 0
        self._is_closed = False

    def submit(self, work: Callable[[Evaluator, Cancelled], T]) -> Task[T]:
        task = Task(work)
        self._tasks.put(task)
        if self._thread is None:
            self._is_closed = False
            self._thread = threading.Thread(target=self._run, daemon=True, name="queuety questions")
            self._thread.start()
        return task

    def close(self) -> None:
        if self._thread:
            self._is_closed = True
            self._tasks.put(None)
            self._thread.join(1)
            self._thread = None

    def _run(self) -> None:
        while task := self._next():
            self._do(task)
        self._evaluator.close()

    def _next(self) -> Task[Any] | None:
        for seconds, let_go in ((_FORK_IDLE_SECONDS, self._evaluator.refresh), (_IDLE_SECONDS, self._evaluator.close)):
            try:
                return self._tasks.get(timeout=seconds)
            except queue.Empty:
                let_go()
        return self._tasks.get()

    def _do(self, task: Task[Any]) -> None:
        try:
            self._follow_worker()
            task.future.set_result(task.work(self._evaluator, lambda: task.is_cancelled or self._is_closed))
        except Exception as error:
            task.future.set_exception(error)

    def _follow_worker(self) -> None:
        program = self._program
        worker = program.worker if program and program.has_script else None
        code = worker.sources if worker else None
        if code is not self._code:
            self._code = code
            self._evaluator.close()
            start = worker.start_helper if worker else spawn_helper
            self._evaluator = Evaluator(start, restores=worker is not None or self._trust)
        elif program and program.commands_ended != self._commands:
            self._evaluator.refresh()
        self._commands = program.commands_ended if program else 0


class Questions:
    """With `trust`, a recording's objects are restored even where there is no worker."""

    def __init__(self, program: Program | None, masking: Masking, *, trust: bool) -> None:
        self._masking = masking
        self.history: list[str] = []
        self.pins = Pins(_Lane(program, trust=trust), masking)
        self._prompt = _Lane(program, trust=trust)
        self._conditions = _Lane(program, trust=trust)

    def ask(self, text: str, snapshot: Snapshot, goal: Goal = "value") -> Task[Result]:
        source = Source(snapshot)

        def work(evaluator: Evaluator, cancelled: Cancelled) -> Result:
            try:
                return _result(evaluator, text, goal, source, self._masking, cancelled)
            finally:
                evaluator.refresh()  # The next question must not see what this one did to the globals.

        return self._prompt.submit(work)

    def remember(self, text: str) -> None:
        self.history = [*(each for each in self.history if each != text), text]

    def check(self, conditions: Conditions, snapshot: Snapshot) -> Generator[str, None, Phrase | None]:
        """A job that returns why to stop at a recorded frame. Dropping it interrupts the condition."""
        source = Source(snapshot)
        task = self._conditions.submit(lambda evaluator, cancelled: conditions.hit(evaluator, source, cancelled))
        try:
            return (yield from waiting_for(task.future, "Checking the conditions"))
        finally:
            task.cancel()

    def close(self) -> None:
        for lane in (self._prompt, self._conditions, self.pins.lane):
            lane.close()


class Pins:
    """Expressions that are shown at every frame. Only the frame on show is worked on, and nobody waits for it."""

    def __init__(self, lane: _Lane, masking: Masking) -> None:
        self._masking = masking
        self.lane = lane
        self.texts: list[str] = []
        self.wakeup = Wakeup()  # Sent whenever a result has come.
        self._results: dict[str, tuple[Source, Result]] = {}
        self._source: Source | None = None
        self._tasks: list[Task[None]] = []
        self._is_revealed = self._masking.is_revealed

    @property
    def busy(self) -> bool:
        return any(not task.future.done() for task in self._tasks)

    def toggle(self, text: str) -> None:
        if text in self.texts:
            self.texts.remove(text)
            self._results.pop(text, None)
        elif len(self.texts) == MOST_PINS:
            raise QueuetyError(f"There is room for {MOST_PINS} pins. Unpin one, or pin a tuple of several expressions.")
        else:
            self.texts.append(text)
        self._source = None

    def latest(self, text: str, timeline: Timeline, number: int) -> tuple[Result | None, bool]:
        """A pin's newest result, and whether it is that of the frame with this number."""
        if text not in self._results:
            return None, False
        source, result = self._results[text]
        return result, _is_of(source, timeline, number)

    def follow(self, snapshot: Snapshot) -> None:
        """Have the pins worked out for this frame, unless they have been."""
        if self._is_revealed != self._masking.is_revealed:
            self._is_revealed = self._masking.is_revealed
            self._results = {}
            self._source = None
        if self.texts and not (self._source and _is_of(self._source, snapshot.timeline, snapshot.record.number)):
            self._source = source = Source(snapshot)
            self._tasks = [task for task in self._tasks if not task.future.done()]
            self._tasks += [self._submit(text, source) for text in self.texts]

    def interrupt(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _submit(self, text: str, source: Source) -> Task[None]:
        results = self._results

        def work(evaluator: Evaluator, cancelled: Cancelled) -> None:
            began = time.monotonic()

            def is_over() -> bool:
                limit = PIN_SECONDS if source is self._source else _STALE_PIN_SECONDS
                return cancelled() or time.monotonic() - began > limit

            if source is not self._source:
                return
            try:
                result = _result(evaluator, text, "value", source, self._masking, is_over)
            except Interrupted:
                result = Result(Reply(problem="Interrupted." if cancelled() else "It took too long."))
            if result.reply.uses_script:
                evaluator.refresh()
            results[text] = (source, result)
            self.wakeup.send()

        return self.lane.submit(work)


def _is_of(source: Source, timeline: Timeline, number: int) -> bool:
    return source.snapshot.timeline is timeline and source.snapshot.record.number == number


def _result(
    evaluator: Evaluator, text: str, goal: Goal, source: Source, masking: Masking, cancelled: Cancelled
) -> Result:
    reply = evaluator.evaluate(text, goal, source, cancelled)
    reply.printed = masking.text(reply.printed)
    reply.problem = masking.text(reply.problem)
    try:
        return Result(reply, source.view(parse(text), reply, masking))
    except QueuetyError as error:
        return Result(Reply(problem=str(error)))
