"""Lets the `queuety` command work from inside a script's first `dispatch()`."""

from __future__ import annotations

import os
from collections.abc import Callable, Coroutine, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from queuety.builder import Workflow
    from queuety.run import Run

# Given the workflow, the payload and whether the call is `dispatch_async`.
Dispatcher = Callable[["Workflow", Mapping[str, Any] | None, bool], Coroutine[Any, Any, "Run"]]

_waiting: list[tuple[Dispatcher, Callable[[Workflow], bool], int]] = []


def install(dispatcher: Dispatcher, wants: Callable[[Workflow], bool]) -> None:
    _waiting[:] = [(dispatcher, wants, os.getpid())]


def withdraw() -> bool:
    """Stop waiting, and say whether the dispatcher was still unused."""
    unused = bool(_waiting)
    _waiting.clear()
    return unused


def claim(workflow: Workflow) -> Dispatcher | None:
    """The dispatcher, once, in the process that installed it."""
    for dispatcher, wants, pid in _waiting:
        if pid == os.getpid() and wants(workflow) and withdraw():
            return dispatcher
    return None
