"""The top line: which run, whether it is moving, whether this is the latest step, and the state's size."""

from collections.abc import Callable

from rich.text import Text

from queuety import words
from queuety.pruning import describe_pruning
from queuety.records import REST_OF_LOOP
from queuety_tui.common.text import printable
from queuety_tui.common.wording import branch_name, line_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.theme import STATUS_STYLES
from queuety_tui.ui.widgets.rows import spread

# While the line is too long, each of these in turn takes its next shorter form.
_GIVING_WAY = ("branch", "pruning", "unpruned", "label", "name", "step", "step", "name", "pruning", "unpruned")


def header(debugger: Debugger) -> Callable[[int], Text]:
    """The line, for any width. Each piece has a long form and shorter ones, and the least needed give way first."""
    level = debugger.level
    record = level.record
    pruning = debugger.recording.pruning(record.pruning)
    size = record.size
    if level.merged and not level.is_ahead:
        size += sum(
            pruned_key.live_key.weight for key in record.pruned if (pruned_key := level.snapshot.pruned_key(key))
        )
    following = debugger.written_elsewhere()
    where = _where(debugger, following=following)
    trail = debugger.navigation.trail
    passes = ""
    if record.loops:
        count = list(record.loops.values())[-1]
        if record.details.passes is None:  # Within the loop's body, the next pass is under way.
            count += 1
        passes = f" pass {count:,}"
    is_script = debugger.navigation.is_script
    if is_script and level.spec.steps[-1].name == REST_OF_LOOP and record.is_step and record.name != REST_OF_LOOP:
        passes = f" pass {level.passes.number(record.number):,}"
    name = printable(line_name(debugger.recording, record))[:40]
    step = f" {name},{passes}" if passes else f" {name}"
    unpruned = words.size(record.unpruned_size)
    kept = f", {len(pruning.keep)} kept" if pruning.keep else ""
    window = "auto" if pruning.auto else f"last {pruning.window}"
    short_branch = ""
    if debugger.branch:
        short_branch = f" · b{debugger.branch}"
    elif debugger.recording.newest_branch() > 0:
        short_branch = " · main"
    forms = {
        "name": [trail, *(trail if len(trail) <= most else f"…{trail[1 - most :]}" for most in (22, 10))],
        "branch": [f" · {branch_name(debugger.branch)}", short_branch],
        "step": [step, passes, ""],
        "pruning": [describe_pruning(pruning), f"{window}{kept}" if pruning.is_on else "no window", ""],
        "label": [f"{debugger.nouns.state} ", ""],
        "unpruned": [f" ({unpruned} unpruned)", f" of {unpruned}", ""] if record.unpruned_size > size else [""] * 3,
    }
    if not debugger.shows_pruning:
        forms["pruning"] = [""] * 3
    badge = _badge(debugger, following=following)
    if debugger.masking.is_revealed:
        badge = Text.assemble(badge, (" SECRETS SHOWN", "warning"))

    def draw(width: int) -> Text:
        for shortened in range(len(_GIVING_WAY) + 1):
            now = {name: printable(each[_GIVING_WAY[:shortened].count(name)]) for name, each in forms.items()}
            left = Text.assemble(" ", (now["name"], "title"), (now["branch"], "dim"), " ", badge)
            left += Text.assemble(f" #{record.number}{now['step']} ", where)
            right = Text.assemble((now["pruning"], "dim"), "  ", (now["label"], "dim"), words.size(size))
            right += Text.assemble((now["unpruned"], "dim"), " ")
            if left.cell_len + right.cell_len + 2 <= width:
                break
        return spread(left, right if left.cell_len + right.cell_len < width else Text(), width)

    return draw


def _where(debugger: Debugger, *, following: bool) -> tuple[str, str]:
    """The words for where the cursor is, and their style."""
    navigation = debugger.navigation
    if navigation.at_live_end and debugger.program is None and not following:
        return "the end", "dim"
    if navigation.at_live_end or navigation.just_ended:
        return "latest", "good"
    return "in the past", "warning"


def _badge(debugger: Debugger, *, following: bool) -> Text:
    execution = debugger.link.execution
    if debugger.playback.playing:
        label = f"PLAYING {debugger.playback.speed:g}/s"
        style = "running"
    elif execution:
        program = debugger.link.require_program()
        if program.is_unwinding:
            label = "CLEANING UP"
        elif execution.pausing:
            label = "PAUSING"
        else:
            label = "RUNNING" if program.ready else "LOADING"
        style = "running"
    elif debugger.playback.moving:
        label = "SEEKING"
        style = "running"
    elif following:
        label = "FOLLOWING"
        style = "running"
    else:
        status = debugger.navigation.status() if debugger.navigation.at_live_end else "paused"
        label = status.upper()
        style = STATUS_STYLES.get(status, "plain")
    if execution and (execution.seconds >= 1 or not debugger.playback.playing):
        label += f" {words.duration(max(0.1, round(execution.seconds, 1)))}"
    return Text(f" {label} ", f"badge.{style}")
