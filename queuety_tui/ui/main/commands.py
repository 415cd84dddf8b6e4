"""The screen itself: panes, tabs, help, the theme, and leaving."""

from collections.abc import Iterable, Mapping, Sequence

from rich.text import Text
from textual.binding import Binding

from queuety_tui.ui.app import QueuetyApp
from queuety_tui.ui.detail.pane import Detail
from queuety_tui.ui.dialogs.dialog import Reading
from queuety_tui.ui.main.command import Command
from queuety_tui.ui.state.pane import StateTree
from queuety_tui.ui.widgets.row_list import RowList
from queuety_tui.ui.widgets.rows import Page
from queuety_tui.ui.workspace import Workspace

_MARKS = [
    ("+", "added", "A key that this step added"),
    ("~", "changed", "A key that it changed"),
    ("-", "pruned", "A key that was pruned after it; its last value still unfolds"),
    ("▶", "cursor", "The frame on show"),
    ("┃", "window", "The window: the steps whose outputs are kept"),
    ("●", "error", "A breakpoint"),
    ("!", "error", "A finding"),
    ("✗", "error", "A failure"),
    ("↻", "accent", "A loop went round again, after this many passes"),
    ("↳", "accent", "A sub-workflow"),
    ("×", "warning", "This many attempts"),
    ("*", "changed", "The step's code has changed since it ran"),
    ("?", "dim", "Inferred, since the export does not say"),
]


def show_help(screen: Workspace, groups: Mapping[str, Sequence[Command]]) -> None:
    moves = [
        each for each in (*RowList.BINDINGS, *StateTree.BINDINGS) if isinstance(each, Binding) and each.description
    ]

    def write(page: Page) -> None:
        for title, commands in groups.items():
            keyed = [each for each in commands if each.key]
            _section(page, title, (Text.assemble((f"{each.shown:>7}  ", "hotkey"), each.help) for each in keyed))
        _section(
            page,
            "In a pane",
            (Text.assemble((f"{each.key_display:>7}  ", "hotkey"), each.description) for each in moves),
        )
        _section(page, "Marks", (Text.assemble((f"{mark:>7}  ", style), meaning) for mark, style, meaning in _MARKS))

    screen.app.push_screen(Reading("Help", write))


def _section(page: Page, title: str, rows: Iterable[Text]) -> None:
    page.gap()
    page.say(title, style="title")
    for row in rows:
        page.say(row)


def palette(screen: Workspace) -> None:
    screen.app.action_command_palette()


def findings(screen: Workspace) -> None:
    screen.show_tab("Findings")
    screen.query_one(Detail).focus()


def next_pane(screen: Workspace) -> None:
    screen.focus_next()


def next_tab(screen: Workspace) -> None:
    screen.query_one(Detail).turn(1)


def previous_tab(screen: Workspace) -> None:
    screen.query_one(Detail).turn(-1)


def expand(screen: Workspace) -> None:
    screen.toggle_class("expanded")


def switch_theme(screen: Workspace) -> None:
    assert isinstance(screen.app, QueuetyApp)
    screen.app.switch_theme()
    screen.forget_drawing()


def go_back(screen: Workspace) -> None:
    debugger = screen.debugger
    if debugger.navigation.depth > 0:
        debugger.playback.step_out(run_on=False)
    elif len(screen.app.screen_stack) > 1:  # The start screen is beneath.
        screen.dismiss()
    else:
        screen.show_tab("Step")


def leave(screen: Workspace) -> None:
    screen.app.exit()
