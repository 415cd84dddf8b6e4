"""The state after a frame, as a tree. Keys stand in the order of their first appearance, so none jumps."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from queuety import QueuetyError, RecordingError, values
from queuety.comparing import Count
from queuety.recording import Snapshot
from queuety.records import LiveKey
from queuety.values import Value
from queuety_tui.common.masking import Masking
from queuety_tui.common.members import Members
from queuety_tui.common.positions import holds
from queuety_tui.session.decoded_values import ChangedValue, DecodedValues
from queuety_tui.ui.state.auto_unfold import AutoUnfolded
from queuety_tui.ui.state.listing import DamagedListing, Folds, Group, Listing, Name, Node, Path, ValueListing

_SHORT = 40  # Characters of a value that need not unfold, however narrow the pane.
SMALL_BYTES = 200_000  # A larger value is not decoded just to draw its row.
_UNASKED_TEXT_BYTES = 32_000_000  # More would take seconds, and many times as much memory.
_UNASKED_BYTES = 80_000_000  # Comparing two tables takes several times the memory of both.


class TreeMemory:
    """What the tree keeps from frame to frame: the user's folds, the values, and the rows of unfolded values."""

    def __init__(self, masking: Masking) -> None:
        self.folds = Folds()
        self.decoded = DecodedValues(masking)
        self._generation = self.decoded.generation
        self._cached_listing = lru_cache(maxsize=16)(self._make_listing)

    def listing(self, change: ChangedValue) -> Listing:
        return self._cached_listing(change, (self.folds.version, self.decoded.masking.version))

    def drop_outdated_listings(self) -> None:
        if self._generation != self.decoded.generation:
            self._generation = self.decoded.generation
            self._cached_listing.cache_clear()

    def _make_listing(self, change: ChangedValue, version: object) -> Listing:
        try:
            return ValueListing(self.folds, (change.key,), self.decoded.members(change))
        except RecordingError as error:
            return DamagedListing(self.folds, (change.key,), error)


