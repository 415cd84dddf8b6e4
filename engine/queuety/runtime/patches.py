"""Wrapping methods of the standard library for as long as a run needs it, and putting them back."""

import os
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Method = Callable[..., Any]


class Patch(NamedTuple):
    """`wrap` is given the class's own method of that name, or None if it has none, and returns the replacement."""

    owner: type
    name: str
    wrap: Callable[[Any], Method]


class Patches:
    """Some patches, which hold from the first `apply` to the last `remove`, whichever threads call those."""

    def __init__(self, patches: Callable[[], Iterable[Patch]]) -> None:
        self._patches = patches
        self._users = 0
        self._applied: list[tuple[Patch, Method | None, Method]] = []  # Each with the original and the replacement.
        self._renew_mutex()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew_mutex)

    def apply(self) -> None:
        with self._mutex:
            if not self._users:
                for patch in self._patches():
                    original = vars(patch.owner).get(patch.name)
                    replacement = patch.wrap(original)
                    setattr(patch.owner, patch.name, replacement)
                    self._applied.append((patch, original, replacement))
            self._users += 1

    def remove(self) -> None:
        with self._mutex:
            self._users -= 1
            while self._applied and not self._users:
                patch, original, replacement = self._applied.pop()
                if vars(patch.owner).get(patch.name) is not replacement:  # Another library has wrapped ours since.
                    continue
                if original is None:
                    delattr(patch.owner, patch.name)
                else:
                    setattr(patch.owner, patch.name, original)

    def _renew_mutex(self) -> None:
        self._mutex = threading.Lock()
