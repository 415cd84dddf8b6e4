"""Where two views differ, by path."""

from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from queuety.values.equality import equal
from queuety.values.inert import Array, Column
from queuety.values.paths import Name, Path
from queuety.values.spelling import members, type_name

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
    """Each place at which the two views are not `equal`. Lists are compared by position."""
    if (skip and path and skip(path)) or (old is not ABSENT and equal(old, new)) or old is new:
        return
    if old is ABSENT:
        yield Difference(path, "added", None, new)
        return
    if new is ABSENT:
        yield Difference(path, "removed", old, None)
        return
    found = False
    for name, before, after in _member_pairs(old, new):
        if not equal(before, after):
            found = True
            yield from differences(before, after, (*path, name), skip)
    if not found:
        yield Difference(path, "changed", old, new)


def are_alike(old: Any, new: Any) -> bool:
    """Whether two views are of one type, so that their members can be compared."""
    return type(old) is type(new) and type_name(old) == type_name(new)


def _member_pairs(old: Any, new: Any) -> Iterator[tuple[Name, Any, Any]]:
    """A column or an array is compared as a whole."""
    if not are_alike(old, new) or isinstance(new, Column | Array):
        return
    before, after = members(old), members(new)
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in {**before, **after}:
            yield name, before.get(name, ABSENT), after.get(name, ABSENT)
    elif before is not None and after is not None:
        for index, (one, other) in enumerate(zip_longest(before, after, fillvalue=ABSENT)):
            yield index, one, other
