"""The Source tab: the selected step's code."""

from __future__ import annotations

from typing import NamedTuple

from queuety import words
from queuety.records import Source
from queuety_tui.common.kind_views import view_of
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import printable
from queuety_tui.common.wording import location
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.steps.source import SourceRows
from queuety_tui.ui.steps.view import Row, StepRows
from queuety_tui.ui.widgets.code import show_code
from queuety_tui.ui.widgets.rows import Page

_LINES_SHOWN = 200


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
        said = Phrase("This frame is not a step.")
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
