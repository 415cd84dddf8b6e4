"""SIGTERM, which is how a scheduler or a container stops a job."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_INTERRUPTED = 128 + signal.SIGINT
_TERMINATED = 128 + signal.SIGTERM


def leave_sigterm_alone() -> None:
    """Undo `sigterm_interrupts`, so that this process ends as it would under `python`."""
    if getattr(signal.getsignal(signal.SIGTERM), "__module__", "") == __name__:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, but for the exit status. A script may set a handler of its own over this one."""
    terminated = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal terminated
        terminated = True
        handler = signal.getsignal(signal.SIGINT)  # `asyncio.run` has its own, which cancels the main task.
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, interrupt)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=leave_sigterm_alone)  # A process pool ends its workers with SIGTERM.
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as error:
        if terminated and getattr(error, "code", _INTERRUPTED) == _INTERRUPTED:
            sys.exit(_TERMINATED)
        raise
