"""Advice on the window, and the way from a pruned read to its cause and its fix."""

from queuety.analysis import Finding, builder_line
from queuety.pruning import describe_pruning
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.common.wording import branch_name
from queuety_tui.session.stack_level import StackLevel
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
            where = "It keeps every step, since no recorded read is affected."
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


def go_to_prune(screen: Workspace) -> None:
    debugger = screen.debugger
    read = _pruned_read(screen)
    pruned_key = debugger.level.timeline.at(read.frame - 1).pruned_key(read.key)
    if pruned_key is None:
        raise Refusal("The recording does not show where {} went. `f` shows the finding.", read.key)
    debugger.playback.go(pruned_key.frame)
    screen.redraw()
    screen.state.go_to((read.key,))
    screen.detail.tab = "Key"
    fix = Phrase(" `K` keeps it, on a new branch.") if debugger.program else ""
    debugger.notices.say(
        Phrase("{} went here, and {} (#{}) asked for it later.{}", read.key, read.step, read.frame, fix), "warning"
    )


def keep_key(screen: Workspace) -> None:
    debugger = screen.debugger
    debugger.link.require_program()
    read = _pruned_read(screen)
    before = debugger.level.timeline.at(read.frame - 1)
    missed = {key for key in debugger.level.timeline[read.frame].reads.missed if before.pruned_key(key)}
    pruning = before.pruning._replace(keep=before.pruning.keep | missed | {read.key})
    whose = f"the code of {debugger.level.spec.name}" if debugger.navigation.depth > 0 else "your code"
    fix = f"In {whose}, use\n{builder_line(pruning)}"
    pruned_key = before.pruned_key(read.key)
    if pruned_key and pruned_key.inside and not pruning.is_on:  # This workflow has no line to change.
        fix = f"In the code of {pruned_key.inside.workflow}, add keep=[{read.key!r}] to prune_state_after."
    if debugger.level.spec.is_script:
        fix = f"Next time, add --keep {read.key}"
    debugger.fork(read.frame - 1, pruning=pruning)
    screen.detail.tab = "Step"
    debugger.notices.say(f"{read.key} is back, and no step has run again. {fix}", "good")


def _pruned_read(screen: Workspace) -> Finding:
    """The one at the cursor, or else the next, or else the last. This goes to the workflow that pruned its key."""
    debugger = screen.debugger
    while (
        debugger.level.record.reads.missed
        and not _reads(debugger.level, at_cursor=True)
        and debugger.navigation.depth > 0
    ):
        missed = debugger.level.record.reads.missed
        if debugger.navigation.is_live(debugger.level):
            raise Refusal("The parent workflow pruned {}. `o` steps out to it.", missed[0])
        debugger.playback.step_out(run_on=False)
    while True:
        level = debugger.level
        reads = _reads(level, at_cursor=True) + _reads(level, at_cursor=False)
        if not reads:
            origin = debugger.recording.origin
            if origin.reads_known:
                raise Refusal("No read of a pruned key has shown so far. `f` shows the findings.")
            raise Refusal(
                "{} does not record reads, and none of a pruned key has shown so far. `f` shows the findings.",
                origin.engine,
            )
        read = next((finding for finding in reads if finding.frame >= level.cursor), reads[-1])
        child = level.child(read.frame)
        if child is None or level.timeline.at(read.frame - 1).pruned_key(read.key):
            return read
        debugger.navigation.enter(child)


def _reads(level: StackLevel, *, at_cursor: bool) -> list[Finding]:
    level.catch_up(len(level.timeline))
    found = level.analysis.findings_at(level.cursor) if at_cursor else level.analysis.findings
    return [finding for finding in found if finding.code == "pruned-read"]
