"""What a column holds: before this step, after it, and in the rows that it removed."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import compress, islice
from operator import itemgetter, not_
from typing import Any

from queuety import comparing, values
from queuety.comparing import Cells
from queuety.secrets import MASK
from queuety.values import Masked
from queuety_tui.ui.table.cells import NUMBERS, cell_text, has_masks, missing_flags, plain
from queuety_tui.ui.table.formulas import find_formula
from queuety_tui.ui.table.sheet import Column, Sheet
from queuety_tui.ui.table.text_numbers import mostly_numbers

BINS = 24
_COMMONEST = 4
_FEW_NUMBERS = 4  # So few distinct numbers are listed, and need no histogram.
_LARGEST = 1e300  # A larger number, such as infinity, would swamp the mean and the histogram.
_SAMPLE = 200


@dataclass
class Summary:
    """`numbers` are its finite cells, as a list or an Arrow array, if it holds nothing but numbers.

    `distinct` is None where masks make it impossible to tell the cells apart.
    """

    title: str
    rows: int
    missing: int
    distinct: int | None = 0
    low: Any = None
    high: Any = None
    mean: float | None = None
    commonest: list[tuple[Any, int]] = field(default_factory=list)
    histogram: list[int] = field(default_factory=list)
    numbers: Any = None
    is_masked: bool = False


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
        if has_masks(cells):
            parts.append(_of_masked(title, cells.values, true_sides[title].values))
        else:
            parts.append(_of_unmasked(title, cells))
    numeric = [part for part in parts if part.numbers is not None]
    extent = None
    if numeric and max(part.distinct or 0 for part in numeric) > _FEW_NUMBERS:
        extent = min(float(part.low) for part in numeric), max(float(part.high) for part in numeric)
        if 1 / _LARGEST < extent[1] - extent[0] < math.inf:
            for part in numeric:
                part.histogram = _histogram(part.numbers, *extent)
    for part in parts:
        part.numbers = None
    return ColumnSummary(column, parts, extent, _pattern(sheet, column))


def _sides(sheet: Sheet, column: Column) -> dict[str, Cells]:
    sides = {"Before": column.old, "After": column.new, "Removed rows": sheet.removed_cells(column)}
    if sheet.changes is None:
        sides = {"All rows": column.new}
    return {title: cells for title, cells in sides.items() if cells is not None}


def _of_unmasked(title: str, cells: Cells) -> Summary:
    """The range of numbers that are stored as text goes by their value."""
    summary = _of_list(title, cells.values) if cells.arrow is None else _of_arrow(title, cells)
    if isinstance(summary.low, str) and (numbers := mostly_numbers(cells)):
        summary.low, summary.high = _ends(numbers)
    return summary


def _ends(numbers: Cells) -> tuple[float, float]:
    if numbers.arrow is not None:
        import pyarrow.compute

        ends = pyarrow.compute.min_max(numbers.arrow).as_py()
        return ends["min"], ends["max"]
    present = [number for number in numbers.values if type(number) is float or type(number) is int]
    return min(present), max(present)


def _of_masked(title: str, shown: list[Any], true: list[Any]) -> Summary:
    """The counts are those of the true cells. There is no range, which would tell of the secrets' order."""
    rows = [row for row, is_missing in enumerate(missing_flags(shown)) if not is_missing]
    summary = Summary(title, len(shown), len(shown) - len(rows), distinct=None, is_masked=True)
    identities = [_identity(true[row]) for row in rows]
    if None not in identities:
        tally = Counter(identities)
        summary.distinct = len(tally)
        for identity, count in tally.most_common(_COMMONEST):
            summary.commonest.append((shown[rows[identities.index(identity)]], count))
    return summary


def _identity(cell: Any) -> int | str | None:
    """What equal cells share. None means that a mask hides it, as in a shared copy, which has nothing behind it."""
    if isinstance(cell, Masked) and cell.mark != hash(cell):
        return cell.mark
    text = cell if isinstance(cell, str) else cell_text(cell)
    return None if MASK in text else text


