"""Moving through time."""

from queuety import QueuetyError
from queuety_tui.screens.debugger import DebuggerScreen
from queuety_tui.views.steps import Row


def step(screen: DebuggerScreen) -> None:
    screen.debugger.step()


def back(screen: DebuggerScreen) -> None:
    screen.debugger.back()


def continue_(screen: DebuggerScreen) -> None:
    screen.debugger.continue_()
    if screen.debugger.script_finished and screen.debugger.at_live_end:
        screen.detail.tab = "Output"


def reverse(screen: DebuggerScreen) -> None:
    screen.debugger.reverse()


def play_or_pause(screen: DebuggerScreen) -> None:
    debugger = screen.debugger
    (debugger.pause if debugger.moving else debugger.play)()


def faster(screen: DebuggerScreen) -> None:
    _change_speed(screen, 2)


def slower(screen: DebuggerScreen) -> None:
    _change_speed(screen, 0.5)


def slow_motion(screen: DebuggerScreen) -> None:
    debugger = screen.debugger
    debugger.slow_motion, debugger.level.merged = not debugger.slow_motion, False
    beats = "on: s merges a step's output, and s again prunes. m turns it off"
    debugger.say(f"Slow motion is {beats if debugger.slow_motion else 'off'}.")


def first(screen: DebuggerScreen) -> None:
    screen.debugger.go(0)


def last(screen: DebuggerScreen) -> None:
    screen.debugger.seek(screen.debugger.level.last)


def run_to(screen: DebuggerScreen) -> None:
    debugger, row = screen.debugger, screen.steps.row
    level = debugger.level
    if row == Row("frame", level.cursor):
        raise QueuetyError("Select a step to run to first: Tab reaches the Steps pane.")
    debugger.go(row.number)
    if row.what == "upcoming" and row.place != level.upcoming.place:
        debugger.continue_(until=level.outline.steps[row.place].name)
    elif row.what == "upcoming":
        debugger.say("That is the next step. s runs it.")


def into(screen: DebuggerScreen) -> None:
    """The selected step if the user has chosen one, else the next step, else the cursor's own."""
    level, row = screen.debugger.level, screen.steps.row
    is_next = row.what != "upcoming" or row.place == level.upcoming.place
    for number in [level.cursor + 1, level.cursor] if row == Row("frame", level.cursor) else [row.number] * is_next:
        if number <= level.last:
            found = "child" in level.timeline[number].facts
        else:
            step = level.upcoming.step
            found = step is not None and step.kind == "workflow" and screen.debugger.is_live(level)
        if found:
            screen.debugger.enter(number)
            return
    raise QueuetyError("There is no sub-workflow to step into here. i works on one, or just before it.")


def out(screen: DebuggerScreen) -> None:
    screen.debugger.leave()


def _change_speed(screen: DebuggerScreen, factor: float) -> None:
    debugger = screen.debugger
    debugger.change_speed(factor)
    if not debugger.playing:
        debugger.say(f"p plays at {debugger.speed:g} steps a second.")
