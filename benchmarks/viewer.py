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
_OPENINGS = 5  # What can be timed only once in a debugger is timed in so many.
_FIRST_ROW = r"(?m)^ +0 +\d+ +shop"
_KINDS = {"DataFrame": "a DataFrame", "records": "a list of records"}
_COMPARE_SECONDS = {"DataFrame": 3, "records": 6}
_CHANGES = {  # What a step does besides dropping rows, and the counts that then show.
    "rewrite": ("part of a column rewritten", rf"-{_DROPPED:,} rows  [\d,]+ cells changed"),
    "insert": ("rows inserted", rf"-{_DROPPED:,} rows  \+1,000 rows  {ROWS - _DROPPED:,} cells changed"),
}


def report() -> str:
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kind, title in _KINDS.items():
            path = folder / f"{kind}.queuety"
            call(record, kind, path)
            rows += _measure(title, path, folder, _COMPARE_SECONDS[kind])
            for change, (description, _) in _CHANGES.items():
                path = folder / f"{kind}-{change}.queuety"
                call(record_flights, kind, change, path)
                rows.append(_measure_change(f"{description}, {title}", change, path, folder, _COMPARE_SECONDS[kind]))
        path = folder / "texts.queuety"
        call(record_texts, path)
        rows += _measure_texts(path, folder)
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
    _record_steps(kind, table, joined, path)


