"""The inside of an unfolded value: its rows by number, without making the ones that are not asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import accumulate, compress, count
from typing import Any, NamedTuple

from queuety import RecordingError, values
from queuety.comparing import ABSENT, Count
from queuety.values import Value
from queuety_tui.common.members import Mark, Members, Removed


class Group(Enum):
    EARLIER = "pruned earlier"
    RESERVED = "reserved"
    NOTHING = "nothing"
    MINOR = "private or empty"  # The fields that it stands for follow it, and keep their own paths.
    # These two stand for the members that an auto-unfolded value leaves out.
    UNCHANGED = "unchanged"
    MORE = "more"


class Nothing(Enum):
    UNREAD = "unread"  # A stored value that has not been decoded.


Name = values.Name | Group | Removed
Path = tuple[Name, ...]


@dataclass(slots=True)
class Node:
    """One row. A removed one shows its last value as `value`. A top-level key has `stored` values."""

    path: Path
    mark: Mark = " "
    value: Any = Nothing.UNREAD
    old: Any = ABSENT
    stored: Value | None = None
    old_stored: Value | None = None
    size: int | None = None
    group: Group | None = None
    is_minor: bool = False  # Whether it shows only while its object's `Group.MINOR` is unfolded.
    counts: list[Count] | None = None  # Of the changes inside it, once they are known.

    @property
    def foldable(self) -> bool:
        if self.stored:
            return self.stored.unfolds
        return isinstance(self.path[-1], Group) or values.unfolds(self.value)


def data_path(path: Path) -> values.Path:
    return tuple(name.index if isinstance(name, Removed) else name for name in path if not isinstance(name, Group))


class Folds:
    """What is unfolded, remembered by path: everything above `depth`, but for the user's own choices."""

    def __init__(self) -> None:
        self.depth = 1
        self.version = 0
        self.is_automatic = True  # Whether a step's changes unfold by themselves. Choosing a depth ends that.
        self._chosen: dict[Path, dict[Name, bool]] = {}

    def is_open(self, path: Path) -> bool:
        is_in_group = isinstance(path[0], Group) or path[-1] is Group.MINOR
        return self.chosen(path[:-1]).get(path[-1], len(path) < self.depth and not is_in_group)

    def chosen(self, parent: Path) -> dict[Name, bool]:
        return self._chosen.get(parent, {})

    def set(self, path: Path, *, unfolded: bool) -> None:
        for length in range(1, len(path)):  # So that each listing on the way looks inside that child.
            self._chosen.setdefault(path[: length - 1], {})[path[length - 1]] = self.is_open(path[:length])
        self._chosen.setdefault(path[:-1], {})[path[-1]] = unfolded
        self.version += 1

    def to_depth(self, depth: int) -> None:
        """A depth of 0 is as at the start."""
        self.depth = max(1, depth)
        self.is_automatic = depth == 0
        self._chosen.clear()
        self.version += 1


class _Layout(NamedTuple):
    """Where a listing's unfolded children stand. Each list has an item for each of them."""

    indexes: list[int]  # Among all the children.
    inside_before: list[int]  # The rows inside the unfolded children before it. One more item has the total.

    def row_of(self, unfolded: int) -> int:
        """The row of an unfolded child, given its place among those."""
        return self.indexes[unfolded] + self.inside_before[unfolded]