class Tree:
    """`merged` shows the frame after its merge and before its prune.

    The values that the step wrote unfold by themselves to fill `room`, a size in cells.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        memory: TreeMemory,
        *,
        merged: bool = False,
        room: tuple[int, int] = (0, 0),
        shows_pruning: bool = True,
    ) -> None:
        self.snapshot = snapshot
        memory.drop_outdated_listings()
        self._memory = memory
        self.decoded = memory.decoded
        self.merged = merged
        self.shows_pruning = shows_pruning
        self._has_reserved = shows_pruning and not snapshot.spec.is_script
        self.folds = memory.folds
        self._timeline = timeline = snapshot.timeline
        record = snapshot.record
        self._seen = timeline.seen(record.number)
        # The ranks, in `timeline.order`, of the keys that are present or that went in this very frame.
        self._ranks: Sequence[int] = range(self._seen)
        if not timeline.nothing_removed(record.number):
            shown = [*snapshot.keys(), *record.pruned, *record.deleted]
            self._ranks = sorted({timeline.rank[key] for key in shown if key in timeline.rank})
        self.auto_unfolded: dict[Name, AutoUnfolded] = {}
        self._keys = _Keys(self, len(self._ranks), self._shown_key, self._shown_place)
        if self.folds.is_automatic and self._unfold_automatically(*room):
            self._keys = _Keys(self, len(self._ranks), self._shown_key, self._shown_place)
        self.auto_unfolded_paths = {path for listing in self.auto_unfolded.values() for path in listing.paths()}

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

    def is_open(self, path: Path) -> bool:
        return path in self.auto_unfolded_paths or (path[0] not in self.auto_unfolded and self.folds.is_open(path))

    def node_at(self, path: Path) -> Node | None:
        """The row of a path, folded away or not. None means that the path leads nowhere at this frame."""
        group = self.group_of(path[0])
        if group is None and self._shown_place(path[0]) is None:
            return None
        if group is Group.RESERVED:
            listing = self._reserved_listing()
        else:  # A listing of this one key, which unfolds in full.
            listing = _Keys(self, 1, lambda _: str(path[0]), lambda _: 0, may_auto_unfold=False)
        node = None
        for name in path:
            if node is not None:
                listing = listing.unfold(node)
            if (index := listing.index(name)) is None:
                return None
            node = listing.node(index)
            if len(node.path) < len(path) and not node.foldable:
                return None
        assert node
        return replace(node, group=group) if group else self._inherit(node)

    def listing(self, node: Node) -> Listing:
        """All that is inside a top-level key."""
        return self._memory.listing(self.change_of(node))

    def change_of(self, node: Node) -> ChangedValue:
        """A top-level key's value before this frame and after it. The two are the same if it did not change."""
        assert node.stored
        old = node.old_stored if node.old_stored and not self.is_gone(node.old_stored) else node.stored
        return ChangedValue(self._timeline.recording, str(node.path[0]), old, node.stored)

    def is_gone(self, stored: Value | None) -> bool:
        """Whether it is a value that a run without history has deleted."""
        return stored is not None and not self._timeline.recording.values.has(stored)

    def counts(self, node: Node) -> list[Count] | None:
        """How much has changed inside a row. None means that it is too large to say at once."""
        if self.is_gone(node.stored) or self.is_gone(node.old_stored):
            return []
        if node.stored:
            change = self.change_of(node)
            return self.decoded.count_changes(change) if is_small(node) else self.decoded.known_counts(change)
        if (
            node.counts is None
            and is_small(node)
            and not isinstance(node.value, values.Table | values.Column | values.Array)
        ):
            node.counts = self.decoded.matcher.counts(str(node.path[0]), node.old, node.value)
        return node.counts

    def uncounted(self, most: int) -> list[Node]:
        """The first few changed keys whose counts are worth working out in the background."""
        nodes = map(self.key_node, self.snapshot.record.changed[:most])
        return [
            node
            for node in nodes
            if node.stored
            and node.old_stored
            and node.foldable
            and not is_small(node)
            and is_worth_reading(node.stored)
            and is_worth_reading(node.old_stored)
            and (node.stored.binary_size or not self.folds.is_open(node.path))
            and self.counts(node) is None
        ]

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
            if (node := self.node_at(path[: length + 1])) and node.is_minor:
                self.folds.set((*path[:length], Group.MINOR), unfolded=True)

    def keys(self) -> Iterator[str]:
        """Every key, in the order of the rows. The engine's are left out."""
        yield from map(self._shown_key, range(len(self._ranks)))
        yield from map(self._earlier_key, range(self._seen - len(self._ranks)))

    def value(self, node: Node) -> Any:
        """The node's value, which is shared and must not be changed."""
        if isinstance(node.value, RecordingError):
            raise node.value
        return (
            self.decoded.view(self._timeline.recording, str(node.path[0]), node.stored) if node.stored else node.value
        )

    def is_slow_to_read(self, node: Node) -> bool:
        """Whether `value` would take so long that it should be called in the background."""
        if node.stored is None:
            return False
        return self.decoded.is_slow_to_view(self._timeline.recording, str(node.path[0]), node.stored)

    def old_value(self, node: Node) -> Any:
        if node.old_stored:
            return self.decoded.view(self._timeline.recording, str(node.path[0]), node.old_stored)
        return node.old

    @cached_property
    def reserved(self) -> dict[str, Any]:
        return self.snapshot.reserved() if self._has_reserved else {}

    def key_node(self, key: str) -> Node:
        """The row of a top-level key that has appeared by now."""
        record = self.snapshot.record
        timeline = self._timeline
        live_key = self.snapshot.live_key(key) or self._last_live_key(key)
        node = Node((key,), stored=live_key.value, size=live_key.value.size)
        before = timeline.find(key, record.number - 1)
        if self._shown_place(key) is None:
            return node
        if self.snapshot.live_key(key) is None and not self.merged:
            node.mark = "-"
        elif not isinstance(before, LiveKey):
            node.mark = "+"
        elif key in record.written and holds(record.changed, key):
            node.mark = "~"
            node.old_stored = before.value
        return node

    def _last_live_key(self, key: str) -> LiveKey:
        if pruned_key := self.snapshot.pruned_key(key):
            return pruned_key.live_key
        life = self._timeline.lifetimes.last_life(key, self.snapshot.record.number)  # A step or an edit deleted it.
        assert life
        last = life.state_at(life.stop)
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
        if not self._has_reserved:  # The pane always needs a row.
            return groups if self._seen else [(Group.NOTHING, 0, None)]
        is_open = self.folds.is_open((Group.RESERVED,))
        reserved = self._reserved_listing() if is_open else None
        return [*groups, (Group.RESERVED, self._reserved_count(), reserved)]

    def _reserved_listing(self) -> Listing:
        return ValueListing(self.folds, (), Members(self.reserved, self.reserved, self.decoded.line_up("")))

    def _unfold_automatically(self, width: int, height: int) -> bool:
        """Share the spare rows among the keys that this step wrote, the smallest first. Say whether any got some."""
        room = height - len(self) if height > len(self._ranks) else 0
        record = self.snapshot.record
        keys = [*record.changed, *record.added] if room > 0 else []
        try:
            nodes = [node for node in map(self.key_node, keys) if self._is_worth_unfolding(node, width)]
            for position, node in enumerate(sorted(nodes, key=lambda node: node.size or 0)):
                share = min(room, max(2, room // (len(nodes) - position)))
                if listing := AutoUnfolded(self.listing(node), share, is_new=node.mark == "+"):
                    self.auto_unfolded[node.path[0]] = listing
                    room -= len(listing)
        except QueuetyError:  # The value is damaged, and its own row says so.
            pass
        return bool(self.auto_unfolded)

    def _is_worth_unfolding(self, node: Node, width: int) -> bool:
        """One that is short enough to be written out in its own row does not."""
        if not node.foldable or node.mark not in "+~" or node.path[0] in self.folds.chosen(()):
            return False
        if is_small(node):
            value = self.value(node)
            fits = max(_SHORT, width // 2)
            return isinstance(value, values.Table) or len(values.preview(value, _SHORT + width)) > fits
        if not all(stored and is_worth_reading(stored) for stored in (node.stored, node.old_stored)):
            return False
        return node.mark == "~" and self.counts(node) is not None and isinstance(self.value(node), values.Table)

    def _reserved_count(self) -> int:
        """Counted without being made, since `_steps` is as long as the workflow."""
        spec = self.snapshot.spec
        if self.snapshot.record.details.imported:
            return len(self.reserved)
        count = len(spec.reserved) + 1  # The one is `_steps`.
        return count if self.snapshot.pruning.window is None else count + 2  # `_prune_state_after` and `_step_outputs`.

    def _shown_key(self, index: int) -> str:
        return self._timeline.order[self._ranks[index]]

    def _shown_place(self, name: Name) -> int | None:
        rank = self._timeline.rank.get(name, -1) if isinstance(name, str) else -1
        index = bisect_left(self._ranks, rank)
        return index if index < len(self._ranks) and self._ranks[index] == rank else None

    def _earlier_key(self, index: int) -> str:
        # A shown key's rank, less its index among the shown, is the number of earlier keys that come before it.
        shown_before = bisect_right(range(len(self._ranks)), index, key=lambda shown: self._ranks[shown] - shown)
        return self._timeline.order[index + shown_before]

    def _earlier_place(self, name: Name) -> int | None:
        rank = self._timeline.rank.get(name, self._seen) if isinstance(name, str) else self._seen
        if rank >= self._seen or self._shown_place(name) is not None:
            return None
        return rank - bisect_left(self._ranks, rank)


class _Keys(Listing):
    """Top-level keys. Their values are decoded only if they are unfolded."""

    def __init__(
        self,
        tree: Tree,
        count: int,
        key: Callable[[int], str],
        index: Callable[[Name], int | None],
        *,
        may_auto_unfold: bool = True,
    ) -> None:
        super().__init__(tree.folds, (), count)
        self._auto_unfolded = tree.auto_unfolded if may_auto_unfold else {}
        self._tree = tree
        self._key = key
        self._place = index

    def make(self, index: int) -> Node:
        return self._tree.key_node(self._key(index))

    def index(self, name: Name) -> int | None:
        return self._place(name)

    def unfold(self, node: Node) -> Listing:
        return self._auto_unfolded.get(node.path[0]) or self._tree.listing(node)

    def opened_by_name(self) -> Iterable[Name]:
        return [*super().opened_by_name(), *self._auto_unfolded]

    def is_open(self, path: Path) -> bool:
        return path[0] in self._auto_unfolded or super().is_open(path)


def is_small(node: Node) -> bool:
    """Whether both its value and its old one can be read without delay."""
    return max(node.size or 0, node.old_stored.size if node.old_stored else 0) <= SMALL_BYTES


def is_worth_reading(stored: Value) -> bool:
    """Whether a value may be read in the background, when the user has not asked for it."""
    return stored.text_size <= _UNASKED_TEXT_BYTES and stored.size <= _UNASKED_BYTES
