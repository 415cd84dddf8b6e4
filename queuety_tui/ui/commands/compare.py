"""Branches, and comparing this run with another."""

from functools import partial

from queuety.analysis import Pair
from queuety.records import Branch
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.wording import branch_name
from queuety_tui.ui.workspace import Workspace


def show(screen: Workspace) -> None:
    from queuety_tui.ui.compare.branches import BranchesMenu
    from queuety_tui.ui.compare.choosing import ask_for_file, compare_branches

    def switch(branch: Branch | None) -> None:
        if branch and branch.id != screen.debugger.branch:
            with screen.acting() as debugger:
                debugger.switch(branch.id)
                debugger.notices.say(Phrase("This is {}. `B` lists the others.", branch_name(branch.id)))

    screen.debugger.playback.pause()
    menu = BranchesMenu(screen.debugger, partial(compare_branches, screen), partial(ask_for_file, screen))
    screen.app.push_screen(menu, switch)


def side_by_side(screen: Workspace) -> None:
    from queuety_tui.ui.compare.side_by_side import SideBySideScreen

    def go(pair: Pair | None) -> None:
        if pair and pair.left is not None:
            screen.go(pair.left)

    screen.debugger.playback.pause()
    screen.app.push_screen(SideBySideScreen(screen.debugger), go)
