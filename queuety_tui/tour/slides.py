"""A picture of each frame of a recording, drawn by the debugger's own screen with no terminal."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

from rich.cells import cell_len
from rich.color import Color
from rich.style import Style
from rich.text import Text
from textual.app import App, ComposeResult
from textual.strip import Strip

from queuety import QueuetyError
from queuety.recording import Recording
from queuety_tui.common.text import printable
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.app import QueuetyApp
from queuety_tui.ui.main.screen import DebuggerScreen
from queuety_tui.ui.state.preview import Preview
from queuety_tui.ui.widgets.line import KeyBar

# These are in pixels. Most monospace fonts are 0.6 em wide, and ours is 15 px.
CELL = 9
ROW = 20
MARGIN = 10
_BASELINE = 15
_FONTS = "ui-monospace,'SF Mono',Menlo,Consolas,'DejaVu Sans Mono','Liberation Mono',monospace"
# Each line's path from its cell's top left corner, and its width. `{}` is the length of a run of them.
_LINES = {
    "─": ("m0 10.5h{}", 1),
    "━": ("m0 10h{}", 2),
    "│": ("m4.5 0v20", 1),
    "┃": ("m4.5 0v20", 3),
    "╎": ("m4.5 3v4m0 6v4", 1),
    "╭": ("m9 10.5q-4.5 0-4.5 4.5v5", 1),
    "╮": ("m0 10.5q4.5 0 4.5 4.5v5", 1),
    "╰": ("m9 10.5q-4.5 0-4.5-4.5v-6", 1),
    "╯": ("m0 10.5q4.5 0 4.5-4.5v-6", 1),
    "┏": ("m9 10h-4.5v10", 2),
    "┓": ("m0 10h4.5v10", 2),
    "┗": ("m9 10h-4.5v-10", 2),
    "┛": ("m0 10h4.5v-10", 2),
}
_BARS = "▁▂▃▄▅▆▇█"
_SHAPES = "".join(_LINES) + _BARS
_WORD = f"[^ {_SHAPES}]"
_ASCII_WORD = f"[!-~]+(?!{_WORD})"
# Other scripts go a word at a time, since their glyphs may come from a font of other widths.
_PIECE = re.compile(f"─+|━+|[{_SHAPES}]|{_ASCII_WORD}(?: {_ASCII_WORD})*|{_WORD}+")

_POLL_SECONDS = 0.02


class Pen(NamedTuple):
    colour: str
    paper: str
    bold: bool
    italic: bool
    struck: bool
    underlined: bool


class Picture(NamedTuple):
    """Each row is SVG that draws it at the origin."""

    rows: list[str]
    columns: int
    paper: str

    def svg(self, title: str) -> str:
        rows = (f'<g transform="translate(0 {index * ROW})">{row}</g>' for index, row in enumerate(self.rows) if row)
        return document(title, self.columns, len(self.rows), self.paper, rows)


def document(title: str, columns: int, rows: int, paper: str, body: Iterable[str]) -> str:
    width = columns * CELL + 2 * MARGIN
    height = rows * ROW + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f"<title>{escape(printable(title))}</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{paper}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})" font-family="{_FONTS}" font-size="15" '
        'style="font-variant-ligatures:none;font-variant-emoji:text">',
        *body,
        "</g></svg>\n",
    ]
    return "\n".join(lines)


def capture(app: App[Any]) -> Picture:
    """What the app shows now."""
    # Textual's public screenshot is Rich's SVG, which fetches its font and is laid out for that font alone.
    compositor = app.screen._compositor
    compositor.render_update(screen_stack=app.screen_stack[-2:-1] if app.screen.is_modal else [])
    painter = Painter(app)
    return Picture([painter.row(strip) for strip in compositor.render_strips()], app.size.width, painter.paper)


class Painter:
    def __init__(self, app: App[Any]) -> None:
        self._theme = app.ansi_theme
        self.paper = self._colour(app.screen_stack[0].rich_style.bgcolor, is_text=False)

    def row(self, strip: Strip) -> str:
        under: list[str] = []
        over: list[str] = []
        x = 0
        for paper, segments in groupby(strip, lambda segment: self._pen(segment.style).paper):
            start = x
            for pen, run in groupby(segments, lambda segment: self._pen(segment.style)):
                text = "".join(segment.text for segment in run)
                over += _draw(text, x, pen)
                x += cell_len(text) * CELL
            if paper != self.paper:
                under.append(_rectangle(start, 0, x - start, ROW, paper))
        return "".join(under + over)

    def _pen(self, style: Style | None) -> Pen:
        style = style or Style.null()
        colour = self._colour(style.color, is_text=True)
        paper = self._colour(style.bgcolor, is_text=False)
        if style.reverse:
            colour, paper = paper, colour
        return Pen(colour, paper, bool(style.bold), bool(style.italic), bool(style.strike), bool(style.underline))

    def _colour(self, colour: Color | None, *, is_text: bool) -> str:
        return (colour or Color.default()).get_truecolor(self._theme, foreground=is_text).hex


def _draw(text: str, x: int, pen: Pen) -> Iterator[str]:
    for found in _PIECE.finditer(text):
        piece = found[0]
        left = x + cell_len(text[: found.start()]) * CELL
        width = cell_len(piece) * CELL
        if piece[0] in _LINES:
            path, weight = _LINES[piece[0]]
            heavy = f' stroke-width="{weight}"' if weight > 1 else ""
            yield f'<path d="M{left} 0{path.format(width)}" fill="none" stroke="{pen.colour}"{heavy}/>'
        elif piece[0] in _BARS:
            height = (_BARS.index(piece) + 1) * ROW / len(_BARS)
            yield _rectangle(left, ROW - height, width, height, pen.colour)
        elif width:
            font = ' font-weight="bold"' if pen.bold else ""
            if pen.italic:
                font += ' font-style="italic"'
            geometry = f'x="{left}" y="{_BASELINE}" textLength="{width}" lengthAdjust="spacingAndGlyphs"'
            yield f'<text {geometry} fill="{pen.colour}"{font}>{escape(printable(piece))}</text>'
    for wanted, y in ((pen.struck, ROW // 2), (pen.underlined, _BASELINE + 2)):
        if wanted:
            yield _rectangle(x, y, cell_len(text) * CELL, 1, pen.colour)


def _rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<path d="M{x} {y:g}h{width}v{height:g}h-{width}z" fill="{colour}" shape-rendering="crispEdges"/>'


class SlideScreen(DebuggerScreen):
    """Nobody can press a key on a slide, so it names none."""

    AUTO_FOCUS = ""

    def compose(self) -> ComposeResult:
        return (widget for widget in super().compose() if not isinstance(widget, KeyBar))

    def redraw(self) -> None:
        super().redraw()
        self.detail.border_title = Text("What happened")
        self.detail.border_subtitle = None
        for chart in self.query("#glance"):
            chart.border_title = Text("Lifetimes")

    @property
    def is_reading(self) -> bool:
        """Whether a pane shows its progress in place of a large value."""
        return self.query_one(Preview).busy or self.state.is_comparing


class Slides:
    """The slides of the newest branch. `written` counts them as they are made."""

    def __init__(self, recording: Recording, folder: Path, size: tuple[int, int]) -> None:
        self._debugger = Debugger(recording, attended=False)
        self._folder = folder
        self._size = size
        self.count = len(self._debugger.root.timeline)
        self.written = 0

    def write(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            # Refuse any old picture, since those left from a longer run would pass for the end of this one.
            if old := min(self._folder.glob("frame-*.svg"), default=None):
                raise QueuetyError(f"{old} already exists. Delete the old pictures, or choose another folder.")
            asyncio.run(self._draw())
        except OSError as error:
            raise QueuetyError(f"Cannot write to {self._folder}: {error.strerror}. Choose another folder.") from None

    async def _draw(self) -> None:
        debugger = self._debugger
        root = debugger.root
        root.catch_up(self.count)
        digits = max(3, len(str(self.count - 1)))
        app = QueuetyApp(lambda: SlideScreen(debugger))
        async with app.run_test(size=self._size) as pilot:
            screen = app.screen
            assert isinstance(screen, SlideScreen)
            await pilot.pause()
            for number in range(self.count):
                screen.go(number)
                await pilot.pause(0)
                while screen.is_reading:
                    await pilot.pause(_POLL_SECONDS)
                screen.query_one(Preview).border_subtitle = None
                if debugger.notices.latest:  # The recording is damaged here.
                    raise QueuetyError(str(debugger.notices.latest.phrase))
                picture = capture(app).svg(f"{root.spec.name}: #{number} {root.record.name}")
                with (self._folder / f"frame-{number:0{digits}}.svg").open("x", encoding="utf-8") as file:
                    file.write(picture)
                self.written += 1
