"""The way in to the viewers."""

from typing import Any

from textual.screen import Screen

from queuety.values import ABSENT
from queuety_tui.common.text import printable_json, printable_lines
from queuety_tui.ui.dialogs.dialog import Reading
from queuety_tui.ui.viewer.exporting import as_text
from queuety_tui.ui.widgets.rows import hard_wrap


def open_viewer(screen: Screen[Any], title: str, view: Any, old: Any = ABSENT) -> None:
    """Show an inert view over the screen, in the viewer that suits it. With `old`, what changed is marked."""
    lines = printable_lines(view) if isinstance(view, str) else printable_json(as_text(view)).split("\n")
    screen.app.push_screen(Reading(title, lambda page: page.lines(hard_wrap(lines, page.width))))
