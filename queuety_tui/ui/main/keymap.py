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
        Command("s", steps.step, "Step", "Step forward, running the step if it has not run"),
        Command("S", steps.back, "Back", "Step back, which runs no code"),
        Command("c", steps.continue_, "Continue", "Go on to a breakpoint or a problem"),
        Command("C", steps.reverse, "Reverse", "Continue backwards"),
        Command("p", steps.play_or_pause, "Play", "Play, or pause after this step"),
        Command("+", steps.faster, "Faster", "Play faster"),
        Command("-", steps.slower, "Slower", "Play slower"),
        Command("m", steps.slow_motion, "Slow motion", "Show a step's output and its pruning, one at a time", for_scripts=False),
        Command("<", steps.first, "Start", "Go to the start"),
        Command(">", steps.last, "Latest step", "Go to the latest step that has run"),
        Command(":", search.jump, "Jump", "Jump to a step, by its number or its name"),
        Command("t", steps.run_to, "Run to", "Run up to the selected step"),
        Command("i", steps.into, "Into", "Step into a function or a sub-workflow"),
        Command("o", steps.out, "Out", "Step out of a function, loop or sub-workflow", _is_inside),
    ],
    "Views": [
        Command("v", views.next_view, "View", "Next view: state, lifetimes, map, time"),
        Command(None, views.previous_view, "Previous view", "Go back to the view before this one"),
        Command(None, views.show_map, "Map", "The map of the steps, and what flows between them"),
        Command(None, views.lifetimes, "Lifetimes", "The chart of how long each value lives"),
        Command(None, views.time, "Time", "The waterfall of where the time went"),
        Command("u", views.came_from, "Came from", "Where did this come from?"),
        Command(None, views.affects, "Affects", "What does this value affect?"),
    ],
    "The run": [
        Command("r", running.rerun, "Re-run", "Run the selected step again, on a new branch", _has_code),
        Command("R", reloading.rerun_changed, "Re-run changed", "Re-run from the first step whose code changed", _has_code),
        Command(None, restart, "Restart", "Start the program again, in a new process", _has_code),
        Command("d", running.pdb, "pdb", "Run the selected step under pdb", _has_code),
        Command(None, profile, "Profile", "Run the selected step again under a profiler", _has_code),
        Command(None, running.skip, "Skip wait", "Skip a delay, or the wait before a retry", _is_sleeping, for_scripts=False),
        Command("ctrl+c", running.interrupt, "Interrupt", "Interrupt the step; again kills its process", _is_running),
        Command(None, running.return_to_script, "Return to script", "Return a waiting run to the script", _can_return, for_scripts=False),
        Command(None, running.cancel, "Cancel run", "Cancel the run, and call its cleanup handler", _has_code, for_scripts=False),
        Command("B", runs.show_branches, "Branches", "List the branches; again, compare two"),
        Command(None, runs.compare_with_file, "Compare with a file", "Compare this run with another recording"),
        Command(None, runs.show_saved_runs, "Saved runs", "Go on with an earlier run of this file", _has_code),
        Command("E", reloading.open_editor, "Editor", "Open the selected step in $EDITOR"),
    ],
    "Keys and values": [
        Command("!", state.ask, "Ask", "Ask about these values in Python, or pin a question"),
        Command("/", search.find, "Find", "Find in the state, or among the steps"),
        Command("n", search.next_match, "Next match", "Go to the next match"),
        Command("N", search.previous_match, "Previous match", "Go to the previous match"),
        Command("[", search.previous_change, "Previous change", "Go to the previous change of this value"),
        Command("]", search.next_change, "Next change", "Go to the next change of this value"),
        Command("y", state.copy_value, "Copy", "Copy the selected value"),
        Command(None, state.copy_path, "Copy path", "Copy the selected path, as Python"),
        Command("W", state.save, "Save", "Write the selected value to a file"),
        Command("*", main.reveal, "Reveal", "Show the secrets, or mask them again"),
        Command("e", editing.edit, "Edit", "Edit the selected value, on a new branch", _has_code),
        Command(None, editing.add, "Add key", "Add a key or a variable, on a new branch", _has_code),
        Command(None, editing.delete, "Delete", "Delete the selected value, on a new branch", _has_code),
    ],
    "Breakpoints and findings": [
        Command("b", breakpoints.on_step, "Break", "Break before the selected step, or stop doing so"),
        Command("w", breakpoints.on_key, "Watch", "Break when this value is written, changed or read"),
        Command(None, breakpoints.show, "Breakpoints", "List the breakpoints, or add a condition"),
        Command("f", main.findings, "Findings", "Show the findings; again, the next one"),
    ],
    "Pruning": [
        Command("P", pruning.go_to_prune, "Go to prune", "From a pruned read, go to where the key was pruned", _has_pruned_read, for_scripts=False),
        Command("K", pruning.keep_key, "Keep key", "From a pruned read, branch with that key kept", _has_pruned_read, for_scripts=False),
        Command("a", pruning.show, "Advice", "Advice on the window, and what-if", for_scripts=False),
        Command("=", runs.side_by_side, "Side by side", "Compare this run with itself under another window", for_scripts=False),
    ],
    "The screen": [
        Command("tab", main.next_pane, "Pane", "Move to the next pane"),
        Command(".", main.next_tab, "Next tab", "Show the lower pane's next tab"),
        Command(",", main.previous_tab, "Previous tab", "Show the lower pane's previous tab"),
        Command(None, state.switch_preview, "Preview", "On a wide terminal, hide or show the preview"),
        Command("x", main.expand, "Expand", "Give the lower pane more room, or less again"),
        Command("T", main.switch_theme, "Theme", "Switch between light and dark"),
        Command("ctrl+p", main.palette, "More", "Search all the commands, even those with no key"),
        Command("?", _show_help, "Help", "Show the keys and the marks"),
        Command("escape", main.go_back, "Back", "Clear the message, or go back"),
        Command("q", main.leave, "Quit", "Quit"),
    ],
}
# fmt: on
BY_ID = {command.id: command for group in GROUPS.values() for command in group}
BY_KEY = {command.key: command for command in BY_ID.values() if command.key}

