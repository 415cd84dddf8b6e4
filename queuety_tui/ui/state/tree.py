"""The state after a frame, as a tree. Keys stand in the order of their first appearance, so none jumps."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from queuety import RecordingError
from queuety.recording import Recording, Snapshot
from queuety.records import LiveKey
from queuety.values import Value
from queuety_tui.ui.state.listing import Folds, Group, Listing, Name, Node, Path, ValueListing


class TreeMemory:
    """What outlives a frame: the folds, and the values that were decoded to draw them."""

    def __init__(self) -> None:
        self.folds = Folds()
        self.decode = lru_cache(maxsize=16)(self._decode)
        self.listing = lru_cache(maxsize=16)(self._listing)

    def _decode(self, recording: Recording, stored: Value) -> Any:
        return recording.values.view(stored)

    def _listing(self, recording: Recording, path: Path, stored: Value, old: Value, version: int) -> Listing:
        try:
            value = self.decode(recording, stored)
            return ValueListing(self.folds, path, value, value if old == stored else self.decode(recording, old))
        except RecordingError as error:
            return _Unreadable(self.folds, path, error)


class Tree:
    """`merged` shows the frame after its merge and before its prune."""

    def __init__(self, snapshot: Snapshot, memory: TreeMemory, *, merged: bool = False) -> None:
        self.snapshot = snapshot
        self.memory = memory
        self.merged = merged
        self.folds = memory.folds
        self._timeline = timeline = snapshot.timeline
        record = snapshot.record
        self._seen = timeline.seen(record.number)
        # The ranks, in `timeline.order`, of the keys that are present or that went in this very frame.
        self._ranks: Sequence[int] = range(self._seen)
        if not timeline.nothing_removed(record.number):
            shown = [*snapshot.keys(), *record.pruned, *record.deleted]
            self._ranks = sorted({timeline.rank[key] for key in shown if key in timeline.rank})
        self._keys = _Keys(self, len(self._ranks), self._shown_key, self._shown_place)

    def __len__(self) -> int:
        return len(self._keys) + sum(1 + len(inside or ()) for _, _, inside in self._groups)

    def row(self, index: int) -> Node:
        if index < len(self._keys):
            return self._inherit(self._keys.row(index))
        index -= len(self._keys)
        for group, count, inside in self._groups:
            if index == 0:
                return Node((group,), value=count)
            if inside is not None and index <= len(inside):
                return replace(inside.row(index - 1), group=group)
            index -= 1 + len(inside or ())
        raise IndexError(index)

    def find(self, path: Path) -> int | None:
        """The row of a path, or of the nearest thing that holds it."""
        if (row := self._keys.find(path)) is not None:
            return row
        start = len(self._keys)
        for group, _, inside in self._groups:
            if path[0] == group or self.group_of(path[0]) == group:
                row = None if inside is None else inside.find(path)
                return start if row is None else start + 1 + row
            start += 1 + len(inside or ())
        return None

    def group_of(self, name: Name) -> Group | None:
        if not isinstance(name, str) or self._shown_place(name) is not None:
            return None
        if self._earlier_place(name) is not None:
            return Group.EARLIER
        return Group.RESERVED if name.startswith("_") and name in self.reserved else None

    def reveal(self, path: Path) -> None:
        """Unfold whatever holds a path. It takes a new tree to show that."""
        if group := self.group_of(path[0]):
            self.folds.set((group,), unfolded=True)
        for length in range(1, len(path)):
            self.folds.set(path[:length], unfolded=True)

    def keys(self) -> Iterator[str]:
        """Every key, in the order of the rows. The engine's are left out."""
        yield from map(self._shown_key, range(len(self._ranks)))
        yield from map(self._earlier_key, range(self._seen - len(self._ranks)))

    def value(self, node: Node) -> Any:
        """The node's value, which is shared and must not be changed."""
        if isinstance(node.value, RecordingError):
            raise node.value
        return self.memory.decode(self._timeline.recording, node.stored) if node.stored else node.value

    def old_value(self, node: Node) -> Any:
        return self.memory.decode(self._timeline.recording, node.old_stored) if node.old_stored else node.old

    @cached_property
    def reserved(self) -> dict[str, Any]:
        return self.snapshot.reserved()

    def key_node(self, key: str) -> Node:
        """The row of a top-level key that has appeared by now."""
        record, timeline = self.snapshot.record, self._timeline
        live_key = self.snapshot.live_key(key) or self._last_live_key(key)
        node = Node((key,), stored=live_key.value, size=live_key.value.size)
        before = timeline.find(key, record.number - 1)
        if self._shown_place(key) is None:
            return node
        if self.snapshot.live_key(key) is None and not self.merged:
            node.mark = "-"
        elif not isinstance(before, LiveKey):
            node.mark = "+"
        elif key in record.written and _holds(record.changed, key):
            node.mark, node.old_stored = "~", before.value
        return node

    def _last_live_key(self, key: str) -> LiveKey:
        if pruned_key := self.snapshot.pruned_key(key):
            return pruned_key.live_key
        changes = self._timeline.changes[key]  # A step or an edit deleted it.
        found = (found for number, found in reversed(changes) if found and number <= self.snapshot.record.number)
        last = next(found)
        return last if isinstance(last, LiveKey) else last.live_key

    def _inherit(self, node: Node) -> Node:
        """What is inside an added or a pruned key is added or pruned too."""
        if len(node.path) > 1:
            index = self._shown_place(node.path[0])
            assert index is not None
            if (mark := self._keys.node(index).mark) in "+-":
                return replace(node, mark=mark)
        return node

    @cached_property
    def _groups(self) -> list[tuple[Group, int, Listing | None]]:
        """Each group, how many keys it has, and its rows if it is unfolded."""
        groups: list[tuple[Group, int, Listing | None]] = []
        if count := self._seen - len(self._ranks):
            earlier = _Keys(self, count, self._earlier_key, self._earlier_place)
            groups.append((Group.EARLIER, count, earlier if self.folds.is_open((Group.EARLIER,)) else None))
        is_open = self.folds.is_open((Group.RESERVED,))
        reserved = ValueListing(self.folds, (), self.reserved, self.reserved) if is_open else None
        return [*groups, (Group.RESERVED, self._reserved_count(), reserved)]

    def _reserved_count(self) -> int:
        """Counted without being made, since `_steps` is as long as the workflow."""
        spec = self.snapshot.spec
        if self.snapshot.record.details.imported:
            return len(self.reserved)
        return len(spec.reserved) + 1 + 2 * (self.snapshot.pruning.window is not None)

    def _shown_key(self, index: int) -> str:
        return self._timeline.order[self._ranks[index]]

    def _shown_place(self, name: Name) -> int | None:
        rank = self._timeline.rank.get(name, -1) if isinstance(name, str) else -1
        index = bisect_left(self._ranks, rank)
        return index if index < len(self._ranks) and self._ranks[index] == rank else None

    def _earlier_key(self, index: int) -> str:
        shown_before = bisect_right(range(len(self._ranks)), index, key=lambda shown: self._ranks[shown] - shown)
        return self._timeline.order[index + shown_before]

    def _earlier_place(self, name: Name) -> int | None:
        rank = self._timeline.rank.get(name, self._seen) if isinstance(name, str) else self._seen
        if rank >= self._seen or self._shown_place(name) is not None:
            return None
        return rank - bisect_left(self._ranks, rank)


class _Keys(Listing):
    """Top-level keys. Their values are decoded only if they are unfolded."""

    def __init__(self, tree: Tree, count: int, key: Callable[[int], str], index: Callable[[Name], int | None]) -> None:
        super().__init__(tree.folds, (), count)
        self._tree = tree
        self._key = key
        self._place = index

    def make(self, index: int) -> Node:
        return self._tree.key_node(self._key(index))

    def index(self, name: Name) -> int | None:
        return self._place(name)

    def unfold(self, node: Node) -> Listing:
        assert node.stored
        recording = self._tree.snapshot.timeline.recording
        return self._tree.memory.listing(
            recording, node.path, node.stored, node.old_stored or node.stored, self.folds.version
        )


class _Unreadable(ValueListing):
    """The inside of a damaged value: one row, which says so."""

    def __init__(self, folds: Folds, parent: Path, error: RecordingError) -> None:
        super().__init__(folds, parent, [None], [None])
        self._error = error

    def make(self, index: int) -> Node:
        return Node((*self.parent, index), value=self._error)


def _holds(names: Sequence[str], name: str) -> bool:
    """Whether a sorted list has a name."""
    index = bisect_left(names, name)
    return index < len(names) and names[index] == name
