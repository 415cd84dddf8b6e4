"""Moving through time."""

from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.ui.steps.view import Row
from queuety_tui.ui.workspace import Workspace


def step(screen: Workspace) -> None:
    screen.debugger.playback.step()


def back(screen: Workspace) -> None:
    screen.debugger.playback.back()


def continue_(screen: Workspace) -> None:
    screen.debugger.playback.continue_()
    if screen.debugger.link.script_finished and screen.debugger.navigation.at_live_end:
        screen.detail.follow_script()


def reverse(screen: Workspace) -> None:
    screen.debugger.playback.reverse()


def play_or_pause(screen: Workspace) -> None:
    debugger = screen.debugger
    if debugger.playback.moving:
        debugger.playback.pause()
    else:
        debugger.playback.play()


def faster(screen: Workspace) -> None:
    _change_speed(screen, 2)


def slower(screen: Workspace) -> None:
    _change_speed(screen, 0.5)


def slow_motion(screen: Workspace) -> None:
    debugger = screen.debugger
    debugger.navigation.set_slow_motion(not debugger.navigation.slow_motion)
    if debugger.navigation.slow_motion:
        debugger.notices.say(
            Phrase("Slow motion is on: `s` merges a step's output, and `s` again prunes. `m` turns it off.")
        )
    else:
        debugger.notices.say("Slow motion is off.")


def first(screen: Workspace) -> None:
    screen.debugger.playback.go(0)


def last(screen: Workspace) -> None:
    screen.debugger.playback.go(screen.debugger.level.last)


def run_to(screen: Workspace) -> None:
    debugger = screen.debugger
    row = screen.steps.row
    level = debugger.level
    if row == Row("frame", level.cursor):
        raise Refusal("Select a {} to run to first, on the left, which `Tab` reaches.", debugger.nouns.step)
    if row.what == "line" or (row.what == "skipped" and debugger.navigation.is_script):
        target = screen.steps.view.break_target(row)
        if target is None:
            raise Refusal("No statement is on that line, or after it.")
        debugger.playback.continue_(until=target)
        return
    debugger.playback.go(row.number)
    if row.what == "upcoming" and row.index != level.upcoming.index:
        debugger.playback.continue_(until=screen.steps.view.break_target(row))
    elif row.what == "upcoming":
        debugger.notices.say(Phrase("That is the next {}. `s` runs it.", debugger.nouns.step))


def into(screen: Workspace) -> None:
    """The selected step if the user has chosen one, else the next step, else the cursor's own."""
    level = screen.debugger.level
    row = screen.steps.row
    is_script = screen.debugger.navigation.is_script
    is_next = row.what not in ("upcoming", "line") or row == Row("upcoming", row.number, level.upcoming.index or 0)
    candidates = [row.number] if is_next else []
    if row == Row("frame", level.cursor):
        candidates = [level.cursor + 1, level.cursor]
    for number in candidates:
        if number <= level.last:
            found = level.timeline[number].details.child is not None
        else:
            step = level.upcoming.step
            # Only running a statement tells for sure whether it calls a function of the user's.
            is_worth_trying = is_script and (number == candidates[-1] or not level.record.details.child)
            may_have_inside = step and (step.child or is_worth_trying or step.options.keys() & {"calls", "enters"})
            found = bool(may_have_inside) and screen.debugger.navigation.is_live(level)
        if found:
            screen.debugger.playback.step_into(number)
            return
    if is_script:
        raise Refusal("No call of your own functions was recorded here. `b` in a function stops at every call.")
    raise Refusal("There is no sub-workflow to step into here. `i` works on one, or just before it.")


def out(screen: Workspace) -> None:
    screen.debugger.playback.step_out()


def _change_speed(screen: Workspace, factor: float) -> None:
    debugger = screen.debugger
    debugger.playback.change_speed(factor)
    if not debugger.playback.playing:
        debugger.notices.say(Phrase("`p` plays at {:g} steps a second.", debugger.playback.speed))
