"""The views that the upper part of the screen turns between, and the commands that do so."""

from queuety_tui.ui.widgets.view_bar import view_after
from queuety_tui.ui.workspace import Workspace


def next_view(screen: Workspace) -> None:
    screen.show_view(view_after(screen.view, 1))


def previous_view(screen: Workspace) -> None:
    screen.show_view(view_after(screen.view, -1))


def time(screen: Workspace) -> None:
    screen.show_view("Time")


def lifetimes(screen: Workspace) -> None:
    screen.show_view("Lifetimes")
