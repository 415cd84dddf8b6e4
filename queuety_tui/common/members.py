"""The members of a view, each beside its earlier self. A removed one stands where it stood."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count
from operator import is_not
from typing import Any, Literal

from queuety import comparing, values
from queuety.caching import Cache
from queuety.comparing import ABSENT, Alignment, Grid, RowChanges
from queuety.values import Name
from queuety_tui.common.conversations import Conversation, is_conversation

Mark = Literal[" ", "+", "~", "-"]
LineUp = Callable[[Any, Any], RowChanges | None]  # Takes the old view and the new.
_LEAVES = frozenset({str, int, float, bool, type(None)})

_REMEMBERED = 3
_FEW_ITEMS = 100  # A shorter list is lined up afresh each time.


@dataclass(frozen=True)
class Removed:
    """Names a list's item by the index that it had, which may now be another item's."""

    index: int


class Members:
    """A view of another type than `value` counts as empty. `table` has the changes of the table of a column.

    An object's private or empty fields come last, unless they changed. `folded` says how many one row may stand for.
    """

    def __init__(self, value: Any, old: Any, line_up: LineUp, table: RowChanges | None = None) -> None:
        self._line_up = line_up
        self._holds_cells = isinstance(value, values.Column)
        self._new: Any = values.members(value) or ()
        self._old: Any = self._new
        if old is not value:
            self._old = values.members(old) if comparing.are_alike(old, value) else None
        self.table = line_up(old, value) if isinstance(value, values.Table) and old is not value else None
        self.alignment: Alignment | None = None
        self.folded = 0
        self._names: Sequence[Any] | None = None
        if isinstance(self._new, Mapping) or isinstance(self._old, Mapping):
            self._new = self._new or {}
            self._old = self._old or {}
            self._names = list(self._new if self._old is self._new else {**self._new, **self._old})
            if isinstance(value, values.Table) and value.index is None and values.INDEX in self._old:
                self._names = [name for name in self._names if name != values.INDEX]  # It would pass for a column.
            if minor := values.minor_fields(value):
                self._put_last(minor)
        elif self._old is self._new:
            self.alignment = Alignment(range(len(self._new)), len(self._new))
        elif self._old and (rows := table or line_up(old, value)):
            self.alignment = rows.alignment
        else:
            self.alignment = Alignment.by_position(len(self._old or ()), len(self._new))

    def __len__(self) -> int:
        return len(self._names or ()) if self.alignment is None else len(self.alignment)

    def at(self, place: int) -> tuple[values.Name | Removed, Mark, Any, Any]:
        """A member's name, mark, value and old value. A removed member's value is its last."""
        name, value, old = self._pair(place)
        if value is ABSENT:
            return name, "-", old, old
        if self.table and name == values.INDEX:
            return name, "~" if self.table.is_relabelled else " ", value, old
        if old is ABSENT:
            return name, "+", value, old
        if self.table:
            has_changed = name in self.table.changed_cells or name in self.table.retyped_columns
            return name, "~" if has_changed else " ", value, old
        return (name, " ", value, value) if values.equal(value, old) else (name, "~", value, old)

    def place(self, name: Any) -> int | None:
        if self.alignment is None:
            return self._places.get(name)
        if isinstance(name, Removed):
            return self.alignment.place_of_removed(name.index)
        return self.alignment.place_of_new(name) if isinstance(name, int) and name < len(self._new) else None

    def inside(self, value: Any, old: Any) -> Members:
        """The members of one of these members."""
        return Members(value, old, self._line_up, self.table)

    def heights(self, levels: int) -> list[int]:
        """The rows inside each member, when it is unfolded by that many levels. This is a long list's whole cost."""
        if self._holds_cells:  # Counting inside them would turn a whole column into Python values.
            return []
        shown, olds = self._all_pairs()
        kinds = set(map(type, shown))
        if kinds <= _LEAVES:
            return [0] * len(shown)
        if kinds == {dict} and levels == 1:
            heights = list(map(len, shown))
            for place in compress(count(), map(is_not, shown, olds)):
                if heights[place] and type(olds[place]) is dict:
                    heights[place] = len(shown[place] | olds[place])
            return heights
        return [self._height(value, old, levels) for value, old in zip(shown, olds, strict=True)]

    def _height(self, value: Any, old: Any, levels: int) -> int:
        if type(value) in _LEAVES or not values.unfolds(value):
            return 0
        if not self.table and type(value) is not dict and values.equal(value, old):
            old = value
        members = self.inside(value, old)
        shown = len(members) - members.folded
        inner = sum(members.heights(levels - 1)[:shown]) if levels > 1 else 0
        return shown + inner + (1 if members.folded else 0)

    def _put_last(self, minor: Sequence[values.Name]) -> None:
        last = dict.fromkeys(
            name for name in minor if not self._old or values.equal(self._new[name], self._old.get(name, ABSENT))
        )
        self._names = [*(name for name in self._names or () if name not in last), *last]
        self.folded = len(last) if len(last) > 1 else 0  # One field takes no more room than its stand-in.

    def _pair(self, place: int) -> tuple[Any, Any, Any]:
        if self.alignment is None:
            name = (self._names or ())[place]
            return name, self._new.get(name, ABSENT), self._old.get(name, ABSENT)
        source, row = self.alignment.rows_at(place)
        old = ABSENT if source is None else self._old[source]
        return (Removed(source or 0), ABSENT, old) if row is None else (row, self._new[row], old)

    def _all_pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        """What each place shows, and what it had before."""
        if self.alignment is not None and self.alignment.is_unmoved:
            return self._new, self._old
        pairs = list(map(self._pair, range(len(self))))
        return [old if value is ABSENT else value for _, value, old in pairs], [old for _, _, old in pairs]

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {name: place for place, name in enumerate(self._names or ())}


class Matcher:
    """A topic is what the views belong to, such as a top-level key. The user can choose a key column for each."""

    def __init__(self) -> None:
        self.chosen: dict[str, Name | None] = {}
        # Each entry holds its views, so that no id is used again.
        self._recent: Cache[tuple[int, int, Name | None], RowChanges] = Cache(_REMEMBERED)
        self._grids: Cache[int, tuple[Any, Grid | None]] = Cache(_REMEMBERED)
        self._conversations: Cache[int, tuple[Any, Conversation]] = Cache(_REMEMBERED)

    def rows(self, topic: str, old: Any, new: Any) -> RowChanges | None:
        key = self.chosen.get(topic)
        identity = (id(old), id(new), key)
        rows = self._recent.get(identity) or comparing.row_changes(old, new, key, self.grid)
        if rows and not (type(new) is list and len(old) + len(new) < _FEW_ITEMS):
            self._recent.put(identity, rows)
        return rows

    def grid(self, view: Any) -> Grid | None:
        """Finding the columns of a million records takes a while, so the last few answers are kept."""
        if type(view) is list and len(view) < _FEW_ITEMS:
            return comparing.grid_of(view)
        return self._grids.get_or_make(id(view), lambda: (view, comparing.grid_of(view)))[1]

    def conversation(self, view: Any) -> Conversation | None:
        """None means that the view is no conversation. A row is drawn often, so the last few answers are kept."""
        if not is_conversation(view):
            return None
        return self._conversations.get_or_make(id(view), lambda: (view, Conversation(view)))[1]

    def counts(self, topic: str, old: Any, new: Any) -> list[comparing.Count]:
        if rows := self.rows(topic, old, new):
            return rows.counts
        return comparing.count_changes(old, new, comparing.Rules(key=self.chosen.get(topic)))
