"""Sorting, filtering and tallying one column. Arrow does the work where it holds the cells, and Python elsewhere."""

from __future__ import annotations

import heapq
import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress, count, islice
from typing import Any

from queuety import comparing, values
from queuety.comparing import Cells
from queuety.secrets import MASK
from queuety_tui.tables.cells import (
    LARGEST_EXACT,
    NUMBERS,
    WRITTEN_PLAINLY,
    cell_text,
    missing_flags,
    plain,
    read_number,
)

CONTAINS = "~"
BINS = 24
COMMONEST = 4
LARGEST = 1e300  # A larger number, such as infinity, would swamp the mean and the histogram.

_SAMPLE = 200
_FEW_WORDS = 20
_NEVER_MASKED = frozenset({int, float, bool, type(None), *WRITTEN_PLAINLY})
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {  # In Python, and by its name in Arrow.
    "=": (operator.eq, "equal"),
    "!=": (operator.ne, "not_equal"),
    "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"),
    ">": (operator.gt, "greater"),
    ">=": (operator.ge, "greater_equal"),
}


@dataclass
class Summary:
    """`numbers` are its finite cells, if it holds nothing but numbers.

    `distinct` is None where masks make it impossible to tell the cells apart.
    """

    title: str
    rows: int
    missing: int
    distinct: int | None = 0
    low: Any = None
    high: Any = None
    mean: float | None = None
    total: float | None = None
    commonest: list[tuple[Any, int]] = field(default_factory=list)
    histogram: list[int] = field(default_factory=list)
    numbers: ColumnValues | None = None
    is_masked: bool = False


def values_of(cells: Cells, rows: Sequence[int] | None = None) -> ColumnValues:
    """A column's cells in these rows, or in all."""
    if cells.arrow is None:
        return ColumnValues(cells.values if rows is None else cells.take(rows))
    return _ArrowValues(cells.arrow if rows is None else cells.arrow.take(comparing.arrow_rows(rows)))


def count_missing(cells: Cells) -> int:
    return sum(missing_flags(cells.values)) if cells.arrow is None else int(cells.arrow.null_count)


