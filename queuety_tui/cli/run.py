"""`queuety run`."""

import sys
from dataclasses import replace

import click

from queuety import QueuetyError
from queuety.recording import Recording
from queuety_tui.cli.execute import execute
from queuety_tui.cli.options import LaunchOptions, launch_options
from queuety_tui.cli.sigterm import sigterm_interrupts
from queuety_tui.common.masking import Masking

_EXAMPLES = """\b
Examples:
  queuety run --quiet --record monday.queuety job.py
  queuety run pipeline.py --set day='"2026-03-01"' --prune 3
  queuety run pipeline.py --record monday.queuety
  queuety run pipeline.py --resume monday.queuety --signal approved=true
  queuety run pipeline.py --json -- --an-option-of-the-script
"""


@click.command(epilog=_EXAMPLES)
@click.argument("file", metavar="FILE.py[:NAME]")
@launch_options
@click.option("--json", "as_json", is_flag=True, help="Print one step a line, as JSON.")
@click.option("--state", is_flag=True, help="Print the whole state after each step too.")
@click.option("--quiet", is_flag=True, help="Print only what a script prints, as python would.")
@click.option("--no-history", is_flag=True, help="Keep only the values that the run still needs.")
@sigterm_interrupts()
def run(file: str, options: LaunchOptions, as_json: bool, state: bool, quiet: bool, no_history: bool) -> None:
    """Run a script or a workflow without the UI: a line a step, then a summary of the state."""
    launch = replace(options.launch(file), history=not no_history)
    if no_history and launch.resume and Recording(launch.resume).keeps_history:
        raise QueuetyError(f"{launch.resume} was begun with history, and keeps it. Leave out --no-history.")
    masking = Masking()
    if quiet and (as_json or state):
        raise click.UsageError("--quiet prints no steps, so it cannot go with --json or --state.")
    if quiet:
        sys.exit(execute(launch, masking, is_quiet=True).exit_status)
    from queuety_tui.cli.report import Report, say_step_findings  # A quiet run starts sooner without analysis.

    report = Report(masking, as_json=as_json, state=state)
    outcome = execute(launch, masking, report)
    if outcome.exit_status != 130:
        report.end(outcome.run)
        say_step_findings(outcome.run)
    sys.exit(outcome.exit_status)
