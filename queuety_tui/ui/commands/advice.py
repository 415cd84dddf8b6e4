"""Advice on the window, and a branch that takes it."""

from queuety.pruning import describe_pruning
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.wording import branch_name
from queuety_tui.session.what_if import WhatIfChoice
from queuety_tui.ui.workspace import Workspace


def show(screen: Workspace) -> None:
    from queuety_tui.ui.advice.screen import AdviceScreen

    screen.debugger.playback.pause()
    screen.app.push_screen(AdviceScreen(screen.debugger), lambda choice: _branch(screen, choice) if choice else None)


def _branch(screen: Workspace, choice: WhatIfChoice) -> None:
    """Fork as late as possible, so that only the steps that would see other keys have to run again."""
    with screen.acting() as debugger:
        affected = choice.first_affected()
        debugger.fork(choice.level.last if affected is None else affected - 1, pruning=choice.setting)
        if affected is None:
            where = "It keeps every frame, since no recorded read is affected."
        else:
            where = f"It stops just before {choice.timeline[affected].name}, the first step to miss a key, then or now."
        onwards = Phrase(" `c` runs on from here.") if debugger.root.timeline[-1].next else ""
        screen.detail.tab = "Step"
        said = f"This is {branch_name(debugger.branch)}, with {describe_pruning(choice.setting)}. {where}"
        line = (
            f"In your code, use\n{choice.line}"
            if len(choice.line) < 200
            else Phrase("`a`, then `y`, copies the line for your code.")
        )
        debugger.notices.say(Phrase("{} No step has run.{} {}", said, onwards, line), "good")
