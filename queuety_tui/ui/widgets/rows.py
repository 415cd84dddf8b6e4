"""Rows of text: the one thing that every pane draws."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console
from rich.text import Text

from queuety_tui.common.phrases import Action, Phrase
from queuety_tui.common.text import printable, printable_lines

ACTION_KEYS = {
    Action.STEP: "s",
    Action.BACK: "S",
    Action.CONTINUE: "c",
    Action.REVERSE: "C",
    Action.START: "<",
    Action.PAUSE: "p",
    Action.STEP_INTO: "i",
    Action.RERUN: "r",
    Action.RERUN_CHANGED: "R",
    Action.INTERRUPT: "Ctrl-C",
    Action.BRANCHES: "B",
    Action.EDITOR: "E",
    Action.QUIT: "q",
}

T = TypeVar("T")
RowAction = Callable[[], object]
FAR = 10**9  # A move by this many rows, columns or frames reaches the end.
_CONSOLE = Console(width=80, color_system=None)  # Wrapping asks for one, and does not print.


def phrase_text(phrase: Phrase, style: str = "", *, lines: bool = False) -> Text:
    """The phrase made printable. With `lines`, its line breaks are kept."""
    text = Text(style=style)
    for part in phrase.parts:
        if isinstance(part, Action):
            text.append(ACTION_KEYS.get(part, f"{part.value} (Ctrl-P)"), "hotkey")
        elif not isinstance(part, str):
            text.append(part.value, "hotkey")
        elif lines:
            text.append("\n".join(printable_lines(f"{part}\n")))
        else:
            text.append(printable(part))
    return text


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
    """Pad the text to this many cells, or cut it with an ellipsis."""
    if width <= 0:
        return Text()
    text = text[: width * 4] if len(text) > width * 4 else text.copy()
    text.truncate(width, overflow="ellipsis", pad=True)
    return text


def fit_cells(text: str, width: int) -> str:
    """A plain string, cut to fit the width."""
    return set_cell_size(text, width) if cell_len(text) <= width else f"{set_cell_size(text, width - 1)}…"


def spread(left: Text, right: Text, width: int) -> Text:
    """Put one text at each edge. The left one is cut if both do not fit."""
    room = width - right.cell_len - 1
    if not right or room <= 0:
        return fit(left, width)
    return Text.assemble(fit(left, room), " ", right)


def scroll_to_show(top: int, index: int, height: int) -> int:
    """Return the nearest first row at which row `index` is in view, with a little around it."""
    margin = min(2, (height - 1) // 3)
    return min(max(top, index + margin + 1 - height), index - margin)


def sparkline(values: Sequence[int], length: int, width: int) -> str:
    """At most `width` bars, evenly sampled from the first `length` values."""
    count = min(width, length)
    sample = [values[round(index * (length - 1) / max(1, count - 1))] for index in range(count)]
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
        self._blocks: list[tuple[Callable[[int], Text], Callable[[int], RowAction | None]]] = []

    def __len__(self) -> int:
        return self._starts[-1]

    def say(
        self, *parts: str | Phrase | Text | tuple[str, str], style: str = "", action: RowAction | None = None
    ) -> None:
        """A paragraph, wrapped at words. Any part but a phrase must be printable already."""
        pieces = [phrase_text(part) if isinstance(part, Phrase) else part for part in parts]
        lines = Text.assemble(*pieces, style=style).wrap(_CONSOLE, self.width, overflow="fold")
        self.rows(len(lines), lambda index: lines[index], lambda _: action)

    def gap(self) -> None:
        """A blank row, unless the page is still empty."""
        if len(self):
            self.lines([""])

    def lines(self, lines: Sequence[str], style: str = "") -> None:
        """Printable lines that fit the width: see `hard_wrap`."""
        self.rows(len(lines), lambda index: Text(lines[index], style))

    def rows(
        self, count: int, draw: Callable[[int], Text], action: Callable[[int], RowAction | None] = lambda _: None
    ) -> None:
        if count:
            self._starts.append(len(self) + count)
            self._blocks.append((draw, action))

    def draw(self, index: int, width: int) -> Text:
        block = bisect_right(self._starts, index) - 1
        draw, _ = self._blocks[block]
        return draw(index - self._starts[block])

    def action(self, index: int) -> RowAction | None:
        if not 0 <= index < len(self):
            return None
        block = bisect_right(self._starts, index) - 1
        _, action = self._blocks[block]
        return action(index - self._starts[block])
