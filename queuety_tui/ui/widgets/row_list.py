"""The one list widget. It draws only the rows that are visible, so its length costs nothing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from queuety import QueuetyError
from queuety_tui.common.text import printable
from queuety_tui.ui.widgets.line import to_strip
from queuety_tui.ui.widgets.rows import FAR, Page, Rows, scroll_to_show


class RowList(ScrollView, can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Up", key_display="↑ k"),
        Binding("down,j", "move(1)", "Down", key_display="↓ j"),
        Binding("pageup", "page(-1)", "A page up", key_display="PgUp"),
        Binding("pagedown", "page(1)", "A page down", key_display="PgDn"),
        Binding("home,g", f"move({-FAR})", "To the top", key_display="g"),
        Binding("end,G", f"move({FAR})", "To the bottom", key_display="G"),
        Binding("enter", "choose", "Open a value, or go to a step or an event", key_display="Enter"),
    ]

    @dataclass
    class Moved(Message):
        """The user moved the selection."""

        rows: RowList

    @dataclass
    class Chosen(Message):
        """The user pressed Enter on the selected row, or clicked it."""

        rows: RowList

    def __init__(self, rows: Rows | None = None, *, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.rows: Rows = Page(1) if rows is None else rows
        self.selected = 0
        self._length = len(self.rows)
        self.virtual_size = Size(0, self._length)

    @property
    def top(self) -> int:
        return round(self.scroll_y)

    def show(self, rows: Rows, selected: int | None = None, top: int | None = None) -> None:
        self.rows = rows
        self._length = len(rows)
        self.virtual_size = Size(0, self._length)
        self.selected = max(0, min(self.selected if selected is None else selected, self._length - 1))
        self._scroll(self.top if top is None else top)

    def select(self, index: int) -> None:
        """Move the selection, and scroll to keep it in view with a little around it."""
        self.selected = max(0, min(index, self._length - 1))
        if self.size.height:
            self._scroll(scroll_to_show(self.top, self.selected, self.size.height))

    def moved(self) -> None:
        self.post_message(self.Moved(self))

    def action_move(self, rows: int) -> None:
        self.select(self.selected + rows)
        self.moved()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    def action_choose(self) -> None:
        if self._length:
            self.post_message(self.Chosen(self))

    def clicked(self, times: int) -> None:
        """The selected row has just been clicked."""
        self.action_choose()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and self.top + offset.y < self._length:
            self.selected = self.top + offset.y
            self.refresh()
            self.moved()
            self.clicked(event.chain)

    def on_resize(self) -> None:
        self.select(self.selected)

    def watch_show_vertical_scrollbar(self, is_shown: bool) -> None:
        """Textual moves only a scrollbar that is on show, and a list may be scrolled before it has one."""
        if is_shown:
            self.vertical_scrollbar.position = self.scroll_y

    def selected_row_style(self) -> str | None:
        return "selected" if self.has_focus else "selected.blurred"

    def render_line(self, y: int) -> Strip:
        index = self.top + y
        width = self.scrollable_content_region.width
        try:
            text = self.rows.draw(index, width) if index < self._length else Text()
        except QueuetyError as error:  # A damaged recording.
            text = Text(printable(str(error)), "error")
        is_selected = index == self.selected and index < self._length
        return to_strip(self, text, width, self.selected_row_style() if is_selected else None)

    def _scroll(self, top: int) -> None:
        top = max(0, min(top, self._length - self.size.height))
        if top != self.top:
            self.scroll_to(y=top, animate=False, force=True)
        self.refresh()


class SelectionList(RowList):
    """A list whose selection is explained beside it, so a click only selects."""

    def clicked(self, times: int) -> None:
        if times > 1:
            self.action_choose()


class Scroller(RowList):
    """Rows with nothing to select, so the arrow keys scroll them."""

    def action_move(self, rows: int) -> None:
        self._scroll(self.top + rows)

    def select(self, index: int) -> None:
        self.refresh()

    def selected_row_style(self) -> str | None:
        return None


class PageView(RowList):
    """A page that is written again whenever the width changes. Enter or a click runs a row's action."""

    def __init__(
        self, write: Callable[[Page], None] = lambda page: None, *, id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.page = Page(1)
        self._write = write
        self._is_written = False  # A hidden pane has no width, so its page waits until it is shown.

    def write(self, write: Callable[[Page], None], *, rewind: bool = False) -> None:
        self._write = write
        self._is_written = self.size.width > 0
        if self._is_written:
            self.page = Page(self.size.width - 1)  # One column is left for a scrollbar.
            try:
                write(self.page)
            except QueuetyError as error:
                self.page.say(printable(str(error)), style="error")
            if rewind:
                self.show(self.page, selected=0, top=0)
            else:
                self.show(self.page)

    def on_resize(self) -> None:
        if not self._is_written or self.page.width != self.size.width - 1:
            self.write(self._write)

    def action_choose(self) -> None:
        if action := self.page.action(self.selected):
            action()

    def selected_row_style(self) -> str | None:
        return "selected" if self.has_focus else None


class Reader(Scroller, PageView):
    """A page that is only scrolled through."""
