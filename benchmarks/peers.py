"""Recording speed and file size, against LangGraph, Burr and DBOS."""

import sys
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

from benchmarks.engines import trial
from benchmarks.isolated import ROOT, call
from benchmarks.table import Row, at_least, markdown, megabytes, results, times, under
from benchmarks.workloads import TITLES

PYTHON = ROOT / ".venv-peers/bin/python"
_ROUNDS = {"W1": 5, "W2": 5, "W3": 2, "W3 sliding": 2}  # A short run is the noisier.
_CONTENDS = 1.5  # After the first round, a peer goes on only if it is within this factor of the fastest.
_SPEED_TARGETS = {"W1": 1.3, "W2": 3, "W3": 2}


class Setup(NamedTuple):
    title: str
    engine: str
    options: tuple[str, ...] = ()
    workloads: tuple[str, ...] = tuple(TITLES)
    append_only: bool = False


class Result(NamedTuple):
    speed: float
    bytes: int


_LANGGRAPH = "on_langgraph:LangGraph"
OURS = Setup("**queuety**", "ours:Queuety")
OURS_APPENDING = Setup("**queuety**, with `append`", "ours:Queuety", ("append",), ("W3",), append_only=True)
SETUPS = [
    OURS,
    OURS_APPENDING,
    Setup("Burr, log", "on_burr:Burr", ("log",)),
    Setup("Burr, SQLite", "on_burr:Burr"),
    Setup("DBOS", "on_dbos:Dbos"),
    Setup("LangGraph, sync", _LANGGRAPH),
    Setup("LangGraph, async", _LANGGRAPH, ("async",)),
    Setup("LangGraph, sync, payload stored once", _LANGGRAPH, ("delta",), ("W2",)),
    Setup("LangGraph, async, payload stored once", _LANGGRAPH, ("async", "delta"), ("W2",)),
    Setup("DBOS, append-only", "on_dbos:Dbos", ("delta",), ("W3",), append_only=True),
    Setup("LangGraph, sync, append-only", _LANGGRAPH, ("delta",), ("W3",), append_only=True),
    Setup("LangGraph, async, append-only", _LANGGRAPH, ("async", "delta"), ("W3",), append_only=True),
]


def report() -> str:
    if not PYTHON.exists():
        sys.exit("The peers are not installed. Run: make bench BENCH=peers")
    measured = {workload: _race(workload) for workload in TITLES}
    rows = [row for workload, race in measured.items() for row in _judge(workload, race)]
    cells = [[setup.title, *(_cell(race.get(setup)) for race in measured.values())] for setup in SETUPS]
    details = markdown(["Steps a second, and file", *TITLES], cells)
    return f"{results(rows)}\n\n{details}\n\nThe peers: {call(versions, python=PYTHON)}."


def versions() -> str:
    names = ("apache-burr", "dbos", "langgraph", "langgraph-checkpoint-sqlite")
    return ", ".join(f"{name} {metadata.version(name)}" for name in names)


def _race(workload: str) -> dict[Setup, Result]:
    """Each setup's best round. They take turns, so a busy moment does not fall on one alone."""
    best: dict[Setup, Result] = {}
    entrants = [setup for setup in SETUPS if workload in setup.workloads]
    for _ in range(_ROUNDS[workload]):
        for setup in entrants:
            python = sys.executable if setup in (OURS, OURS_APPENDING) else PYTHON
            result = Result(**call(trial, setup.engine, setup.options, workload, python=python))
            best[setup] = max(result, best.get(setup, result))
        contenders = {OURS, OURS_APPENDING}
        for field in _fields(workload, best).values():
            fastest = best[field[0]].speed
            contenders.update(setup for setup in field if best[setup].speed * _CONTENDS >= fastest)
        entrants = [setup for setup in entrants if setup in contenders]
    return best


def _fields(workload: str, race: dict[Setup, Result]) -> dict[str, list[Setup]]:
    """The groups of peers that we are compared with, each with its fastest first."""
    peers = sorted(race.keys() - {OURS, OURS_APPENDING}, key=race.__getitem__, reverse=True)
    fields = {"fastest": [setup for setup in peers if not setup.append_only]}
    if workload == "W1":
        fields["LangGraph"] = [setup for setup in peers if setup.engine == _LANGGRAPH]
    if workload == "W3":
        fields["append-only"] = [setup for setup in peers if setup.append_only]
    return fields


def _judge(workload: str, race: dict[Setup, Result]) -> Iterator[Row]:
    for field, (peer, *_) in _fields(workload, race).items():
        ours = race[OURS_APPENDING if field == "append-only" else OURS]
        what = {"fastest": TITLES[workload], "append-only": "with `append`, against append-only"}
        measure = f"{workload}, {what.get(field, f'against {field}')}"
        result = f"{ours.speed:,.0f} steps/s, against {race[peer].speed:,.0f} ({peer.title})"
        ratio = ours.speed / race[peer].speed
        target = {"fastest": _SPEED_TARGETS.get(workload), "LangGraph": 5, "append-only": 3}.get(field)
        yield at_least(measure, result, ratio, target) if target else Row(measure, f"{result}: {times(ratio)}")
    ours = race[OURS]
    if workload == "W2":
        peer = min(race.keys() - {OURS}, key=lambda setup: race[setup].bytes)
        result = f"**{megabytes(ours.bytes)}**, against {megabytes(race[peer].bytes)} ({peer.title})"
        yield Row("W2, file", result, "the smallest", ours.bytes < race[peer].bytes)
    elif workload != "W1":
        yield under(f"{workload}, file", ours.bytes, 2.5e6)
    if appending := race.get(OURS_APPENDING):
        yield under(f"{workload}, with `append`, file", appending.bytes, 1.2e6)


def _cell(result: Result | None) -> str:
    return f"{result.speed:,.0f}, {megabytes(result.bytes)}" if result else ""
