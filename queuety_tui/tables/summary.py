"""What a column holds: before this step, after it, and in the rows that it removed."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from queuety import comparing
from queuety.secrets import MASK
from queuety.values import Masked
from queuety_tui.tables.cells import NUMBERS, cell_text, missing_flags, plain
from queuety_tui.tables.columns import COMMONEST, LARGEST, ColumnValues, Summary, values_of
from queuety_tui.tables.formulas import find_formula
from queuety_tui.tables.sheet import Column, Sheet

_FEW_NUMBERS = 4  # So few distinct numbers are listed, and need no histogram.
_SAMPLE = 200
_KEYS_NAMED = 3


@dataclass
class ColumnSummary:
    """The histograms share one scale, which runs over `extent`."""

    column: Column
    parts: list[Summary]
    extent: tuple[float, float] | None
    remark: str


def summarise(sheet: Sheet, column: Column) -> ColumnSummary:
    true_column = column._replace(old=column.old and column.old.unmasked(), new=column.new and column.new.unmasked())
    true_sides = _sides(sheet, true_column)
    parts = []
    for title, cells in _sides(sheet, column).items():
        if cells.has_masks():
            parts.append(_of_masked(title, cells.to_list(), true_sides[title].to_list()))
        else:
            parts.append(_of_unmasked(title, cells))
    numeric = [part for part in parts if part.numbers is not None]
    extent = None
    if numeric and max(part.distinct or 0 for part in numeric) > _FEW_NUMBERS:
        extent = min(float(part.low) for part in numeric), max(float(part.high) for part in numeric)
        if 1 / LARGEST < extent[1] - extent[0] < math.inf:
            for part in numeric:
                part.histogram = part.numbers.histogram(*extent) if part.numbers else []
    for part in parts:
        part.numbers = None
    return ColumnSummary(column, parts, extent, _pattern(sheet, column))


def _sides(sheet: Sheet, column: Column) -> dict[str, ColumnValues]:
    sides = {"Before": column.old, "After": column.new} if sheet.changes else {"All rows": column.new}
    found = {title: values_of(cells) for title, cells in sides.items() if cells}
    if column.old and sheet.removed:
        found["Removed rows"] = values_of(column.old, sheet.removed)
    return found


def _of_unmasked(title: str, cells: ColumnValues) -> Summary:
    """The range of numbers that are stored as text goes by their value."""
    summary = cells.summary(title)
    if isinstance(summary.low, str) and (numbers := cells.mostly_numbers()):
        summary.low, summary.high = numbers.ends()
    return summary


def _of_masked(title: str, shown: list[Any], true: list[Any]) -> Summary:
    """The counts are those of the true cells. There is no range, which would tell of the secrets' order."""
    rows = [row for row, is_missing in enumerate(missing_flags(shown)) if not is_missing]
    summary = Summary(title, len(shown), len(shown) - len(rows), distinct=None, is_masked=True)
    identities = [_identity(true[row]) for row in rows]
    if None not in identities:
        tally = Counter(identities)
        summary.distinct = len(tally)
        for identity, count in tally.most_common(COMMONEST):
            summary.commonest.append((shown[rows[identities.index(identity)]], count))
    return summary


def _identity(cell: Any) -> int | str | None:
    """What equal cells share. None means that a mask hides it, as in a shared copy, which has nothing behind it."""
    if isinstance(cell, Masked) and cell.mark != hash(cell):
        return cell.mark
    text = cell if isinstance(cell, str) else cell_text(cell)
    return None if MASK in text else text


def _pattern(sheet: Sheet, column: Column) -> str:
    """What the changes have in common, such as that each cell was multiplied by one number."""
    if sheet.explanation and sheet.explanation.column == column.name and column.old:
        if not sheet.explanation.is_repeated:
            return "No row that stays has the removed rows' values"
        keys = [cell_text(column.old[row], 30) for row in sheet.explanation.rows[:_KEYS_NAMED]]
        more = len(sheet.explanation.rows) - len(keys)
        return f"Every row with {', '.join(keys)}{f' or {more:,} more' if more else ''} was repeated"
    sample = [sheet.cell(row, column) for row in column.changed[:: 1 + len(column.changed) // _SAMPLE]]
    pairs = [(plain(cell.old), plain(cell.value)) for cell in sample]
    if len(pairs) < 3:
        return ""
    which = "Each changed cell" if len(sample) == len(column.changed) else f"Each of {len(sample)} sampled changes"
    if all(comparing.is_missing(old) for old, _ in pairs):
        return f"{which} fills a null"
    texts = {cell_text(new) for _, new in pairs}
    if len(texts) == 1 and MASK not in texts.pop():
        return f"{which} is now {cell_text(pairs[0][1], 30)}"
    if not all(_is_usable_number(each) for pair in pairs for each in pair):
        return ""
    formula = find_formula([(float(old), float(new)) for old, new in pairs])
    return f"{which} is {formula}" if formula else ""


def _is_usable_number(cell: Any) -> bool:
    return type(cell) in NUMBERS and not comparing.is_missing(cell) and abs(cell) < LARGEST