# These act on the key that is selected in the State view, so they bring that view back first.
ON_THE_STATE = [
    *(BY_KEY[key] for key in "[]yWewPK"),
    *(command for command in BY_ID.values() if command.run in (state.copy_path, editing.add, editing.delete)),
]
NEED_EVERY_KEY = [*ON_THE_STATE, *(BY_KEY[key] for key in "/nNu")]  # The others can do with an excerpt of the state.
LEAVE_FINDINGS = [*GROUPS["Moving"], BY_KEY["r"], BY_KEY["R"]]  # After these, the step matters more than the list.

_LOOP_HINTS = {"enter": Hint("enter", "Look", "Enter"), "B": Hint("B", "Compare")}


def footer(debugger: Debugger, view: View) -> list[Hint]:
    """The keys to name now. The bar drops what does not fit, so the first are to step, look, ask, edit and re-run."""
    if debugger.playback.moving:
        keys = ["ctrl+c", "+", "-", "S", "q"] if debugger.playback.playing else ["ctrl+c", "S", "q"]
        return [BY_KEY["?"].hint(), BY_KEY["p"].hint("Pause"), *_hints(keys, debugger)]
    moving = ["?", "s", "S", "o"]
    if debugger.changed_steps or (debugger.changes and debugger.changes.first_stale):
        moving.append("R")
    if view != "State":
        return _hints([*moving, "c", "u", "b", "r", "t", "ctrl+p", "tab", "q"], debugger)
    loop = ["enter", "!", "e", "r"]
    # Until there is a second branch, there is nothing to compare.
    loop = [*loop, "B", "c"] if debugger.recording.newest_branch() > 0 else ["c", *loop, "B"]
    more = ["i"] if debugger.navigation.is_script else ["p"]
    if debugger.shows_pruning:
        more.append("a")
    return _hints([*moving, *loop, *more, "b", "ctrl+p", "tab", "q"], debugger)


def _hints(keys: list[str], debugger: Debugger) -> list[Hint]:
    offered = [key for key in keys if key not in BY_KEY or BY_KEY[key].is_offered(debugger)]
    return [_LOOP_HINTS.get(key) or BY_KEY[key].hint() for key in offered]
