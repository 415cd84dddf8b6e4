"""Results as Markdown. Whether a target is met is always worked out from the measured figure."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    result: str
    target: str = ""
    met: bool | None = None


def at_least(measure: str, result: str, ratio: float, limit: float) -> Row:
    return Row(measure, f"{result}: **{times(ratio)}**", f"at least {limit:g}×", ratio >= limit)


def at_most(measure: str, result: str, ratio: float, limit: float) -> Row:
    return Row(measure, f"{result}: **{times(ratio)}**", f"at most {limit:g}×", ratio <= limit)


def under(measure: str, size: float, limit: float) -> Row:
    return Row(measure, f"**{megabytes(size)}**", f"under {limit / 1e6:g} MB", size < limit)


def times(ratio: float) -> str:
    if ratio < 10:
        return f"{ratio:.2f}×"
    return f"{ratio:.1f}×" if ratio < 100 else f"{ratio:,.0f}×"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.2f} MB" if size < 1e7 else f"{size / 1e6:,.0f} MB"


def results(rows: Iterable[Row]) -> str:
    verdicts = {True: "met", False: "**missed**", None: ""}
    cells = [(row.measure, row.result, row.target, verdicts[row.met]) for row in rows]
    return markdown(("Measure", "Result", "Target", "Verdict"), cells)


def markdown(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heading, ["---"] * len(heading), *rows))
