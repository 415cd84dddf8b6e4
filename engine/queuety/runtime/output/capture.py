"""What a step prints and logs: kept for its frame, and still written where it was going."""

from __future__ import annotations

import io
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from typing import IO, Any, TextIO, cast

from queuety.runtime.patches import Method, Patch, Patches
from queuety.secrets import environment_secrets

MAX_PRINTED_BYTES = 1_000_000
_HALF = MAX_PRINTED_BYTES // 2


class Printed:
    """The start and the end of some output.

    Inside `with Printed()`, it takes what this thread or task prints. What a part or a child prints
    is taken by the step around it too, unless this is `apart`. If it `is_quiet`, the real streams get nothing.
    """

    __slots__ = ("_apart", "_dropped", "_kept", "_outer", "_token", "chunks", "display", "is_quiet")

    def __init__(self, *, apart: bool = False, is_quiet: bool = False) -> None:
        self.is_quiet = is_quiet
        self.chunks = 0  # How many a stream has yielded.
        self.display: Callable[[bytes], None] | None = None  # How a command shows live what no stream carries.
        self._apart = apart
        self._outer: Printed | None = None
        self._kept = bytearray()
        self._dropped = 0

    def __enter__(self) -> Printed:
        self._outer = None if self._apart else _current.get()
        if self._outer:
            self.display = self._outer.display
            self.is_quiet = self._outer.is_quiet
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)

    @staticmethod
    def current() -> Printed | None:
        """The one that takes what this thread or task prints."""
        return _current.get()

    def write(self, data: bytes) -> None:
        _thread.has_kept = True
        self._kept += data
        if len(self._kept) > 2 * MAX_PRINTED_BYTES:
            self._trim()
        if self._outer:
            self._outer.write(data)

    def show(self, text: str) -> None:
        """Take text that is not for `sys.stdout`, such as a stream's chunk."""
        data = text.encode(errors="backslashreplace")
        self.write(data)
        if self.display:
            self.display(data)

    def count_chunks(self, count: int) -> None:
        self.chunks += count
        if self._outer:
            self._outer.count_chunks(count)

    def ends(self) -> tuple[bytes, int]:
        """Return the start and the end as one piece, and how many bytes are left out between them."""
        if len(self._kept) > MAX_PRINTED_BYTES:
            self._trim()
        return bytes(self._kept), self._dropped

    def count_left_out(self, count: int) -> None:
        """Note that the piece just written came from `ends`, and lacked this many bytes."""
        self._dropped += count
        if self._outer:
            self._outer.count_left_out(count)

    def text(self) -> str:
        """What was printed, with the environment's secrets masked."""
        if not self._kept:
            return ""
        secrets = environment_secrets()
        if not self._dropped and len(self._kept) <= MAX_PRINTED_BYTES:
            return secrets.mask(self._kept.decode(errors="replace"))
        room = 50  # For the mark, so that the whole stays within the limit.
        start, end = self._kept[: _HALF - room], self._kept[-_HALF:]
        gap = self._dropped + len(self._kept) - len(start) - len(end)
        before = secrets.mask_before_cut(start.decode(errors="ignore"))
        after = secrets.mask_after_cut(end.decode(errors="ignore"))
        return f"{before}\n[… {gap:,} bytes left out …]\n{after}"

    def move_to(self, others: Iterable[Printed]) -> None:
        """Give each of the others what has been printed here, and begin afresh."""
        kept, left_out = self._kept, self._dropped
        self._kept = bytearray()
        self._dropped = 0
        for other in others if kept else ():
            other.write(bytes(kept))
            other.count_left_out(left_out)

    def _trim(self) -> None:
        self._dropped += len(self._kept) - 2 * _HALF
        del self._kept[_HALF:-_HALF]


# Each thread and task of a parallel step has its own.
_current: ContextVar[Printed | None] = ContextVar("printed", default=None)
_for_other_threads: list[Printed] = []
_thread = threading.local()  # Whether this thread has given text to a `Printed` since its last write began.


