"""Everything that the debugger's screen can do. The bindings, the help and the palette are made from this table."""

# One line a command reads best, however long.
# ruff: noqa: E501

from __future__ import annotations

from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.commands import (
    breakpoints,
    editing,
    pruning,
    reloading,
    running,
    runs,
    search,
    state,
    steps,
    views,
)
from queuety_tui.ui.commands.running import profile
from queuety_tui.ui.main import commands as main
from queuety_tui.ui.main.command import Command
from queuety_tui.ui.main.help import show_help
from queuety_tui.ui.reloading import restart
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.widgets.view_bar import View
from queuety_tui.ui.workspace import Workspace


def _has_code(debugger: Debugger) -> bool:
    return debugger.program is not None and debugger.link.execution is None


def _is_running(debugger: Debugger) -> bool:
    return debugger.link.execution is not None


def _is_sleeping(debugger: Debugger) -> bool:
    return debugger.link.execution is not None and debugger.link.execution.sleep is not None


def _can_return(debugger: Debugger) -> bool:
    return _has_code(debugger) and debugger.link.can_finish and debugger.root.timeline.waiting_for() is not None


def _is_inside(debugger: Debugger) -> bool:
    return debugger.navigation.depth > 0


def _has_pruned_read(debugger: Debugger) -> bool:
    return any(finding.code == "pruned-read" for finding in debugger.level.analysis.findings)


def _show_help(screen: Workspace) -> None:
    show_help(screen, GROUPS)


# fmt: off
GROUPS: dict[str, list[Command]] = {
    "Moving": [
        Command("s", steps.step, "Step", "Step forward; at the live end, run the next step"),
        Command("S", steps.back, "Back", "Step back"),
        Command("c", steps.continue_, "Continue", "Go on to a breakpoint, a failure or a pruned read"),
        Command("C", steps.reverse, "Reverse", "Continue backwards"),
        Command("p", steps.play_or_pause, "Play", "Play, or pause after this step"),
        Command("+", steps.faster, "Faster", "Play faster"),
        Command("-", steps.slower, "Slower", "Play slower"),
        Command("m", steps.slow_motion, "Slow motion", "Show each step in two beats: merge, then prune", for_scripts=False),
        Command("<", steps.first, "First frame", "Go to the first frame"),
        Command(">", steps.last, "Live end", "Go to the live end"),
        Command(":", search.jump, "Jump", "Jump to a frame, by its number or its step's name"),
        Command("t", steps.run_to, "Run to", "Run up to the selected step"),
        Command("i", steps.into, "Into", "Step into a function or a sub-workflow"),
        Command("o", steps.out, "Out", "Step out of a function, loop or sub-workflow", _is_inside),
    ],
    "Views": [
        Command("v", views.next_view, "View", "Next view: state, lifetimes, map, time"),
        Command("V", views.previous_view, "Previous view", "Previous view"),
        Command("M", views.show_map, "Map", "The map of the workflow and its data flow"),
        Command(None, views.lifetimes, "Lifetimes", "The chart of each key's lifetime"),
        Command(None, views.time, "Time", "The waterfall of where the time went"),
        Command("u", views.came_from, "Came from", "Where did this come from?"),
        Command("U", views.affects, "Affects", "What does this key affect?"),
    ],
    "The run": [
        Command("r", running.rerun, "Re-run", "Run the selected step again, on a new branch", _has_code),
        Command("R", reloading.rerun_changed, "Re-run changed", "Re-run from the first step whose code changed", _has_code),
        Command("ctrl+r", restart, "Restart", "Restart the script, to pick up changed data files", _has_code),
        Command("d", running.pdb, "pdb", "Run the selected step under pdb", _has_code),
        Command(None, profile, "Profile", "Run the selected step again under a profiler", _has_code),
        Command("z", running.skip, "Skip wait", "Skip a delay or a backoff", _is_sleeping, for_scripts=False),
        Command("ctrl+c", running.interrupt, "Interrupt", "Interrupt the step; again kills the worker", _is_running),
        Command("F", running.return_to_script, "To script", "Return a waiting run to the script", _can_return, for_scripts=False),
        Command("X", running.cancel, "Cancel run", "Cancel the run, and call its cleanup handler", _has_code, for_scripts=False),
        Command("B", runs.show_branches, "Branches", "List the branches, switch between them, compare two"),
        Command("O", runs.show_saved_runs, "Saved runs", "Go on with an earlier run of this file", _has_code),
        Command("E", reloading.open_editor, "Editor", "Open the selected step in $EDITOR"),
    ],
    "Keys and values": [
        Command("!", state.ask, "Ask", "Ask this frame a question in Python, or pin one"),
        Command("/", search.find, "Find", "Find in the state, or among the steps"),
        Command("n", search.next_match, "Next match", "Go to the next match"),
        Command("N", search.previous_match, "Previous match", "Go to the previous match"),
        Command("[", search.previous_change, "Previous change", "Go to the previous change of this key"),
        Command("]", search.next_change, "Next change", "Go to the next change of this key"),
        Command("y", state.copy_value, "Copy", "Copy the selected value"),
        Command("Y", state.copy_path, "Copy path", "Copy the selected path, as Python"),
        Command("W", state.save, "Save", "Write the selected value to a file"),
        Command("*", main.reveal, "Reveal", "Show the secrets, or mask them again"),
        Command("e", editing.edit, "Edit", "Edit the selected value, on a new branch", _has_code),
        Command("A", editing.add, "Add key", "Add a key, on a new branch", _has_code),
        Command("D", editing.delete, "Delete", "Delete the selected value, on a new branch", _has_code),
    ],
    "Breakpoints": [
        Command("b", breakpoints.on_step, "Break", "Break before the selected step, or stop doing so"),
        Command("w", breakpoints.on_key, "Watch", "Break when this key is written, changed, read or pruned"),
        Command("L", breakpoints.show, "Breakpoints", "List the breakpoints, or add a condition"),
    ],
    "Pruning": [
        Command("f", main.findings, "Findings", "Show the findings; again, the next one"),
        Command("P", pruning.go_to_prune, "Go to prune", "From a pruned read, go to where the key was pruned", _has_pruned_read, for_scripts=False),
        Command("K", pruning.keep_key, "Keep key", "From a pruned read, branch with that key kept", _has_pruned_read, for_scripts=False),
        Command("a", pruning.show, "Advice", "Advice on the window, and what-if", for_scripts=False),
        Command("=", runs.side_by_side, "Side by side", "Compare this run with itself under another window", for_scripts=False),
    ],
    "The screen": [
        Command("tab", main.next_pane, "Pane", "Move to the next pane"),
        Command(".", main.next_tab, "Next tab", "Show the lower pane's next tab"),
        Command(",", main.previous_tab, "Previous tab", "Show the lower pane's previous tab"),
        Command("|", state.switch_preview, "Preview", "On a wide terminal, hide or show the preview"),
        Command("x", main.expand, "Expand", "Give the lower pane more room, or less again"),
        Command("T", main.switch_theme, "Theme", "Switch between light and dark"),
        Command("ctrl+p", main.palette, "Palette", "Search these commands"),
        Command("?", _show_help, "Help", "Show the keys and the marks"),
        Command("escape", main.go_back, "Back", "Clear the message, or go back"),
        Command("q", main.leave, "Quit", "Quit"),
    ],
}
# fmt: on
BY_ID = {command.id: command for group in GROUPS.values() for command in group}
BY_KEY = {command.key: command for command in BY_ID.values() if command.key}

