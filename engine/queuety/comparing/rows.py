"""How the rows of a list, a table or an array have changed."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress, count
from operator import is_not, ne
from typing import Any, Literal, NamedTuple

from queuety import words
from queuety.comparing.grids import ABSENT, CLASS, LISTS, VALUE, ColumnCells, Grid, grid_of, item_grid
from queuety.comparing.matching import UNMATCHED, common_ends, has_moves, unmatched_new, unmatched_old
from queuety.comparing.pairing import Pairing, find_renames, is_poor_match, pair_by_sorting, pair_rows
from queuety.comparing.sides import Sides
from queuety.values.families.arrays import is_installed
from queuety.values.families.tables import INDEX
from queuety.values.inert import Array, Table
from queuety.values.paths import Name

_LEAVES = frozenset({int, float, str})

GridOf = Callable[[Any], Grid | None]


class Count(NamedTuple):
    """So many things were added, removed or changed. A remark, such as "reordered", has no number."""

    mark: Literal["+", "-", "~"]
    number: int | None
    noun: str = ""


class Leniency(NamedTuple):
    """What is to count as no change: a new order of rows, and two cells that `are_close`."""

    unordered: bool = False
    are_close: Callable[[Any, Any], bool] | None = None


_STRICT = Leniency()


class Alignment:
    """Both sides' rows in one order: the new rows, with each removed row where it stood. These are its places."""

    def __init__(self, sources: Sequence[int], old_count: int) -> None:
        self.sources = sources
        self.added: Sequence[int] = []
        self.kept_old: Sequence[int] = sources
        self.kept_new: Sequence[int] = range(len(sources))
        if not isinstance(sources, range) and UNMATCHED in sources:
            self.added = unmatched_new(sources)
            self.kept_old = [source for source in sources if source != UNMATCHED]
            self.kept_new = [row for row, source in enumerate(sources) if source != UNMATCHED]
        self.reordered = not isinstance(sources, range) and has_moves(self.kept_old)
        removed = unmatched_old(sources, old_count) if len(self.kept_old) < old_count else []
        followers = self._followers(removed, old_count)
        order = sorted(range(len(removed)), key=followers.__getitem__)
        self.removed = [removed[each] for each in order]  # Old rows, in the order of their places.
        self._follower_rows = [followers[each] for each in order]
        self.removed_places = [row + earlier for earlier, row in enumerate(self._follower_rows)]

    @classmethod
    def by_position(cls, old_count: int, new_count: int) -> Alignment:
        return cls([row if row < old_count else UNMATCHED for row in range(new_count)], old_count)

    def __len__(self) -> int:
        return len(self.sources) + len(self.removed)

    @property
    def is_unmoved(self) -> bool:
        """Whether every row is where it was."""
        return not (self.added or self.removed or self.reordered)

    def rows_at(self, place: int) -> tuple[int | None, int | None]:
        """The old row and the new row at a place."""
        earlier = bisect_left(self.removed_places, place)
        if earlier < len(self.removed) and self.removed_places[earlier] == place:
            return self.removed[earlier], None
        source = self.sources[place - earlier]
        return None if source == UNMATCHED else source, place - earlier

    def place_of_new(self, row: int) -> int:
        return row + bisect_left(self._follower_rows, row + 1)

    def place_of_removed(self, row: int) -> int | None:
        return self._removed_places.get(row)

    def by_place(self, new: Sequence[Any], removed: Sequence[Any]) -> list[Any]:
        """Something for each new row, and for each of `removed`, as one list in the order of the places."""
        merged: list[Any] = []
        start = 0
        for stop, each in zip(self._follower_rows, removed, strict=True):
            merged += new[start:stop]
            merged.append(each)
            start = stop
        merged += new[start:]
        return merged

    @cached_property
    def _removed_places(self) -> dict[int, int]:
        return dict(zip(self.removed, self.removed_places, strict=True))

    def _followers(self, removed: list[int], old_count: int) -> list[int]:
        """For each removed row, the new row that it is shown before: the one after its old predecessor."""
        if not removed:
            return []
        kept_new = self.kept_new
        if self.reordered:
            kept_new = [kept_new[each] for each in sorted(range(len(kept_new)), key=self.kept_old.__getitem__)]
        kept_before = (row - earlier for earlier, row in enumerate(removed))
        return [kept_new[kept - 1] + 1 if kept else 0 for kept in kept_before]


