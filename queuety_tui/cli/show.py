"""`queuety show`."""

import re
from pathlib import Path

import click

from queuety import QueuetyError, Run, words
from queuety.recording import Timeline
from queuety.records import FrameRecord
from queuety_tui.cli import progress
from queuety_tui.cli.mermaid import flowchart
from queuety_tui.cli.report import Report
from queuety_tui.cli.streams import say
from queuety_tui.common.masking import Masking
from queuety_tui.launch.options import is_code_file

_SIZE = "100x28"
_EXAMPLES = """\b
Examples:
  queuety show monday.queuety
  queuety show run-42.json --all --json --state
  queuety show sales.queuety --step line:12
  queuety show monday.queuety --svg slides/
  queuety show monday.queuety --mermaid
"""


@click.command(epilog=_EXAMPLES)
@click.argument("file", metavar="RECORDING")
@click.option("--all", "everything", is_flag=True, help="Every branch's steps, in the order recorded.")
@click.option("--step", metavar="STEP", help="Only this step, by its number or name, or line:12.")
@click.option("--json", "as_json", is_flag=True, help="Print one step a line, as JSON.")
@click.option("--state", is_flag=True, help="Print the whole state after each step too.")
@click.option(
    "--svg", "folder", type=click.Path(path_type=Path), metavar="DIR", help="Write a picture of each step there."
)
@click.option("--size", metavar="COLUMNSxROWS", help=f"The size of those pictures. The default is {_SIZE}.")
@click.option("--mermaid", is_flag=True, help="Print the map and its data flow, as a Mermaid flowchart.")
def show(
    file: str,
    everything: bool,
    step: str | None,
    as_json: bool,
    state: bool,
    mermaid: bool,
    folder: Path | None,
    size: str | None,
) -> None:
    """Print the steps of a recording or a Queuety export."""
    if folder and (everything or as_json or state):
        raise click.UsageError("--svg draws the newest branch. It cannot go with --all, --json or --state.")
    if mermaid and (everything or as_json or state or folder):
        raise click.UsageError("--mermaid draws the newest branch. It cannot go with --all, --json, --state or --svg.")
    if step is not None and (everything or mermaid or folder):
        raise click.UsageError("--step cannot go with --all, --mermaid or --svg.")
    if size and not folder:
        raise click.UsageError("--size needs --svg DIR.")
    if is_code_file(file):
        raise QueuetyError(f"{file} is code, and show never runs code. Use queuety run.")
    masking = Masking()
    run = progress.load(file, masking)
    if folder:
        _slides(run, folder, size or _SIZE)
        return
    report = Report(masking, as_json=as_json, state=state)
    for sentence in run.recording.origin.remarks:
        say(sentence)
    if mermaid:
        for line in flowchart(run.timeline):
            report.line(line)
        return
    if step is not None:
        masking.learn(run.recording)
        for record in frames_named(run.timeline, step):
            report.frame(run, record)
            report.calls(run, record)
        return
    if everything:
        _every_branch(run, report)
    else:
        for record in run.timeline.records():
            report.frame(run, record)
    report.end(run)


def frames_named(timeline: Timeline, name: str) -> list[FrameRecord]:
    """The frames that an option names, by a number, a step's name or `line:12`. There is at least one."""
    if number := re.fullmatch(r"#?(-?[0-9]+)", name):
        if len(number[1]) > 12 or not -len(timeline) <= int(number[1]) < len(timeline):
            raise QueuetyError(f"There is no step {name}: the steps are 0 to {len(timeline) - 1}.")
        return [timeline[int(number[1])]]
    recording = timeline.recording
    found = []
    names: dict[str, None] = {}
    for record in timeline.records():
        spec = recording.spec(record.spec)
        step = spec.step_of(record)
        names[f"line:{step.line}" if step and step.line else record.name] = None
        if record.name == name or (step and spec.is_named(step, name)):
            found.append(record)
    if not found:
        raise QueuetyError(f"No step is named {name!r}. Choose from {words.listing(names)}.")
    return found


def _slides(run: Run, folder: Path, size: str) -> None:
    found = re.fullmatch(r"(\d{1,3})[xX](\d{1,3})", size)
    if not found or int(found[1]) < 40 or int(found[2]) < 12:
        raise QueuetyError(f"--size must be from 40x12 to 999x999, such as {_SIZE}, not {size!r}.")
    from queuety_tui.tour.slides import Slides

    slides = Slides(run.recording, folder, (int(found[1]), int(found[2])))
    with progress.Progress(lambda: f"Drawing step {slides.written:,} of {slides.count:,}"):
        slides.write()
    say(f"Wrote {words.plural(slides.count, 'picture')} to {folder}")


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
    for made in recording.branches():
        if made.parent is not None and recording.length(made.id) == made.at + 1:
            report.heading(f"branch {made.id}, from #{made.at}: {made.reason} (no step of its own has ended yet)")
