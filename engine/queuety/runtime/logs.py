"""What a step logs: kept once for its frame, whichever handlers take it, and still sent where it was going."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from queuety.runtime.patches import Method, Patch, Patches
from queuety.runtime.printing import Printed

_PATCHES = Patches(lambda: [Patch(logging.Handler, "handle", _keeping)])
_thread = threading.local()  # The record that this thread last kept, and whether it is inside a handler.


@contextmanager
def capturing_logs() -> Iterator[None]:
    """Copy log records to the current `Printed`, for as long as any run is inside this.

    A handler of our own would not do. It would miss loggers that do not propagate, ignore the levels and filters
    of the user's handlers, and make a step's `basicConfig()` do nothing.
    """
    _PATCHES.apply()
    try:
        yield
    finally:
        _PATCHES.remove()


def _keeping(handle: Method) -> Method:
    return lambda self, record: _handle_and_keep(handle, self, record)


def _handle_and_keep(handle: Method, self: logging.Handler, record: logging.LogRecord) -> Any:
    printed = Printed.current()
    if printed is None or getattr(_thread, "handling", False):
        return handle(self, record)
    _thread.handling = True
    try:
        with Printed(apart=True, is_quiet=printed.is_quiet) as written:
            is_silenced = printed.is_quiet and _writes_to_standard_stream(self)
            passed: Any = self.filter(record) if is_silenced else handle(self, record)
    finally:
        _thread.handling = False
    if passed and getattr(_thread, "kept", None) is not record:
        _thread.kept = record
        filtered = passed if isinstance(passed, logging.LogRecord) else record  # From 3.12, a filter may replace it.
        with suppress(Exception):  # The handler has already reported a record that cannot be formatted.
            printed.write((written.text() or f"{self.format(filtered)}\n").encode(errors="backslashreplace"))
    return passed


def _writes_to_standard_stream(handler: logging.Handler) -> bool:
    try:
        return isinstance(handler, logging.StreamHandler) and handler.stream.fileno() in (1, 2)
    except (AttributeError, OSError, ValueError):
        return False
