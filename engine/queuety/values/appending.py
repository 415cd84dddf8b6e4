"""`queuety.append`: an output that adds to a key's list, in place of replacing it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from queuety.errors import BadValue

MISPLACED = (
    "is a queuety.append(...), which works only as a whole value in a step's output, "
    'as in return {"log": queuety.append(item)}.'
)


@dataclass(frozen=True, slots=True)
class Append:
    items: Sequence[Any]
    keep_last: int | None

    def onto(self, key: str, old: object) -> list[Any]:
        """The list that this makes of one that is in memory."""
        if type(old) is not list:
            raise not_a_list(key, old)
        joined = [*old, *self.items]
        return joined if self.keep_last is None else joined[max(0, len(joined) - self.keep_last) :]

    def __reduce__(self) -> NoReturn:
        """This keeps one from hiding inside an object that is pickled whole."""
        raise BadValue(f"Part of the value {MISPLACED}")


def append(*items: Any, keep_last: int | None = None) -> Append:
    """As a value in a step's output, add these items to that key's list, and then keep the last so many."""
    if keep_last is not None:
        if isinstance(keep_last, bool) or not isinstance(keep_last, int):
            raise TypeError(f"keep_last must be an int or None, not {keep_last!r}.")
        if not 0 <= keep_last < 2**63:
            raise ValueError(f"keep_last must be 0 or more, within 64 bits, not {keep_last}.")
    return Append(items, keep_last)


def not_a_list(key: str, value: object) -> BadValue:
    return BadValue(
        f"queuety.append adds to a list, but {key!r} is of type {type(value).__name__}. Write a list there first."
    )


def combine(appends: Iterable[Append]) -> Append:
    """The one append that does what these do in turn."""
    items: list[Any] = []
    keep_last = None
    for each in appends:
        items += each.items
        if keep_last is not None:
            keep_last += len(each.items)
        if each.keep_last is not None and (keep_last is None or each.keep_last < keep_last):
            keep_last = each.keep_last
    return Append(items, keep_last)
