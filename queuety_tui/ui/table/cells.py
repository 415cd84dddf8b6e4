"""A cell as text. None of it is printable yet."""

import datetime
import math
from decimal import Decimal
from typing import Any

from queuety import comparing, values
from queuety.secrets import MASK

NUMBERS = (int, float, Decimal)
_WRITTEN_PLAINLY = (Decimal, datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
_NEVER_MASKED = frozenset({int, float, bool, type(None), *_WRITTEN_PLAINLY})


def plain(cell: Any) -> Any:
    """A library's scalar as the nearest plain value."""
    return cell.value if type(cell) is values.Scalar else cell


def missing_flags(cells: list[Any]) -> list[bool]:
    """Whether each cell is null, NaN or absent."""
    if not {values.Scalar, Decimal}.isdisjoint(map(type, cells)):
        return list(map(comparing.is_missing, cells))
    absent = comparing.ABSENT
    return [cell is None or cell is absent or (type(cell) is float and cell != cell) for cell in cells]


def has_masks(cells: comparing.Cells) -> bool:
    """Whether a secret is masked in any of the cells."""
    if cells.arrow is not None:
        import pyarrow.compute

        is_text = pyarrow.types.is_large_string(cells.arrow.type)
        return bool(is_text and pyarrow.compute.match_substring(cells.arrow, MASK).true_count)
    return any(
        MASK in (cell if isinstance(cell, str) else cell_text(cell))
        for cell in cells.values
        if type(cell) not in _NEVER_MASKED
    )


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
    return str(cell) if type(cell) in _WRITTEN_PLAINLY else values.preview(cell, most)


def short_text(cell: Any, most: int) -> str:
    """The same, but a long float is rounded."""
    text = cell_text(cell, most)
    number = plain(cell)
    if type(number) is float and len(text) > 10:
        return f"{number:.3f}" if 1 <= abs(number) < 1e15 else f"{number:.4g}"
    return text