class ColumnValues:
    """A column's cells as a Python list."""

    def __init__(self, cells: Any) -> None:
        self._cells = cells

    def to_list(self) -> list[Any]:
        cells: list[Any] = self._cells
        return cells

    def take(self, rows: Sequence[int]) -> list[Any]:
        return [self._cells[row] for row in rows]

    def followed_by(self, other: ColumnValues) -> ColumnValues:
        return ColumnValues(self.to_list() + other.to_list())

    def has_masks(self) -> bool:
        texts = (cell for cell in self._cells if type(cell) not in _NEVER_MASKED)
        return any(MASK in (cell if isinstance(cell, str) else cell_text(cell)) for cell in texts)

    def sorted_rows(self, *, descending: bool) -> list[int]:
        """Missing cells come last either way."""
        keys = self._cells
        kinds = set(map(type, keys))
        missing = []
        present: Sequence[int] = range(len(keys))
        if not (kinds <= {int, bool} or kinds == {str}):
            missing = list(compress(count(), missing_flags(keys)))
            present = sorted(set(present).difference(missing)) if missing else present
            kinds -= {type(None), object}
        if not (kinds <= {int, bool, float} or kinds == {str}):
            keys = list(map(_mixed_key, keys))
        return sorted(present, key=keys.__getitem__, reverse=descending) + missing

    def passing(self, operator: str, text: str | None) -> list[int]:
        """The rows that pass a test. Numbers are compared as numbers, and all else as text. None means missing."""
        cells = self.to_list()
        missing = missing_flags(cells)
        if text is None:
            return [row for row, is_missing in enumerate(missing) if is_missing == (operator == "=")]
        passes = _test(operator, text)
        return [row for row, cell in enumerate(cells) if not missing[row] and passes(cell)]

    def as_numbers(self) -> ColumnValues | None:
        """The cells with each text as its number, or else as null. None means that no text reads as a number."""
        found = [read_number(cell) if isinstance(cell, str) else cell for cell in self._cells]
        were_read = (cell for cell, number in zip(self._cells, found, strict=True) if number is not None)
        return ColumnValues(found) if any(isinstance(cell, str) for cell in were_read) else None

    def mostly_numbers(self) -> ColumnValues | None:
        """The cells as numbers, if they are numbers stored as text with a few words among them, such as NA."""
        sample = self.take(comparing.sample_of(range(len(self._cells)), _SAMPLE))
        sample = [cell for cell in sample if not comparing.is_missing(cell)]
        if not all(isinstance(cell, str) for cell in sample):
            return None
        words = {cell for cell in sample if read_number(cell) is None}
        if len(words) > max(_FEW_WORDS, len(sample) // 2) or (numbers := self.as_numbers()) is None:
            return None
        return numbers if len(numbers._numbers()) > len(words - {""}) else None

    def ends(self) -> tuple[float, float]:
        numbers = self._numbers()
        return min(numbers), max(numbers)

    def _numbers(self) -> Any:
        return [number for number in self._cells if type(number) is float or type(number) is int]

    def summary(self, title: str) -> Summary:
        cells = present = self._cells
        kinds = set(map(type, cells))
        is_complete = kinds <= {int, str, bool} or (kinds == {float} and not any(map(math.isnan, cells)))
        if not is_complete:
            present = list(compress(cells, map(operator.not_, missing_flags(cells))))
            kinds = set(map(type, present))
        summary = Summary(title, len(cells), len(cells) - len(present))
        if values.Scalar in kinds:
            present = list(map(plain, present))
            kinds = set(map(type, present))
        is_numeric = bool(kinds) and kinds <= set(NUMBERS)
        if not (kinds <= {int, float} or kinds in ({str}, {bool})):
            present = list(map(_as_float if is_numeric else cell_text, present))
        tally = Counter(present)
        summary.distinct = len(tally)
        candidates = islice(tally.items(), COMMONEST) if len(tally) == len(present) else tally.items()  # All may tie.
        summary.commonest = heapq.nlargest(COMMONEST, candidates, key=operator.itemgetter(1))
        if present and not kinds & {dict, list}:
            summary.low = min(present)
            summary.high = max(present)
        if is_numeric and not -LARGEST < summary.low <= summary.high < LARGEST:
            present = [cell for cell in present if -LARGEST < cell < LARGEST]
            summary.low = min(present, default=None)
            summary.high = max(present, default=None)
        if present and is_numeric:
            summary.numbers = ColumnValues(present)
            summary.total = sum(present)
            summary.mean = summary.total / len(present)
        return summary

    def histogram(self, low: float, high: float) -> list[int]:
        tally = self._bins(low, BINS / (high - low))
        tally[BINS - 1] += tally[BINS]  # The highest number is on the edge.
        return [tally[position] for position in range(BINS)]

    def _bins(self, low: float, scale: float) -> Counter[int]:
        return Counter([int((number - low) * scale) for number in self._cells])


class _ArrowValues(ColumnValues):
    """A column's cells as an Arrow array of numbers, booleans, times or text, with NaN as null."""

    def __init__(self, cells: Any) -> None:
        import pyarrow.compute  # It is optional, and slow to import.

        super().__init__(cells)
        self._arrow = pyarrow
        self._compute = pyarrow.compute
        self._is_text = pyarrow.types.is_large_string(cells.type)

    def to_list(self) -> list[Any]:
        return values.cell_values(self._cells)

    def take(self, rows: Sequence[int]) -> list[Any]:
        return values.cell_values(self._cells.take(comparing.arrow_rows(rows)))

    def followed_by(self, other: ColumnValues) -> ColumnValues:
        with suppress(self._arrow.ArrowException):  # The others are of a type that ours cannot hold.
            if isinstance(other, _ArrowValues):
                return _ArrowValues(self._arrow.concat_arrays([self._cells, other._cells.cast(self._cells.type)]))
        if all(missing_flags(other.to_list())):
            nulls = self._arrow.nulls(len(other._cells), self._cells.type)
            return _ArrowValues(self._arrow.concat_arrays([self._cells, nulls]))
        return super().followed_by(other)

    def has_masks(self) -> bool:
        return bool(self._is_text and self._compute.match_substring(self._cells, MASK).true_count)

    def sorted_rows(self, *, descending: bool) -> list[int]:
        order = "descending" if descending else "ascending"
        return comparing.python_rows(self._compute.array_sort_indices(self._cells, order=order))

    def passing(self, operator: str, text: str | None) -> list[int]:
        if not self._arrow.types.is_duration(self._cells.type):  # Arrow writes a duration as a bare count.
            with suppress(self._arrow.ArrowInvalid):  # A time has nanoseconds, or a zone that Arrow does not know.
                return comparing.python_rows(self._compute.indices_nonzero(self._flags(operator, text)))
        return super().passing(operator, text)

    def _flags(self, operator: str, text: str | None) -> Any:
        cells = self._cells
        types = self._arrow.types
        if text is None:
            return cells.is_null() if operator == "=" else cells.is_valid()
        if operator == CONTAINS:
            return self._compute.match_substring(self._texts(), text, ignore_case=True)
        compare = getattr(self._compute, _OPERATORS[operator][1])
        number = _number(text)
        if number is not None and (types.is_integer(cells.type) or types.is_floating(cells.type)):
            if type(number) is int and types.is_signed_integer(cells.type) and abs(number) < 2**63:
                return compare(cells, self._arrow.scalar(number))
            if type(number) is int and types.is_unsigned_integer(cells.type) and 0 <= number < 2**64:
                return compare(cells, self._arrow.scalar(number, "uint64"))
            return compare(cells.cast("float64", safe=False), self._arrow.scalar(float(number)))
        wanted = text.lower() if types.is_boolean(cells.type) else text
        return compare(self._texts(), self._arrow.scalar(wanted, self._arrow.large_string()))

    def _texts(self) -> Any:
        """The cells as text. A time is written as the table shows it, which is as Python writes it."""
        cells = self._cells
        if not self._arrow.types.is_timestamp(cells.type):
            return cells.cast("large_string")
        zone = cells.type.tz
        texts = cells.cast(self._arrow.timestamp("us", zone)).cast("large_string")
        texts = self._compute.replace_substring(texts, ".000000", "")
        if zone is None:
            return texts
        texts = self._compute.replace_substring(texts, "Z", "+0000")
        return self._compute.utf8_replace_slice(texts, -2, -2, ":")

    def as_numbers(self) -> ColumnValues | None:
        if not self._is_text:
            return None
        compute = self._compute
        texts = compute.ascii_trim_whitespace(self._cells)
        is_number = compute.match_substring_regex(texts, _NUMBER)
        if not is_number.true_count:
            return None
        texts = compute.if_else(is_number, texts, self._arrow.nulls(len(texts), texts.type))
        found = texts.cast("float64")
        if compute.max(compute.abs(found)).as_py() >= LARGEST_EXACT:
            with suppress(self._arrow.ArrowInvalid):
                found = texts.cast("int64")
        return _ArrowValues(found)

    def ends(self) -> tuple[float, float]:
        ends = self._compute.min_max(self._cells).as_py()
        return ends["min"], ends["max"]

    def _numbers(self) -> Any:
        return self._cells.drop_null()

    def summary(self, title: str) -> Summary:
        arrow = self._arrow
        cells = self._cells.drop_null()
        summary = Summary(title, len(self._cells), self._cells.null_count)
        if not len(cells):
            return summary
        tally = cells.value_counts()
        summary.distinct = len(tally)
        top = tally.take(self._compute.top_k_unstable(tally.field("counts"), COMMONEST))
        commonest = values.cell_values(top.field("values"))
        summary.commonest = list(zip(commonest, top.field("counts").to_pylist(), strict=True))
        if arrow.types.is_floating(cells.type):
            cells = cells.filter(self._compute.is_finite(cells))
        if len(cells):
            ends = self._compute.min_max(cells.cast("int64") if arrow.types.is_duration(cells.type) else cells)
            pair = arrow.concat_arrays([arrow.repeat(ends[end], 1) for end in ("min", "max")])
            summary.low, summary.high = values.cell_values(pair.cast(cells.type))
        if type(summary.low) in NUMBERS:
            numbers = cells.cast("float64", safe=False)
            summary.numbers = _ArrowValues(numbers)
            summary.total = self._compute.sum(numbers).as_py()
            summary.mean = self._compute.mean(numbers).as_py()
        return summary

    def _bins(self, low: float, scale: float) -> Counter[int]:
        bins = self._compute.multiply(self._compute.subtract(self._cells, low), scale).cast("int64", safe=False)
        return Counter({each["values"]: each["counts"] for each in bins.value_counts().to_pylist()})


def _mixed_key(cell: Any) -> tuple[int, Any]:
    """Numbers come first, and all else goes by its text."""
    cell = plain(cell)
    if type(cell) in NUMBERS and not comparing.is_missing(cell):
        return 0, cell
    return (1, cell) if type(cell).__name__ == "timedelta" else (2, cell_text(cell))


def _test(operator: str, text: str) -> Callable[[Any], Any]:
    if operator == CONTAINS:
        wanted = text.casefold()
        return lambda cell: wanted in (cell if type(cell) is str else cell_text(cell)).casefold()
    compare, _ = _OPERATORS[operator]
    number = _number(text)

    def passes(cell: Any) -> Any:
        if isinstance(cell, str):
            return compare(cell, text)
        if number is not None and (type(cell) is int or type(cell) is float):
            return compare(cell, number)
        cell = plain(cell)
        if number is not None and type(cell) in NUMBERS:
            return compare(float(cell) if type(number) is float else cell, number)
        if type(cell) is bool:
            return compare(str(cell).lower(), text.lower())
        return compare(cell_text(cell), text)

    return passes


def _number(text: str) -> int | float | None:
    """A whole number is an int, so that it is compared exactly."""
    number = read_number(text)
    return int(text) if type(number) is float and text.lstrip("+-").isdecimal() and number.is_integer() else number


def _as_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
