"""The top line: which run, whether it is moving, whether this is the live end, and the state's size."""

from collections.abc import Callable

from rich.text import Text

from queuety import words
from queuety.pruning import describe_pruning
from queuety_tui.common.text import printable
from queuety_tui.common.wording import branch_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.theme import STATUS_STYLES
from queuety_tui.ui.widgets.rows import spread

_GIVING_WAY = ("branch", "pruning", "unpruned", "name", "step", "step", "name", "pruning", "unpruned")


def header(debugger: Debugger) -> Callable[[int], Text]:
    """The line, for any width. Each piece has a long form and shorter ones, and the least needed give way first."""
    level = debugger.level
    record = level.record
    pruning = debugger.recording.pruning(record.pruning)
    size = record.size
    if level.merged:
        size += sum(
            pruned_key.live_key.weight for key in record.pruned if (pruned_key := level.snapshot.pruned_key(key))
        )
    where = (
        ("live end", "good")
        if debugger.navigation.at_live_end or debugger.navigation.just_ended
        else ("in the past", "warning")
    )
    following = debugger.written_elsewhere()
    if debugger.navigation.at_live_end and debugger.program is None and not following:
        where = ("the end", "dim")
    crumbs = " › ".join([debugger.root.spec.name, *(each.name for each in debugger.navigation.levels[1:])])
    passes = f" pass {list(record.loops.values())[-1] + (record.details.passes is None):,}" if record.loops else ""
    unpruned = words.size(record.unpruned_size)
    kept = f", {len(pruning.keep)} kept" * bool(pruning.keep)
    short_branch = f" · b{debugger.branch}" if debugger.branch else " · main" * (debugger.recording.newest_branch() > 0)
    forms = {
        "name": [crumbs, *(crumbs if len(crumbs) <= most else f"…{crumbs[1 - most :]}" for most in (22, 10))],
        "branch": [f" · {branch_name(debugger.branch)}", short_branch],
        "step": [f" {record.name[:40]}{',' * bool(passes)}{passes}", passes, ""],
        "pruning": [describe_pruning(pruning), f"last {pruning.window}{kept}" if pruning.window else "no window", ""],
        "unpruned": [f" ({unpruned} unpruned)", f" of {unpruned}", ""] if record.unpruned_size > size else [""] * 3,
    }
    badge = _badge(debugger, following=following)

    def draw(width: int) -> Text:
        for shortened in range(len(_GIVING_WAY) + 1):
            now = {name: printable(each[_GIVING_WAY[:shortened].count(name)]) for name, each in forms.items()}
            left = Text.assemble(" ", (now["name"], "title"), (now["branch"], "dim"), " ", badge)
            left += Text.assemble(f" #{record.number}{now['step']} ", where)
            right = Text.assemble((now["pruning"], "dim"), "  ", words.size(size), (now["unpruned"], "dim"), " ")
            if left.cell_len + right.cell_len + 2 <= width:
                break
        return spread(left, right if left.cell_len + right.cell_len < width else Text(), width)

    return draw


def _badge(debugger: Debugger, *, following: bool) -> Text:
    execution = debugger.link.execution
    if debugger.playback.playing:
        label, style = f"PLAYING {debugger.playback.speed:g}/s", "running"
    elif execution:
        label = "PAUSING" if execution.pausing else "RUNNING" if debugger.link.require_program().ready else "LOADING"
        if debugger.link.require_program().is_unwinding:
            label = "CLEANING UP"
        style = "running"
    elif debugger.playback.moving:
        label, style = "SEEKING", "running"
    elif following:
        label, style = "FOLLOWING", "running"
    else:
        status = debugger.navigation.status() if debugger.navigation.at_live_end else "paused"
        label, style = status.upper(), STATUS_STYLES.get(status, "plain")
    if execution and (execution.seconds >= 1 or not debugger.playback.playing):
        label += f" {words.duration(max(0.1, round(execution.seconds, 1)))}"
    return Text(f" {label} ", f"badge.{style}")
