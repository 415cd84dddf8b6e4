"""Branches and other runs: switching to one, comparing with one, and resuming one that was saved."""

from functools import partial

from rich.text import Text

from queuety import words
from queuety.analysis import Pair
from queuety.records import Branch
from queuety_tui.common import saved_runs
from queuety_tui.common.phrases import Action, Phrase, Refusal
from queuety_tui.common.saved_runs import SavedRun
from queuety_tui.common.text import printable
from queuety_tui.common.wording import branch_name
from queuety_tui.ui.dialogs.dialog import Menu
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.widgets.rows import spread
from queuety_tui.ui.workspace import Workspace


def show_branches(screen: Workspace) -> None:
    from queuety_tui.ui.compare.branches import BranchesMenu, compare_branches

    def switch(branch: Branch | None) -> None:
        if branch and branch.id != screen.debugger.branch:
            with screen.acting() as debugger:
                debugger.switch(branch.id)
                debugger.notices.say(Phrase("This is {}. `B` lists the others.", branch_name(branch.id)))

    screen.debugger.playback.pause()
    menu = BranchesMenu(screen.debugger, partial(compare_branches, screen))
    screen.app.push_screen(menu, switch)


def compare_with_file(screen: Workspace) -> None:
    from queuety_tui.ui.compare.branches import ask_for_file

    screen.debugger.playback.pause()
    ask_for_file(screen)


def side_by_side(screen: Workspace) -> None:
    from queuety_tui.ui.compare.side_by_side import SideBySideScreen

    def go(pair: Pair | None) -> None:
        if pair and pair.left is not None:
            screen.go(pair.left)

    screen.debugger.playback.pause()
    screen.app.push_screen(SideBySideScreen(screen.debugger), go)


def offer(screen: Workspace) -> None:
    """Offer the saved runs of a file just opened, unless the user gave options or has already begun."""
    debugger = screen.debugger
    session = screen.session
    if not (session and session.is_plain and session.is_untouched) or debugger.playback.moving or not screen.is_current:
        return
    if runs := session.earlier_runs():
        _choose(screen, runs, "Start afresh")


def show_saved_runs(screen: Workspace) -> None:
    program = screen.debugger.link.require_program()
    session = screen.session
    if not (session and session.saves):
        raise Refusal("Runs of a sample, or under --no-record, are not saved. `B` lists this run's branches.")
    if not (runs := session.earlier_runs()):
        raise Refusal("{} has no other saved run. `B` lists this run's branches.", program.launch.title)
    _choose(screen, runs, "Close")


def _choose(screen: Workspace, runs: list[SavedRun], escape: str) -> None:
    session = screen.session
    assert session
    in_use = {run for run in runs if run.in_use}

    def draw(run: SavedRun, width: int) -> Text:
        left = Text.assemble(printable(run.summary), (" (in use)" if run in in_use else "", "warning"))
        return spread(left, Text(f"{saved_runs.when(run.modified)} {words.size(run.size):>7}", "dim"), width)

    def chosen(run: SavedRun | None) -> None:
        if run:
            with screen.acting() as debugger:
                session.resume(run.path)
                debugger.notices.say(
                    Phrase(
                        "This is the run of {}. `s` goes on from its end with today's code, and `r` from any step.",
                        saved_runs.when(run.modified),
                    )
                )

    intro = Phrase("No step runs again unless you ask for it. {} opens this list at any time.", Action.SAVED_RUNS)
    first_free = next((index for index, run in enumerate(runs) if run not in in_use), 0)
    hints = [Hint("enter", "Go on with it", "Enter")]
    menu = Menu("Go on with an earlier run?", runs, draw, hints, intro=intro, selected=first_free, escape=escape)
    screen.app.push_screen(menu, chosen)