class RowChanges:
    """Each part is worked out when it is first asked for. `key` is the column that the user wants rows matched by."""

    def __init__(
        self, old: Any, new: Any, key: Name | None = None, grid: GridOf = grid_of, leniency: Leniency = _STRICT
    ) -> None:
        self.old = old
        self.new = new
        self._key = key
        self._grid = grid
        self._leniency = leniency

    @cached_property
    def sides(self) -> Sides:
        """Both grids. A renamed column has its new name in both."""
        old, new = self._grids
        if self.renamed_columns:
            names = {source: name for name, source in self.renamed_columns.items()}
            old = replace(old, columns={names.get(name, name): cells for name, cells in old.columns.items()})
        return Sides(old, new)

    @cached_property
    def renamed_columns(self) -> dict[Name, Name]:
        """Each renamed column's old name, by its new one."""
        return find_renames(*self._grids)

    @cached_property
    def _grids(self) -> tuple[Grid, Grid]:
        old, new = self._grid(self.old), self._grid(self.new)
        assert old
        assert new
        if old.items is not None and new.items is not None and old.kind != new.kind:
            if not old.rows:
                old = _emptied(new)
            elif not new.rows:
                new = _emptied(old)
            else:
                old = item_grid(list(self.old))
                new = item_grid(list(self.new))
        return old, new

    @cached_property
    def alignment(self) -> Alignment:
        return Alignment(self._pairing.sources, _length(self.old))

    @property
    def matched_by(self) -> Name | None:
        return self._pairing.key

    @property
    def is_poorly_matched(self) -> bool:
        """Whether the rows were matched by content, and much of both sides was left over."""
        if self.matched_by is not None or self.sides.share_no_column:
            return False
        return is_poor_match(self.sides, len(self.alignment.kept_new))

    @property
    def is_reshaped(self) -> bool:
        """Whether the two have no column in common, so that no new row can be said to be an old one."""
        sides = self.sides
        return bool(sides.old.rows and sides.new.rows) and sides.share_no_column and not self.alignment.kept_new

    @cached_property
    def added_columns(self) -> list[Name]:
        return self._own_columns(self.sides.new, self.sides.old, self.alignment.kept_new)

    @cached_property
    def removed_columns(self) -> list[Name]:
        return self._own_columns(self.sides.old, self.sides.new, self.alignment.kept_old)

    @cached_property
    def retyped_columns(self) -> list[Name]:
        old, new = self.sides.old, self.sides.new
        if new.items is not None:
            return []
        return [name for name in self.sides.names if old.columns[name].dtype != new.columns[name].dtype]

    @cached_property
    def changed_cells(self) -> dict[Name, list[int]]:
        """For each column that has any, the new rows whose cell has changed. A field that some records gain is one."""
        sides = self.sides
        alignment = self.alignment
        pairing = self._pairing
        unread = [name for name in sides.names if name not in pairing.equal_columns]
        found_in = sides.changed_rows(unread, alignment.kept_old, alignment.kept_new)
        if pairing.edited:
            olds = [pairing.sources[row] for row in pairing.edited]
            found_in |= sides.changed_rows(pairing.equal_columns, olds, pairing.edited)
        found_in = self._beyond_tolerance(found_in, pairing.sources)
        changed = {name: found_in[name] for name in sides.names if name in found_in}
        for grid, other, rows, whole in (
            (sides.new, sides.old, alignment.kept_new, self.added_columns),
            (sides.old, sides.new, alignment.kept_old, self.removed_columns),
        ):
            for name in grid.columns:
                is_partial = grid.has_records and name not in other.columns and name not in whole
                if is_partial and (found := list(compress(alignment.kept_new, _has_field(grid, name, rows)))):
                    changed[name] = found
        return changed

    @cached_property
    def changed_rows(self) -> list[int]:
        return sorted(set().union(*self.changed_cells.values()))

    @cached_property
    def is_relabelled(self) -> bool:
        """Whether rows of a pandas table have other labels than they had."""
        if self.matched_by == INDEX or not self._has_labels:
            return False
        return bool(self.sides.changed_rows([INDEX], self.alignment.kept_old, self.alignment.kept_new))

    @property
    def is_reordered(self) -> bool:
        return self.alignment.reordered and not self._ignores_order

    @cached_property
    def counts(self) -> list[Count]:
        alignment = self.alignment
        new = self.sides.new
        is_flat = new.kind == "items" or (new.kind == "array" and len(self.new.shape) == 1)
        row = "item" if is_flat else "row"
        counts = [
            Count("-", len(alignment.removed), row),
            Count("+", len(alignment.added), row),
            Count("-", len(self.removed_columns), "column"),
            Count("+", len(self.added_columns), "column"),
            Count("~", len(self.renamed_columns), "renamed column"),
            Count("~", sum(map(len, self.changed_cells.values())), "item" if is_flat else "cell"),
            Count("~", 1 if self.retyped_columns and new.kind == "array" else len(self.retyped_columns), "type"),
        ]
        counts = [each for each in counts if each.number]
        if self.is_reshaped:
            counts = [each for each in counts if each.noun == "column"]
            counts.append(Count("~", None, f"{self.sides.old.rows:,} → {words.plural(new.rows, 'row')}"))
        if self.is_reordered:
            counts.append(Count("~", None, "reordered"))
        if self.is_relabelled:
            counts.append(Count("~", None, "new index"))
        self.sides.forget_keys()
        return counts

    @cached_property
    def _pairing(self) -> Pairing:
        if self._key is None and type(self.new) is list and _is_edited_in_place(self.old, self.new):
            return Pairing(range(len(self.new)))
        sides = self.sides
        if self._leniency != _STRICT and sides.old.rows == sides.new.rows and sides.names:
            # A search for the likeliest edits could miss the one pairing under which nothing differs.
            names = [*sides.names, INDEX] if self._has_labels else sides.names
            rows = range(sides.new.rows)
            sources = pair_by_sorting(sides, names) if self._ignores_order else rows
            if not self._beyond_tolerance(sides.changed_rows(names, sources, rows), sources):
                return Pairing(sources, equal_columns=sides.names)
        return pair_rows(sides, self._key)

    @cached_property
    def _ignores_order(self) -> bool:
        """Only rows may come in any order. That of an array, or of a list of single values, always counts."""
        grid = self.sides.new
        if not self._leniency.unordered or grid.kind == "array":
            return False
        return grid.kind != "items" or all(type(item) in LISTS for item in self.new)

    @cached_property
    def _has_labels(self) -> bool:
        """Whether either side has labels to compare. Unnamed whole numbers only tell of an earlier order."""
        indexes = [grid.index for grid in (self.sides.old, self.sides.new) if isinstance(grid.index, ColumnCells)]
        return any(not self._ignores_order or index.column.name or index.dtype != "int64" for index in indexes)

    def _beyond_tolerance(self, changed: dict[Name, list[int]], sources: Sequence[int]) -> dict[Name, list[int]]:
        are_close = self._leniency.are_close
        if are_close is None:
            return changed
        beyond = {}
        for name, rows in changed.items():
            old, new = (grid.cells(name).unmasked().values for grid in (self.sides.old, self.sides.new))
            if far := [row for row in rows if not are_close(old[sources[row]], new[row])]:
                beyond[name] = far
        return beyond

    def _own_columns(self, grid: Grid, other: Grid, kept: Sequence[int]) -> list[Name]:
        """The columns that only `grid` has. In a list, that is a field which all of the rows that stay have."""
        names = [name for name in grid.columns if name not in other.columns and name != CLASS]
        if grid.items is None or self.is_reshaped:
            return names
        return [name for name in names if len(kept) > 1 and all(_has_field(grid, name, kept))]


