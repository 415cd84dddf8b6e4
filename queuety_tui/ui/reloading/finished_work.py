"""Asking what is to become of the items or branches that older code had finished."""

from rich.text import Text

from queuety_tui.common.phrases import Phrase
from queuety_tui.session.prompts import FinishedWorkChanged
from queuety_tui.ui.dialogs.dialog import Menu
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.workspace import Workspace

_CHOICES = {
    True: "Keep what has finished, and run the rest with today's code",
    False: "Run all of the step again, on a new branch",
}


def ask_about_finished_work(screen: Workspace, held: FinishedWorkChanged) -> None:
    def chosen(keep: bool | None) -> None:
        if keep is not None:
            with screen.acting() as debugger:
                debugger.settle_finished_work(held.command, keep=keep)

    choices = [keep for keep in _CHOICES if held.stopped.can_keep or not keep]
    intro = Phrase.of(held.stopped.message)
    title = "Keep the finished work?"
    hints = [Hint("enter", "Go", "Enter"), Hint("down", "Choose", "↑↓")]
    menu = Menu(title, choices, lambda keep, width: Text(_CHOICES[keep]), hints, intro=intro, escape="Not now")
    screen.app.push_screen(menu, chosen)
