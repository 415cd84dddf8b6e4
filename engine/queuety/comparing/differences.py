"""Where two views differ, by path."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple

from queuety.comparing.grids import ABSENT, LISTS, ORM_STATE, VALUE, Grid
from queuety.comparing.rows import Count, Leniency, RowChanges, row_changes
from queuety.values.equality import equal
from queuety.values.families.tables import INDEX
from queuety.values.inert import Array, Column, Scalar, Table, Verbatim
from queuety.values.paths import Label, Name, Path
from queuety.values.spelling import members, type_name

EVERY = Label("*")  # In `rows[*].price`, it stands for every row that both sides have.
MARKS: dict[str, Literal["+", "-", "~"]] = {
    "added": "+",
    "removed": "-",
    "changed": "~",
    "reordered": "~",
    "renamed": "~",
}
_COLUMNS = Label("columns")


class Difference(NamedTuple):
    """`old` is None where the kind is `added`, and `new` where it is `removed`.

    A removed item's index is its old one, and every other index is a new one. Where the kind is `reordered`,
    both sides list the old indexes of the items that stay, in their old order and in their new. Where it is
    `renamed`, they are a column's two names.
    """

    path: Path
    kind: Literal["added", "removed", "changed", "reordered", "renamed"]
    old: Any
    new: Any


@dataclass(frozen=True)
class Rules:
    """`skip` says which paths to leave out, and `key` which column rows are matched by where they have it.

    With `unordered`, the order of rows is no difference. Nor is one between floats of up to `tolerance`, relatively.
    """

    skip: Callable[[Path], bool] | None = None
    key: Name | None = None
    unordered: bool = False
    tolerance: float = 0.0

    def skips(self, path: Path) -> bool:
        return bool(path) and (path[-1] == ORM_STATE or bool(self.skip and self.skip(path)))

    @property
    def leniency(self) -> Leniency:
        return Leniency(self.unordered, self._are_close if self.tolerance else None)

    def tolerates(self, old: Any, new: Any) -> bool:
        """Whether these are two floats of one type, within the tolerance."""
        if type(old) is type(new) is Scalar and old.type == new.type:
            old, new = old.value, new.value
        is_float = type(old) is type(new) is float
        return is_float and self.tolerance > 0 and math.isclose(old, new, rel_tol=self.tolerance)

    def _are_close(self, old: Any, new: Any) -> bool:
        return self.tolerates(old, new) or not any(changes(old, new, (), Rules(tolerance=self.tolerance)))


_NO_RULES = Rules()


@dataclass
class ChangedRows:
    """A list, a table or an array that differs. `rows` has its counts, which cost less than its differences."""

    path: Path
    old: Any
    new: Any
    rows: RowChanges
    rules: Rules

    def differences(self) -> Iterator[Difference]:
        return chain.from_iterable(self.by_kind())

    def by_kind(self) -> list[Iterator[Difference]]:
        """The differences in groups, so that a reader can take the first few of each."""
        if self.rows.is_reshaped and isinstance(self.new, Table):  # Its columns hold all of its cells.
            return [self._columns()]
        if self.rows.is_reshaped:  # And a list's items hold all of its fields.
            return [self._removed(), self._added()]
        return [self._removed(), self._added(), self._columns(), self._order(), self._changed()]

    def _removed(self) -> Iterator[Difference]:
        for row in sorted(self.rows.alignment.removed):
            yield Difference(self._row_path(row), "removed", _row(self.old, self.rows.sides.old, row), None)

    def _added(self) -> Iterator[Difference]:
        for row in self.rows.alignment.added:
            yield Difference(self._row_path(row), "added", None, _row(self.new, self.rows.sides.new, row))

    def _columns(self) -> Iterator[Difference]:
        rows = self.rows
        old, new = rows.sides.old, rows.sides.new
        for name in rows.removed_columns:
            yield Difference(
                self._column_path(name), "removed", _column(self.old, old, name, rows.alignment.kept_old), None
            )
        for name in rows.added_columns:
            yield Difference(
                self._column_path(name), "added", None, _column(self.new, new, name, rows.alignment.kept_new)
            )
        for name, source in rows.renamed_columns.items():
            yield Difference(
                self._column_path(name), "renamed", *(getattr(each, "text", each) for each in (source, name))
            )
        if new.kind == "array" and rows.retyped_columns:
            yield Difference((*self.path, "dtype"), "changed", self.old.dtype, self.new.dtype)
        elif new.kind == "table":
            for name in rows.retyped_columns:
                yield Difference(
                    (*self.path, name, "dtype"), "changed", old.columns[name].dtype, new.columns[name].dtype
                )
            if rows.is_relabelled:
                labels = [each.index or range(each.rows) for each in (self.old, self.new)]
                yield Difference((*self.path, INDEX), "changed", *labels)

    def _order(self) -> Iterator[Difference]:
        alignment = self.rows.alignment
        if self.rows.is_reordered:
            yield Difference(self.path, "reordered", sorted(alignment.kept_old), list(alignment.kept_old))

    def _changed(self) -> Iterator[Difference]:
        rows = self.rows
        old, new, sources = rows.sides.old, rows.sides.new, rows.alignment.sources
        if new.items is None:
            for name, changed in rows.changed_cells.items():
                for row in changed:
                    before, after = old.columns[name].whole(sources[row]), new.columns[name].whole(row)
                    path = self._cell_path(name, row)
                    inside = list(differences(before, after, path, self.rules))
                    yield from inside or [Difference(path, "changed", before, after)]  # Two masks look the same.
            return
        whole = {*rows.added_columns, *rows.removed_columns}
        field = len(self.path) + 1
        old_items, new_items = list(self.old), list(self.new)
        names = {source: name for name, source in rows.renamed_columns.items()}
        for row in rows.changed_rows:
            item = old_items[sources[row]]
            if names:
                item = {names.get(name, name): cell for name, cell in item.items()}
            for each in differences(item, new_items[row], (*self.path, row), self.rules):
                if not (len(each.path) > field and each.path[field] in whole):
                    yield each

    def _row_path(self, row: int) -> Path:
        return (*self.path, Label(f"row {row}") if isinstance(self.new, Table) else row)

    def _column_path(self, name: Name) -> Path:
        return (*self.path, name) if isinstance(self.new, Table) else (*self.path, EVERY, name)

    def _cell_path(self, name: Name, row: int) -> Path:
        if isinstance(self.new, Table):
            return (*self.path, name, row)
        return (*self.path, row) if name == VALUE else (*self.path, row, name)


Change = Difference | ChangedRows


def differences(old: Any, new: Any, path: Path = (), rules: Rules = _NO_RULES) -> Iterator[Difference]:
    """Each place at which the two views are not `equal`. Lists and tables are lined up by content."""
    return flatten(changes(old, new, path, rules))


def flatten(found: Iterable[Change]) -> Iterator[Difference]:
    for change in found:
        if isinstance(change, Difference):
            yield change
        else:
            yield from change.differences()


def changes(old: Any, new: Any, path: Path = (), rules: Rules = _NO_RULES) -> Iterator[Change]:
    """As `differences`, but with those of each outermost list, table or array held together."""
    if old is new or rules.skips(path) or (old is not ABSENT and equal(old, new)) or rules.tolerates(old, new):
        return
    if old is ABSENT:
        yield Difference(path, "added", None, new)
        return
    if new is ABSENT:
        yield Difference(path, "removed", old, None)
        return
    before, after = old, new
    if rules.skip and (type(new) in LISTS or isinstance(new, Table)):
        before = _without_skipped(old, path, rules)
        after = _without_skipped(new, path, rules)
    if rows := row_changes(before, after, rules.key, leniency=rules.leniency):
        if rows.counts:
            yield ChangedRows(path, old, new, rows, rules)
        elif isinstance(new, Table):
            yield from _beside_the_cells(before, after, path)
        elif isinstance(new, Array | deque) and not rules.tolerance:  # Such as its layout, or its greatest length.
            yield Difference(path, "changed", old, new)
        return
    found = False
    for name, before, after in _member_pairs(old, new):
        if not equal(before, after):
            found = True
            yield from changes(before, after, (*path, name), rules)
    if not found:
        yield Difference(path, "changed", old, new)


def _beside_the_cells(old: Table, new: Table, path: Path) -> Iterator[Difference]:
    """How two tables with equal cells differ. The bytes that hold the cells may differ too, and that is nothing."""
    if list(old.columns) != list(new.columns):
        names = ([getattr(name, "text", name) for name in table.columns] for table in (old, new))
        yield Difference((*path, _COLUMNS), "changed", *names)
    elif _settings(old) != _settings(new):
        yield Difference(path, "changed", old, new)


def _settings(table: Table) -> list[Any]:
    """What a pandas table holds beside its cells: its attributes, its index's names and its categories."""
    node = table._node
    cells = [column._node["cells"] for column in table.columns.values()]
    categories = [(each.get("categories"), each.get("ordered")) for each in cells]
    return [node.get("attrs"), node.get("index", {}).get("names"), categories]


