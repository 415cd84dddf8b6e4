"""Branches and items that are still running on their threads after an interrupt.

A thread cannot be stopped, so its work is recorded when it ends, and the step waits for that before it goes on.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple, TypeVar

from queuety.errors import RecordingError
from queuety.recording import Head, Recording
from queuety.records import PartEnded

T = TypeVar("T")


class LatePart(NamedTuple):
    owner: Hashable
    branch: int
    label: str
    recorded: Future[None]


_running: set[LatePart] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)  # A forked child has none of the threads.


def record_when_done(head: Head, label: str, call: Future[T], ended: Callable[[T], PartEnded]) -> None:
    """Record what `ended` gives once the call is over, if the recording can be written then."""
    recording = head.recording
    number = head.length
    late = LatePart(owner_of(recording), head.branch, label, Future())
    late.recorded.set_running_or_notify_cancel()
    _running.add(late)

    def record(_: object) -> None:
        try:
            if call.exception() is None:
                with suppress(RecordingError), recording.briefly_owned():
                    recording.add_event(late.branch, number, ended(call.result()))
        finally:
            _running.discard(late)
            late.recorded.set_result(None)

    call.add_done_callback(record)


def late_parts(recording: Recording) -> list[LatePart]:
    """The parts of this recording's runs that are running still, in this process."""
    return [late for late in _running.copy() if late.owner == owner_of(recording)]


def owner_of(recording: Recording) -> Hashable:
    """The same for every opening of one recording."""
    return os.path.realpath(recording.path) if recording.path else recording
