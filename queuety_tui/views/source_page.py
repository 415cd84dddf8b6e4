"""The Source tab: the selected step's code."""

from __future__ import annotations

import textwrap
from functools import lru_cache

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, String, is_token_subtype
from rich.text import Text

from queuety.outline import Source
from queuety_tui.debugger import Debugger
from queuety_tui.text import printable, printable_lines
from queuety_tui.views.rows import Page
from queuety_tui.views.step_page import describe
from queuety_tui.views.steps import Row, StepRows

_INKS = {Comment: "dim", Keyword: "accent", String: "string", Number: "number", Name.Function: "key", Name.Class: "key"}


def sources_of(debugger: Debugger, rows: StepRows, row: Row) -> list[Source]:
    """The recorded code of the selected step's handlers."""
    step, timeline = rows.step(row), debugger.level.timeline
    outline = debugger.recording.outline(timeline[min(row.number, len(timeline) - 1)].outline)
    return [outline.sources[place] for place in step.sources] if step else []


def show_source(page: Page, debugger: Debugger, rows: StepRows, row: Row) -> None:
    sources, step = sources_of(debugger, rows, row), rows.step(row)
    if not sources:
        said = f"{step.name} has no recorded code. {describe(step)}" if step else "This frame is not a step."
        page.say(printable(f"{said} Choose another in the Steps pane, which Tab reaches."), style="dim")
    error = debugger.level.timeline[row.number].error if row.what == "frame" else None
    for source in sources:
        page.say(
            printable(f"{source.file.rpartition('/')[2]}:{source.line}"), "  E opens it in your editor", style="dim"
        )
        show_code(page, source.text, source.line, error.line if error and error.file == source.file else None)


def show_code(page: Page, code: str, first_line: int = 1, marked: int | None = None) -> None:
    lines = highlight(code)
    digits = len(str(first_line + len(lines)))

    def draw(index: int) -> Text:
        number = first_line + index
        gutter = (f"{number:>{digits}}✗ ", "error") if number == marked else (f"{number:>{digits}}  ", "faint")
        return Text.assemble(gutter, lines[index])

    page.rows(len(lines), draw)


@lru_cache(maxsize=32)
def highlight(code: str) -> list[Text]:
    text = Text()
    for token, piece in PythonLexer(stripnl=False).get_tokens("\n".join(printable_lines(textwrap.dedent(code)))):
        text.append(piece, next((ink for kind, ink in _INKS.items() if is_token_subtype(token, kind)), ""))
    return list(text.split("\n"))
