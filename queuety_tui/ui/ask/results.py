"""A result on its way to the screen."""

from rich.text import Text

from queuety_tui.common.text import printable
from queuety_tui.session.questions import Result
from queuety_tui.ui.state.view import brief


def one_line(result: Result, width: int) -> Text:
    reply, view = result
    if reply.problem:
        return Text(printable(reply.problem), "error")
    line = Text(printable(view[: width * 2]), "value") if reply.is_repr else brief(view, width)
    line.truncate(width, overflow="ellipsis")
    return line
