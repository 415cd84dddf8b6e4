"""The way in to the viewers."""

from collections.abc import Iterable
from typing import Any

from textual.screen import Screen
from textual.widget import Widget

from queuety_tui.common.conversations import is_conversation
from queuety_tui.tables.sheet import is_tabular
from queuety_tui.ui.viewer.screen import Viewer
from queuety_tui.ui.viewer.subject import Source, Subject
from queuety_tui.ui.viewer.table_screen import TableViewer
from queuety_tui.ui.viewer.text_screen import TextViewer
from queuety_tui.ui.viewer.transcript_screen import TranscriptViewer
from queuety_tui.ui.widgets.row_list import Scroller


def open_viewer(screen: Screen[Any], title: str, view: Any, note: str = "") -> None:
    """Show an inert view over the screen, in the viewer that suits it."""
    open_subject(screen, Subject.of(title, view, note=note))


def open_subject(screen: Screen[Any], subject: Subject, source: Source | None = None) -> None:
    """With a source, the viewer can step through the run."""
    screen.app.push_screen(OpeningViewer(subject, source) if subject.is_slow else _viewer_for(subject, source))


def _viewer_for(subject: Subject, source: Source | None) -> Viewer:
    if is_conversation(subject.view):
        return TranscriptViewer(subject, source)
    was_emptied = type(subject.view) is list and not subject.view and is_tabular(subject.old)
    viewer = TableViewer if was_emptied or is_tabular(subject.view) else TextViewer
    return viewer(subject, source)


class OpeningViewer(Viewer):
    """Shows the progress of reading a large value, and then gives its place to the viewer that suits the value."""

    def __init__(self, shown: Subject, source: Source | None) -> None:
        super().__init__("Value", shown, source)
        self._reading = self.background()

    def body(self) -> Iterable[Widget]:
        return [Scroller()]

    def on_screen_resume(self) -> None:
        self.load()

    def load(self) -> None:
        self.offer(self.step_hints())
        shown = self.shown
        self._reading.run("Reading", lambda: shown.view, lambda _: self._open())

    def search(self) -> None:
        """There is nothing to search yet. The next viewer is given the text."""

    def _open(self) -> None:
        if self.is_active:  # Otherwise a dialog is on top, and this is tried again once that has closed.
            viewer = _viewer_for(self.shown, self.source)
            viewer.sought = self.sought
            self.app.switch_screen(viewer)
