"""A clock that stands still while any thread is stopped in pdb, or in another debugger that is built on bdb.

A debugger announces nothing, so while a time limit runs, the methods in which it waits for its user are wrapped.
"""

import bdb
import os
import threading
import time
from typing import Any, NamedTuple

from queuety.runtime.patches import Method, Patch, Patches


class _Pauses(NamedTuple):
    """It is replaced as a whole, since an alarm may read the clock between any two lines."""

    under_way: int = 0
    began: float = 0.0  # When the first of those began.
    seconds: float = 0.0  # How long the earlier ones took.


class Clock:
    def __init__(self) -> None:
        self.patches = Patches(self._debugger_patches)  # It notices a debugger only while these are applied.
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    @property
    def is_paused(self) -> bool:
        return self._pauses.under_way > 0

    def now(self) -> float:
        """Seconds from no moment in particular."""
        pauses = self._pauses
        return (pauses.began if pauses.under_way else time.monotonic()) - pauses.seconds

    def _reset(self) -> None:
        self._mutex = threading.RLock()
        self._pauses = _Pauses()

    def _debugger_patches(self) -> list[Patch]:
        # A post mortem traces nothing, and only prompts. pdb looks in `Bdb` before `Cmd` for its prompt's loop,
        # so that can be wrapped here without importing pdb, which is slow.
        return [
            Patch(bdb.Bdb, "trace_dispatch", self._pausing),
            Patch(bdb.Bdb, "cmdloop", lambda _: self._pausing(_inherited_cmdloop)),
        ]

    def _pausing(self, method: Method) -> Method:
        def paused(*arguments: Any, **named: Any) -> Any:
            self._pause()
            try:
                return method(*arguments, **named)
            finally:
                self._go_on()

        return paused

    def _pause(self) -> None:
        with self._mutex:
            under_way, began, seconds = self._pauses
            self._pauses = _Pauses(under_way + 1, began if under_way else time.monotonic(), seconds)

    def _go_on(self) -> None:
        with self._mutex:
            under_way, began, seconds = self._pauses
            if under_way == 1:
                seconds += time.monotonic() - began
            self._pauses = _Pauses(max(under_way - 1, 0), began, seconds)  # A forked child has counted none.


def _inherited_cmdloop(debugger: Any, *arguments: Any, **named: Any) -> Any:
    return super(bdb.Bdb, debugger).cmdloop(*arguments, **named)


CLOCK = Clock()
