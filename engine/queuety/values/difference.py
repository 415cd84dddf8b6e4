"""Where two JSON values differ, by path."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from queuety.values.equality import equal
from queuety.values.paths import Path

ABSENT: Any = object()  # Stands for a key or an item that one side does not have, which null cannot.


class Difference(NamedTuple):
    """`old` is None where the kind is `added`, and `new` where it is `removed`."""

    path: Path
    kind: Literal["added", "removed", "changed"]
    old: Any
    new: Any


def differences(
    old: Any, new: Any, path: Path = (), skip: Callable[[Path], bool] | None = None
) -> Iterator[Difference]:
    """Each place at which the two values are not `equal`. Lists are compared by position."""
    if equal(old, new) or (skip and path and skip(path)):
        return
    if old is ABSENT:
        yield Difference(path, "added", None, new)
    elif new is ABSENT:
        yield Difference(path, "removed", old, None)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key), skip)
    elif isinstance(old, list) and isinstance(new, list):
        for index, (before, after) in enumerate(zip_longest(old, new, fillvalue=ABSENT)):
            yield from differences(before, after, (*path, index), skip)
    else:
        yield Difference(path, "changed", old, new)
