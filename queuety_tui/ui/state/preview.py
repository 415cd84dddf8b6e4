"""The selected value beside the tree, on a wide terminal. It shows the start of what `Enter` would open."""

from __future__ import annotations

import textwrap
from functools import partial
from typing import Any

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from queuety import QueuetyError
from queuety.values import format_path
from queuety_tui.common.text import printable
from queuety_tui.ui.state.listing import Group, Path, data_path
from queuety_tui.ui.state.pane import REST_SECONDS, StateTree
from queuety_tui.ui.state.source import subject_at
from queuety_tui.ui.state.tree import Tree, is_small, is_worth_reading
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.line import to_strip

_LEAST_WIDTH = 160  # Of the terminal.


class Preview(Widget):
    DEFAULT_CSS = "Preview { width: 33%; min-width: 52; height: 100%; display: none; }"

    def __init__(self, state: StateTree) -> None:
        super().__init__(id="value", classes="pane")
        self.is_wanted = True
        self.has_room = False
        self._state = state
        self._reading = Background(self, self.refresh, self._fail)
        self._subject: tuple[Any, ...] = ()
        self._lines: list[Text] = []
        state.followers.append(self.follow)

    @property
    def busy(self) -> bool:
        return bool(self._reading.progress)

    def fit_in(self, *, may_show: bool = True) -> None:
        self.has_room = may_show and self.app.size.width >= _LEAST_WIDTH
        self.display = self.has_room and self.is_wanted

    def on_resize(self) -> None:
        self.follow()

    def on_unmount(self) -> None:
        self._reading.stop()

    def on_click(self) -> None:
        self._state.action_choose()

    def follow(self) -> None:
        if not (self.display and self.size.width and len(self._state.rows)):
            return
        tree = self._state.view
        path = self._state.node.path
        if isinstance(path[-1], Group):
            path = path[:-1]
        if self._subject == (tree, path, self.size):
            return
        self._subject = (tree, path, self.size)
        self._reading.stop()
        self.border_title = Text(printable(format_path(data_path(path)))[:200])
        self.border_subtitle = Text.assemble(("Enter", "hotkey"), " opens") if path else None
        self._show([])
        key = tree.node_at(path[:1]) if path else None
        if key is None:
            return
        draw = partial(_glimpse, tree, path, *self.size)
        if key.stored and not is_worth_reading(key.stored):
            self._show([Text(" It is too large to preview.", "dim")])
        elif not is_small(key):
            self._reading.run("Reading", draw, self._show, after=REST_SECONDS)
        else:
            try:
                self._show(draw())
            except QueuetyError as error:
                self._fail(error)

    def render_line(self, y: int) -> Strip:
        lines = [Text(f" {self._reading.progress}…", "faint")] if self._reading.progress else self._lines
        return to_strip(self, lines[y] if y < len(lines) else Text(), self.size.width)

    def _show(self, lines: list[Text]) -> None:
        self._lines = lines
        self.refresh()

    def _fail(self, error: QueuetyError) -> None:
        self._show([Text(line, "warning") for line in textwrap.wrap(printable(str(error)), max(1, self.size.width))])


def _glimpse(tree: Tree, path: Path, width: int, height: int) -> list[Text]:
    from queuety_tui.ui.viewer.glimpse import glimpse  # A narrow terminal never needs it.

    return glimpse(subject_at(tree, path), width, height)
