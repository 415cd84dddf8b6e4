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

_waiting: dict[int, Dispatcher] = {}  # By process, so that a forked child's dispatch is an ordinary one.


def install(dispatcher: Dispatcher) -> None:
    _waiting[os.getpid()] = dispatcher


def claim() -> Dispatcher | None:
    """The dispatcher, once."""
    return _waiting.pop(os.getpid(), None)
