"""`queuety diff`."""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, takewhile
from operator import eq
from pathlib import Path
from typing import Any

import click

from queuety import QueuetyError, words
from queuety.analysis import Comparison, Difference, Pair, compare
from queuety.recording import Timeline
from queuety.values import format_path
from queuety_tui.cli import progress
from queuety_tui.cli.options import is_workflow_file
from queuety_tui.cli.report import Report, write_json
from queuety_tui.text import printable

_EXAMPLES = """\b
Examples:
  queuety diff monday.queuety tuesday.queuety
  queuety diff monday.queuety@main monday.queuety@1
  queuety diff run-41.json run-42.json --ignore started_at --ignore meta.host

Exit status: 0 if the runs are the same, 1 if they differ.
"""
_STEPS_SHOWN = 20
_PATHS_SHOWN = 10
_VALUE_CHARACTERS = 60


@click.command(epilog=_EXAMPLES)
@click.argument("left", metavar="A")
@click.argument("right", metavar="B")
@click.option("--ignore", metavar="KEY", multiple=True, help="Ignore this key at any depth, or this dotted path.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every difference in full.")
def diff(left: str, right: str, ignore: tuple[str, ...], as_json: bool) -> None:
    """Show where two runs differ.

    A and B are recordings or Queuety exports. FILE@BRANCH is a branch other than the newest: main, or its number.
    """
    comparison = compare(_open(left), _open(right), ignore)
    if as_json:
        write_json(sys.stdout, _document(comparison, left, right))
    else:
        _print(comparison, left, right)
    sys.exit(0 if comparison.same else 1)


def _open(argument: str) -> Timeline:
    file, _, branch = argument.rpartition("@")
    if Path(argument).exists() or not Path(file).is_file():
        file, branch = argument, ""
    if is_workflow_file(file):
        raise QueuetyError(f"{file} is a workflow file, and diff never runs code. Record it: queuety run --record.")
    run = progress.load(file)
    if not branch:
        return run.timeline
    known = {str(each.id): each.id for each in run.recording.branches()}
    chosen = 0 if branch == "main" else known.get(branch)
    if chosen is None:
        raise QueuetyError(f"{file} has no branch {branch!r}. It has {words.listing(['main', *list(known)[1:]])}.")
    return Timeline(run.recording, chosen)


def _document(comparison: Comparison, left: str, right: str) -> dict[str, Any]:
    def side(file: str, timeline: Timeline) -> dict[str, Any]:
        return {"file": file, "branch": timeline.branch, "status": timeline.status()}

    def listed(differences: Iterable[Difference]) -> list[dict[str, Any]]:
        return [
            {"path": format_path(path), "kind": kind, "left": old, "right": new} for path, kind, old, new in differences
        ]

    steps = [
        pair._asdict()
        | {
            "same": not comparison.differs(pair),
            "errors": comparison.errors(pair),
            "differences": listed(comparison.differences(pair)),
        }
        for pair in comparison.pairs
    ]
    return {
        "same": comparison.same,
        "left": side(left, comparison.left),
        "right": side(right, comparison.right),
        "first": next((step for step in steps if not step["same"]), None),
        "steps": steps,
        "final": listed(comparison.final()),
    }


def _print(comparison: Comparison, left: str, right: str) -> None:
    report = Report(as_json=False, state=False)
    for letter, file, timeline in (("A", left, comparison.left), ("B", right, comparison.right)):
        report.line(printable(f"{letter}  {file}: {timeline.status()} at #{len(timeline) - 1}"))
    report.line("")
    if comparison.first is None:
        report.heading("No differences" if comparison.same else "The frames are the same, and the statuses differ")
        return
    report.heading(f"First difference: {comparison.first.name} ({_numbers(comparison.first)})")
    for line in _steps(comparison):
        report.line(printable(line))
    report.line("")
    final = list(_paths(comparison.final()))
    report.heading("The final states differ" if final else "The final states are the same")
    for line in final:
        report.line(printable(f"  {line}"))


def _steps(comparison: Comparison) -> Iterator[str]:
    """The steps that differ, and one line for each stretch between them."""
    shown = 0
    for differs, pairs in groupby(comparison.pairs, comparison.differs):
        if not differs:
            names = [pair.name for pair in pairs]
            yield f"  same: {words.listing(names, 4)}"
            continue
        for pair in pairs:
            if shown == _STEPS_SHOWN:
                yield "  More steps differ: --json has them all."
                return
            shown += 1
            yield f"  {pair.name} ({_numbers(pair)})"
            for letter, error in zip("AB", comparison.errors(pair), strict=True):
                if error:
                    yield f"    {letter} failed: {error}"
            yield from (f"    {line}" for line in _paths(comparison.differences(pair)))


def _numbers(pair: Pair) -> str:
    if pair.left is None:
        return f"only in B, #{pair.right}"
    return f"only in A, #{pair.left}" if pair.right is None else f"A #{pair.left}, B #{pair.right}"


def _paths(differences: Iterator[Difference]) -> Iterator[str]:
    for path, kind, old, new in islice(differences, _PATHS_SHOWN):
        if kind == "changed":
            start = _shared_start(old, new)
            yield f"~ {format_path(path)}: {_brief(old, start)} → {_brief(new, start)}"
        elif kind == "added":
            yield f"+ {format_path(path)}: {_brief(new)}"
        else:
            yield f"- {format_path(path)}: {_brief(old)}"
    if next(differences, None):
        yield "More paths differ: --json has them all."


def _shared_start(old: Any, new: Any) -> int:
    """How much of two long strings to leave out, so that the place where they part is in view."""
    shared = sum(takewhile(bool, map(eq, old, new))) if isinstance(old, str) and isinstance(new, str) else 0
    return shared - _VALUE_CHARACTERS // 4 if shared > _VALUE_CHARACTERS // 2 else 0


def _brief(value: Any, start: int = 0) -> str:
    text = json.dumps(f"…{value[start:]}" if start else value, ensure_ascii=False)
    return text if len(text) <= _VALUE_CHARACTERS else f"{text[: _VALUE_CHARACTERS - 1]}…"
