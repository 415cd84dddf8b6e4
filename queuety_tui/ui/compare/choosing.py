"""Choosing another branch or a file, and comparing this run with it."""

import os

import queuety
from queuety import QueuetyError
from queuety.analysis import Pair
from queuety.recording import Timeline
from queuety_tui.common.wording import branch_name
from queuety_tui.session.comparing import named_branch, split_branch
from queuety_tui.ui.compare.screen import ComparisonScreen, Side
from queuety_tui.ui.dialogs.prompt import Answer, Prompt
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
                raise QueuetyError(f"Only {right.name} has that frame. To open it: queuety {right.name}")
            branch = debugger.branch if debugger.branch in frames else next(iter(frames))
            debugger.switch(branch, frames[branch])

    screen.app.push_screen(ComparisonScreen(left, right, screen.masking, goes=True), go)
