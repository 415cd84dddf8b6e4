"""Acting on the run: re-running, interrupting, signals and cancelling."""

from typing import Any

from queuety import QueuetyError, values
from queuety.head import waits_for
from queuety.jsonfile import parse_typed
from queuety.steps.waits import signal_output
from queuety_tui.screens.debugger import DebuggerScreen
from queuety_tui.screens.dialog import Confirm
from queuety_tui.screens.prompt import Answer, Prompt
from queuety_tui.views.header import branch_name


def rerun(screen: DebuggerScreen, *, under_pdb: bool = False) -> None:
    debugger, row = screen.debugger, screen.steps.row
    debugger.require_program()
    level, number = debugger.level, row.number
    if row.what == "skipped" or (row.what == "upcoming" and row.place != level.upcoming.place):
        raise QueuetyError("That step has not run. t runs up to it.")
    # At the live end, pdb takes up a failed step where it stands, so its parts that succeeded do not run again.
    if under_pdb and number == level.last and (level.timeline[number].error or level.timeline[number].place is None):
        number += debugger.is_live(level)
    old = debugger.branch
    debugger.rerun(number, pdb=under_pdb)
    if debugger.branch != old and debugger.notice is None:
        debugger.say(f"This is {branch_name(debugger.branch)}; {branch_name(old)} is kept. B lists the branches.")


def pdb(screen: DebuggerScreen) -> None:
    rerun(screen, under_pdb=True)


def skip(screen: DebuggerScreen) -> None:
    execution = screen.debugger.execution
    if not (execution and execution.sleep):
        raise QueuetyError("z skips a delay or a backoff, and none is counting down.")
    execution.skip()


def interrupt(screen: DebuggerScreen) -> None:
    screen.debugger.interrupt()


def cancel(screen: DebuggerScreen) -> None:
    screen.debugger.require_program()
    screen.debugger.require_idle()

    def confirmed(yes: bool | None) -> None:
        if yes:
            with screen.acting() as debugger:
                screen.detail.tab = "Step"
                debugger.cancel()

    question = "This branch will end, and the workflow's on_cancel handler, if it has one, will run. Its frames stay."
    screen.app.push_screen(Confirm("Cancel the run?", question, "Cancel the run"), confirmed)


def ask_for_signal(screen: DebuggerScreen) -> None:
    root = screen.debugger.root
    name = root.timeline.waiting_for()
    if name is None or not screen.is_current:
        return
    keys = waits_for(root.outline).get(name, set())

    def read(text: str) -> Answer[Any]:
        data = parse_typed(text, "The data")
        values.encode((name,), data)
        written = [list(signal_output(name, data, key)) for key in keys] if len(keys) == 1 else []
        return Answer(data, f"It writes {', '.join(written[0]) or 'nothing'}." if written else "It is valid JSON.")

    def answered(answer: Answer[Any] | None) -> None:
        if answer:
            with screen.acting() as debugger:
                debugger.send_signal(name, answer.value)

    intro = 'The run is waiting. Type its data as JSON, such as {"ok": true}.'
    screen.app.push_screen(Prompt(f"Signal: {name}", intro, read, "Send"), answered)
