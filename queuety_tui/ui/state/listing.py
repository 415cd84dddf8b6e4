"""The inside of an unfolded value: its rows by number, without making the ones that are not asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import accumulate, zip_longest
from operator import add
from typing import Any, Literal

import orjson

from queuety.records import Value


class Group(Enum):
    EARLIER = "pruned earlier"
    RESERVED = "reserved"


class Nothing(Enum):
    ABSENT = "absent"
    UNREAD = "unread"  # A stored value that has not been decoded.


Name = str | int | Group
Path = tuple[Name, ...]
Mark = Literal[" ", "+", "~", "-"]


@dataclass(slots=True)
class Node:
    """One row. A removed one shows its last value as `value`. A top-level key has `stored` values."""

    path: Path
    mark: Mark = " "
    value: Any = Nothing.UNREAD
    old: Any = Nothing.ABSENT
    stored: Value | None = None
    old_stored: Value | None = None
    size: int | None = None
    group: Group | None = None

    @property
    def foldable(self) -> bool:
        if self.stored:
            return self.stored.text[0] in "[{" and self.stored.size > 2
        return isinstance(self.path[0], Group) or (isinstance(self.value, dict | list) and bool(self.value))


def data_path(path: Path) -> tuple[str | int, ...]:
    return tuple(name for name in path if not isinstance(name, Group))


class Folds:
    """What is unfolded, remembered by path: everything above `depth`, but for the user's own choices."""

    def __init__(self) -> None:
        self.depth = 1
        self.version = 0
        self._chosen: dict[Path, dict[Name, bool]] = {}

    def is_open(self, path: Path) -> bool:
        return self.chosen(path[:-1]).get(path[-1], len(path) < self.depth and not isinstance(path[0], Group))

    def chosen(self, parent: Path) -> dict[Name, bool]:
        return self._chosen.get(parent, {})

    def set(self, path: Path, *, unfolded: bool) -> None:
        for length in range(1, len(path)):  # So that each listing on the way looks inside that child.
            self._chosen.setdefault(path[: length - 1], {})[path[length - 1]] = self.is_open(path[:length])
        self._chosen.setdefault(path[:-1], {})[path[-1]] = unfolded
        self.version += 1

    def to_depth(self, depth: int) -> None:
        self.depth = depth
        self._chosen.clear()
        self.version += 1


class Listing(ABC):
    """Some sibling nodes, each followed by the rows inside it if it is unfolded."""

    def __init__(self, folds: Folds, parent: Path, count: int) -> None:
        self.folds = folds
        self.parent = parent
        self.count = count
        self._nodes: dict[int, Node] = {}
        self._insides: dict[int, Listing] = {}

    @abstractmethod
    def make(self, index: int) -> Node: ...

    @abstractmethod
    def index(self, name: Name) -> int | None: ...

    @abstractmethod
    def unfold(self, node: Node) -> Listing: ...

    def open_by_depth(self) -> Iterable[tuple[int, int]]:
        """Each child that `Folds.depth` opens, and the rows inside it."""
        return ((index, self._rows_inside(index)) for index in range(self.count))

    def __len__(self) -> int:
        return self.count + self._layout[2][-1]

    def node(self, index: int) -> Node:
        if index not in self._nodes:
            self._nodes[index] = self.make(index)
        return self._nodes[index]

    def row(self, index: int) -> Node:
        indexes, starts, extra = self._layout
        before = bisect_right(starts, index)
        if before and 0 < index - starts[before - 1] <= extra[before] - extra[before - 1]:
            return self._inside(indexes[before - 1]).row(index - starts[before - 1] - 1)
        if before and index == starts[before - 1]:
            return self.node(indexes[before - 1])
        return self.node(index - extra[before])

    def find(self, path: Path) -> int | None:
        """The row of a path or, if that is folded away or gone, of its nearest ancestor here."""
        index = self.index(path[0])
        if index is None:
            return None
        indexes, _, extra = self._layout
        before = bisect_left(indexes, index)
        is_open = before < len(indexes) and indexes[before] == index
        inner = self._inside(index).find(path[1:]) if is_open and len(path) > 1 else None
        return index + extra[before] + (0 if inner is None else inner + 1)

    @cached_property
    def _layout(self) -> tuple[list[int], list[int], list[int]]:
        """The unfolded children's places, their rows, and how many rows lie inside those before each."""
        heights = dict(self.open_by_depth()) if len(self.parent) + 1 < self.folds.depth else {}
        for name in self.folds.chosen(self.parent):
            if (index := self.index(name)) is not None:
                heights[index] = self._rows_inside(index)
        indexes = sorted(filter(heights.get, heights))
        extra = [0, *accumulate(map(heights.__getitem__, indexes))]
        return indexes, list(map(add, indexes, extra)), extra

    def _rows_inside(self, index: int) -> int:
        node = self.node(index)
        return len(self._inside(index)) if node.foldable and self.folds.is_open(node.path) else 0

    def _inside(self, index: int) -> Listing:
        if index not in self._insides:
            self._insides[index] = self.unfold(self.node(index))
        return self._insides[index]


