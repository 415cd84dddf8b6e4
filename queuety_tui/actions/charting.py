"""The lifetimes chart, and the way back from one of its cells."""

from functools import partial

from queuety_tui.screens.debugger import DebuggerScreen
from queuety_tui.widgets.chart import ChartGlance, ChartView


def show(screen: DebuggerScreen) -> None:
    from queuety_tui.screens.chart import ChartScreen  # A wide terminal imports this module as it opens.

    key = screen.state.chosen[0] if screen.state.chosen else None
    chart = ChartScreen(screen.debugger, key if isinstance(key, str) else None)
    screen.app.push_screen(chart, lambda cell: _go_to_cell(screen, cell) if cell else None)


def glance(screen: DebuggerScreen) -> ChartGlance:
    return ChartGlance(partial(_go_to_cell, screen))


def _go_to_cell(screen: DebuggerScreen, cell: ChartView.Chosen) -> None:
    screen.go(cell.frame)
    if cell.key is not None:
        with screen.acting():
            screen.state.go_to((cell.key,))
            screen.state.focus()
            screen.detail.tab = "Key"
