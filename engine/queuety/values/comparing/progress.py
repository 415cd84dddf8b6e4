"""How far a long comparison has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Tell the listener what this thread's comparisons are doing. It may raise, to stop them."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(doing: str) -> None:
    if listener := _listener.get():
        listener(doing)
