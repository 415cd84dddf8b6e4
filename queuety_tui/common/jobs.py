"""Long work, done a slice at a time so that the screen goes on answering keys."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from typing import TypeVar

# A job is a generator that yields often, each time saying how far it has come.
Job = Iterator[str]
T = TypeVar("T")

_SLICE_SECONDS = 0.02  # The most that a job holds up a key press.


def run_slice(job: Job) -> str | None:
    """Do a slice of the job, and return what it last said. None means that it has ended."""
    deadline = time.monotonic() + _SLICE_SECONDS
    for progress in job:
        if time.monotonic() > deadline:
            return progress
    return None


def on_thread(doing: str, work: Callable[[], T]) -> Generator[str, None, T]:
    """A job's way to do what cannot be cut into slices: `result = yield from on_thread(...)`."""
    outcome: Future[T] = Future()

    def perform() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=perform, daemon=True).start()  # Unlike an executor's, it does not hold up quitting.
    return (yield from waiting_for(outcome, doing))


def waiting_for(future: Future[T], doing: str) -> Generator[str, None, T]:
    """Wait, as part of a job, for what another thread is working out, and return it."""
    while wait([future], _SLICE_SECONDS / 2).not_done:
        yield doing
    return future.result()


class Wakeup:
    """Lets any thread announce that it has news, without knowing who listens. A burst counts as one."""

    def __init__(self) -> None:
        self._future: Future[None] = Future()

    def send(self) -> None:
        with suppress(InvalidStateError):  # The last one has not been taken yet, or the listener has gone.
            self._future.set_result(None)

    def next(self) -> Future[None]:
        """Return a future that the next `send` completes. Look for the news only after calling this."""
        if self._future.done():
            self._future = Future()
        return self._future
