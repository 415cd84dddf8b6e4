"""The Output, Findings and Source tabs."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from queuety import words
from queuety.analysis import Finding
from queuety.records import Source
from queuety_tui.common.kind_views import view_of
from queuety_tui.common.masking import Masking
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import output_lines, printable
from queuety_tui.common.wording import line_name, location, step_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.steps.source import SourceRows
from queuety_tui.ui.steps.view import Row, StepRows
from queuety_tui.ui.widgets.colours import show_code
from queuety_tui.ui.widgets.rows import Page, hard_wrap

_LIVE_CHARACTERS = 20_000
_FINDINGS_SHOWN = 100

_LINES_SHOWN = 200


def printed_by(debugger: Debugger, rows: StepRows, row: Row) -> tuple[str, str]:
    """Return the name of the step or part on the selected row, and its output."""
    level = debugger.level
    program = debugger.program
    if row.what == "part" and debugger.navigation.is_script:  # What a call prints is its statement's.
        row = Row("frame", row.number)
    if row.what == "part":
        contents = rows.contents(row.number)
        part = contents.parts.get(row.index)
        return contents.label(row.index), part.printed if part else ""
    at_end = row.number > level.last or (row.number == level.last and level.at_end)
    if program and at_end and debugger.link.running_in(level) and level.upcoming.step:
        return level.upcoming.step.name, debugger.masking.ending(debugger.link.live_output(), _LIVE_CHARACTERS)
    if row.what != "frame":
        step = rows.step(row)
        return step_name(step) if step else "This line", ""
    record = level.timeline[row.number]
    if program and level is debugger.root and (row.number == 0 or (at_end and debugger.link.script_finished)):
        return "The script", record.printed + debugger.link.script_output()
    return line_name(debugger.recording, record), record.printed


def show_output(page: Page, masking: Masking, who: str, printed: str) -> None:
    if printed:
        page.lines(_laid_out(printed, page.width, masking, masking.version))
    else:
        page.say(Phrase("{} has printed nothing. `,` and `.` change the tab.", who), style="dim")


@lru_cache(maxsize=4)
def _laid_out(printed: str, width: int, masking: Masking, version: object) -> list[str]:
    return hard_wrap(output_lines(masking.text(printed)), width)


def show_findings(page: Page, debugger: Debugger, choose: Callable[[Finding], object]) -> None:
    level = debugger.level
    findings = level.analysis.findings
    if not findings:
        reads_known = debugger.recording.origin.reads_known
        unknown = "" if reads_known else " Reads are unknown in an export, so a pruned read may not show."
        has_advice = debugger.shows_pruning and not debugger.navigation.is_script
        advice = Phrase(" `a` gives advice on the window." if has_advice else "")
        page.say(Phrase("No findings so far.{}{}", unknown, advice), style="dim")
    for finding in findings[:_FINDINGS_SHOWN]:
        times = f", {finding.count:,} times" if finding.count > 1 else ""
        record = level.timeline[finding.frame]
        inside = finding.step.removeprefix(record.name).removeprefix(" › ")
        page.say(
            (f"{finding.code} ", finding.severity),
            (printable(f"{line_name(debugger.recording, record)} (#{finding.frame}{times})"), "key"),
            f" {printable(finding.message)}",
            (printable(debugger.masking.text(f" Inside, at: {inside}")) if inside else "", "dim"),
            action=partial(choose, finding),
        )
    if len(findings) > _FINDINGS_SHOWN:
        page.say(f"And {len(findings) - _FINDINGS_SHOWN:,} more, which queuety check lists.", style="dim")


class Listing(NamedTuple):
    """A handler's code: today's, where the debugger has the workflow file and the handler is still in it."""

    source: Source
    remark: str = ""
    failed_line: int | None = None


def listings(debugger: Debugger, rows: StepRows, row: Row) -> list[Listing]:
    """Return the code of each handler of the selected step."""
    step = rows.step(row)
    timeline = debugger.level.timeline
    changes = debugger.changes
    if isinstance(rows, SourceRows):
        return _statement_listing(rows, row)
    if step is None:
        return []
    record = timeline[min(row.number, len(timeline) - 1)]
    error = record.error if row.number == record.number and row.what != "skipped" else None
    causes = changes.causes(row.number, step.name) if changes else None
    found = []
    for index in step.sources:
        recorded = debugger.recording.spec(record.spec).sources[index]
        today = changes.today(recorded) if changes else recorded
        source = today or recorded
        remark = ""
        failed_line = None
        if today is None:
            remark = "It is no longer in the file under this name. This is the recorded code."
        elif causes is not None and today.text != recorded.text:
            remark = "This is today's code, which differs from the recorded code."
        elif causes:
            remark = f"It uses {words.listing(causes, 3)}, which changed."
        lines = range(recorded.line, recorded.line + len(recorded.text.splitlines()))
        if error and error.file == recorded.file and error.line in lines and source.text == recorded.text:
            failed_line = error.line + source.line - recorded.line
        found.append(Listing(source, remark, failed_line))
    return found


def _statement_listing(rows: SourceRows, row: Row) -> list[Listing]:
    """A script's text from the selected line on, as it was recorded."""
    outline = rows.outline
    line = rows.line(row) or outline.first
    source = outline.spec.sources[0]._replace(
        line=line, text=outline.text(line, min(line + _LINES_SHOWN, outline.last))
    )
    error = rows.level.timeline[row.number].error if row.what == "frame" else None
    return [Listing(source, failed_line=error.line if error and error.file == source.file else None)]


def show_source(page: Page, debugger: Debugger, rows: StepRows, row: Row) -> None:
    found = listings(debugger, rows, row)
    step = rows.step(row)
    if not found:
        said = Phrase("This row is not a step, so it has no code.")
        if step:
            said = Phrase.join([f"{step.name} has no recorded code.", view_of(step.kind).describe(step)])
        page.say(said, Phrase(" Choose another in the Steps pane, which `Tab` reaches."), style="dim")
    for source, remark, failed_line in found:
        page.say(
            printable(location(source.file, source.line)),
            "  ",
            (printable(remark), "changed") if remark else Phrase("`E` opens it in your editor"),
            style="dim",
        )
        if debugger.changes and isinstance(rows, SourceRows):
            for line in debugger.changes.edits_since(rows.outline.spec.sources[0])[:_LINES_SHOWN]:
                page.say(
                    printable(debugger.masking.text(line)), style={"+": "added", "-": "pruned"}.get(line[0], "dim")
                )
        show_code(page, debugger.masking.text(source.text), source.line, failed_line)
