"""A column's summary as lines: a block for each of its parts, side by side."""

from typing import Any

from rich.text import Text

from queuety import words
from queuety_tui.common.text import printable
from queuety_tui.tables.cells import short_text
from queuety_tui.tables.columns import BINS, Summary
from queuety_tui.tables.summary import ColumnSummary
from queuety_tui.ui.widgets.rows import fit, spread

HEIGHT = 8
_BAR_ROWS = 3
_GAP = 3
_WIDEST = 48
_STYLES = {"Before": "dim", "After": "window", "All rows": "window", "Removed rows": "pruned"}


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
