"""The work that one call of a handler has begun outside its own thread, and whether any of it still runs.

That is every thread, child process and job for a pool that the call began. Whatever only waits to be given work
is left out, or no retry could ever follow: a pool's own workers, and a library's idle daemon threads.
"""

from __future__ import annotations

import subprocess
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from queuety.runtime.failures import is_users_file
from queuety.runtime.patches import Method, Patch, Patches
from queuety.runtime.threads import thread_stacks

# The calls that this thread or task is inside. There are several if a step runs a workflow.
_watching: ContextVar[tuple[BackgroundWork, ...]] = ContextVar("background work", default=())


class BackgroundWork:
    """It takes note of what this thread or task begins between `watch` and `stop_watching`."""

    def __init__(self) -> None:
        # What still runs is held by whoever runs it, so these references are weak. Each has its test of running.
        self._jobs: dict[weakref.ref[Any], Callable[[Any], bool]] = {}
        self._child_ids: set[int] = set()
        self._processes: set[Any] = set()  # Those children and their descendants, as psutil knows them.

    def watch(self) -> None:
        _PATCHES.apply()
        _watching.set((*_watching.get(), self))

    def stop_watching(self) -> None:
        _watching.set(tuple(work for work in _watching.get() if work is not self))
        _PATCHES.remove()

    def find_processes(self) -> None:
        """Call this before the handler is interrupted. Once it has killed its shell, nothing leads to the pipeline."""
        if not self._child_ids:
            return
        import psutil  # It is slow to import, and only a timeout with a child process needs it.

        with suppress(psutil.Error):
            self._processes.update(each for each in psutil.Process().children(True) if each.pid in self._child_ids)
        for process in list(self._processes):
            with suppress(psutil.Error):
                self._processes.update(process.children(recursive=True))

    def still_running(self) -> str | None:
        """The words for some of the work that has not ended, if there is any."""
        for reference, is_running in self._jobs.copy().items():
            if (job := reference()) is not None and is_running(job):
                return "a thread" if isinstance(job, threading.Thread) else "the background"
        if not any(map(_is_alive, list(self._processes))):  # Finding them again means reading the whole system's list.
            self.find_processes()
        ids = [process.pid for process in list(self._processes) if _is_alive(process)]
        return f"process {min(ids)}" if ids else None

    def add_job(self, job: object, is_running: Callable[[Any], bool]) -> None:
        self._jobs[weakref.ref(job, self._jobs.pop)] = is_running

    def add_thread(self, thread: threading.Thread) -> None:
        starter = sys._getframe(2).f_code.co_filename  # Between it and here is the wrapper of `Thread.start`.
        may_idle = thread.daemon and not is_users_file(starter)
        if not _is_inside_submit():
            self.add_job(thread, _runs_users_code if may_idle else threading.Thread.is_alive)

    def add_process(self, process: Any) -> None:
        if not _is_inside_submit():
            self._child_ids.add(process.pid)


def _patches() -> list[Patch]:
    # These are slow to import, and only a timeout needs them.
    from multiprocessing.pool import TERMINATE, ApplyResult
    from multiprocessing.process import BaseProcess

    def add_future(work: BackgroundWork, future: Future[Any]) -> None:
        work.add_job(future, lambda job: not job.done())

    def add_result(work: BackgroundWork, result: ApplyResult[Any]) -> None:
        # A pool that has been terminated never completes its results, and says so only in private.
        work.add_job(result, lambda job: not job.ready() and getattr(job._pool, "_state", None) != TERMINATE)

    return [
        Patch(threading.Thread, "start", partial(_noting, BackgroundWork.add_thread)),
        Patch(_POPEN, "__init__", partial(_noting, BackgroundWork.add_process)),
        Patch(BaseProcess, "start", partial(_noting, BackgroundWork.add_process)),
        Patch(Future, "__init__", partial(_noting, add_future)),
        Patch(ApplyResult, "__init__", partial(_noting, add_result)),
    ]


_POPEN = subprocess.Popen  # A user's test may have put a mock under that name by the time that a step runs.
_PATCHES = Patches(_patches)


def _noting(add: Callable[[BackgroundWork, Any], None], begin: Method) -> Method:
    @wraps(begin)
    def begin_and_note(self: object, *arguments: Any, **named: Any) -> None:
        begin(self, *arguments, **named)
        for work in _watching.get():
            add(work, self)

    return begin_and_note


def _is_inside_submit() -> bool:
    """Whether an executor is starting a worker of its own. The job's future stands for that."""
    return any(
        frame.f_code.co_name == "submit" and isinstance(frame.f_locals.get("self"), Executor)
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


def _runs_users_code(thread: threading.Thread) -> bool:
    return thread.is_alive() and any(is_users_file(place.file) for place in thread_stacks().get(thread.ident or 0, ()))


def _is_alive(process: Any) -> bool:
    import psutil

    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
