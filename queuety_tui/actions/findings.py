"""From a pruned read to its cause and its fix."""

from queuety import QueuetyError
from queuety.analysis import Finding, builder_line
from queuety_tui.screens.debugger import DebuggerScreen


def go_to_prune(screen: DebuggerScreen) -> None:
    debugger = screen.debugger
    read = _pruned_read(screen)
    gone = debugger.level.timeline.at(read.frame - 1).gone(read.key)
    if gone is None:
        raise QueuetyError(f"{read.key} was pruned inside this sub-workflow. i steps into it.")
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
    if len(debugger.levels) > 1 or not missed:
        raise QueuetyError(f"A sub-workflow prunes by its own setting. Give it keep=[{read.key!r}]; E opens the file.")
    debugger.fork(read.frame - 1, pruning=pruning)
    screen.detail.tab = "Step"
    debugger.say(f"{read.key} is back, and no step has run again. In your code, use\n{builder_line(pruning)}", "good")


def _pruned_read(screen: DebuggerScreen) -> Finding:
    """The one at the cursor, or else the next, or else the last."""
    level = screen.debugger.level
    level.catch_up(len(level.timeline))
    every = [*level.analysis.findings_at(level.cursor), *level.analysis.findings]
    reads = [finding for finding in every if finding.code == "pruned-read"]
    if not reads and level.entry.reads.missed:
        raise QueuetyError("The parent workflow pruned that key. Esc goes out to it.")
    if not reads:
        raise QueuetyError("No step has read a pruned key so far. f shows the findings.")
    return next((finding for finding in reads if finding.frame >= level.cursor), reads[-1])
