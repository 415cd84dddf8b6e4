"""Numbers that are stored as text, as a CSV reader gives them."""

import math
from contextlib import suppress
from typing import Any

from queuety import comparing
from queuety.comparing import Cells

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_EXACT = 2**53  # A float holds every whole number up to this.
_SAMPLE = 200
_FEW_WORDS = 20


def read_number(text: str) -> int | float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    if "_" in text or math.isnan(number):
        return None
    if _EXACT <= abs(number) < math.inf:
        with suppress(ValueError):
            return int(text)
    return number


def as_numbers(cells: Cells) -> Cells | None:
    """The cells with each text as its number, or else as null. None means that no text reads as a number."""
    if cells.arrow is not None:
        return _arrow_numbers(cells.arrow)
    found = [read_number(cell) if isinstance(cell, str) else cell for cell in cells.values]
    if not any(isinstance(cell, str) for cell, number in zip(cells.values, found, strict=True) if number is not None):
        return None
    numbers = Cells(cells.rows, found.__getitem__)
    numbers.values = found
    return numbers


def mostly_numbers(cells: Cells) -> Cells | None:
    """The same, but only for a column of numbers with a few words among them, such as NA."""
    sample = [
        cell for cell in cells.take(comparing.sample_of(range(cells.rows), _SAMPLE)) if not comparing.is_missing(cell)
    ]
    if not all(isinstance(cell, str) for cell in sample):
        return None
    words = {cell for cell in sample if read_number(cell) is None}
    if len(words) > max(_FEW_WORDS, len(sample) // 2) or (numbers := as_numbers(cells)) is None:
        return None
    if numbers.arrow is not None:
        count = cells.rows - numbers.arrow.null_count
    else:
        count = sum(type(number) is float or type(number) is int for number in numbers.values)
    return numbers if count > len(words - {""}) else None


def _arrow_numbers(cells: Any) -> Cells | None:
    import pyarrow
    import pyarrow.compute

    if not pyarrow.types.is_large_string(cells.type):
        return None
    texts = pyarrow.compute.ascii_trim_whitespace(cells)
    is_number = pyarrow.compute.match_substring_regex(texts, _NUMBER)
    if not is_number.true_count:
        return None
    texts = pyarrow.compute.if_else(is_number, texts, pyarrow.nulls(len(texts), texts.type))
    found = texts.cast("float64")
    if pyarrow.compute.max(pyarrow.compute.abs(found)).as_py() >= _EXACT:
        with suppress(pyarrow.ArrowInvalid):
            found = texts.cast("int64")
    numbers = Cells(len(found), lambda row: found[row].as_py())
    numbers.arrow = found
    return numbers
