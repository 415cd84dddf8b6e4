"""What the searches for damage share: a table's columns as plain values, and the report of what was found."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress, count
from typing import Any, NamedTuple

from queuety import words
from queuety.analysis.lineage import RecordedTable
from queuety.comparing import grid_of, is_missing, python_rows
from queuety.secrets import Secrets, mask_view, secrecy_of
from queuety.values import INDEX, Label, Name, Scalar, canonical, cell_values, preview

_EXAMPLES = 3
_LONGEST_EXAMPLE = 80


class Columns:
    """A recorded table, whose columns are each read once, when they are first needed."""

    def __init__(self, table: RecordedTable, view: Any) -> None:
        self.table = table
        self.name = table.name
        self.rows = table.rows
        self.view = view
        grid = grid_of(self.view)
        assert grid
        self.grid = grid
        self._plain: dict[Name, list[Any]] = {}

    @cached_property
    def names(self) -> list[Name]:
        return list(self.grid.columns)

    def __contains__(self, name: Name) -> bool:
        return name in self.grid.columns

    def __getitem__(self, name: Name) -> list[Any]:
        """A column's cells, or the row labels, as values that can be hashed. Whatever is missing is None."""
        if name not in self._plain:
            cells = self.grid.cells(name)
            if cells.arrow is None:
                self._plain[name] = list(map(_hashable, cells.values))
            else:  # Most columns repeat a few values, and each is made only once.
                encoded = cells.arrow.dictionary_encode(null_encoding="encode")
                distinct = list(map(_hashable, cell_values(encoded.dictionary)))
                self._plain[name] = list(map(distinct.__getitem__, python_rows(encoded.indices)))
        return self._plain[name]

    def take(self, name: Name, rows: Sequence[int]) -> list[Any]:
        """A few cells of a column, for which the rest are not converted."""
        return list(map(_hashable, self.grid.cells(name).take(rows)))

    def keys(self, names: Sequence[Name]) -> list[Any]:
        """Each row's cell in one column, or its cells in several. A key that lacks any of its parts is None."""
        if len(names) == 1:
            return self[names[0]]
        return [None if None in key else key for key in zip(*map(self.__getitem__, names), strict=True)]

    def null_rows(self, name: Name) -> list[int]:
        cells = self.grid.cells(name).arrow
        if cells is None:
            return list(compress(count(), (cell is None for cell in self[name])))
        import pyarrow.compute

        return python_rows(pyarrow.compute.indices_nonzero(cells.is_null())) if cells.null_count else []

    def null_count(self, name: Name) -> int:
        cells = self.grid.cells(name).arrow
        return self[name].count(None) if cells is None else int(cells.null_count)

    def last(self, name: Name) -> Any:
        """A column's last cell that is not missing, which tells what kind it holds.

        The first would not do, since a loop's first passes are recorded apart, and have converted those cells already.
        """
        cells = self.grid.cells(name).arrow
        present = self[name] if cells is None else cell_values(cells.drop_null()[-1:])
        return next((cell for cell in reversed(present) if cell is not None), None)

    def label(self, names: Sequence[Name]) -> str:
        """The names of some columns, for a message."""
        index = getattr(self.view, "index", None)
        index_name = getattr(index, "name", "") or "the index"
        return ", ".join(index_name if name == INDEX else _text(name) for name in names)

    def examples(self, names: Sequence[Name], cells: Iterable[Any]) -> list[str]:
        """A few different cells of these columns as text. None is cut short, or half a secret could escape masking."""
        holders = (self.table.key, *self.table.path)
        secrecy = max(secrecy_of(name) for name in (*holders, *(self.label([each]) for each in names)))
        texts = []
        for cell in dict.fromkeys(cells):
            shown = mask_view(cell, secrecy, Secrets())
            text = str(shown) if hasattr(shown, "isoformat") else preview(shown, _LONGEST_EXAMPLE + 1)
            texts.append(text if len(text) <= _LONGEST_EXAMPLE else "a long value")
            if len(texts) == _EXAMPLES:
                break
        return texts


class Damage(NamedTuple):
    """What a step did wrong, with the table and the rows that show it."""

    code: str
    message: str
    table: RecordedTable
    column: str = ""
    examples: Sequence[str] = ()
    rows: Sequence[int] = ()


def some_of(examples: Sequence[str], total: int, joiner: str = "and") -> str:
    """Return the examples as a list in words, with how many others there are."""
    more = [f"{total - len(examples):,} more"] if total > len(examples) else []
    return words.listing([*examples, *more], joiner=joiner)


def _text(name: Name) -> str:
    if name == Label("None"):  # The one column of a Series that has no name.
        return "the values"
    return name.text if isinstance(name, Label) else str(name)


def _hashable(cell: Any) -> Any:
    if type(cell) is str or type(cell) is int:
        return cell
    if is_missing(cell):
        return None
    if type(cell) is Scalar:
        return cell.value
    try:
        hash(cell)
    except TypeError:
        return canonical(cell)
    return cell
