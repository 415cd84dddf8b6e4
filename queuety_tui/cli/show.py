"""`queuety show`."""

import click

from queuety import QueuetyError, Run
from queuety_tui.cli import progress
from queuety_tui.cli.options import is_workflow_file
from queuety_tui.cli.report import Report, say

_EXAMPLES = """\b
Examples:
  queuety show monday.queuety
  queuety show run-42.json --all --json --state
"""


@click.command(epilog=_EXAMPLES)
@click.argument("file", metavar="RECORDING")
@click.option("--all", "everything", is_flag=True, help="Every branch's frames, in the order recorded.")
@click.option("--json", "as_json", is_flag=True, help="Print one frame a line, as JSON.")
@click.option("--state", is_flag=True, help="Print each frame's state too.")
def show(file: str, everything: bool, as_json: bool, state: bool) -> None:
    """Print the frames of a recording or a Queuety export."""
    if is_workflow_file(file):
        raise QueuetyError(f"{file} is a workflow file, and show never runs code. Use queuety run.")
    run = progress.load(file)
    report = Report(as_json=as_json, state=state)
    for sentence in run.recording.outline(run.timeline[-1].outline).remarks:
        say(sentence)
    if everything:
        _every_branch(run, report)
    else:
        for entry in run.timeline.entries():
            report.frame(run, entry)
    report.end(run)


def _every_branch(newest: Run, report: Report) -> None:
    recording = newest.recording
    run: Run | None = None
    for branch, number in recording.recorded_order():
        if run is None or run.branch != branch:
            made = recording.branch(branch)
            if run:
                report.heading(f"branch {branch}, from #{made.at}: {made.reason}" if branch else "main")
            run = Run(recording, branch)
        report.frame(run, run.timeline[number])
