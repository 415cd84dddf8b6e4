"""`queuety check`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from queuety import words
from queuety.api import watching_runs
from queuety_tui.cli import progress
from queuety_tui.cli.execute import Outcome, execute
from queuety_tui.cli.options import LaunchOptions, launch_options
from queuety_tui.cli.report import Report, keep_stdout_for_json, write_json
from queuety_tui.cli.sigterm import sigterm_interrupts
from queuety_tui.cli.streams import say
from queuety_tui.cli.verdicts import ScriptRuns, Verdict
from queuety_tui.common.masking import Masking
from queuety_tui.common.text import printable

_EXAMPLES = """\b
Examples:
  queuety check pipeline.py              run it once, and look for mistakes
  queuety check pipeline.py --prune off  the same, with exact advice on a window
  queuety check monday.queuety --json

Exit status: 1 for an error or a failed run, 3 for a run that is waiting, else 0.
"""


@click.command(epilog=_EXAMPLES)
@click.argument("file")
@launch_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object: status, findings, advice and runs.")
@sigterm_interrupts()
def check(file: str, options: LaunchOptions, as_json: bool) -> None:
    """Give findings, and advice on the window.

    FILE is a recording, a Queuety export, or a program, which is run once. Every run that it makes is checked.
    """
    json_out = keep_stdout_for_json() if as_json else None
    masking = Masking()
    report = Report(masking)
    runs = ScriptRuns()
    if options.names_code(file):
        with watching_runs(runs.add):
            run, exit_status = execute(options.launch(file), masking)
    else:
        run, exit_status = _recorded(file, options, masking)
    if run not in runs.numbers:
        runs.add(run)
    if exit_status == 130:
        sys.exit(exit_status)
    verdicts = runs.verdicts()
    if json_out:
        write_json(json_out, _as_json(verdicts, verdicts[runs.numbers[run] - 1]))
    else:
        _write(report, verdicts)
    sys.exit(1 if any(verdict.fails for verdict in verdicts) else exit_status)


def _as_json(verdicts: Sequence[Verdict], followed: Verdict) -> dict[str, Any]:
    """`followed` is the run of the first `dispatch()`."""
    runs = [verdict.as_dict() for verdict in verdicts]
    own = runs[followed.number - 1]
    others = [finding | {"run": run["run"]} for run in runs if run is not own for finding in run["findings"]]
    return {"status": own["status"], "findings": [*own["findings"], *others], "advice": own["advice"], "runs": runs}


def _write(report: Report, verdicts: Sequence[Verdict]) -> None:
    groups: dict[object, list[Verdict]] = {}
    for verdict in verdicts:
        groups.setdefault(verdict.gist, []).append(verdict)
    for first, *alike in groups.values():
        which = f"Run {first.number:,} of {len(verdicts):,}, " if len(verdicts) > 1 else ""
        if first.number > 1:
            report.line("")
        report.line(printable(which + first.summary))
        if alike:
            numbers = words.listing([f"{verdict.number:,}" for verdict in alike])
            report.line(f"The same findings and windows hold for {'runs' if len(alike) > 1 else 'run'} {numbers}.")
        report.line("")
        first.write(report)


def _recorded(file: str, options: LaunchOptions, masking: Masking) -> Outcome:
    options.refuse(file)
    run = progress.load(file, masking)
    last = run.timeline[-1]
    for sentence in run.recording.origin.remarks:
        say(sentence)
    if run.status == "failed":
        say(printable(f"{last.name} (#{last.number}) failed: {masking.text(str(last.error))}"), "red")
    return Outcome(run, {"failed": 1, "cancelled": 1, "waiting": 3}.get(run.status, 0))