def count_changes(old: Any, new: Any, rules: Rules = _NO_RULES) -> list[Count]:
    """How much differs. The counts have nouns where all that differs is one list, table or array."""
    found = list(changes(old, new, (), rules))
    if len(found) == 1 and isinstance(found[0], ChangedRows):
        return found[0].rows.counts
    totals: Counter[str] = Counter()
    for change in found:
        if isinstance(change, Difference):
            totals[MARKS[change.kind]] += 1
        else:
            for count in change.rows.counts:
                totals[count.mark] += count.number or 1
    counts = [Count("+", totals["+"]), Count("~", totals["~"]), Count("-", totals["-"])]
    return [count for count in counts if count.number]


def are_alike(old: Any, new: Any) -> bool:
    """Whether two views are of one type, so that their members can be compared."""
    return type(old) is type(new) and type_name(old) == type_name(new)


def _member_pairs(old: Any, new: Any) -> Iterator[tuple[Name, Any, Any]]:
    """What has no rows to line up and no names is compared as a whole."""
    if not are_alike(old, new) or isinstance(new, Column | Array):
        return
    before, after = members(old), members(new)
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in {**before, **after}:
            yield name, before.get(name, ABSENT), after.get(name, ABSENT)


def _without_skipped(view: Any, path: Path, rules: Rules) -> Any:
    """The view without its skipped members, which must play no part in lining it up. With none, it is the view."""
    if isinstance(view, Table):
        columns = {name: column for name, column in view.columns.items() if not rules.skips((*path, name))}
        if len(columns) == len(view.columns):
            return view
        node = {"columns": [[repr(name), column._node] for name, column in columns.items()]}
        return Table(view.type, node, view._text, view.rows, columns, view.index)
    inside = None if isinstance(view, Verbatim) else members(view)
    if not inside:
        return view
    named: Mapping[Any, Any] = inside if isinstance(inside, Mapping) else dict(enumerate(inside))
    kept = {
        name: _without_skipped(member, (*path, name), rules)
        for name, member in named.items()
        if not rules.skips((*path, name))
    }
    if len(kept) == len(named) and all(kept[name] is named[name] for name in kept):
        return view
    if not isinstance(inside, Mapping):
        return (type(view) if type(view) in LISTS else list)(map(kept.get, named))
    fields = {getattr(name, "text", name): member for name, member in kept.items()}
    return fields if type(view) is dict else {"$class": type_name(view), **fields}


def _row(view: Any, grid: Grid, row: int) -> Any:
    return grid.row(row) if grid.items is None else view[row]


def _column(view: Any, grid: Grid, name: Name, kept: Any) -> Any:
    if isinstance(view, Table):
        return view.columns[name]
    cells = grid.columns[name].values
    return [cells[row] for row in kept]
