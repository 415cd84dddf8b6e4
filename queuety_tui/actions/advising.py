"""Advice on the window, and a branch that takes it."""

from queuety.forks import describe_pruning
from queuety_tui.debugger.trial import Trial
from queuety_tui.screens.advice import AdviceScreen
from queuety_tui.screens.debugger import DebuggerScreen
from queuety_tui.views.header import branch_name


def show(screen: DebuggerScreen) -> None:
    screen.debugger.pause()
    screen.app.push_screen(AdviceScreen(screen.debugger), lambda trial: _branch(screen, trial) if trial else None)


def _branch(screen: DebuggerScreen, trial: Trial) -> None:
    """As late as can be, so that only the steps that would see other keys need run again."""
    with screen.acting() as debugger:
        affected = trial.first_affected()
        debugger.fork(trial.level.last if affected is None else affected - 1, pruning=trial.setting)
        if affected is None:
            where = "It keeps every frame, since no recorded read is affected."
        else:
            where = f"It stops just before {trial.timeline[affected].name}, the first step to miss a key, then or now."
        onwards = " c runs on from here." if debugger.root.timeline[-1].next else ""
        screen.detail.tab = "Step"
        said = f"This is {branch_name(debugger.branch)}, with {describe_pruning(trial.setting)}. {where}"
        line = (
            f"In your code, use\n{trial.line}" if len(trial.line) < 200 else "a, then y, copies the line for your code."
        )
        debugger.say(f"{said} No step has run.{onwards} {line}", "good")
