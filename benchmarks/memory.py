"""Memory and disk beside plain pandas, for a job in which each step makes a table of 160 MB from the last one."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.isolated import call, peak_bytes
from benchmarks.table import Row, at_most, duration, megabytes, results

_STEPS = (8, 80)
_TABLE_BYTES = 160e6
# Each way to run the job, with whether it has a history and whether it has a file.
_WAYS = {
    "`dispatch()`": (True, False),
    "with `record=`": (True, True),
    "with `history=False`": (False, False),
    "with both": (False, True),
}


class Figures(NamedTuple):
    peak: int
    seconds: float
    file: int = 0


def report() -> str:
    rows = []
    for steps in _STEPS:
        plain = Figures(*call(plain_pandas, steps))
        rows.append(Row(f"{steps} steps, plain pandas", f"{megabytes(plain.peak)}, {duration(plain.seconds)}"))
        for way, (history, has_file) in _WAYS.items():
            ours = Figures(*call(workflow, steps, history, has_file))
            title = f"{steps} steps, {way}"
            rows.append(at_most(f"{title}: peak", megabytes(ours.peak), ours.peak / plain.peak, 1.5))
            if history and has_file:
                rows.append(Row(f"{title}: file and time", f"{megabytes(ours.file)}, {duration(ours.seconds)}"))
            elif has_file:
                rows.append(
                    at_most(f"{title}: file, against the state", megabytes(ours.file), ours.file / _TABLE_BYTES, 3)
                )
            elif not history:
                rows.append(at_most(f"{title}: time", duration(ours.seconds), ours.seconds / plain.seconds, 3))
    return results(rows)


def first_table() -> Any:
    import numpy
    import pandas

    return pandas.DataFrame({f"c{seed}": numpy.random.default_rng(seed).random(2_000_000) for seed in range(10)})


def next_table(table: Any) -> Any:
    return table * 1.01


def plain_pandas(steps: int) -> Figures:
    import pandas  # noqa: F401

    started = time.perf_counter()
    table = first_table()
    for _ in range(steps - 1):
        table = next_table(table)
    return Figures(peak_bytes(), time.perf_counter() - started)


def workflow(steps: int, history: bool, has_file: bool) -> Figures:
    import pandas  # noqa: F401

    import queuety

    flow = queuety.workflow("tables").then(lambda state: {"df1": first_table()}).prune_state_after(1)
    for number in range(2, steps + 1):
        flow.then(lambda state, number=number: {f"df{number}": next_table(state[f"df{number - 1}"])})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.queuety") if has_file else None
        started = time.perf_counter()
        run = flow.dispatch(record=path, history=history)
        figures = Figures(peak_bytes(), time.perf_counter() - started, os.path.getsize(path) if path else 0)
        expected = first_table()
        for _ in range(steps - 1):
            expected = next_table(expected)
        assert run.data[f"df{steps}"].equals(expected)
    return figures
