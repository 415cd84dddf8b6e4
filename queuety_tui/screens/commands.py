"""Everything that the debugger's screen can do. The bindings, the help and the palette are made from this.

A command's code is named as `module:function` under `queuety_tui.actions`, and is imported when it is
first used. It is called with the screen, and may raise `QueuetyError` to say why it cannot be obeyed.
"""

# One line a command reads best, however long.
# ruff: noqa: E501

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from queuety_tui.debugger import Debugger
from queuety_tui.widgets.line import Hint

if TYPE_CHECKING:
    from queuety_tui.screens.debugger import DebuggerScreen


def _always(debugger: Debugger) -> bool:
    return True


def _has_code(debugger: Debugger) -> bool:
    return debugger.program is not None and debugger.execution is None


def _is_running(debugger: Debugger) -> bool:
    return debugger.execution is not None


def _is_sleeping(debugger: Debugger) -> bool:
    return debugger.execution is not None and debugger.execution.sleep is not None


def _is_inside(debugger: Debugger) -> bool:
    return len(debugger.levels) > 1


def _has_pruned_read(debugger: Debugger) -> bool:
    return any(finding.code == "pruned-read" for finding in debugger.level.analysis.findings)


class Command(NamedTuple):
    key: str  # As it is typed, or Textual's name for it.
    code: str
    label: str  # A word or two, for the footer and the palette.
    help: str
    applies: Callable[[Debugger], bool] = _always  # Whether the palette offers it now.

    @property
    def shown(self) -> str:
        return {"escape": "Esc", "ctrl+c": "Ctrl-C", "ctrl+p": "Ctrl-P", "tab": "Tab"}.get(self.key, self.key)

    def hint(self, label: str = "") -> Hint:
        return Hint(self.key, label or self.label, self.shown)

    def run(self, screen: DebuggerScreen) -> None:
        pkgutil.resolve_name(f"queuety_tui.actions.{self.code}")(screen)


# fmt: off
GROUPS = {
    "Time": [
        Command("s", "moving:step", "Step", "Step forward; at the live end, run the next step"),
        Command("S", "moving:back", "Back", "Step back"),
        Command("c", "moving:continue_", "Continue", "Go on to a breakpoint, a failure or a pruned read"),
        Command("C", "moving:reverse", "Reverse", "Continue backwards"),
        Command("p", "moving:play_or_pause", "Play", "Play, or pause after this step"),
        Command("+", "moving:faster", "Faster", "Play faster"),
        Command("-", "moving:slower", "Slower", "Play slower"),
        Command("m", "moving:slow_motion", "Slow motion", "Show each step in two beats: merge, then prune"),
        Command("<", "moving:first", "First frame", "Go to the first frame"),
        Command(">", "moving:last", "Live end", "Go to the live end"),
        Command(":", "finding:jump", "Jump", "Jump to a frame, by its number or its step's name"),
        Command("t", "moving:run_to", "Run to", "Run up to the selected step"),
        Command("i", "moving:into", "Into", "Step into a sub-workflow"),
        Command("o", "moving:out", "Out", "Step out of a sub-workflow", _is_inside),
    ],
    "The run": [
        Command("r", "running:rerun", "Re-run", "Run the selected step again, on a new branch", _has_code),
        Command("R", "reloading:rerun_changed", "Re-run changed", "Re-run from the first step whose code changed", _has_code),
        Command("d", "running:pdb", "pdb", "Run the selected step under pdb", _has_code),
        Command("z", "running:skip", "Skip wait", "Skip a delay or a backoff", _is_sleeping),
        Command("ctrl+c", "running:interrupt", "Interrupt", "Interrupt the step; again kills the worker", _is_running),
        Command("X", "running:cancel", "Cancel run", "Cancel the run, and call its cleanup handler", _has_code),
        Command("B", "branches:show", "Branches", "List the branches, switch between them, compare two"),
        Command("O", "resuming:show", "Kept runs", "Go on with an earlier run of this file", _has_code),
        Command("E", "reloading:open_editor", "Editor", "Open the selected step in $EDITOR"),
    ],
    "Keys and values": [
        Command("/", "finding:find", "Find", "Find in the state, or among the steps"),
        Command("n", "finding:next_match", "Next match", "Go to the next match"),
        Command("N", "finding:previous_match", "Previous match", "Go to the previous match"),
        Command("[", "finding:previous_change", "Previous change", "Go to the previous change of this key"),
        Command("]", "finding:next_change", "Next change", "Go to the next change of this key"),
        Command("y", "values:copy_value", "Copy", "Copy the selected value"),
        Command("Y", "values:copy_path", "Copy path", "Copy the selected path, as Python"),
        Command("W", "values:save", "Save", "Write the selected value to a file"),
        Command("e", "editing:edit", "Edit", "Edit the selected value, on a new branch", _has_code),
        Command("A", "editing:add", "Add key", "Add a key, on a new branch", _has_code),
        Command("D", "editing:delete", "Delete", "Delete the selected value, on a new branch", _has_code),
    ],
    "Breakpoints": [
        Command("b", "breaking:on_step", "Break", "Break before the selected step, or stop doing so"),
        Command("w", "breaking:on_key", "Watch", "Break when this key is written, changed, read or pruned"),
        Command("L", "breaking:show", "Breakpoints", "List the breakpoints, or add a condition"),
    ],
    "Pruning": [
        Command("f", "looking:findings", "Findings", "Show the findings"),
        Command("P", "findings:go_to_prune", "Go to prune", "From a pruned read, go to where the key was pruned", _has_pruned_read),
        Command("K", "findings:keep_key", "Keep key", "From a pruned read, branch with that key kept", _has_pruned_read),
        Command("a", "advising:show", "Advice", "Advice on the window, and what-if"),
        Command("v", "charting:show", "Chart", "The lifetimes chart"),
        Command("=", "branches:side_by_side", "Side by side", "Compare this run with itself under another window"),
    ],
    "The screen": [
        Command("tab", "looking:next_pane", "Pane", "Move to the next pane"),
        Command(".", "looking:next_tab", "Next tab", "Show the lower pane's next tab"),
        Command(",", "looking:previous_tab", "Previous tab", "Show the lower pane's previous tab"),
        Command("x", "looking:expand", "Expand", "Give the lower pane more room, or less again"),
        Command("T", "looking:switch_theme", "Theme", "Switch between light and dark"),
        Command("ctrl+p", "looking:palette", "Palette", "Search these commands"),
        Command("?", "looking:show_help", "Help", "Show the keys and the marks"),
        Command("escape", "looking:go_back", "Back", "Clear the message, or go back"),
        Command("q", "looking:leave", "Quit", "Quit"),
    ],
}
# fmt: on
BY_KEY = {command.key: command for group in GROUPS.values() for command in group}


def footer(debugger: Debugger) -> list[Hint]:
    """The keys to name now, the most useful first. The bar drops what does not fit."""
    if debugger.moving:
        keys = ["ctrl+c"] * _is_running(debugger) + ["z"] * _is_sleeping(debugger) + ["+", "-"] * debugger.playing
        return [BY_KEY["?"].hint(), BY_KEY["p"].hint("Pause"), *(BY_KEY[key].hint() for key in [*keys, "S", "q"])]
    keys = ["?", "s", "S", *["o"] * _is_inside(debugger), "p", "c", *["R"] * bool(debugger.changed_steps)]
    keys += [*["r"] * _has_code(debugger), "b", "/", "a", "v", *["e"] * _has_code(debugger), "B", "m", "tab", "q"]
    return [BY_KEY[key].hint() for key in keys]
