"""`queuety diff`."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import click

from queuety import words
from queuety.analysis import Comparison, compare, is_query
from queuety.comparing import Change, Difference
from queuety.recording import Timeline
from queuety.values import as_json, format_path
from queuety_tui.cli import progress
from queuety_tui.cli.report import Report, write_json
from queuety_tui.cli.streams import say
from queuety_tui.common.changes import counts_text
from queuety_tui.common.masking import Masking
from queuety_tui.common.text import key_name, printable
from queuety_tui.session.comparing import Line, describe, named_branch, nouns_of, pair_title, split_branch, summarise

_EXAMPLES = """\b
Examples:
  queuety diff monday.queuety tuesday.queuety
  queuety diff monday.queuety@main monday.queuety@1 --screen
  queuety diff expected.queuety today.queuety --unordered --tolerance 1e-9
  queuety diff run-41.json run-42.json --ignore started_at --ignore meta.host

Exit status: 0 if the runs are the same, 1 if they differ. With --screen it is 0.
"""
_STEPS_SHOWN = 20
_PATHS_SHOWN = 10
_WORD_MARKS = {" ": "{}", "-": "[-{}-]", "+": "{{+{}+}}"}


@click.command(epilog=_EXAMPLES)
@click.argument("left", metavar="A")
@click.argument("right", metavar="B")
@click.option("--ignore", metavar="KEY", multiple=True, help="Ignore this key at any depth, or this dotted path.")
@click.option("--match-by", metavar="COLUMN", help="Match records and table rows by this column, where it is unique.")
@click.option("--unordered", is_flag=True, help="Ignore the order of rows.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="RATIO",
    help="Ignore a relative difference between floats of up to this, such as 1e-9.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every difference in full.")
@click.option("--screen", is_flag=True, help="Step through both runs on the comparison screen.")
def diff(
    left: str,
    right: str,
    ignore: tuple[str, ...],
    match_by: str | None,
    unordered: bool,
    tolerance: float,
    as_json: bool,
    screen: bool,
) -> None:
    """Show where two runs differ.

    A and B are recordings or Queuety exports. FILE@BRANCH is a branch other than the newest: main, or its number.
    """
    if screen and as_json:
        raise click.UsageError("--screen cannot go with --json. Leave one out.")
    masking = Masking()
    sides = _open(left, masking), _open(right, masking)
    if not all(side.recording.keeps_history for side in sides):
        say("A run without history has lost most of its earlier values, so those are compared only by size.")
    comparing = partial(compare, *sides, ignore, match_by, unordered=unordered, tolerance=tolerance)
    comparison = comparing() if as_json else comparing(masking.view)
    if screen:
        _show(comparison, masking, left, right)
        return
    if as_json:
        write_json(sys.stdout, _document(comparison, left, right))
    else:
        _print(comparison, masking, left, right)
    sys.exit(0 if comparison.same else 1)


def _open(argument: str, masking: Masking) -> Timeline:
    file, branch = split_branch(argument)
    return named_branch(progress.load(file, masking).recording, file, branch)


def _show(comparison: Comparison, masking: Masking, left: str, right: str) -> None:
    from queuety_tui.cli.debug import require_terminal, run_app

    require_terminal("leave out --screen")
    from queuety_tui.ui.compare.screen import ComparisonScreen, Side

    sides = Side(left, comparison.left), Side(right, comparison.right)
    run_app(lambda: ComparisonScreen(*sides, masking, comparison.ignore, rules=comparison.rules))


def _document(comparison: Comparison, left: str, right: str) -> dict[str, Any]:
    def side(file: str, timeline: Timeline) -> dict[str, Any]:
        return {"file": file, "branch": timeline.branch, "status": timeline.status()}

    def listed(differences: Iterable[Difference]) -> list[dict[str, Any]]:
        return [
            {"path": format_path(path), "kind": kind, "left": as_json(old), "right": as_json(new)}
            for path, kind, old, new in differences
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


def _print(comparison: Comparison, masking: Masking, left: str, right: str) -> None:
    report = Report(masking)
    for letter, file, timeline in (("A", left, comparison.left), ("B", right, comparison.right)):
        report.line(printable(f"{letter}  {file}: {timeline.status()} at #{len(timeline) - 1}"))
    if queries := _queries(comparison.right):
        report.line(f"Only the queries in {words.listing(queries)} are compared, since their rows were not recorded.")
    report.line("")
    if comparison.first is None:
        only_statuses = f"The {nouns_of(comparison.right).step}s are the same, and the statuses differ"
        report.heading("No differences" if comparison.same else only_statuses)
        return
    report.heading(f"First difference: {pair_title(comparison, comparison.first)}")
    for line in _steps(comparison, masking):
        report.line(printable(line))
    report.line("")
    final = list(_paths(comparison.final_changes()))
    report.heading("The final states differ" if final else "The final states are the same")
    for line in final:
        report.line(printable(f"  {line}"))


def _queries(timeline: Timeline) -> list[str]:
    """The keys that have held a lazy table."""
    written = (pair for record in timeline.records() for pair in record.written.items())
    return list({key_name(key): None for key, value in written if is_query(timeline.recording.values, value)})


def _steps(comparison: Comparison, masking: Masking) -> Iterator[str]:
    """The steps that differ, and one line for each stretch between them."""
    shown = 0
    for differs, pairs in groupby(comparison.pairs, comparison.differs):
        if not differs:
            names = [pair.name for pair in pairs]
            yield f"  same: {words.listing(names, 4)}"
            continue
        for pair in pairs:
            if shown == _STEPS_SHOWN:
                yield f"  More {nouns_of(comparison.right).step}s differ: --json has them all."
                return
            shown += 1
            yield f"  {pair_title(comparison, pair)}"
            if pair.right is not None and (edited := comparison.right[pair.right].name) != pair.name:
                yield f"    B has: {edited}"
            for letter, error in zip("AB", comparison.errors(pair), strict=True):
                if error:
                    yield f"    {letter} failed: {masking.text(str(error))}"
            yield from (f"    {line}" for line in _paths(comparison.changes(pair)))


def _paths(changes: Iterator[Change]) -> Iterator[str]:
    shown = 0
    for line in summarise(changes):
        if not line.is_example:
            if shown == _PATHS_SHOWN:
                yield "More paths differ: --json has them all."
                return
            shown += 1
        yield f"    {_text(line)}" if line.is_example else _text(line)


def _text(line: Line) -> str:
    if isinstance(line.change, str):
        return line.change
    if isinstance(line.change, Difference):
        said = "".join(_WORD_MARKS[mark].format(text) for mark, text in describe(line.change))
    else:
        said = counts_text(line.change)
    return f"{line.mark} {line.path}: {said}"
