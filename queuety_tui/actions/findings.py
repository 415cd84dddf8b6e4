"""From a pruned read to its cause and its fix."""

from queuety import QueuetyError
from queuety.analysis import Finding, builder_line
from queuety_tui.debugger.level import Level
from queuety_tui.screens.debugger import DebuggerScreen


def go_to_prune(screen: DebuggerScreen) -> None:
    debugger = screen.debugger
    read = _pruned_read(screen)
    gone = debugger.level.timeline.at(read.frame - 1).gone(read.key)
    if gone is None:
        raise QueuetyError(f"The recording does not show where {read.key} went. f shows the finding.")
    debugger.go(gone.frame)
    screen.redraw()
    screen.state.go_to((read.key,))
    screen.detail.tab = "Key"
    fix = " K keeps it, on a new branch." if debugger.program else ""
    debugger.say(f"{read.key} went here, and {read.step} (#{read.frame}) asked for it later.{fix}", "warning")


def keep_key(screen: DebuggerScreen) -> None:
    debugger = screen.debugger
    debugger.require_program()
    read = _pruned_read(screen)
    before = debugger.level.timeline.at(read.frame - 1)
    missed = {key for key in debugger.level.timeline[read.frame].reads.missed if before.gone(key)}
    pruning = before.pruning._replace(keep=before.pruning.keep | missed | {read.key})
    whose = f"the code of {debugger.level.outline.name}" if len(debugger.levels) > 1 else "your code"
    debugger.fork(read.frame - 1, pruning=pruning)
    screen.detail.tab = "Step"
    debugger.say(f"{read.key} is back, and no step has run again. In {whose}, use\n{builder_line(pruning)}", "good")


def _pruned_read(screen: DebuggerScreen) -> Finding:
    """The one at the cursor, or else the next, or else the last. This goes to the workflow that pruned its key."""
    debugger = screen.debugger
    while debugger.level.entry.reads.missed and not _reads(debugger.level, at_cursor=True) and debugger.levels[1:]:
        missed = debugger.level.entry.reads.missed
        if debugger.is_live(debugger.level):
            raise QueuetyError(f"The parent workflow pruned {missed[0]}. o steps out to it.")
        debugger.leave(run_on=False)
    while True:
        level = debugger.level
        reads = _reads(level, at_cursor=True) + _reads(level, at_cursor=False)
        if not reads:
            unknown = f"{level.outline.origin} does not record reads, and none" if level.outline.origin else "No read"
            raise QueuetyError(f"{unknown} of a pruned key has shown so far. f shows the findings.")
        read = next((finding for finding in reads if finding.frame >= level.cursor), reads[-1])
        child = level.child(read.frame)
        if child is None or level.timeline.at(read.frame - 1).gone(read.key):
            return read
        debugger.levels.append(child)


def _reads(level: Level, *, at_cursor: bool) -> list[Finding]:
    level.catch_up(len(level.timeline))
    found = level.analysis.findings_at(level.cursor) if at_cursor else level.analysis.findings
    return [finding for finding in found if finding.code == "pruned-read"]
