"""Text that is laid out for whatever width it gets: one line, a row of keys, or a few paragraphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.dom import DOMNode
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from queuety.secrets import MASK
from queuety_tui.common.masking import Masking
from queuety_tui.common.phrases import Phrase
from queuety_tui.ui.widgets.rows import Page, fit

SECRETS_ARE_MASKED = Phrase("Secrets are masked, and `*` shows them.")


def masking_of(node: DOMNode) -> Masking:
    """Return the `masking` of the topmost screen that has one. A viewer or a dialog uses that of the screen below."""
    for screen in reversed(node.app.screen_stack):
        if isinstance(masking := getattr(screen, "masking", None), Masking):
            return masking
    return Masking()


def masked_row(row: Text, masking: Masking, *, labelled: bool = False) -> Text:
    """Mask what has reached a row unmasked, such as a key's name. The columns after it stay in their places.

    `labelled` is for a whole message, since in a row of columns the text after a label may be the next column.
    """
    text = row.plain
    spans = [] if masking.is_revealed else masking.secrets.spans(text, is_name=not labelled, labelled=labelled)
    if not spans:
        return row
    for start, stop in spans:
        width = stop - start
        text = text[:start] + (MASK.ljust(width) if width >= len(MASK) else "*" * width) + text[stop:]
    return Text(text, row.style, spans=row.spans)


def may_be_masked(sought: str, masking: Masking, *, has_masks: bool) -> bool:
    """Whether a text that was not found is a known secret, or could be behind a mask in what was searched."""
    return not masking.is_revealed and (has_masks or masking.text(sought) != sought)


def to_strip(widget: Widget, text: Text, width: int, over: str | None = None) -> Strip:
    """Render a row in the app's styles, on the widget's background or on the style `over`."""
    console = widget.app.console
    text = masked_row(text, masking_of(widget))
    # Textual caches `visual_style`, but works `rich_style` out from every ancestor each time.
    base = widget.visual_style.rich_style + (console.get_style(over) if over else None)
    return Strip(Segment.apply_style(Text.assemble(fit(text, width)).render(console), base), width)


class Line(Widget):
    def __init__(self, draw: Callable[[int], Text] = lambda width: Text(), *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._draw = draw

    def show(self, draw: Callable[[int], Text]) -> None:
        self._draw = draw
        self.refresh()

    def render_line(self, y: int) -> Strip:
        return to_strip(self, self._draw(self.size.width), self.size.width)


class Hint(NamedTuple):
    """`key` is Textual's name for it, and `shown` ours if that differs."""

    key: str
    label: str
    shown: str = ""


class KeyBar(Line):
    """The keys that apply now. The last always shows, and those before it give way from the right."""

    def __init__(self, hints: Sequence[Hint] = (), *, classes: str = "") -> None:
        super().__init__(self._lay_out, classes=classes)
        self._hints = hints
        self._ends: list[tuple[int, str]] = []

    def offer(self, hints: Sequence[Hint]) -> None:
        if hints != self._hints:
            self._hints = hints
            self.refresh()

    def on_click(self, event: events.Click) -> None:
        if key := next((key for end, key in self._ends if event.x < end), None):
            self.app.simulate_key(key)

    def _lay_out(self, width: int) -> Text:
        items = [
            (hint.key, Text.assemble(" ", (hint.shown or hint.key, "hotkey"), f" {hint.label} "))
            for hint in self._hints
        ]
        while len(items) > 1 and sum(text.cell_len for _, text in items) > width + 1:
            del items[-2]
        line = Text()
        self._ends = []
        for key, text in items:
            line += text
            self._ends.append((line.cell_len, key))
        line.rstrip()
        return line


class Paragraphs(Widget):
    """A short page that is as tall as its text."""

    def __init__(self, write: Callable[[Page], None] = lambda page: None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._write = write
        self._page: Page | None = None

    def show(self, write: Callable[[Page], None]) -> None:
        self._write = write
        self._page = None
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._laid_out(width))

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        page = self._laid_out(width)
        return to_strip(self, page.draw(y, width) if y < len(page) else Text(), width)

    def _laid_out(self, width: int) -> Page:
        if self._page is None or self._page.width != width:
            self._page = Page(width)
            self._write(self._page)
        return self._page
