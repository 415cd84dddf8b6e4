"""A value that has unfolded by itself, just far enough to show what the step did to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from queuety import values
from queuety_tui.ui.state.listing import Group, Listing, Name, Node, Path

_MOST_MEMBERS = 2_000  # More than these are not looked through.
_LEAST_ROOM = 2


class AutoUnfolded(Listing):
    """As many of a listing's changed members as fit the room, and a row that stands for all the others.

    Where the value is new, every member counts as changed.
    """

    def __init__(self, full: Listing, room: int, *, is_new: bool) -> None:
        self._full = full
        self._shown: list[int] = []
        self._inner: dict[Name, AutoUnfolded] = {}
        self._rest = Group.UNCHANGED
        if room >= _LEAST_ROOM and (is_new or full.count <= _MOST_MEMBERS):
            self._choose(room, is_new=is_new)
        count = len(self._shown)
        if 0 < count < full.count:
            count += 1  # The row that stands for the others.
        super().__init__(full.folds, full.parent, count)
        if self._rest is Group.UNCHANGED:
            self._unfold_deeper(room - self.count)

    def paths(self) -> Iterator[Path]:
        """Its own path, and those of the values that unfolded inside it."""
        yield self.parent
        for inner in self._inner.values():
            yield from inner.paths()

    def make(self, index: int) -> Node:
        if index < len(self._shown):
            return self._full.node(self._shown[index])
        hidden = self._full.member_count - len(self._shown)
        labels = self._full.index(values.INDEX)
        if labels is not None and labels not in self._shown:  # A table's index is not one of its columns.
            hidden -= 1
        return Node((*self.parent, self._rest), value=hidden)

    def index(self, name: Name) -> int | None:
        if name is self._rest:
            return len(self._shown) if len(self._shown) < self.count else None
        place = self._full.index(name)
        return self._shown.index(place) if place is not None and place in self._shown else None

    def unfold(self, node: Node) -> Listing:
        return self._inner[node.path[-1]]

    def opened_by_name(self) -> Iterable[Name]:
        return self._inner

    def is_open(self, path: Path) -> bool:
        return path[-1] in self._inner

    def _choose(self, room: int, *, is_new: bool) -> None:
        full = self._full
        changed = (index for index in range(full.count) if is_new or full.node(index).mark != " ")
        self._shown = list(islice(changed, room + 1))
        if len(self._shown) >= room and full.count > room:
            self._shown = self._shown[: room - 1]
            self._rest = Group.MORE
        elif self._shown and full.count - len(self._shown) == 1:  # That member takes no more room than its stand-in.
            self._shown = list(range(full.count))

    def _unfold_deeper(self, room: int) -> None:
        nodes = [node for node in map(self._full.node, self._shown) if node.mark == "~" and node.foldable]
        for node in nodes:
            if _hides_changes(node) and (
                inner := AutoUnfolded(self._full.unfold(node), room // len(nodes), is_new=False)
            ):
                self._inner[node.path[-1]] = inner


def _hides_changes(node: Node) -> bool:
    """A record's own row says what changed in its fields, and a column's cells belong in the table viewer."""
    members = values.members(node.value)
    if isinstance(node.value, values.Column) or members is None:
        return False
    return not isinstance(members, Mapping) or any(map(values.unfolds, members.values()))
