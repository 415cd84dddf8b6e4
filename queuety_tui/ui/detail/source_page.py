"""The Source tab: the selected step's code."""

from __future__ import annotations

import textwrap
from functools import lru_cache
from typing import NamedTuple

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, String, is_token_subtype
from rich.text import Text

from queuety import words
from queuety.records import Source
from queuety_tui.common.kind_views import view_of
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import printable, printable_lines
from queuety_tui.common.wording import location
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.steps.view import Row, StepRows
from queuety_tui.ui.widgets.rows import Page

_STYLES = {
    Comment: "dim",
    Keyword: "accent",
    String: "string",
    Number: "number",
    Name.Function: "key",
    Name.Class: "key",
}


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
        show_code(page, debugger.masking.text(source.text), source.line, failed_line)


def show_code(page: Page, code: str, first_line: int = 1, marked: int | None = None) -> None:
    lines = highlight(code)
    digits = len(str(first_line + len(lines)))

    def draw(index: int) -> Text:
        number = first_line + index
        gutter = (f"{number:>{digits}}✗ ", "error") if number == marked else (f"{number:>{digits}}  ", "faint")
        return Text.assemble(gutter, lines[index])

    page.rows(len(lines), draw)


def highlight(code: str) -> list[Text]:
    return _highlighted("\n".join(printable_lines(textwrap.dedent(code))))


@lru_cache(maxsize=32)
def _highlighted(printable_code: str) -> list[Text]:
    text = Text()
    for token, piece in PythonLexer(stripnl=False).get_tokens(printable_code):
        text.append(piece, next((style for kind, style in _STYLES.items() if is_token_subtype(token, kind)), ""))
    return list(text.split("\n"))
