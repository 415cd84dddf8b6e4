"""The one cache, which drops what was used longest ago."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Cache(Generic[K, V]):
    """Holds entries whose sizes add up to `capacity`, and is safe to share between threads.

    An entry's size is 1 unless `put` is given another. The newest `at_least` entries stay however large they are.
    """

    def __init__(self, capacity: int, at_least: int = 1) -> None:
        self._capacity = capacity
        self._at_least = at_least
        self._entries: dict[K, tuple[V, int]] = {}  # Each value with its size, least recently used first.
        self._size = 0
        self._mutex = threading.RLock()

    def __contains__(self, key: K) -> bool:
        return key in self._entries

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: K) -> V | None:
        with self._mutex:
            entry = self._entries.pop(key, None)
            if entry is None:
                return None
            self._entries[key] = entry
            return entry[0]

    def put(self, key: K, value: V, size: int = 1) -> None:
        with self._mutex:
            self.discard(key)
            self._entries[key] = (value, size)
            self._size += size
            if self._size > self._capacity:
                self.shrink(self._capacity, self._at_least)

    def shrink(self, size: int, at_least: int = 0) -> None:
        """Drop the oldest entries until the rest add up to this size."""
        with self._mutex:
            while self._size > size and len(self._entries) > at_least:
                self.discard(next(iter(self._entries)))

    def get_or_make(self, key: K, make: Callable[[], V], size: int = 1) -> V:
        with self._mutex:
            if key in self._entries:
                return self.get(key)  # type: ignore[return-value]
        value = make()
        self.put(key, value, size)
        return value

    def discard(self, key: K) -> None:
        with self._mutex:
            if entry := self._entries.pop(key, None):
                self._size -= entry[1]

    def clear(self) -> None:
        with self._mutex:
            self._entries.clear()
            self._size = 0
