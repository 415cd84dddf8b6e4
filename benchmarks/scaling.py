"""Ten times the steps: the time, file and memory of recording them, and the time to analyse them."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.isolated import QUEUETY, ROOT, call, peak_bytes
from benchmarks.table import Row, at_most, duration, megabytes, results, under

SUBJECTS = ROOT / "benchmarks/subjects.py"
FEW, MANY = 10_000, 100_000
_ROUNDS = 2
_GROWTH = 12
_MEMORY = 150e6
_LOOPS = {"pruned": "pruning on", "unpruned": "pruning off"}
# The command watches what each step changes outside the state, and here every closure holds the same list.
_DISTINCT_STEPS = """
import queuety

def noting(number, log):
    return lambda state: log.append(number)

log = []
flow = queuety.workflow("distinct")
for number in range({steps}):
    flow.then(noting(number, log), f"step_{{number}}")
flow.dispatch()
assert len(log) == {steps}
"""

Figures = dict[str, float]


def report() -> str:
    return results(_rows())


def _rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for subject, setting in _LOOPS.items():
            for title, measure in (("`dispatch()`", _by_library), ("`queuety run`", by_command)):
                few, many = _best(measure, subject, Path(folder))
                yield _growth(f"{title}, {setting}: time", few["seconds"], many["seconds"], duration)
                yield under(f"{title}, {setting}: peak memory", many["memory"], _MEMORY)
            yield _growth(f"The file, {setting}", few["file"], many["file"], megabytes)
            few, many = _best(_analysis, subject, Path(folder), 2 * _ROUNDS)
            yield _growth(f"Findings, stories and advice, {setting}", few["seconds"], many["seconds"], duration)
        few, many = _best(_by_library, "items", Path(folder))
        yield _growth("A for-each over that many items: time", few["seconds"], many["seconds"], duration)
        yield Row("A for-each over that many items: peak memory", megabytes(many["memory"]))
        seconds = [_distinct_steps(steps, Path(folder)) for steps in (FEW // 50, MANY // 50)]
        yield _growth("`queuety run`, a fiftieth as many distinct steps: time", seconds[0], seconds[1], duration)


def _distinct_steps(steps: int, folder: Path) -> float:
    file = folder / "distinct.py"
    file.write_text(_DISTINCT_STEPS.format(steps=steps))
    started = time.perf_counter()
    subprocess.run([QUEUETY, "run", "--quiet", file, "--record", folder / f"distinct-{steps}.queuety"], check=True)
    return time.perf_counter() - started


def _growth(measure: str, few: float, many: float, show: Callable[[float], str]) -> Row:
    return at_most(measure, f"{show(few)}, then {show(many)}", many / few, _GROWTH)


def _best(
    measure: Callable[[str, int, Path], Figures], subject: str, folder: Path, repeats: int = _ROUNDS
) -> list[Figures]:
    """The lowest of each figure, for few steps and for many."""
    rounds = [
        [measure(subject, steps, folder / f"{subject}-{steps}.queuety") for steps in (FEW, MANY)]
        for _ in range(repeats)
    ]
    return [{name: min(each[name] for each in size) for name in size[0]} for size in zip(*rounds, strict=True)]


def _by_library(subject: str, steps: int, path: Path) -> Figures:
    path.unlink(missing_ok=True)
    return call(dispatch, subject, steps, path) | call(verify, subject, steps, path)


def by_command(subject: str, steps: int, path: Path) -> Figures:
    """The whole command, from its start to its exit, printing to the null device."""
    path.unlink(missing_ok=True)
    started = time.perf_counter()
    with subprocess.Popen(
        [QUEUETY, "run", *arguments(subject, steps), "--record", path], stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    assert status == 0
    return {"seconds": seconds, "memory": peak_bytes(usage)} | call(verify, subject, steps, path)


def arguments(subject: str, steps: int) -> list[str]:
    return [f"{SUBJECTS}:{subject}", "--set", "i=0", "--set", f"steps={steps}"]


def _analysis(subject: str, steps: int, path: Path) -> Figures:
    return call(analyse, path)


# Each of these runs in a process of its own. The imports are inside, since a child's peak memory
# starts at its parent's.


def dispatch(subject: str, steps: int, path: str) -> Figures:
    from benchmarks import subjects

    started = time.perf_counter()
    getattr(subjects, subject).dispatch(subjects.payload(steps), record=path)
    return {"seconds": time.perf_counter() - started, "memory": peak_bytes()}


def verify(subject: str, steps: int, path: str) -> Figures:
    import queuety

    run = queuety.load(path)
    if subject == "items":
        expected = {"i": 0, "items": list(range(steps)), "doubled": list(range(0, 2 * steps, 2))}
    else:
        expected = {"i": steps} | {f"out{i}": i for i in range(steps - 2 if subject == "pruned" else 0, steps)}
    assert run.status == "completed"
    assert run.data == {"steps": steps, **expected}
    return {"file": os.path.getsize(path)}


def analyse(path: str) -> Figures:
    import queuety
    from queuety.analysis import Analysis, advise

    timeline = queuety.load(path).timeline
    started = time.perf_counter()
    analysis = Analysis(timeline).complete()
    advice = advise(timeline)
    assert advice
    window = advice.as_dict()["smallest_safe_n"]
    seconds = time.perf_counter() - started
    assert (analysis.analysed, analysis.findings, window) == (len(timeline), [], 1)
    return {"seconds": seconds}
