"""The screen itself: panes, tabs, the theme, and leaving."""

from queuety_tui.common.phrases import Phrase
from queuety_tui.ui.app import QueuetyApp
from queuety_tui.ui.workspace import Workspace


def palette(screen: Workspace) -> None:
    screen.app.action_command_palette()


def findings(screen: Workspace) -> None:
    screen.stage.close_trace()
    if screen.is_in_findings:
        screen.detail.select_next_action()
    screen.detail.tab = "Findings"
    screen.set_focus(screen.detail)


def next_pane(screen: Workspace) -> None:
    screen.focus_next()


def next_tab(screen: Workspace) -> None:
    screen.stage.close_trace()
    screen.detail.cycle_tabs(1)


def previous_tab(screen: Workspace) -> None:
    screen.stage.close_trace()
    screen.detail.cycle_tabs(-1)


def expand(screen: Workspace) -> None:
    screen.toggle_class("expanded")


def switch_theme(screen: Workspace) -> None:
    assert isinstance(screen.app, QueuetyApp)
    screen.app.switch_theme()
    screen.forget_drawing()


def reveal(screen: Workspace) -> None:
    screen.masking.is_revealed = not screen.masking.is_revealed
    said = "Secrets are shown. `*` masks them again." if screen.masking.is_revealed else "Secrets are masked."
    screen.debugger.notices.say(Phrase(said))


def go_back(screen: Workspace) -> None:
    debugger = screen.debugger
    stage = screen.stage
    if stage.trace.trace:
        stage.close_trace()
    elif screen.is_in_findings:
        screen.leave_findings()
    elif screen.view != "State":
        screen.show_view("State")
    elif debugger.navigation.depth > 0:
        debugger.playback.step_out(run_on=False)
    elif len(screen.app.screen_stack) > 1:  # The start screen is beneath.
        screen.dismiss()
    else:
        screen.detail.tab = "Step"


def leave(screen: Workspace) -> None:
    screen.app.exit()
