"""Views, their changes and Python source as coloured text."""

import re
import textwrap
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from rich.text import Text

from queuety import values
from queuety.comparing import Count, Piece
from queuety_tui.common.changes import count_text
from queuety_tui.common.conversations import Conversation
from queuety_tui.common.text import printable, printable_block, printable_json
from queuety_tui.ui.theme import MARK_STYLES
from queuety_tui.ui.widgets.rows import Page

WORD_STYLES = {" ": "", "+": "word.added", "-": "word.removed"}
ROLE_STYLES = {"user": "plain", "assistant": "accent", "tool": "string"}
_TOKEN = re.compile(
    r"""(?P<field>"(?:[^"\\]|\\.)*"(?=:)|\b\w+(?==))"""
    r"""|(?P<string>b?"(?:[^"\\]|\\.)*"?|b?'(?:[^'\\]|\\.)*'?)"""
    r"|(?P<constant>\b(?:True|False|None|true|false|null|nan|inf)\b)"
    r"|(?P<type>[A-Za-z_][\w.]*(?=\())"
    r"|(?P<number>(?<![\w.])-?\d[\d.]*(?:e[+-]?\d+)?)"
    r"|(?P<faint>[][(){},:=…]+)"
)

_STYLES = {
    "Token.Comment": "dim",
    "Token.Keyword": "accent",
    "Token.Operator.Word": "accent",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
    "Token.Name.Function": "key",
    "Token.Name.Class": "key",
}


def highlighted(code: str) -> Text:
    """Some written-out value, made printable and given syntax colour."""
    text = Text(printable_json(code))
    for token in _TOKEN.finditer(text.plain):
        text.stylize(str(token.lastgroup), *token.span())
    return text


def coloured(view: Any, most: int) -> Text:
    return highlighted(values.preview(view, most))


def marked_words(pieces: Iterable[Piece], style: str = "") -> Text:
    """A line break is shown as ↵, so that the text stays on one line."""
    return Text.assemble(*((printable(text.replace("\n", "↵")), WORD_STYLES[mark] or style) for mark, text in pieces))


def summed_up(conversation: Conversation, width: int) -> Text:
    """The number of messages, and as much more as fits. A problem for which there is no room leaves a `!`."""
    count, *facts = conversation.facts()
    problems = conversation.problems()
    text = Text(count, "dim")
    for said in [*problems, *facts]:
        if text.cell_len + len(" · ") + len(said) > width:
            return text.append(" !" if said in problems else "", "warning")
        text.append(" · ").append(said, "warning" if said in problems else "")
    return text


def marked_counts(counts: Iterable[Count], *, brief: bool = False) -> Text:
    parts = [Text(count_text(count, brief=brief), MARK_STYLES[count.mark]) for count in counts]
    has_nouns = any(" " in part.plain for part in parts)
    return Text("  " if has_nouns else " ").join(parts)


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