def _of_arrow(title: str, source: Cells) -> Summary:
    import pyarrow
    import pyarrow.compute

    cells = source.arrow.drop_null()
    summary = Summary(title, source.rows, source.rows - len(cells))
    if not len(cells):
        return summary
    tally = cells.value_counts()
    summary.distinct = len(tally)
    top = tally.take(pyarrow.compute.top_k_unstable(tally.field("counts"), _COMMONEST))
    summary.commonest = list(zip(values.cell_values(top.field("values")), top.field("counts").to_pylist(), strict=True))
    if pyarrow.types.is_floating(cells.type):
        cells = cells.filter(pyarrow.compute.is_finite(cells))
    if len(cells):
        order = cells.cast("int64") if pyarrow.types.is_duration(cells.type) else cells
        ends = pyarrow.compute.min_max(order)
        pair = pyarrow.concat_arrays([pyarrow.repeat(ends[end], 1) for end in ("min", "max")])
        summary.low, summary.high = values.cell_values(pair.cast(cells.type))
    if type(summary.low) in NUMBERS:
        summary.numbers = cells.cast("float64", safe=False)
        summary.mean = pyarrow.compute.mean(summary.numbers).as_py()
    return summary


def _of_list(title: str, cells: list[Any]) -> Summary:
    present = cells
    kinds = set(map(type, cells))
    is_complete = kinds <= {int, str, bool} or (kinds == {float} and not any(map(math.isnan, cells)))
    if not is_complete:
        present = list(compress(cells, map(not_, missing_flags(cells))))
        kinds = set(map(type, present))
    summary = Summary(title, len(cells), len(cells) - len(present))
    if values.Scalar in kinds:
        present = list(map(plain, present))
        kinds = set(map(type, present))
    is_numeric = bool(kinds) and kinds <= set(NUMBERS)
    if not (kinds <= {int, float} or kinds in ({str}, {bool})):
        present = list(map(_as_float if is_numeric else cell_text, present))
    tally = _tally(present)
    summary.distinct = len(tally)
    candidates = islice(tally.items(), _COMMONEST) if len(tally) == len(present) else tally.items()  # All may tie.
    summary.commonest = heapq.nlargest(_COMMONEST, candidates, key=itemgetter(1))
    if present and not kinds & {dict, list}:
        summary.low = min(present)
        summary.high = max(present)
    if is_numeric and not -_LARGEST < summary.low <= summary.high < _LARGEST:
        present = [cell for cell in present if -_LARGEST < cell < _LARGEST]
        summary.low = min(present, default=None)
        summary.high = max(present, default=None)
    if present and is_numeric:
        summary.numbers = present
        summary.mean = sum(present) / len(present)
    return summary


def _as_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _tally(cells: list[Any]) -> Counter[Any]:
    """A dict keeps its keys' hashes only once it has a key that is no text. It then grows a third quicker."""
    tally = Counter([None])
    tally.update(cells)
    del tally[None]
    return tally


def _histogram(numbers: Any, low: float, high: float) -> list[int]:
    scale = BINS / (high - low)
    if isinstance(numbers, list):
        tally = Counter([int((number - low) * scale) for number in numbers])
    else:
        import pyarrow.compute

        bins = pyarrow.compute.multiply(pyarrow.compute.subtract(numbers, low), scale).cast("int64", safe=False)
        tally = Counter({each["values"]: each["counts"] for each in bins.value_counts().to_pylist()})
    tally[BINS - 1] += tally[BINS]  # The highest number is on the edge.
    return [tally[position] for position in range(BINS)]


def _pattern(sheet: Sheet, column: Column) -> str:
    """What the changes have in common, such as that each cell was multiplied by one number."""
    if sheet.telling_column is not None and sheet.columns[sheet.telling_column] is column:
        return "No row that stays has the removed rows' values"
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
    return type(cell) in NUMBERS and not comparing.is_missing(cell) and abs(cell) < _LARGEST
