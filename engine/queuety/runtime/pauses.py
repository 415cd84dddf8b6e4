"""A clock that stands still while any thread is stopped in pdb, or in a debugger that is built on it.

pdb announces nothing, and the library installs no hook, so a thread looks at the stacks while a time limit runs.
"""

import os
import sys
import threading
import time
import traceback

TICK = 0.02
_STOPPED_IN = {("pdb", "interaction"), ("bdb", "trace_dispatch")}  # Modules and functions.


class Clock:
    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._mutex = threading.RLock()  # An alarm may read the clock while its own thread is doing so.
        self._users = 0
        self._is_watched = False
        self._looked_at = time.monotonic()
        self._was_paused = False
        self._seconds = 0.0

    def now(self) -> float:
        """Seconds from no moment in particular. Two readings compare only if the clock was running between them."""
        with self._mutex:
            moment = time.monotonic()
            is_paused = _is_paused()
            if not is_paused and not self._was_paused:
                self._seconds += moment - self._looked_at
            self._looked_at = moment
            self._was_paused = is_paused
            return self._seconds

    def start(self) -> None:
        """Keep the clock running until the matching `stop`."""
        with self._mutex:
            self._users += 1
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._watch, daemon=True, name="queuety clock").start()

    def stop(self) -> None:
        with self._mutex:
            self._users -= 1

    def _watch(self) -> None:
        while True:
            time.sleep(TICK)
            with self._mutex:
                if not self._users:
                    self._is_watched = False
                    return
                self.now()


def _is_paused() -> bool:
    return any(
        (frame.f_globals.get("__name__"), frame.f_code.co_name) in _STOPPED_IN
        for innermost in sys._current_frames().values()
        for frame, _ in traceback.walk_stack(innermost)
    )


CLOCK = Clock()