class Listing(ABC):
    """Some sibling nodes, each followed by the rows inside it if it is unfolded.

    The first `count` have rows. Any others are folded behind the last of those.
    """

    def __init__(self, folds: Folds, parent: Path, count: int) -> None:
        self.folds = folds
        self.parent = parent
        self.count = count
        self.member_count = count  # Of the value's members, whether or not each has a row.
        self._nodes: dict[int, Node] = {}
        self._insides: dict[int, Listing] = {}

    @abstractmethod
    def make(self, index: int) -> Node: ...

    @abstractmethod
    def index(self, name: Name) -> int | None: ...

    @abstractmethod
    def unfold(self, node: Node) -> Listing: ...

    def heights_by_depth(self) -> list[int]:
        """The rows inside each child, where `Folds.depth` opens them."""
        return list(map(self._rows_inside, range(self.count)))

    def opened_by_name(self) -> Iterable[Name]:
        """The children that may be open or closed whatever the depth."""
        return self.folds.chosen(self.parent)

    def is_open(self, path: Path) -> bool:
        return self.folds.is_open(path)

    def __len__(self) -> int:
        return self.count + self._layout.inside_before[-1]

    def node(self, index: int) -> Node:
        if index not in self._nodes:
            self._nodes[index] = self.make(index)
        return self._nodes[index]

    def row(self, index: int) -> Node:
        indexes, inside_before = layout = self._layout
        # The unfolded children that begin at this row or above it.
        passed = bisect_right(range(len(indexes)), index, key=layout.row_of)
        if passed:
            nearest = passed - 1
            offset = index - layout.row_of(nearest)
            if offset == 0:
                return self.node(indexes[nearest])
            if offset <= inside_before[passed] - inside_before[nearest]:
                return self._inside(indexes[nearest]).row(offset - 1)
        return self.node(index - inside_before[passed])

    def find(self, path: Path) -> int | None:
        """The row of a path or, if that is folded away or gone, of its nearest ancestor here."""
        index = self.index(path[0])
        if index is None:
            return None
        index = min(index, self.count - 1)
        indexes, inside_before = self._layout
        before = bisect_left(indexes, index)
        is_open = before < len(indexes) and indexes[before] == index
        inner = self._inside(index).find(path[1:]) if is_open and len(path) > 1 else None
        return index + inside_before[before] + (0 if inner is None else inner + 1)

    @cached_property
    def _layout(self) -> _Layout:
        places = (self.index(name) for name in self.opened_by_name())
        named = {index: self._rows_inside(index) for index in places if index is not None and index < self.count}
        if len(self.parent) + 1 < self.folds.depth and (heights := self.heights_by_depth()):
            for index, height in named.items():
                heights[index] = height
            # There may be a million children, so there is no loop in Python over them.
            indexes = list(compress(count(), heights))
            inside_before = [0, *accumulate(filter(None, heights))]
        else:
            indexes = sorted(index for index, height in named.items() if height)
            inside_before = [0, *accumulate(named[index] for index in indexes)]
        return _Layout(indexes, inside_before)

    def _rows_inside(self, index: int) -> int:
        node = self.node(index)
        return len(self._inside(index)) if node.foldable and self.is_open(node.path) else 0

    def _inside(self, index: int) -> Listing:
        if index not in self._insides:
            self._insides[index] = self.unfold(self.node(index))
        return self._insides[index]


class ValueListing(Listing):
    """The members of a view, marked against its earlier self."""

    def __init__(self, folds: Folds, parent: Path, members: Members) -> None:
        self.members = members
        self._fold_index = len(members) - members.folded  # Where the row for the minor fields stands, if any.
        count = len(members)
        if members.folded:
            count = 1 + (len(members) if folds.is_open((*parent, Group.MINOR)) else self._fold_index)
        super().__init__(folds, parent, count)
        self.member_count = len(members)

    def make(self, index: int) -> Node:
        if index == self._fold_index:
            return Node((*self.parent, Group.MINOR), value=self.members.folded)
        is_minor = index > self._fold_index
        name, mark, value, old = self.members.at(index - 1 if is_minor else index)
        node = Node((*self.parent, name), mark, value, old, is_minor=is_minor)
        if (table := self.members.table) and not isinstance(name, Removed) and name in table.changed_cells:
            node.counts = [Count("~", len(table.changed_cells[name]), "cell")]
        return node

    def index(self, name: Name) -> int | None:
        if name is Group.MINOR:
            return self._fold_index if self.members.folded else None
        place = self.members.place(name)
        return place + 1 if place is not None and place >= self._fold_index else place

    def is_open(self, path: Path) -> bool:
        return path[-1] is not Group.MINOR and super().is_open(path)

    def unfold(self, node: Node) -> Listing:
        kind = RemovedListing if node.mark == "-" else type(self)
        return kind(self.folds, node.path, self.members.inside(node.value, node.old))

    def heights_by_depth(self) -> list[int]:
        heights = self.members.heights(self.folds.depth - len(self.parent) - 1)
        if self.members.folded:
            heights.insert(self._fold_index, 0)
            del heights[self.count :]
        return heights


class DamagedListing(ValueListing):
    """The inside of a damaged value: one row, which says so."""

    def __init__(self, folds: Folds, parent: Path, error: RecordingError) -> None:
        super().__init__(folds, parent, Members([None], ABSENT, lambda old, new: None))
        self._error = error

    def make(self, index: int) -> Node:
        return Node((*self.parent, index), value=self._error)


class RemovedListing(ValueListing):
    def make(self, index: int) -> Node:
        node = super().make(index)
        node.mark = "-"
        return node
