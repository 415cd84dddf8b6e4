"""Turning between the State, Map, Time and Lifetimes views, and tracing a key on the map."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from queuety.records import LiveKey
from queuety_tui.common.phrases import Refusal
from queuety_tui.ui.map.trace import KeyTrace, TraceList
from queuety_tui.ui.widgets.view_bar import View, view_after
from queuety_tui.ui.workspace import Workspace

if TYPE_CHECKING:
    from queuety_tui.ui.chart.pane import ChartGlance, ChartView


def show_chart(screen: Workspace) -> None:
    from queuety_tui.ui.chart.pane import ChartView
    from queuety_tui.ui.chart.screen import ChartScreen

    chosen = screen.state.chosen
    key = chosen[0] if chosen else None
    chart = ChartScreen(screen.debugger, key if isinstance(key, str) else None)

    def closed(result: ChartView.Chosen | View | None) -> None:
        if isinstance(result, ChartView.Chosen):
            _go_to_cell(screen, result)
        else:
            with screen.acting():
                screen.show_view(result or "State")

    screen.app.push_screen(chart, closed)


def glance(screen: Workspace) -> ChartGlance:
    from queuety_tui.ui.chart.pane import ChartGlance

    return ChartGlance(partial(_go_to_cell, screen))


def _go_to_cell(screen: Workspace, cell: ChartView.Chosen) -> None:
    screen.go(cell.frame)
    if cell.key is not None:
        with screen.acting():
            screen.show_view("State")
            screen.state.go_to((cell.key,))
            screen.state.focus()
            screen.detail.tab = "Key"


def show_map(screen: Workspace) -> None:
    screen.show_view("State" if screen.view == "Map" else "Map")


def came_from(screen: Workspace) -> None:
    _trace(screen, backwards=True)


def affects(screen: Workspace) -> None:
    _trace(screen, backwards=False)


def _trace(screen: Workspace, *, backwards: bool) -> None:
    if not screen.debugger.recording.origin.reads_known:
        raise Refusal("An export does not say what its steps read, so a key cannot be traced.")
    listing = screen.stage.trace
    key, number = _subject(screen, listing)
    listing.trace = KeyTrace(screen.debugger.level, key, number, backwards=backwards)
    screen.show_view("Map")
    screen.set_focus(listing)


def _subject(screen: Workspace, listing: TraceList) -> tuple[str, int]:
    """The key that the user means, and a frame after which it had the value that they mean."""
    level = screen.debugger.level
    row = screen.steps.row
    if listing.has_focus and listing.trace and listing.selected < len(listing.trace.stops):
        stop = listing.trace.stops[listing.selected]
        return stop.key, stop.link.writer if stop.link else stop.frame
    path = screen.state.path
    key = path[0] if path and isinstance(path[0], str) else None
    on_a_key = screen.state.has_focus or (screen.view == "State" and not screen.steps.has_focus)
    has_frame = row.what != "skipped" and row.number <= level.last
    if not on_a_key and has_frame and (written := level.timeline[row.number].written):
        return key if key is not None and key in written else next(iter(written)), row.number
    if key is not None and (found := level.timeline.find(key, level.cursor)):
        return key, level.cursor if isinstance(found, LiveKey) else found.frame
    nouns = screen.debugger.nouns
    raise Refusal("Select a {} to trace first, or a {} that wrote one.", nouns.key, nouns.step)


def show(screen: Workspace, view: View) -> None:
    """The lifetimes chart has keys of its own, so it covers the screen. The other views are part of it."""
    if view == "Lifetimes":
        show_chart(screen)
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
