"""The table viewer on a million rows, in a real pty: as a DataFrame, and as a list of records."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import queuety
from benchmarks.isolated import QUEUETY, call
from benchmarks.table import Row, at_most, duration, results
from benchmarks.terminal import Terminal

ROWS = 1_000_000
_DROPPED = ROWS // 10
_PRESSES = 7
_KINDS = {"DataFrame": "a DataFrame", "records": "a list of records"}


def report() -> str:
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind, title in _KINDS.items():
            path = folder / f"{kind}.queuety"
            call(record, kind, path)
            rows += _measure(title, path, folder)
    return results(rows)


def record(kind: str, path: str) -> None:
    """A join drops a tenth of the rows and adds a column, and 31 cells change. No column is named as a key."""
    import numpy
    import pandas

    chance = numpy.random.default_rng(0)
    table = pandas.DataFrame(
        {
            "serial": chance.permutation(ROWS),
            "shop": [f"shop {number}" for number in chance.integers(0, 500, ROWS)],
            "price": chance.integers(0, 10**6, ROWS) / 100,
            "units": chance.integers(1, 20, ROWS),
        }
    )
    joined = table[table.index % 10 != 3].reset_index(drop=True).assign(tax=25)
    joined.loc[1000:31_000:1000, "units"] = 0

    def step(frame: Any) -> Any:
        return lambda state: {"rows": frame if kind == "DataFrame" else frame.to_dict("records")}

    queuety.workflow("million").then(step(table), "load").then(step(joined), "join").dispatch(record=path)


def _measure(title: str, path: Path, folder: Path) -> Iterator[Row]:
    with Terminal([QUEUETY, "demo"], folder) as small, Terminal([QUEUETY, path], folder) as large:
        small.shows("#0 ")
        small.press("s", "State after step_a")
        large.shows("#0 ")
        large.press("s", "State after load")
        large.settle()

        def against_sample(measure: str, keys: list[tuple[str, str]], undo: tuple[str, str] | None = None) -> Row:
            ours, sample = [], []
            for key, pattern in keys:
                ours.append(large.press(key, pattern))
                if undo:
                    large.press(*undo)
                    large.settle()
                small.press("S", "State: the payload")
                sample.append(small.press("s", "State after step_a"))
            result = f"{duration(median(ours))}, against {duration(median(sample))} in the sample"
            return at_most(f"{measure}, {title}", result, median(ours) / median(sample), 3)

        first_row = r"(?m)^ +0 +\d+ +shop"
        yield against_sample("First paint", [("\r", first_row)], ("q", "State after load"))
        yield against_sample("Opening it again", [("\r", first_row)] * _PRESSES, ("q", "State after load"))
        large.press("\r", first_row)
        large.press("i", r"\A(?![\s\S]*distinct)")
        large.settle()
        pages = [("\x1b[6~", rf"(?m)^ +{30 * page} +\d+ +shop") for page in range(1, _PRESSES + 1)]
        yield against_sample("A page down", pages)
        large.press("gll", r"(?m)^ price ")
        yield _within(f"A sort, {title}", large.press("o", "price ↑"), 1)
        large.press("oo", r"\A(?![\s\S]*price [↑↓])")
        large.settle()
        large.press("f", "Filter price")
        large.press("> 9000", "✓ price > 9000")
        yield _within(f"A filter, {title}", large.press("\r", r"price > 9000 · [\d,]+ rows"), 1)
        yield _within(f"A summary, {title}", large.press("i", "distinct"), 1)
        large.press("iq", "State after load")
        large.press("\r", first_row)
        large.press("i", r"\A(?![\s\S]*distinct)")
        large.settle()
        seconds = large.press("s", rf"-{_DROPPED:,} rows  \+1 column  ~31 cells")
        yield _within(f"A step, until its difference shows, {title}", seconds, 3)


def _within(measure: str, seconds: float, limit: int) -> Row:
    return Row(measure, f"**{duration(seconds)}**", f"under {limit} s", seconds < limit)
