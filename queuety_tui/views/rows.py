"""Rows of text: the one thing that every pane draws."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

T = TypeVar("T")
Action = Callable[[], object]
# A key to press, in a sentence such as "s runs parse": these stand out, as they do in the footer.
_NAMED_KEY = (
    r"(?:^|(?<=[.:,] )|(?<= and ))(?:[^\s\d]|Enter|Space|Tab|Esc|Ctrl-C)"
    r"(?= (?:again |and . )?(?:asks|cancels|change|does"
    r"|finds|gives|go|goes|interrupts|keeps|kills|lets|lists|merges|opens|pauses|plays|prunes|quits|reaches|re-runs"
    r"|runs|sends|sets|shows|skips|steps|tries|turns|unfolds|works|writes)\b)"
)
_CONSOLE = Console(width=80, color_system=None)  # Wrapping asks for one, and does not print.


class Rows(Protocol):
    def __len__(self) -> int: ...

    def draw(self, index: int, width: int) -> Text: ...


class Items(Generic[T]):
    """A row for each item of a sequence."""

    def __init__(self, items: Sequence[T], draw: Callable[[T, int], Text]) -> None:
        self._items = items
        self._draw = draw

    def __len__(self) -> int:
        return len(self._items)

    def draw(self, index: int, width: int) -> Text:
        return self._draw(self._items[index], width)


def fit(text: Text, width: int) -> Text:
    """Exactly this many cells: padded, or cut with an ellipsis."""
    if width <= 0:
        return Text()
    text = text[: width * 4] if len(text) > width * 4 else text.copy()
    text.truncate(width, overflow="ellipsis", pad=True)
    return text


def spread(left: Text, right: Text, width: int) -> Text:
    """One at each edge. The left gives way."""
    room = width - right.cell_len - bool(right)
    return Text.assemble(fit(left, room), " " * bool(right), right) if room > 0 else fit(left, width)


def sparkline(values: Sequence[int], length: int, width: int) -> str:
    """At most `width` bars, evenly sampled from the first `length` values."""
    count = min(width, length)
    sample = [values[round(place * (length - 1) / max(1, count - 1))] for place in range(count)]
    top = max([1, *sample])
    return "".join("▁▂▃▄▅▆▇█"[min(7, value * 8 // top)] for value in sample)


def hard_wrap(lines: list[str], width: int) -> list[str]:
    """Printable lines cut at the width, quickly enough for a megabyte."""
    width = max(2, width)
    rows: list[str] = []
    for line in lines:
        if not line.isascii():
            rows += chop_cells(line, width) if cell_len(line) > width else [line]
        elif len(line) > width:
            rows += [line[start : start + width] for start in range(0, len(line), width)]
        else:
            rows.append(line)
    return rows


class Page:
    """Paragraphs and lists, laid out for one width. A row can have an action, for Enter or a click."""

    def __init__(self, width: int) -> None:
        self.width = max(1, width)
        self._starts = [0]
        self._blocks: list[tuple[Callable[[int], Text], Callable[[int], Action | None]]] = []

    def __len__(self) -> int:
        return self._starts[-1]

    def say(self, *parts: str | Text | tuple[str, str], style: str = "", action: Action | None = None) -> None:
        """A paragraph, wrapped at words. The parts must be printable already."""
        text = Text.assemble(*parts, style=style)
        text.highlight_regex(_NAMED_KEY, "hotkey")
        lines = text.wrap(_CONSOLE, self.width, overflow="fold")
        self.rows(len(lines), lambda index: lines[index], lambda _: action)

    def gap(self) -> None:
        """A blank row, unless the page is still empty."""
        if len(self):
            self.lines([""])

    def lines(self, lines: Sequence[str], style: str = "") -> None:
        """Printable lines that fit the width: see `hard_wrap`."""
        self.rows(len(lines), lambda index: Text(lines[index], style))

    def rows(
        self, count: int, draw: Callable[[int], Text], action: Callable[[int], Action | None] = lambda _: None
    ) -> None:
        if count:
            self._starts.append(len(self) + count)
            self._blocks.append((draw, action))

    def draw(self, index: int, width: int) -> Text:
        block = bisect_right(self._starts, index) - 1
        return self._blocks[block][0](index - self._starts[block])

    def action(self, index: int) -> Action | None:
        if not 0 <= index < len(self):
            return None
        block = bisect_right(self._starts, index) - 1
        return self._blocks[block][1](index - self._starts[block])
