"""Going on with a run that the debugger kept."""

from rich.text import Text

from queuety import QueuetyError, words
from queuety_tui import kept
from queuety_tui.kept import KeptRun
from queuety_tui.screens.debugger import DebuggerScreen
from queuety_tui.screens.dialog import Menu
from queuety_tui.text import printable
from queuety_tui.views.rows import spread
from queuety_tui.widgets.line import Hint


def offer(screen: DebuggerScreen) -> None:
    """On opening a workflow file, unless the user has said what they want or has begun already."""
    debugger, workbench = screen.debugger, screen.debugger.workbench
    if not (workbench and workbench.is_plain and workbench.is_untouched) or debugger.moving or not screen.is_current:
        return
    if runs := workbench.earlier_runs():
        _choose(screen, runs, "Start afresh")


def show(screen: DebuggerScreen) -> None:
    program, workbench = screen.debugger.require_program(), screen.debugger.workbench
    if not (workbench and workbench.keeps):
        raise QueuetyError("Runs of a sample, or under --no-record, are not kept. B lists this run's branches.")
    if not (runs := workbench.earlier_runs()):
        raise QueuetyError(f"{program.launch.file.name} has no other kept run. B lists this run's branches.")
    _choose(screen, runs, "Close")


def _choose(screen: DebuggerScreen, runs: list[KeptRun], escape: str) -> None:
    workbench = screen.debugger.workbench
    assert workbench
    in_use = {run for run in runs if run.in_use}

    def draw(run: KeptRun, width: int) -> Text:
        left = Text.assemble(printable(run.summary), (" (in use)" * (run in in_use), "warning"))
        return spread(left, Text(f"{kept.when(run.modified)} {words.size(run.size):>7}", "dim"), width)

    def chosen(run: KeptRun | None) -> None:
        if run:
            with screen.acting() as debugger:
                workbench.go_on_with(run.path)
                debugger.say(
                    f"This is the run of {kept.when(run.modified)}. s goes on from its end with today's code, "
                    "and r from any step."
                )

    intro = "No step runs again unless you ask for it. O opens this list at any time."
    first_free = next((place for place, run in enumerate(runs) if run not in in_use), 0)
    menu = Menu("Go on with an earlier run?", runs, draw, [], intro=intro, selected=first_free)
    menu.keys.offer([Hint("enter", "Go on with it", "Enter"), Hint("escape", escape, "Esc")])
    screen.app.push_screen(menu, chosen)