def record_flights(kind: str, change: str, path: str) -> None:
    """No column is unique. A tenth of the rows go, and some delays change, or rows come and all distances change."""
    import numpy
    import pandas

    chance = numpy.random.default_rng(0)
    table = pandas.DataFrame(
        {
            "carrier": chance.choice(list("ABCDEFGHIJKL"), ROWS),
            "dest": chance.choice([f"D{number}" for number in range(100)], ROWS),
            "delay": chance.integers(-20, 200, ROWS),
            "distance": chance.integers(100, 3000, ROWS).astype(float),
        }
    )
    kept = table[table.index % 10 != 3].reset_index(drop=True)
    if change == "rewrite":
        changed = kept.assign(delay=kept.delay.clip(lower=0))
    else:
        inserted = kept.sample(1000, random_state=0).assign(dest="NEW")
        changed = pandas.concat([kept[: ROWS // 2], inserted, kept[ROWS // 2 :]], ignore_index=True)
        changed["distance"] *= 1.609
    _record_steps(kind, table, changed, path)


def record_texts(path: str) -> None:
    """Every record has a text of its own. A step drops a tenth of them, so a summary has three parts."""
    import numpy
    import pandas

    numbers = numpy.random.default_rng(0).permutation(ROWS)
    table = pandas.DataFrame({"note": [f"Order {number} was sent" for number in numbers], "units": numbers % 20})
    _record_steps("records", table, table[table.index % 10 != 3], path)


def _record_steps(kind: str, before: Any, after: Any, path: str) -> None:
    def step(frame: Any) -> Any:
        return lambda state: {"rows": frame if kind == "DataFrame" else frame.to_dict("records")}

    queuety.workflow("million").then(step(before), "load").then(step(after), "join").dispatch(record=path)


def _measure_opening(title: str, path: Path, folder: Path) -> Row:
    seconds = []
    for _ in range(_OPENINGS):
        with Terminal([QUEUETY, path], folder) as terminal:
            terminal.shows("#0 ")
            terminal.press("s", "State after load")
            terminal.settle()
            seconds.append(terminal.press("\r", _FIRST_ROW))
    return _within(f"Opening it, {title}", median(seconds), 2)


def _take_first_steps(small: Terminal, large: Terminal) -> None:
    small.shows("#0 ")
    small.press("s", "State after step_a")
    large.shows("#0 ")
    large.press("s", "State after load")
    large.settle()


def _time_sample(small: Terminal) -> float:
    small.press("S", "State: the payload")
    return small.press("s", "State after step_a")


def _against_sample(measure: str, ours: list[float], sample: list[float]) -> Row:
    result = f"{duration(median(ours))}, against {duration(median(sample))} in the sample"
    return at_most(measure, result, median(ours) / median(sample), 3)


def _measure(title: str, path: Path, folder: Path, compare_seconds: int) -> Iterator[Row]:
    yield _measure_opening(title, path, folder)
    with Terminal([QUEUETY, "demo"], folder) as small, Terminal([QUEUETY, path], folder) as large:
        _take_first_steps(small, large)

        def against_sample(measure: str, keys: list[tuple[str, str]], undo: tuple[str, str] | None = None) -> Row:
            ours, sample = [], []
            for key, pattern in keys:
                ours.append(large.press(key, pattern))
                if undo:
                    large.press(*undo)
                    large.settle()
                sample.append(_time_sample(small))
            return _against_sample(f"{measure}, {title}", ours, sample)

        large.press("\r", _FIRST_ROW)
        large.press("q", "State after load")
        large.settle()
        yield against_sample("Opening it again", [("\r", _FIRST_ROW)] * _PRESSES, ("q", "State after load"))
        large.press("\r", _FIRST_ROW)
        large.press("I", r"\A(?![\s\S]*distinct)")
        large.settle()
        pages = [("\x1b[6~", rf"(?m)^ +{30 * page} +\d+ +shop") for page in range(1, _PRESSES + 1)]
        yield against_sample("A page down", pages)
        large.press("gll", r"(?m)^ price ")
        yield _within(f"A sort, {title}", large.press("O", "price ↑"), 1)
        large.press("OO", r"\A(?![\s\S]*price [↑↓])")
        large.settle()
        large.press("F", "Filter price")
        large.press("> 9000", "✓ price > 9000")
        yield _within(f"A filter, {title}", large.press("\r", r"price > 9000 · [\d,]+ rows"), 1)
        yield _within(f"A summary, {title}", large.press("I", "distinct"), 1)
        large.press("Iq", "State after load")
        large.press("\r", _FIRST_ROW)
        large.press("I", r"\A(?![\s\S]*distinct)")
        large.settle()
        seconds = large.press("s", rf"-{_DROPPED:,} rows  \+1 column  31 cells changed")
        yield _within(f"A step, until its difference shows, {title}", seconds, compare_seconds)


def _measure_change(title: str, change: str, path: Path, folder: Path, compare_seconds: int) -> Row:
    _, counts = _CHANGES[change]
    with Terminal([QUEUETY, path], folder) as terminal:
        _open_table(terminal)
        return _within(f"A step with no unique column, {title}", terminal.press("s", counts), compare_seconds)


def _measure_texts(path: Path, folder: Path) -> Iterator[Row]:
    summaries, filters = [], []
    for _ in range(_OPENINGS):
        with Terminal([QUEUETY, path], folder) as terminal:
            _open_table(terminal)
            terminal.press("s", rf"-{_DROPPED:,} rows")
            terminal.settle()
            summaries.append(terminal.press("I", "distinct"))
            terminal.press("IF", "Filter note")
            terminal.press("order 12", "✓ note has order 12")
            filters.append(terminal.press("\r", r"note has order 12 · [\d,]+ rows"))
    yield _within("A summary of unique texts, a list of records", median(summaries), 1)
    yield _within("A filter of unique texts, a list of records", median(filters), 1)


def _open_table(terminal: Terminal) -> None:
    """Open the table after the first step, without its summary, and wait until all of it has been read."""
    terminal.shows("#0 ")
    terminal.press("s", "State after load")
    terminal.press("\r", "distinct")
    terminal.press("I", r"\A(?![\s\S]*distinct)")
    terminal.settle()


def _within(measure: str, seconds: float, limit: int) -> Row:
    return Row(measure, f"**{duration(seconds)}**", f"under {limit} s", seconds < limit)
