"""The worker's part in expressions: it starts helpers that see the script's globals.

A helper is a fork of the worker, so an expression can change, hang or crash only a copy. A fork has none
of its parent's threads, so where a library would wait for those, the helper is a new process instead,
and gets a copy of each global that it names.
"""

from __future__ import annotations

import os
import socket
import stat
import sys
import threading
import warnings
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from operator import is_
from typing import NoReturn

from queuety.recording import Head, Timeline
from queuety_tui.asking.conditions import Conditions
from queuety_tui.asking.evaluator import Evaluator, spawn_helper
from queuety_tui.asking.helper import serve
from queuety_tui.asking.source import Source
from queuety_tui.common.phrases import Phrase
from queuety_tui.launch.breakpoints import Breakpoint, conditions_in

_HANG_IN_A_FORK = ("polars", "torch", "jax", "tensorflow", "duckdb", "xgboost", "lightgbm")


def offer_helpers(descriptor: int) -> None:
    """Start a helper on each descriptor that the debugger sends. It has a thread, so a running step is no obstacle."""
    os.set_inheritable(descriptor, False)
    requests = socket.socket(fileno=descriptor)

    def listen() -> None:
        with suppress(OSError):
            while received := socket.recv_fds(requests, 1, 1)[1]:
                [connection] = received
                os.set_inheritable(connection, False)
                requests.send(b"!")  # The debugger keeps its copy open until now.
                with suppress(OSError):  # With no helper, the debugger sees the connection close.
                    _start_helper(connection)
                os.close(connection)

    threading.Thread(target=listen, daemon=True, name="queuety helpers").start()


class LiveConditions:
    """Checks the conditions on each frame as it is recorded."""

    def __init__(self) -> None:
        self.evaluator = Evaluator(_start_helper, restores=True)
        self._conditions = Conditions((), is_live=True)
        self._timelines: dict[bool, Timeline] = {}  # By whether it is a sub-workflow's. Only the latest is kept.
        self._bindings: list[object] = []  # What the script's globals were at the last check.

    def begin(self, breakpoints: Iterable[Breakpoint]) -> None:
        self._conditions = Conditions(conditions_in(breakpoints), is_live=True)

    def hit(self, head: Head) -> Phrase | None:
        if not self._conditions:
            return None
        is_child = head.branch < 0
        timeline = self._timelines.get(is_child)
        if timeline is None or timeline.recording is not head.recording or timeline.branch != head.branch:
            timeline = self._timelines[is_child] = Timeline(head.recording, head.branch)
        timeline.refresh()
        bindings = [vars(sys.modules["__main__"]).get(name) for name in self._conditions.names]
        if len(bindings) != len(self._bindings) or not all(map(is_, bindings, self._bindings)):
            self._bindings = bindings
            self.evaluator.refresh()
        return self._conditions.hit(self.evaluator, Source(timeline.at(head.length - 1)))

    def doubt(self) -> Phrase:
        return self._conditions.doubt()


def _start_helper(descriptor: int) -> None:
    if sys.platform != "linux" or any(name in sys.modules for name in _HANG_IN_A_FORK):
        ours, theirs = Pipe()
        with theirs:
            spawn_helper(descriptor, theirs.fileno())
        threading.Thread(target=_copy_globals, args=(ours,), daemon=True, name="queuety globals").start()
        return
    warnings.filterwarnings("ignore", category=DeprecationWarning, module=__name__)  # Of forking beside threads.
    if pid := os.fork():
        threading.Thread(target=_reap, args=(pid,), daemon=True, name="queuety helper").start()
    else:
        _be_helper(descriptor)


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(pid, 0)


def _be_helper(descriptor: int) -> NoReturn:
    try:
        _disconnect(descriptor)
        if pools := sys.modules.get("threadpoolctl"):  # scikit-learn's OpenMP would wait for the parent's threads.
            pools.threadpool_limits(1, "openmp")
        serve(Connection(descriptor), lambda: sys.modules["__main__"], is_fork=True)
    finally:
        os._exit(0)


def _disconnect(kept: int) -> None:
    """Let go of the script's pipes, sockets and terminal. Using one, or just keeping it open, could upset a step."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            if descriptor != kept and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)):
                os.dup2(nowhere, descriptor)


def _copy_globals(helper: Connection) -> None:
    """Send a helper each global that it names. If it sends None, send the import path and all the names."""
    from queuety_tui.asking.script_copy import copy_global  # It imports cloudpickle, which a fork does not need.

    with helper, suppress(EOFError, OSError):
        while True:
            name = helper.recv()
            variables = vars(sys.modules["__main__"])
            if name is None:
                helper.send((sys.path, list(variables)))
                continue
            copy: bytes | str
            try:
                copy = copy_global(variables, name)
            except Exception as error:
                copy = f"The script's {name} cannot be copied for an expression ({error})."
            helper.send(copy)
