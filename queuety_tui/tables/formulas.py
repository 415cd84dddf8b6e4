"""The arithmetic that turns a column's old numbers into its new ones, such as a change of unit."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import combinations
from statistics import median
from typing import NamedTuple

_DOUBLE_ERROR = 1e-13
_SINGLE_ERROR = 3e-7
_LEAST_ODDS = 1000  # Against a formula fitting by accident.

Range = tuple[float, float]


class _Point(NamedTuple):
    """An old number, and the range in which its result lay before it was rounded."""

    old: float
    low: float
    high: float


def find_formula(pairs: Sequence[tuple[float, float]]) -> str:
    """Such as `÷ 1.609, rounded` or `-32, then ÷ 1.8`, for pairs of old and new numbers. It is empty if none fits."""
    places = max(_places(new) for _, new in pairs)
    unit = 10.0**-places
    readings = [
        (_points(pairs, _DOUBLE_ERROR), ""),
        (_points(pairs, _SINGLE_ERROR), ""),
        (_points(pairs, _DOUBLE_ERROR, inwards=unit / 2, outwards=unit / 2), ", rounded"),
        (_points(pairs, _DOUBLE_ERROR, outwards=unit), ", rounded"),
    ]
    has_lost_places = max(_places(old) for old, _ in pairs) > places
    for points, remark in readings:
        if all(low <= old <= high for old, low, high in points):  # It was only rounded.
            return ""
        if _is_convincing(points, unknowns=1):
            shift = _shift(points) if has_lost_places or not remark else ""
            if formula := shift or _scale(points):
                return formula + remark
    for points, remark in readings:
        if _is_convincing(points, unknowns=2) and (formula := _scale_and_shift(points)):
            return formula + remark
    return ""


def _places(number: float) -> int:
    return max(0, -int(Decimal(repr(number)).normalize().as_tuple().exponent))


def _points(
    pairs: Sequence[tuple[float, float]], error: float, *, inwards: float = 0, outwards: float = 0
) -> list[_Point]:
    """A result lay up to `inwards` nearer to zero than its new number, or up to `outwards` further from it."""
    usual = median(abs(new) for _, new in pairs)
    points = []
    for old, new in pairs:
        slack = error * (abs(new) + usual)
        below = inwards if new > 0 else outwards
        above = inwards if new < 0 else outwards
        points.append(_Point(old, new - below - slack, new + above + slack))
    return points


def _is_convincing(points: Sequence[_Point], *, unknowns: int) -> bool:
    """Whether there are enough numbers, far enough apart, that a fit would be no accident."""
    checks = len({point.old for point in points}) - unknowns
    span = max(point.low for point in points) - min(point.high for point in points)
    width = max(point.high - point.low for point in points)
    return checks >= unknowns and span > width > 0 and checks * math.log(span / width) >= math.log(_LEAST_ODDS)


def _shift(points: Sequence[_Point]) -> str:
    steps = _shared((low - old, high - old) for old, low, high in points)
    return f"{_simplest(steps):+.10g}" if steps else ""


def _scale(points: Sequence[_Point]) -> str:
    if any(old == 0 and not low <= 0 <= high for old, low, high in points):
        return ""
    factors = _shared((low / old, high / old) for old, low, high in points if old)
    if factors is None or not _is_a_change(factors):
        return ""
    return f"× {_simplest(factors):.6g}" if abs(factors[0]) >= 1 else f"÷ {_simplest(_inverse(factors)):.6g}"


def _scale_and_shift(points: Sequence[_Point]) -> str:
    factors = _shared(
        ((one.low - other.high) / (one.old - other.old), (one.high - other.low) / (one.old - other.old))
        for one, other in combinations(points, 2)
        if one.old != other.old
    )
    if factors is None or not _is_a_change(factors):
        return ""
    if abs(factors[0]) >= 1:
        factor = _simplest(factors)
        shift = _shift([point._replace(old=point.old * factor) for point in points])
        return f"× {factor:.6g}, then {shift}" if shift else ""
    divisor = _simplest(_inverse(factors))
    shift = _shift([_Point(old, low * divisor, high * divisor) for old, low, high in points])
    return f"{shift}, then ÷ {divisor:.6g}" if shift else ""


def _is_a_change(factors: Range) -> bool:
    low, high = factors
    return not (low <= 0 <= high or low <= 1 <= high)


def _inverse(factors: Range) -> Range:
    return 1 / factors[1], 1 / factors[0]


def _shared(ranges: Iterable[Range]) -> Range | None:
    """The range that lies within all of these, whose ends may come in either order."""
    low = -math.inf
    high = math.inf
    for ends in ranges:
        low = max(low, min(ends))
        high = min(high, max(ends))
        if low > high:
            return None
    return low, high


def _simplest(within: Range) -> float:
    """The number in the range that has the fewest digits."""
    low, high = within
    middle = (low + high) / 2
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((number for number in shortened if low <= number <= high), middle)
