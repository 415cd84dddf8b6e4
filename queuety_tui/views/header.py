"""The top line: which run, whether it is moving, whether this is the live end, and the state's size."""

from collections.abc import Callable

from rich.text import Text

from queuety import words
from queuety.forks import describe_pruning
from queuety_tui.debugger import Debugger
from queuety_tui.text import printable
from queuety_tui.views.rows import spread

_GIVING_WAY = ("branch", "pruning", "unpruned", "name", "step", "step", "name", "pruning", "unpruned")
STATUS_INKS = {"completed": "good", "failed": "error", "cancelled": "error", "waiting": "warning"}


def branch_name(branch: int) -> str:
    return f"branch {branch}" if branch else "main"


def header(debugger: Debugger) -> Callable[[int], Text]:
    """The line, for any width. Each piece has a long form and shorter ones, and the least needed give way first."""
    level = debugger.level
    entry = level.entry
    pruning = debugger.recording.pruning(entry.pruning)
    size = entry.size
    if level.merged:
        size += sum(gone.slot.weight for key in entry.pruned if (gone := level.snapshot.gone(key)))
    where = ("live end", "good") if debugger.at_live_end or debugger.just_ended else ("in the past", "warning")
    following = debugger.written_elsewhere()
    if debugger.at_live_end and debugger.program is None and not following:
        where = ("the end", "dim")
    crumbs = " › ".join([debugger.root.outline.name, *(each.name for each in debugger.levels[1:])])
    passes = f" pass {list(entry.loops.values())[-1] + (entry.kind != 'repeat'):,}" if entry.loops else ""
    unpruned = words.size(entry.unpruned_size)
    kept = f", {len(pruning.keep)} kept" * bool(pruning.keep)
    short_branch = f" · b{debugger.branch}" if debugger.branch else " · main" * (debugger.recording.newest_branch() > 0)
    forms = {
        "name": [crumbs, *(crumbs if len(crumbs) <= most else f"…{crumbs[1 - most :]}" for most in (22, 10))],
        "branch": [f" · {branch_name(debugger.branch)}", short_branch],
        "step": [f" {entry.name[:40]}{',' * bool(passes)}{passes}", passes, ""],
        "pruning": [describe_pruning(pruning), f"last {pruning.window}{kept}" if pruning.window else "no window", ""],
        "unpruned": [f" ({unpruned} unpruned)", f" of {unpruned}", ""] if entry.unpruned_size > size else [""] * 3,
    }
    badge = _badge(debugger, following=following)

    def draw(width: int) -> Text:
        for shortened in range(len(_GIVING_WAY) + 1):
            now = {name: printable(each[_GIVING_WAY[:shortened].count(name)]) for name, each in forms.items()}
            left = Text.assemble(" ", (now["name"], "title"), (now["branch"], "dim"), " ", badge)
            left += Text.assemble(f" #{entry.number}{now['step']} ", where)
            right = Text.assemble((now["pruning"], "dim"), "  ", words.size(size), (now["unpruned"], "dim"), " ")
            if left.cell_len + right.cell_len + 2 <= width:
                break
        return spread(left, right if left.cell_len + right.cell_len < width else Text(), width)

    return draw


def _badge(debugger: Debugger, *, following: bool) -> Text:
    execution = debugger.execution
    if debugger.playing:
        label, ink = f"PLAYING {debugger.speed:g}/s", "running"
    elif execution:
        label = "PAUSING" if execution.pausing else "RUNNING" if debugger.require_program().ready else "LOADING"
        ink = "running"
    elif debugger.moving:
        label, ink = "SEEKING", "running"
    elif following:
        label, ink = "FOLLOWING", "running"
    else:
        status = debugger.status() if debugger.at_live_end else "paused"
        label, ink = status.upper(), STATUS_INKS.get(status, "plain")
    if execution and (execution.seconds >= 1 or not debugger.playing):
        label += f" {words.duration(max(0.1, round(execution.seconds, 1)))}"
    return Text(f" {label} ", f"badge.{ink}")
