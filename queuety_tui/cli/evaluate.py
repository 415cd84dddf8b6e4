"""`queuety eval`."""

import os
import sys

import click

from queuety import QueuetyError
from queuety.recording import Timeline
from queuety_tui.cli import progress
from queuety_tui.cli.report import say
from queuety_tui.cli.show import frames_named
from queuety_tui.common.masking import Masking
from queuety_tui.launch.options import is_code_file

_EXAMPLES = """\b
Examples:
  queuety eval monday.queuety 'len(rows)' --at 3
  queuety eval monday.queuety 'len(before["rows"]) - len(rows)' --at join
  queuety eval monday.queuety 'order.total()' --trust
"""


# Unknown options are let through, so that an expression can begin with a minus sign.
@click.command("eval", epilog=_EXAMPLES, context_settings={"ignore_unknown_options": True})
@click.argument("file", metavar="RECORDING")
@click.argument("text", metavar="EXPR")
@click.option("--at", metavar="FRAME", help="A frame's number, a step's name or line:12. The default is the last.")
@click.option("--trust", is_flag=True, help="Restore recorded objects, which runs the code that they name.")
def evaluate(file: str, text: str, at: str | None, trust: bool) -> None:
    """Print the value of a Python expression at one frame of a recording or an export.

    Keys are names, and `before` is the state of the frame before. It exits 1 if the expression raises.
    """
    from queuety_tui.asking.answering import answer
    from queuety_tui.asking.expression import parse
    from queuety_tui.asking.source import Source
    from queuety_tui.cli.result_text import result_lines

    if is_code_file(file):
        raise QueuetyError(f"{file} is a workflow file. Record it first: queuety run {file} --record RECORDING")
    expression = parse(text)
    masking = Masking()
    timeline = progress.load(file, masking).timeline
    timeline.index_to(len(timeline))  # So that a key which is written later can be told from a wrong name.
    source = Source(timeline.at(_frame(timeline, at)))
    if trust:
        timeline.recording.check_trust(trust=True)
        sys.path.append(os.getcwd())
    question = source.question(expression, "value", restores=trust)
    reply = answer(question, lambda want: source.supply(want, restores=trust))
    view = source.view(expression, reply, masking)
    if trust and (caveat := source.caveat(expression)):
        say(masking.text(caveat))
    if reply.printed:
        say(masking.text(reply.printed))
    if reply.problem:
        say(f"queuety: {masking.text(reply.problem)}")
        sys.exit(1)
    encoding = sys.stdout.encoding
    click.echo(masking.line("\n".join(result_lines(view))).encode(encoding, "backslashreplace").decode(encoding))


def _frame(timeline: Timeline, at: str | None) -> int:
    """Return the number of the frame that `--at` names. For a step that ran more than once, that is its last."""
    last = len(timeline) - 1
    if at is None:
        return last
    number = at.removeprefix("#")
    digits = number.removeprefix("-")
    if digits.isascii() and digits.isdigit():
        if len(digits) > 12 or not -len(timeline) <= int(number) <= last:
            raise QueuetyError(f"There is no frame {at}: the frames are 0 to {last}.")
        return int(number) % len(timeline)
    return frames_named(timeline, at)[-1].number
