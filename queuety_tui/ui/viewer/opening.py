"""The way in to the viewers."""

from typing import Any

from textual.screen import Screen

from queuety.values import ABSENT
from queuety_tui.ui.table.sheet import is_tabular
from queuety_tui.ui.viewer.loading import read_table
from queuety_tui.ui.viewer.subject import Source, Subject
from queuety_tui.ui.viewer.table_screen import TableViewer
from queuety_tui.ui.viewer.text_screen import TextViewer


def open_viewer(screen: Screen[Any], title: str, view: Any, old: Any = ABSENT) -> None:
    """Show an inert view over the screen, in the viewer that suits it. With `old`, what changed is marked."""
    open_subject(screen, Subject.of(title, view, old))


def open_subject(screen: Screen[Any], subject: Subject, source: Source | None = None) -> None:
    """With a source, the viewer can step through the run."""
    start = subject.first_rows.items if subject.first_rows else subject.view
    was_emptied = type(start) is list and not start and is_tabular(subject.old)
    viewer = TableViewer if was_emptied or is_tabular(start) else TextViewer
    screen.app.push_screen(viewer(subject, source))


def read_ahead(subject: Subject) -> None:
    """Do the slow part of opening a table. It is safe on a thread."""
    if is_tabular(subject.view):
        read_table(subject)
