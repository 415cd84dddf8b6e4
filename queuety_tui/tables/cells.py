"""One cell as text, and a text as a number. None of it is printable yet."""

import datetime
import math
from contextlib import suppress
from decimal import Decimal
from typing import Any

from queuety import comparing, values

LARGEST_EXACT = 2**53  # A float holds every whole number up to this.
NUMBERS = (int, float, Decimal)
WRITTEN_PLAINLY = (Decimal, datetime.datetime, datetime.date, datetime.time, datetime.timedelta)


def plain(cell: Any) -> Any:
    """A library's scalar as the nearest plain value."""
    return cell.value if type(cell) is values.Scalar else cell


def missing_flags(cells: list[Any]) -> list[bool]:
    """Whether each cell is null, NaN or absent."""
    if not {values.Scalar, Decimal}.isdisjoint(map(type, cells)):
        return list(map(comparing.is_missing, cells))
    absent = comparing.ABSENT
    return [cell is None or cell is absent or (type(cell) is float and cell != cell) for cell in cells]


def cell_text(cell: Any, most: int = 10_000) -> str:
    """A text is itself, without quotes."""
    cell = plain(cell)
    if isinstance(cell, str):
        return cell[:most]
    if cell is comparing.ABSENT:
        return ""
    if cell is None:
        return "null"
    if type(cell) is float:
        return "NaN" if math.isnan(cell) else repr(cell)
    if type(cell) is int and cell.bit_length() <= 64:  # Python refuses to write out the very longest.
        return str(cell)
    return str(cell) if type(cell) in WRITTEN_PLAINLY else values.preview(cell, most)


def short_text(cell: Any, most: int) -> str:
    """A cell as text, with a long float rounded."""
    text = cell_text(cell, most)
    number = plain(cell)
    if type(number) is float and len(text) > 10:
        return f"{number:.3f}" if 1 <= abs(number) < 1e15 else f"{number:.4g}"
    return text


def read_number(text: str) -> int | float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    if "_" in text or math.isnan(number):
        return None
    if LARGEST_EXACT <= abs(number) < math.inf:
        with suppress(ValueError):
            return int(text)
    return number
