"""`queuety check`."""

import sys
import textwrap
from collections.abc import Iterator, Sequence

import click

from queuety import Run, words
from queuety.analysis import Advice, Finding, Option, builder_line
from queuety.pruning import describe_pruning
from queuety_tui.cli import progress
from queuety_tui.cli.execute import Outcome, execute
from queuety_tui.cli.options import LaunchOptions, launch_options
from queuety_tui.cli.report import Report, keep_stdout_for_json, say, write_json
from queuety_tui.cli.sigterm import sigterm_interrupts
from queuety_tui.common.text import key_name, printable
from queuety_tui.launch.options import is_workflow_file

_EXAMPLES = """\b
Examples:
  queuety check pipeline.py              run it once, and look for mistakes
  queuety check pipeline.py --prune off  the same, with exact advice on a window
  queuety check monday.queuety --json

Exit status: 1 for an error or a failed run, 3 for a run that is waiting, else 0.
"""
_OPTIONS_SHOWN = 8
_WIDTH = 80


@click.command(epilog=_EXAMPLES)
@click.argument("file")
@launch_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object: status, findings and advice.")
@sigterm_interrupts()
def check(file: str, options: LaunchOptions, as_json: bool) -> None:
    """Give findings, and advice on the window.

    FILE is a recording, a Queuety export, or a workflow file, which is run once.
    """
    json_out = keep_stdout_for_json() if as_json else None
    report = Report(as_json=False, state=False)
    run, exit_status = execute(options.launch(file)) if is_workflow_file(file) else _recorded(file, options)
    if exit_status == 130:
        sys.exit(exit_status)
    findings, advice = run.findings, run.advice
    if json_out:
        found = [finding.as_dict() for finding in findings]
        write_json(json_out, {"status": run.status, "findings": found, "advice": advice and advice.as_dict()})
    else:
        report.line(_summary(run))
        report.line("")
        report.heading(_tally(findings))
        for line in _findings(findings):
            report.line(line)
        report.line("")
        report.heading(advice.verdict if advice else "No advice: an export does not say which keys its steps read")
        for line in _advice(advice) if advice else ():
            report.line(line)
    sys.exit(1 if any(finding.severity == "error" for finding in findings) else exit_status)


def _recorded(file: str, options: LaunchOptions) -> Outcome:
    options.refuse(file)
    run = progress.load(file)
    last = run.timeline[-1]
    for sentence in run.recording.origin.remarks:
        say(sentence)
    if run.status == "failed":
        say(printable(f"{last.name} (#{last.number}) failed: {last.error}"), "red")
    return Outcome(run, {"failed": 1, "cancelled": 1, "waiting": 3}.get(run.status, 0))


def _summary(run: Run) -> str:
    last = run.timeline[-1]
    pruning = describe_pruning(run.recording.pruning(last.pruning))
    return printable(f"{run.name}: {run.status} at #{last.number}, {pruning}")


def _tally(findings: Sequence[Finding]) -> str:
    severities = [finding.severity for finding in findings]
    counts = [words.plural(severities.count(each), each) for each in sorted(set(severities))]
    return words.listing(counts) or "No findings"


def _findings(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings:
        yield f"  {printable(finding.heading)}"
        yield from _wrapped(finding.message, "    ")


def _advice(advice: Advice) -> Iterator[str]:
    options = advice.options
    hidden = len(options) - _OPTIONS_SHOWN
    # The largest windows need the fewest keys kept, so theirs are the lines worth pasting.
    if hidden > 0:
        yield f"  ({words.plural(hidden, 'smaller window')} left out: --json has them all)"
    for option in options[-_OPTIONS_SHOWN:]:
        yield f"  {builder_line(option.pruning)}"
        yield from _wrapped(_outcome(option), "    ")
    yield ""
    yield from _wrapped(f"With pruning off the peak is {words.size(advice.unpruned_peak_bytes)}.", "  ")
    for sentence in [*advice.caveats, "Advice holds for this run's input and path."]:
        yield from _wrapped(sentence, "  ")


def _outcome(option: Option) -> str:
    left = words.listing([key_name(key) for key in option.final_keys]) or "no keys"
    return f"peak {words.size(option.peak_bytes)}; ends with {left}"


def _wrapped(text: str, indent: str) -> list[str]:
    """Lines are left whole in a pipe, where something may search them."""
    if not sys.stdout.isatty():
        return [indent + printable(text)]
    lines = textwrap.wrap(printable(text), _WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return [indent + line for line in lines]