class _Tee:
    """A stream that also gives what is written to the current `Printed`."""

    def __init__(self, stream: IO[Any]) -> None:
        self.stream = stream

    def write(self, data: str | bytes) -> int:
        printed = _current.get() or (_for_other_threads[-1] if _for_other_threads else None)
        _thread.has_kept = False
        count = len(data) if printed and printed.is_quiet else self.stream.write(data)
        if printed and not _thread.has_kept:  # Otherwise the stream leads to another that has kept the text.
            printed.write(data.encode(errors="backslashreplace") if isinstance(data, str) else bytes(data))
        return count

    def writelines(self, lines: Iterable[str | bytes]) -> None:
        for line in lines:
            self.write(line)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Programs ask whether `sys.stdout` is a `TextIOWrapper` before they reconfigure it."""
        return type(self.stream)

    def __enter__(self) -> _Tee:
        return self

    def __exit__(self, *_: object) -> None:
        self.stream.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@io.BufferedIOBase.register
class _BufferTee(_Tee):
    """`sys.stdout.buffer`, for a step that writes bytes."""


@io.TextIOBase.register
class _TextTee(_Tee):
    @cached_property
    def buffer(self) -> _BufferTee:
        return _BufferTee(cast(TextIO, self.stream).buffer)


_mutex = threading.Lock()
_users = 0
# `print` in another thread borrows the stream without a reference, so a tee must outlive its use.
_tees: dict[str, _Tee] = {}


@contextmanager
def capturing() -> Iterator[None]:
    """Copy `sys.stdout` and `sys.stderr` to the current `Printed`, for as long as any run is inside this."""
    global _users
    with _mutex:
        _users += 1
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            if _users == 1 and stream is not None and not isinstance(stream, _Tee):
                if name not in _tees or _tees[name].stream is not stream:
                    _tees[name] = _TextTee(stream)
                setattr(sys, name, _tees[name])
    try:
        yield
    finally:
        with _mutex:
            _users -= 1
            for name, tee in _tees.items():
                if _users == 0 and getattr(sys, name) is tee:
                    setattr(sys, name, tee.stream)


@contextmanager
def capturing_everywhere(printed: Printed) -> Iterator[None]:
    """Give `printed` what the threads that have no `Printed` of their own print, too."""
    _for_other_threads.append(printed)
    try:
        with capturing(), capturing_logs(), _as_first_streams():
            yield
    finally:
        _for_other_threads.remove(printed)


@contextmanager
def _as_first_streams() -> Iterator[None]:
    """Programs end a redirection with `sys.stdout = sys.__stdout__`, or compare the two to see if there is one."""
    tees = {f"__{name}__": tee for name, tee in _tees.items() if getattr(sys, f"__{name}__") is tee.stream}
    vars(sys).update(tees)
    try:
        yield
    finally:
        vars(sys).update({name: tee.stream for name, tee in tees.items()})


_PATCHES = Patches(lambda: [Patch(logging.Handler, "handle", _keeping)])
_logging = threading.local()  # The record that this thread last kept, and whether it is inside a handler.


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
    if printed is None or getattr(_logging, "handling", False):
        return handle(self, record)
    _logging.handling = True
    try:
        with Printed(apart=True, is_quiet=printed.is_quiet) as written:
            is_silenced = printed.is_quiet and _writes_to_standard_stream(self)
            passed: Any = self.filter(record) if is_silenced else handle(self, record)
    finally:
        _logging.handling = False
    if passed and getattr(_logging, "kept", None) is not record:
        _logging.kept = record
        filtered = passed if isinstance(passed, logging.LogRecord) else record  # From 3.12, a filter may replace it.
        with suppress(Exception):  # The handler has already reported a record that cannot be formatted.
            printed.write((written.text() or f"{self.format(filtered)}\n").encode(errors="backslashreplace"))
    return passed


def _writes_to_standard_stream(handler: logging.Handler) -> bool:
    try:
        return isinstance(handler, logging.StreamHandler) and handler.stream.fileno() in (1, 2)
    except (AttributeError, OSError, ValueError):
        return False
