"""The pane that sums up the selected column, with a block for each of its parts."""

from __future__ import annotations

from typing import Any

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from queuety import words
from queuety.values import Name
from queuety_tui.common.text import printable
from queuety_tui.tables.cells import short_text
from queuety_tui.tables.columns import BINS, Summary
from queuety_tui.tables.sheet import Column, Sheet
from queuety_tui.tables.summary import ColumnSummary, summarise
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.line import to_strip
from queuety_tui.ui.widgets.rows import fit, spread

HEIGHT = 8
_BAR_ROWS = 3
_GAP = 3
_WIDEST = 48
_STYLES = {"Before": "dim", "After": "window", "All rows": "window", "Removed rows": "pruned"}

_REST_SECONDS = 0.1
_MANY_ROWS = 50_000  # With more, a summary waits for the selection to rest.


def summary_lines(summary: ColumnSummary, width: int) -> list[Text]:
    count = len(summary.parts)
    share = max(1, min(_WIDEST, (width - _GAP * (count - 1)) // count))
    blocks = [_block(part, summary.extent, share) for part in summary.parts]
    return [Text(" " * _GAP).join(fit(line, share) for line in lines) for lines in zip(*blocks, strict=True)]


def _block(part: Summary, extent: tuple[float, float] | None, width: int) -> list[Text]:
    style = _STYLES[part.title]
    title = Text(part.title, "title")
    title.stylize(style)
    counts = Text.assemble((f"{part.missing:,}", "warning" if part.missing else ""), (" null  ", "dim"))
    if part.distinct is not None:
        counts.append(f"{part.distinct:,}").append(" distinct", "dim")
    lines = [
        Text.assemble(title, (f"  {words.plural(part.rows, 'row')}", "dim")),
        counts,
        _range(part, width),
    ]
    if part.total is not None:
        lines.append(
            Text.assemble(("sum ", "dim"), f"{part.total:,.15g}" if part.total % 1 == 0 else f"{part.total:,.12g}")
        )
    if part.histogram and extent:
        lines += _histogram(part.histogram, extent, width, style)
    else:
        lines += _commonest(part.commonest, width, style)
    return lines + [Text() for _ in range(HEIGHT - len(lines))]


def _range(part: Summary, width: int) -> Text:
    if part.is_masked:
        return Text("Secrets are masked", "dim")
    if part.low is None or part.distinct == 1:
        return Text()
    low, high = (fit(Text(_brief(end)), min(len(_brief(end)), (width - 4) // 2)) for end in (part.low, part.high))
    line = Text.assemble(low, (" to ", "dim"), high)
    if part.mean is not None:
        with_mean = Text.assemble(line, ("  mean ", "dim"), _brief(part.mean))
        return with_mean if with_mean.cell_len <= width else line
    return line


def _histogram(counts: list[int], extent: tuple[float, float], width: int, style: str) -> list[Text]:
    if width < BINS:
        counts = [sum(counts[start : start + 2]) for start in range(0, BINS, 2)]
    thickness = max(1, width // len(counts))
    tallest = max(counts)
    eighths = [max(1, round(count / tallest * 8 * _BAR_ROWS)) if count else 0 for count in counts]
    lines = []
    for level in reversed(range(_BAR_ROWS)):
        bars = (" ▁▂▃▄▅▆▇█"[max(0, min(8, height - 8 * level))] * thickness for height in eighths)
        lines.append(Text("".join(bars), style))
    low, high = (Text(_brief(end), "faint") for end in extent)
    return [*lines, spread(low, high, thickness * len(counts))]


def _commonest(commonest: list[tuple[Any, int]], width: int, style: str) -> list[Text]:
    if not commonest:
        return []
    most = commonest[0][1]
    count_width = len(f"{most:,}")
    label_width = min(max(Text(_brief(cell)).cell_len for cell, _ in commonest), width * 2 // 3 - count_width)
    room = width - label_width - count_width - 2
    return [
        Text.assemble(
            fit(Text(_brief(cell)), label_width),
            (f" {count:>{count_width},} ", "dim"),
            ("━" * max(1, round(room * count / most)) if most > 1 else "", style),
        )
        for cell, count in commonest
    ]


def _brief(cell: Any) -> str:
    if type(cell) is float:
        return f"{cell:.0f}" if 1000 <= abs(cell) < 1e12 else f"{cell:.4g}"
    return printable(short_text(cell, _WIDEST))


class SummaryPane(Widget):
    def __init__(self, background: Background) -> None:
        super().__init__(classes="pane")
        self._background = background
        self._subject: tuple[Sheet, Name] | None = None
        self._known: dict[Name, ColumnSummary] = {}  # Of the sheet's columns.
        self._label = ""
        self._summary: ColumnSummary | None = None
        self._lines: tuple[int, list[Text]] = 0, []  # At a width.

    def follow(self, sheet: Sheet | None, column: Column | None) -> None:
        subject = (sheet, column.name) if sheet and column and self.display else None
        if subject == self._subject:
            return
        if subject is None or self._subject is None or subject[0] is not self._subject[0]:
            self._known = {}
        self._subject = subject
        self._background.stop()
        self._label = printable(column.label)[:60] if column else ""
        self._show(self._known.get(column.name) if column else None)
        if subject and sheet and column and self._summary is None:
            rest = _REST_SECONDS if sheet.grid.rows > _MANY_ROWS else 0
            self._background.run("Summing up", lambda: summarise(sheet, column), self._show, after=rest)

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        if self._summary and self._lines[0] != width:
            self._lines = width, summary_lines(self._summary, width)
        lines = self._lines[1]
        return to_strip(self, lines[y] if y < len(lines) else Text(), width)

    def _show(self, summary: ColumnSummary | None) -> None:
        self._summary = summary
        self._lines = 0, []
        if summary:
            self._known[summary.column.name] = summary
        remark = f" · {printable(summary.remark)}" if summary and summary.remark else ""
        self.border_title = Text.assemble((self._label, "title"), (remark, "changed"))
        self.refresh()
