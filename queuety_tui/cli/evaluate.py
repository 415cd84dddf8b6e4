"""`queuety eval`."""

import math
import os
import pprint
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click
from rich.cells import cell_len, set_cell_size

from queuety import QueuetyError, values, words
from queuety_tui.cli import progress
from queuety_tui.cli.show import frames_named
from queuety_tui.cli.streams import say
from queuety_tui.common.changes import column_name
from queuety_tui.common.masking import Masking
from queuety_tui.common.text import printable, printable_lines, shortened
from queuety_tui.launch.options import is_code_file

_ROWS_SHOWN = 50
_CELLS_SHOWN = 1000
_CELL_CHARACTERS = 60
_WHOLE = sys.maxsize - 1  # A length at which `preview` cuts nothing.
_LAID_OUT_BYTES = 100_000  # `pprint` is slow, so a larger value stays on one line.

_EXAMPLES = """\b
Examples:
  queuety eval monday.queuety 'len(rows)' --at 3
  queuety eval monday.queuety 'len(before["rows"]) - len(rows)' --at join
  queuety eval monday.queuety 'order.total()' --trust
"""


def result_lines(view: Any) -> list[str]:
    """Text is itself, a table is laid out in columns, and any other value is as Python would write it."""
    if isinstance(view, values.Scalar):
        view = view.value
    if isinstance(view, str):
        return printable_lines(view)
    if isinstance(view, values.Table):
        return list(_table(view))
    if isinstance(view, values.Query):
        columns = (f"  {name}: {dtype}" for name, dtype in view.columns.items())
        return printable_lines("\n".join([values.preview(view, _WHOLE), *columns, view.plan]))
    if isinstance(view, values.Array) and view.cell:
        count = math.prod(view.shape)
        cells = [view.cell(index) for index in range(min(count, _CELLS_SHOWN))]
        for length in reversed(view.shape[1:] if count else ()):
            cells = [cells[start : start + length] for start in range(0, len(cells), length)]
        more = [f"… and {count - _CELLS_SHOWN:,} more"] if count > _CELLS_SHOWN else []
        return [printable(values.preview(each, _WHOLE)) for each in (view, cells)] + more
    text = values.plain_text(view, sys.maxsize)
    if text is None:
        return [printable(values.preview(view, _WHOLE))]
    return printable_lines(pprint.pformat(view, sort_dicts=False) if len(text) < _LAID_OUT_BYTES else repr(view))


def _table(table: values.Table) -> Iterator[str]:
    named = [(column_name(name), column) for name, column in table.columns.items()]
    if table.type.endswith("Series") and named[0][0] == "None":  # It has no name.
        named = [("", named[0][1])]
    if table.index is not None:
        named.insert(0, (table.index.name, table.index))
    columns = [[printable(name), *map(_cell, _first_cells(column))] for name, column in named]
    widths = [max(map(cell_len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        yield "  ".join(map(set_cell_size, row, widths)).rstrip()
    if table.rows > _ROWS_SHOWN:
        yield f"… and {words.plural(table.rows - _ROWS_SHOWN, 'more row')}"


def _first_cells(column: values.Column) -> Sequence[Any]:
    return values.cell_values(column.arrow()[:_ROWS_SHOWN])


def _cell(cell: Any) -> str:
    return shortened(printable(str(cell.value if isinstance(cell, values.Scalar) else cell)), _CELL_CHARACTERS)


# Unknown options are let through, so that an expression can begin with a minus sign.
@click.command("eval", epilog=_EXAMPLES, context_settings={"ignore_unknown_options": True})
@click.argument("file", metavar="RECORDING")
@click.argument("text", metavar="EXPR")
@click.option("--at", metavar="STEP", help="A step's number or name, or line:12. The default is the last.")
@click.option("--trust", is_flag=True, help="Restore recorded objects, which runs the code that they name.")
def evaluate(file: str, text: str, at: str | None, trust: bool) -> None:
    """Print the value of a Python expression at one step of a recording or an export.

    Keys and variables are names, and `before` is the state before that step. It exits 1 if the expression raises.
    """
    from queuety_tui.asking.answering import answer
    from queuety_tui.asking.expression import parse
    from queuety_tui.asking.source import Source

    if is_code_file(file):
        raise QueuetyError(f"{file} is code, not a recording. Record it first: queuety run {file} --record RECORDING")
    expression = parse(text)
    masking = Masking()
    timeline = progress.load(file, masking).timeline
    timeline.index_to(len(timeline))  # So that a key which is written later can be told from a wrong name.
    source = Source(timeline.at(len(timeline) - 1 if at is None else frames_named(timeline, at)[-1].number))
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