class ValueListing(Listing):
    """The members of a list or a dict, marked against `old`. Those that only `old` has come last."""

    def __init__(self, folds: Folds, parent: Path, value: Any, old: Any) -> None:
        self._value = value
        self._old = old if type(old) is type(value) else type(value)()
        self._names = _names(value, self._old)
        super().__init__(folds, parent, len(self._names))

    def make(self, index: int) -> Node:
        name = self._names[index]
        value, old = _member(self._value, name), _member(self._old, name)
        path = (*self.parent, name)
        if value is Nothing.ABSENT:
            return Node(path, "-", old, old)
        if old is Nothing.ABSENT:
            return Node(path, "+", value)
        # Compared as text, since in Python 1 == 1.0 == True.
        if value is old or (value == old and orjson.dumps(value) == orjson.dumps(old)):
            return Node(path, " ", value, value)
        return Node(path, "~", value, old)

    def index(self, name: Name) -> int | None:
        if isinstance(self._names, range):
            return name if isinstance(name, int) and name < self.count else None
        return self._places.get(name)

    def unfold(self, node: Node) -> Listing:
        return (RemovedListing if node.mark == "-" else type(self))(self.folds, node.path, node.value, node.old)

    def open_by_depth(self) -> Iterable[tuple[int, int]]:
        levels = self.folds.depth - len(self.parent) - 1
        return enumerate(_heights(self._value, self._old, levels))

    @cached_property
    def _places(self) -> dict[Name, int]:
        return {name: index for index, name in enumerate(self._names)}


class RemovedListing(ValueListing):
    def make(self, index: int) -> Node:
        node = super().make(index)
        node.mark = "-"
        return node


def _names(value: Any, old: Any) -> Sequence[Any]:
    if isinstance(value, list):
        return range(max(len(value), len(old)))
    return list(value) if old is value else list(value | old)


def _member(container: Any, name: Any) -> Any:
    if isinstance(container, dict):
        return container.get(name, Nothing.ABSENT)
    return container[name] if name < len(container) else Nothing.ABSENT


def _heights(container: Any, before: Any, levels: int) -> list[int]:
    """The rows inside each member, when it is unfolded by that many levels. This loop is a long list's whole cost."""
    absent, heights = Nothing.ABSENT, []
    pairs: Iterable[tuple[Any, Any]] = zip_longest(container, before, fillvalue=absent)
    if isinstance(container, dict):
        pairs = [(container.get(name, absent), before.get(name, absent)) for name in _names(container, before)]
    for value, old in pairs:
        value = old if value is absent else value
        kind, height = type(value), 0
        if (kind is dict or kind is list) and value:
            old = old if type(old) is kind else value
            height = len(value | old) if kind is dict else max(len(value), len(old))
            if levels > 1:
                height += sum(_heights(value, old, levels - 1))
        heights.append(height)
    return heights
