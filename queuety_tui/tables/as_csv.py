"""A sheet as CSV, in which text stays text."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from queuety import comparing, words
from queuety_tui.tables.cells import NUMBERS, cell_text, plain
from queuety_tui.tables.sheet import Sheet

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_CHANGES = {"+": "added", "-": "removed", "~": "changed", " ": ""}
_BATCH = 10_000
_WHOLE = 10**9


def csv_batches(
    sheet: Sheet, rows: Sequence[int], report: Callable[[str], None], *, with_changes: bool
) -> Iterator[bytes]:
    """`with_changes` keeps what was removed, and adds a first column that says what happened to each row."""
    columns = [column for column in sheet.columns if with_changes or column.new]
    if not with_changes:
        rows = [row for row in rows if row < sheet.grid.rows]
    labels = [column.label for column in columns]
    yield _lines([["change", *labels] if with_changes else labels])
    cells = [sheet.all_cells(column) for column in columns]
    for start in range(0, len(rows), _BATCH):
        report(f"Writing: {start / len(rows):.0%}")
        batch = rows[start : start + _BATCH]
        records = [list(record) for record in zip(*(column.take(batch) for column in cells), strict=True)]
        if with_changes:
            records = [[_CHANGES[sheet.mark(row)], *record] for row, record in zip(batch, records, strict=False)]
        yield _lines(records)


def _lines(records: list[list[Any]]) -> bytes:
    lines = (",".join(map(_field, record)) or '""' for record in records)  # Readers skip a line with nothing on it.
    return words.storable("".join(f"{line}\r\n" for line in lines)).encode()


def _field(cell: Any) -> str:
    """Text is quoted, and gets an apostrophe where a spreadsheet would run it as a formula."""
    if comparing.is_missing(cell):
        return ""
    if type(plain(cell)) in (*NUMBERS, bool):
        return cell_text(cell, _WHOLE)
    text = cell_text(cell, _WHOLE)
    if text.lstrip(" ").startswith(_FORMULA_STARTS):
        text = f"'{text}"
    escaped = text.replace('"', '""')
    return f'"{escaped}"'
