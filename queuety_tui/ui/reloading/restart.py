"""Asking before a restart, since it loses all that lives in the worker."""

from rich.text import Text

from queuety_tui.common.phrases import Phrase
from queuety_tui.session.prompts import RestartNeeded
from queuety_tui.ui.dialogs.dialog import Menu
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.workspace import Workspace

_CHOICES = {
    False: "Restart, and go on from here with the recorded state",
    True: "Restart, and run from the start with the script's new payload",
}
_LOST = "what the script holds in memory: connections and their uncommitted work, temporary folders and loaded models"


def restart(screen: Workspace) -> None:
    debugger = screen.debugger
    program = debugger.link.require_program()
    debugger.link.require_idle()
    program.check_saved_files()
    if program.has_run_steps:
        ask(screen, RestartNeeded(program.restart_reason() or ""))
    else:
        debugger.restart(RestartNeeded(""), from_start=False)


def ask(screen: Workspace, needed: RestartNeeded) -> None:
    program = screen.debugger.link.require_program()
    loss = "A restart cannot bring back {}." if program.exited else "A restart loses {}."
    again = "The top level runs again."
    if program.earlier:
        again = "The top level runs again, and its earlier dispatches give their recorded results."
    elif program.launch.may_pass_over_dispatches:
        again = (
            "The top level runs again, and so does every step of the dispatches before this one, side effects "
            "included, because --dispatch does not record them."
        )
    intro = Phrase.join([needed.reason, Phrase(loss, _LOST), again, "Every frame is kept."])

    def chosen(from_start: bool | None) -> None:
        if from_start is not None:
            with screen.acting() as debugger:
                debugger.restart(needed, from_start=from_start)

    title = f"Restart {program.launch.title}?"
    hints = [Hint("enter", "Restart", "Enter"), Hint("down", "Choose", "↑↓")]
    menu = Menu(title, list(_CHOICES), lambda row, width: Text(_CHOICES[row]), hints, intro=intro, escape="Not now")
    screen.app.push_screen(menu, chosen)
