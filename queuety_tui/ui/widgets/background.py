"""Work on a thread, for what cannot be cut into slices: sorting or comparing a million rows."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from textual.timer import Timer
from textual.widget import Widget

from queuety import QueuetyError, comparing
from queuety_tui.common.jobs import Wakeup

T = TypeVar("T")
_PATIENCE_SECONDS = 0.01  # Work that ends so soon is shown at once, with no flicker of progress.
_PROGRESS_SECONDS = 0.1  # To redraw a percentage more often would slow the work down.


class _Superseded(Exception):
    pass


class _Work(threading.Thread):
    """Each has its own `progress`, so a late report from an older one cannot show."""

    def __init__(self, perform: Callable[[], None], progress: str) -> None:
        super().__init__(target=perform, daemon=True)
        self.progress = progress


class Background:
    """One piece of work at a time, of which a newer one takes the place.

    `changed` is called to draw `progress` afresh, and `failed` with the error of a damaged recording. Like each
    work's `done`, they are called by the owner's own loop.
    """

    def __init__(self, owner: Widget, changed: Callable[[], object], failed: Callable[[QueuetyError], object]) -> None:
        self._owner = owner
        self._changed = changed
        self._failed = failed
        self._current: _Work | None = None
        self._progress_timer: Timer | None = None

    @property
    def progress(self) -> str:
        """What the work last said. It is empty when there is no work under way."""
        return self._current.progress if self._current else ""

    def run(
        self,
        doing: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        *,
        after: float = 0,
        patience: float = _PATIENCE_SECONDS,
    ) -> None:
        """`after` is the seconds to wait first, in case newer work comes. Work within `patience` is done on return."""
        outcome: list[Callable[[], object]] = []

        def perform() -> None:
            try:
                if after:
                    time.sleep(after)
                    self.report(doing)
                with comparing.reporting_to(self.report):
                    outcome.append(partial(done, work()))
            except _Superseded:
                return
            except Exception as error:
                outcome.append(partial(self._fail, error))
            if self._current is thread:
                self._owner.call_later(deliver)

        def deliver() -> None:
            if outcome and self._current is thread:
                self.stop()
                outcome[0]()
                self._changed()

        self.stop()
        thread = self._current = _Work(perform, doing)
        thread.start()
        thread.join(0 if after else patience)
        deliver()
        if self._current is thread:
            self._progress_timer = self._owner.set_interval(_PROGRESS_SECONDS, self._changed)
        self._changed()

    def report(self, doing: str) -> None:
        """The work calls this to say how far it has come. If it is no longer wanted, it ends here."""
        work = self._current
        if work is None or work is not threading.current_thread():
            raise _Superseded
        work.progress = doing

    def stop(self) -> None:
        self._current = None
        if self._progress_timer:
            self._progress_timer.stop()

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, QueuetyError):
            raise error
        self._failed(error)


def listen(owner: Widget, wakeup: Wakeup, respond: Callable[[], object]) -> None:
    """Call `respond` from the owner's own loop after each wake-up, for as long as the owner is mounted."""

    async def wait() -> None:
        while True:
            await asyncio.wrap_future(wakeup.next())
            owner.call_later(respond)

    owner.run_worker(wait())
