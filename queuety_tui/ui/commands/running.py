"""Acting on the run: re-running, interrupting, signals, returning to the script and cancelling."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.text import Text

from queuety import values, words
from queuety.values import parse_typed
from queuety_tui.common.phrases import Action, Phrase, Refusal
from queuety_tui.common.text import printable
from queuety_tui.common.wording import branch_name, line_name
from queuety_tui.launch.protocol import HotFunction
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.commands import running
from queuety_tui.ui.dialogs.dialog import Answer, Confirm, Prompt, Reading
from queuety_tui.ui.widgets.rows import Page, fit
from queuety_tui.ui.workspace import Workspace

_FIGURES = 28  # The cells of the three columns of numbers.
_OTHER_ROWS = 8  # The border, the heading, the note and the keys.


def rerun(screen: Workspace, *, under_pdb: bool = False, profile: bool = False) -> None:
    debugger = screen.debugger
    row = screen.steps.row
    debugger.link.require_program()
    level = debugger.level
    number = row.number
    old = debugger.branch
    if debugger.navigation.is_script and debugger.navigation.depth:
        number = debugger.leave_to_run_again()
        level = debugger.level
    elif row.what in ("skipped", "line") or (row.what == "upcoming" and row.index != level.upcoming.index):
        raise Refusal("That {} has not run. `t` runs up to it.", screen.debugger.nouns.step)
    # At the live end, pdb takes up a failed step where it stands, so its parts that succeeded do not run again.
    if under_pdb and number == level.last and debugger.navigation.is_live(level):
        record = level.timeline[number]
        if record.error or record.index is None:
            number += 1
    debugger.rerun(number, pdb=under_pdb, profile=profile)
    if debugger.branch != old and debugger.notices.latest is None:
        debugger.notices.say(
            Phrase("This is {}; {} is kept. `B` lists the branches.", branch_name(debugger.branch), branch_name(old))
        )


def pdb(screen: Workspace) -> None:
    rerun(screen, under_pdb=True)


def skip(screen: Workspace) -> None:
    execution = screen.debugger.link.execution
    if not (execution and execution.sleep):
        raise Refusal("No step is waiting, so there is nothing to skip.")
    execution.skip()


def interrupt(screen: Workspace) -> None:
    screen.debugger.playback.interrupt()


def return_to_script(screen: Workspace) -> None:
    screen.debugger.playback.return_to_script()
    if screen.debugger.link.script_finished:
        screen.detail.follow_script()


def cancel(screen: Workspace) -> None:
    screen.debugger.link.require_program()
    screen.debugger.link.require_idle()
    if screen.debugger.root.timeline.status() == "completed":
        raise Refusal("The run has completed, so it cannot be cancelled, and nothing is undone.")

    def confirmed(yes: bool | None) -> None:
        if yes:
            with screen.acting() as debugger:
                screen.detail.tab = "Step"
                debugger.cancel()

    question = "This branch will end, and the workflow's on_cancel handler, if it has one, will run. Its history stays."
    if screen.debugger.root.spec.has_undo:
        question = f"The completed steps will be undone, newest first. {question}"
    screen.app.push_screen(Confirm("Cancel the run?", question, "Cancel the run"), confirmed)


def ask_for_signal(screen: Workspace) -> None:
    root = screen.debugger.root
    name = root.timeline.waiting_for()
    if name is None or not screen.is_current:
        return
    keys = root.spec.signals().get(name, set())

    def read(text: str) -> Answer[Any]:
        data = parse_typed(text, "The data")
        values.encode((name,), data)
        if len(keys) != 1:  # Steps that wait for this signal store it in different ways.
            return Answer(data, "It is valid JSON.")
        [key] = keys
        written = ", ".join(values.encode_signal(name, data, key))
        return Answer(data, f"It writes {written or 'nothing'}.")

    def answered(answer: Answer[Any] | None) -> None:
        if answer:
            with screen.acting() as debugger:
                debugger.send_signal(name, answer.value)

    intro = Phrase("The run is waiting. Type its data as JSON, such as {}.", '{"ok": true}')
    if screen.debugger.link.can_finish:
        intro = Phrase.join([intro, Phrase("To leave that to the script, press `Esc`, and choose {}.", Action.RETURN)])
    screen.app.push_screen(
        Prompt(f"Signal: {name}", intro, read, "Send", _earlier_answer(screen.debugger, name)), answered
    )


def _earlier_answer(debugger: Debugger, name: str) -> str:
    """The data that this signal had on the branch that this one left, unless that holds a secret."""
    recording = debugger.recording
    fork = recording.branch(debugger.branch)
    if fork.parent is None:
        return ""
    sent = [each for each in recording.signals(fork.parent, 0, recording.length(fork.parent)) if each.name == name]
    if not sent:
        return ""
    view = recording.values.view(sent[-1].value)
    text = values.text_to_edit(view) or ""
    return re.sub(r"\n *", "", text.replace(",\n", ", \n")) if debugger.masking.text(text) == text else ""


def profile(screen: Workspace) -> None:
    running.rerun(screen, profile=True)


def show_profile(screen: Workspace, functions: Sequence[HotFunction]) -> None:
    level = screen.debugger.level
    record = level.timeline[level.last]
    title = (
        f"Profile of {printable(line_name(screen.debugger.recording, record))[:40]}: {words.duration(record.duration)}"
    )
    screen.app.push_screen(_Profile(title, functions))


class _Profile(Reading):
    """It is no taller than its table needs."""

    def __init__(self, title: str, functions: Sequence[HotFunction]) -> None:
        super().__init__(title, lambda page: _write(page, functions))
        self._rows = len(functions) + _OTHER_ROWS

    def on_mount(self) -> None:
        self.query_one("#box").styles.max_height = self._rows


def _write(page: Page, functions: Sequence[HotFunction]) -> None:
    if not functions:
        page.say("The step called no function of your own files.")
        return
    bar = page.width // 6
    room = page.width - bar - _FIGURES - 1
    hottest = max(functions[0].own, 1e-9)

    def draw(index: int) -> Text:
        function = functions[index]
        style = "slow" if index == 0 else "window"
        name = printable(function.name.replace(".<locals>", ""))
        where = printable(f"  {Path(function.file).name}:{function.line}")
        return Text.assemble(
            fit(Text.assemble((name, "key"), (where, "dim")), room),
            (" " + ("━" * round(bar * function.own / hottest) or "╸").ljust(bar), style),
            f"{words.duration(function.own):>8}",
            (f"{words.duration(function.total):>9}{function.calls:>11,}", "dim"),
        )

    page.lines(["Function".ljust(room + bar + 1) + f"{'Own':>8}{'Total':>9}{'Calls':>11}"], "dim")
    page.rows(len(functions), draw)
    page.gap()
    page.say(
        "Own time includes the libraries that a function called, but not your other functions, nor an await. "
        "Profiling slows each call a little.",
        style="faint",
    )
