"""The inside of an unfolded value: its rows by number, without making the ones that are not asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import accumulate, zip_longest
from operator import add
from typing import Any, Literal

from queuety import values
from queuety.values import Members, Value


class Group(Enum):
    EARLIER = "pruned earlier"
    RESERVED = "reserved"


class Nothing(Enum):
    ABSENT = "absent"
    UNREAD = "unread"  # A stored value that has not been decoded.


Name = values.Name | Group
Path = tuple[Name, ...]
_LEAVES = frozenset({str, int, float, bool, type(None)})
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
            return self.stored.unfolds
        return isinstance(self.path[0], Group) or values.unfolds(self.value)


def data_path(path: Path) -> values.Path:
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
    """The members of a view, marked against `old`. Those that only `old` has come last."""

    def __init__(self, folds: Folds, parent: Path, value: Any, old: Any) -> None:
        self._value, self._old = _members_of_both(value, old)
        self._names = _names(self._value, self._old)
        self._holds_cells = isinstance(value, values.Column)
        super().__init__(folds, parent, len(self._names))

    def make(self, index: int) -> Node:
        name = self._names[index]
        value, old = _member(self._value, name), _member(self._old, name)
        path = (*self.parent, name)
        if value is Nothing.ABSENT:
            return Node(path, "-", old, old)
        if old is Nothing.ABSENT:
            return Node(path, "+", value)
        if values.equal(value, old):
            return Node(path, " ", value, value)
        return Node(path, "~", value, old)

    def index(self, name: Name) -> int | None:
        if isinstance(self._names, range):
            return name if isinstance(name, int) and name < self.count else None
        return self._places.get(name)

    def unfold(self, node: Node) -> Listing:
        return (RemovedListing if node.mark == "-" else type(self))(self.folds, node.path, node.value, node.old)

    def open_by_depth(self) -> Iterable[tuple[int, int]]:
        if self._holds_cells:  # Counting inside them would turn a whole column into Python values.
            return ()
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


def _members_of_both(value: Any, old: Any) -> tuple[Members, Members]:
    """What is inside a view, and inside its earlier self. A view of another type counts as empty."""
    inside = values.members(value) or ()
    if old is value:
        return inside, inside
    before = values.members(old) if values.are_alike(old, value) else None
    if isinstance(inside, Mapping):
        return inside, before or {}
    if isinstance(before, Mapping):
        return {}, before
    return inside, before or ()


def _names(inside: Members, before: Members) -> Sequence[Any]:
    if isinstance(inside, Mapping) and isinstance(before, Mapping):
        return list(inside) if before is inside else list({**inside, **before})
    return range(max(len(inside), len(before)))


def _member(container: Any, name: Any) -> Any:
    if isinstance(container, Mapping):
        return container.get(name, Nothing.ABSENT)
    return container[name] if name < len(container) else Nothing.ABSENT


def _heights(container: Any, before: Any, levels: int) -> list[int]:
    """The rows inside each member, when it is unfolded by that many levels. This loop is a long list's whole cost."""
    absent, heights = Nothing.ABSENT, []
    pairs: Iterable[tuple[Any, Any]] = zip_longest(container, before, fillvalue=absent)
    if isinstance(container, Mapping):
        pairs = [(container.get(name, absent), before.get(name, absent)) for name in _names(container, before)]
    for value, old in pairs:
        value = old if value is absent else value
        kind, height = type(value), 0
        if (kind is dict or kind is list) and value:
            old = old if type(old) is kind else value
            height = len(value | old) if kind is dict else max(len(value), len(old))
            if levels > 1:
                height += sum(_heights(value, old, levels - 1))
        elif kind not in _LEAVES and values.unfolds(value):
            inside, earlier = _members_of_both(value, old)
            height = len(_names(inside, earlier))
            if levels > 1 and kind is not values.Column:
                height += sum(_heights(inside, earlier, levels - 1))
        heights.append(height)
    return heights
