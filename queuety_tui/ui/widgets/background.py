"""Work on a thread, for what cannot be cut into slices: sorting or comparing a million rows."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from textual.widget import Widget

from queuety import QueuetyError, values

T = TypeVar("T")
_PATIENCE_SECONDS = 0.01  # Work that ends so soon is shown at once, with no flicker of progress.


class _Superseded(Exception):
    pass


class Background:
    """One piece of work at a time, of which a newer one takes the place.

    `changed` is called whenever `progress` changes, and `failed` with the error of a damaged recording. Like each
    work's `done`, they are called by the owner's own loop.
    """

    def __init__(self, owner: Widget, changed: Callable[[], object], failed: Callable[[QueuetyError], object]) -> None:
        self.progress = ""  # Empty when there is no work under way.
        self._owner = owner
        self._changed = changed
        self._failed = failed
        self._current: object = None

    def run(self, doing: str, work: Callable[[], T], done: Callable[[T], object], *, after: float = 0) -> None:
        """`after` is the seconds to wait first, in case newer work comes."""
        ticket = self._current = object()
        self.progress = doing
        outcome: list[Callable[[], object]] = []

        def report(doing: str) -> None:
            if self._current is not ticket:
                raise _Superseded
            self.progress = doing
            self._owner.call_later(self._changed)

        def deliver() -> None:
            if outcome and self._current is ticket:
                self.stop()
                outcome[0]()
                self._changed()

        def perform() -> None:
            try:
                if after:
                    time.sleep(after)
                    report(doing)
                with values.reporting_to(report):
                    outcome.append(partial(done, work()))
            except _Superseded:
                return
            except Exception as error:
                outcome.append(partial(self._fail, error))
            if self._current is ticket:
                self._owner.call_later(deliver)

        thread = threading.Thread(target=perform, daemon=True)
        thread.start()
        thread.join(0 if after else _PATIENCE_SECONDS)
        deliver()
        self._changed()

    def stop(self) -> None:
        self._current = None
        self.progress = ""

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, QueuetyError):
            raise error
        self._failed(error)
