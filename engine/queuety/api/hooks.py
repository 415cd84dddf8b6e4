"""How the `queuety` command follows the script that it runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")


class ProcessHook(Generic[T]):
    """A callback that holds only in the process that set it, so that a forked child runs in the ordinary way."""

    def __init__(self) -> None:
        self._by_process: dict[int, T] = {}

    def get(self) -> T | None:
        return self._by_process.get(os.getpid())

    @contextmanager
    def set_to(self, callback: T) -> Iterator[None]:
        process = os.getpid()
        self._by_process[process] = callback
        try:
            yield
        finally:
            del self._by_process[process]
