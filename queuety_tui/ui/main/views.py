"""The views that the upper part of the screen turns between, and the commands that do so."""

from queuety_tui.ui.commands import chart
from queuety_tui.ui.widgets.view_bar import View, view_after
from queuety_tui.ui.workspace import Workspace


def show(screen: Workspace, view: View) -> None:
    """The lifetimes chart has keys of its own, so it covers the screen. The other views are part of it."""
    if view == "Lifetimes":
        chart.show(screen)
    else:
        screen.show_view(view)


def next_view(screen: Workspace) -> None:
    show(screen, view_after(screen.view, 1))


def previous_view(screen: Workspace) -> None:
    show(screen, view_after(screen.view, -1))


def time(screen: Workspace) -> None:
    show(screen, "Time")


def lifetimes(screen: Workspace) -> None:
    show(screen, "Lifetimes")
