"""Python source in colour. Pygments is imported on first use, since a workflow's first frame shows no code."""

import textwrap
from functools import lru_cache

from rich.text import Text

from queuety_tui.common.text import printable_block
from queuety_tui.ui.widgets.rows import Page

_STYLES = {
    "Token.Comment": "dim",
    "Token.Keyword": "accent",
    "Token.Operator.Word": "accent",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
    "Token.Name.Function": "key",
    "Token.Name.Class": "key",
}


def show_code(page: Page, code: str, first_line: int = 1, marked: int | None = None) -> None:
    lines = highlight(textwrap.dedent(code))
    digits = len(str(first_line + len(lines)))

    def draw(index: int) -> Text:
        number = first_line + index
        gutter = (f"{number:>{digits}}✗ ", "error") if number == marked else (f"{number:>{digits}}  ", "faint")
        return Text.assemble(gutter, lines[index])

    page.rows(len(lines), draw)


@lru_cache(maxsize=128)
def highlight(code: str) -> list[Text]:
    """Return the printable lines of some code. They are shared, and must not be changed."""
    from pygments.lexers.python import PythonLexer

    text = Text()
    for token, piece in PythonLexer(stripnl=False).get_tokens(printable_block(code)):
        text.append(piece, next((style for kind, style in _STYLES.items() if str(token).startswith(kind)), ""))
    return list(text.split("\n"))