def row_changes(
    old: Any, new: Any, key: Name | None = None, grid: GridOf = grid_of, leniency: Leniency = _STRICT
) -> RowChanges | None:
    """None means that the two views cannot be compared row by row. `grid` may give a grid that it has kept."""
    if type(old) is not type(new):
        return None
    if isinstance(new, Table):
        comparable = old.type == new.type and is_installed("pyarrow")
    elif isinstance(new, Array):
        comparable = len(old.shape) == len(new.shape) and bool(grid_of(old) and grid_of(new))
    else:
        comparable = type(new) in LISTS
    return RowChanges(old, new, key, grid, leniency) if comparable else None


def _is_edited_in_place(old: list[Any], new: list[Any]) -> bool:
    """Whether all items but one are the very same objects, or equal leaves. This spares a long list its keys."""
    if len(old) != len(new):
        return False
    if new and type(new[0]) in _LEAVES:
        with suppress(ArithmeticError):  # A signalling NaN refuses to be compared.
            edited = next(compress(count(), map(ne, old, new)), len(new) - 1)
            mended = old.copy()
            mended[edited] = new[edited]
            return mended == new
    return sum(common_ends(old, new, is_not)) >= len(new) - 1


def _has_field(grid: Grid, name: Name, rows: Sequence[int]) -> list[bool]:
    return [cell is not ABSENT for cell in grid.columns[name].take(rows)]


def _emptied(grid: Grid) -> Grid:
    """A grid with the same columns and no rows."""
    no_cells = item_grid([]).columns[VALUE]
    return Grid(grid.kind, 0, dict.fromkeys(grid.columns, no_cells), [])


def _length(view: Any) -> int:
    if isinstance(view, Table):
        return view.rows
    return view.shape[0] if isinstance(view, Array) else len(view)
