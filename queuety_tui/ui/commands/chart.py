"""The lifetimes chart, and the way back from one of its cells."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from queuety_tui.ui.widgets.view_bar import View
from queuety_tui.ui.workspace import Workspace

if TYPE_CHECKING:
    from queuety_tui.ui.chart.pane import ChartGlance, ChartView


def show(screen: Workspace) -> None:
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