# These act on the key that is selected in the State view, so they bring that view back first.
ON_THE_STATE = [BY_KEY[key] for key in "[]yYWeADwPK"]
NEED_EVERY_KEY = [*ON_THE_STATE, *(BY_KEY[key] for key in "/nNu")]  # The others can do with an excerpt of the state.


def footer(debugger: Debugger, view: View) -> list[Hint]:
    """The keys to name now, the most useful first. The bar drops what does not fit."""
    if debugger.playback.moving:
        keys = ["ctrl+c", "z", "+", "-", "S", "q"] if debugger.playback.playing else ["ctrl+c", "z", "S", "q"]
        return [BY_KEY["?"].hint(), BY_KEY["p"].hint("Pause"), *_hints(keys, debugger)]
    keys = ["?", "s", "F", "S", "o", "p", "c", "R", "r", "b", "/", "M", "u", "a", "e", "B", "m", "tab", "q"]
    if debugger.navigation.is_script:
        keys = ["?", "s", "S", "i", "o", "c", "R", "b", "t", "!", "r", "e", "/", "u", "p", "B", "tab", "q"]
    if view != "State":
        keys = ["?", "s", "F", "S", "o", "p", "c", "R", "u", "U", "b", "r", "t", "tab", "q"]
    if not (debugger.changed_steps or (debugger.changes and debugger.changes.first_stale)):
        keys.remove("R")
    return _hints(keys, debugger)


def _hints(keys: list[str], debugger: Debugger) -> list[Hint]:
    return [BY_KEY[key].hint() for key in keys if BY_KEY[key].is_offered(debugger)]
