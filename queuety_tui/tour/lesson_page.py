"""A lesson's card: its text, its question, and the verdict on the answer."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from rich.style import Style
from rich.text import Text

from queuety import words
from queuety_tui.common.text import key_name, printable, shortened
from queuety_tui.tour.verdict import Verdict
from queuety_tui.ui.widgets.rows import Page

_LONGEST_NAME = 30


def show_prose(page: Page, paragraphs: Sequence[str]) -> None:
    """What stands between backticks is code."""
    for paragraph in paragraphs:
        pieces = printable(paragraph).split("`")
        if len(pieces) % 2 == 0:  # The last backtick has no partner, so it is shown as it is.
            pieces[-2:] = ["`".join(pieces[-2:])]
        page.gap()
        page.say(*((piece, "string" if index % 2 else "") for index, piece in enumerate(pieces)))


def show_picker(page: Page, choices: Sequence[str], picks: Collection[int], selected: int | None) -> list[int]:
    """Show the keys and then "none", and return the row of each. A choice's text has its index as meta."""
    page.gap()
    page.say("Which keys will be pruned next?", style="title")
    lines = [Text()]
    rows = []
    for number, label in enumerate([*(Text(_name(key)) for key in choices), Text("none", "italic")]):
        box = Text.assemble("[x] " if number in picks else "[ ] ", label, style="hotkey" if number in picks else "")
        choice = Text.assemble(("▶" if number == selected else " ", "cursor"), box, " ")
        if number == selected:
            choice.stylize("selected")
        choice.stylize(Style(meta={"choice": number}))
        if lines[-1] and lines[-1].cell_len + choice.cell_len > page.width:
            lines.append(Text())
        lines[-1] += choice + " "
        rows.append(len(page) + len(lines) - 1)
    page.rows(len(lines), lambda index: lines[index][:-1])
    return rows


def show_verdict(page: Page, verdict: Verdict) -> None:
    went = f"{names(verdict.went) or 'Nothing'} went."
    if verdict.right:
        page.say((" Right ", "badge.good"), " ", went)
    else:
        page.say((" Not quite ", "badge.warning"), " ", went, f" You picked {names(verdict.picked) or 'none'}.")
    for reason in verdict.reasons:
        mark = ("✓ ", "good") if reason.foreseen else ("✗ ", "error")
        keys = (names(reason.keys), "pruned" if reason.went else "key")
        page.say(mark, keys, f" {'went' if reason.went else 'stayed'}: {printable(reason.why)}.")


def _name(key: str) -> str:
    return shortened(key_name(key), _LONGEST_NAME)


def names(keys: Sequence[str], most: int = 8) -> str:
    return words.listing([_name(key) for key in keys], most)
