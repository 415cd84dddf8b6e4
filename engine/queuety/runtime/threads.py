"""Calling a function on a thread of its own, and seeing where other threads stand."""

import contextvars
import faulthandler
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_THREAD = re.compile(r"(?:Current thread|Thread) (0x[0-9a-f]+)")
_CALL = re.compile(r'  File "(.*)", line (\d+) in (.*)')
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")


class Place(NamedTuple):
    """Where a call that is under way stands."""

    file: str
    line: int
    function: str


def in_thread(function: Callable[[], T]) -> Future[T]:
    """Call a function on a new thread, which does not keep an interrupted program from ending."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


def thread_stacks() -> dict[int, list[Place]]:
    """The calls that each thread is in, innermost first, by its `ident`. Python gives at most 100 of each.

    Never touch another thread's frames for this. On Python 3.11, making their objects can start the collector,
    whose finalizers let that thread run on and free them, and the process then crashes or hangs.
    `faulthandler` makes no object, and lets no thread run.
    """
    import tempfile  # It is slow to import, and most runs never come here.

    with tempfile.TemporaryFile("w+", encoding="ascii", errors="replace") as file:
        faulthandler.dump_traceback(file, all_threads=True)
        file.seek(0)
        lines = file.readlines()
    stacks: dict[int, list[Place]] = {}
    stack: list[Place] = []
    for line in lines:
        if thread := _THREAD.match(line):
            stack = stacks[int(thread[1], 16)] = []
        elif call := _CALL.match(line):
            stack.append(Place(_unescaped(call[1]), int(call[2]), _unescaped(call[3])))
    return stacks


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[0][2:], 16)), text)
