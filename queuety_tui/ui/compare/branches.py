"""The list of a recording's branches, and choosing one or a file to compare this run with."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

import queuety
from queuety import QueuetyError, words
from queuety.analysis import Pair
from queuety.pruning import describe_pruning
from queuety.recording import Timeline
from queuety.records import Branch
from queuety_tui.common.phrases import Action, Phrase
from queuety_tui.common.text import printable
from queuety_tui.common.wording import branch_name
from queuety_tui.session.comparing import named_branch, split_branch
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.compare.screen import ComparisonScreen, Side
from queuety_tui.ui.dialogs.dialog import Answer, Menu, Prompt
from queuety_tui.ui.theme import STATUS_STYLES
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.widgets.rows import spread
from queuety_tui.ui.workspace import Workspace

_ASK = "The path of a recording or an export. FILE@main or FILE@2 picks a branch other than the newest."


def compare_branches(screen: Workspace, older: int, newer: int) -> None:
    _compare(screen, _side(screen, older), _side(screen, newer))


def ask_for_file(screen: Workspace, text: str = "", problem: str = "") -> None:
    def read(text: str) -> Answer[str]:
        path = os.path.expanduser(text.strip())
        if not os.path.isfile(split_branch(path)[0]):
            raise QueuetyError("There is no such file.")
        return Answer(path, os.path.abspath(path))

    def answered(answer: Answer[str] | None) -> None:
        if answer is None:
            return
        try:
            file, branch = split_branch(answer.value)
            other = Side(os.path.basename(answer.value), named_branch(queuety.load(file).recording, file, branch))
        except QueuetyError as error:
            ask_for_file(screen, answer.value, str(error))
        else:
            _compare(screen, _side(screen, screen.debugger.branch), other)

    screen.app.push_screen(Prompt("Compare with a file", problem or _ASK, read, "Compare", text), answered)


def _side(screen: Workspace, branch: int) -> Side:
    debugger = screen.debugger
    if branch == debugger.branch:
        return Side(f"{branch_name(branch)} (current)", debugger.root.timeline)
    return Side(branch_name(branch), Timeline(debugger.recording, branch))


def _compare(screen: Workspace, left: Side, right: Side) -> None:
    def go(pair: Pair | None) -> None:
        """Go to the current branch's frame, or to the other branch's if only that has the step."""
        if pair is None:
            return
        with screen.acting() as debugger:
            frames = {
                side.timeline.branch: number
                for side, number in ((left, pair.left), (right, pair.right))
                if number is not None and side.timeline.recording is debugger.recording
            }
            if not frames:
                raise QueuetyError(f"Only {right.name} has that. To open it: queuety {right.name}")
            branch = debugger.branch if debugger.branch in frames else next(iter(frames))
            debugger.switch(branch, frames[branch])

    screen.app.push_screen(ComparisonScreen(left, right, screen.masking, goes=True), go)


class BranchesMenu(Menu[Branch]):
    """A menu whose result is the branch to switch to. `compare` is given two branches, the older first."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("B", "compare"), Binding("q", "close")]

    def __init__(self, debugger: Debugger, compare: Callable[[int, int], None]) -> None:
        self._debugger = debugger
        self._compare = compare
        self._timeline = cache(lambda branch: Timeline(debugger.recording, branch))
        branches = debugger.recording.branches()
        hints = []
        if len(branches) > 1:
            hints = [Hint("enter", "Switch", "Enter"), Hint("B", "Compare with current")]
        makers = Phrase("In the debugger, `r` or `e` makes another.") if debugger.program else ""
        others = Phrase("For another run, choose {}.", Action.COMPARE_WITH_FILE)
        super().__init__(
            "Branches",
            branches,
            self._row,
            hints,
            intro="" if hints else Phrase.join(["This run has one branch.", makers, others]),
            selected=[branch.id for branch in branches].index(debugger.branch),
        )

    def action_compare(self) -> None:
        """The current branch itself is compared with its parent or, if it has none, with the newest."""
        chosen = self.items[self.list.selected]
        current = self._debugger.branch
        if chosen.id != current:
            other = chosen.id
        elif chosen.parent is not None:
            other = chosen.parent
        else:
            other = self.items[-1].id
        if other != current:
            self.finish(None)
            self._compare(min(other, current), max(other, current))

    def _row(self, branch: Branch, width: int) -> Text:
        timeline = self._timeline(branch.id)
        current = branch.id == self._debugger.branch
        if branch.parent is None and self._debugger.navigation.is_script:
            story = Text("from the start", "dim")
        elif branch.parent is None:
            story = Text(printable(describe_pruning(timeline.recording.pruning(timeline[0].pruning))), "dim")
        else:
            story = Text.assemble((f"{branch_name(branch.parent)} #{branch.at}: ", "dim"), printable(branch.reason))
        name = branch_name(branch.id).ljust(len(branch_name(self.items[-1].id)) + 2)
        status = timeline.status()
        length = words.plural(len(timeline) - 1, self._debugger.nouns.step)
        return spread(
            Text.assemble(("▶ " if current else "  ", "cursor"), (name, "cursor" if current else "title"), story),
            Text.assemble((status, STATUS_STYLES.get(status, "")), (f" {length:>10}", "dim")),
            width,
        )
