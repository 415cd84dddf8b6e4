"""`queuety learn`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from queuety import QueuetyError, words
from queuety_tui.cli.debug import require_terminal, run_app
from queuety_tui.common.text import key_name, printable

if TYPE_CHECKING:
    from queuety_tui.tour.content import Lesson

_EXAMPLES = """\b
Examples:
  queuety learn                     the tour
  queuety learn 5                   the tour, from its fifth lesson
  queuety learn course/             a folder of your own lessons
  queuety learn mine.toml --check   check one, and print its cards
"""


@click.command(epilog=_EXAMPLES)
@click.argument("lesson", required=False)
@click.option("--list", "listing", is_flag=True, help="Print a line for each lesson.")
@click.option("--check", is_flag=True, help="Check the lesson and print its cards. No code runs.")
def learn(lesson: str | None, listing: bool, check: bool) -> None:
    """Learn pruning in five minutes, inside the debugger.

    LESSON is the number or the name of one in the tour, or the path of a lesson file or folder.
    """
    lessons, start = _choose(lesson)
    if listing or check:
        for index, each in enumerate(lessons):
            if start in (None, index):
                click.echo(printable(f"{index + 1}  {each.name:<14} {each.title}"))
                if check:
                    _print_cards(each)
        return
    require_terminal("queuety learn --check")
    from queuety_tui.tour.contents_screen import TourScreen

    run_app(lambda: TourScreen(lessons, start))


def _choose(wanted: str | None) -> tuple[list[Lesson], int | None]:
    """The lessons, and the index of the one to open at once."""
    from queuety_tui.tour.content import read_lessons

    tour = read_lessons()
    if wanted is None:
        return tour, None
    for index, lesson in enumerate(tour):
        if wanted in (str(index + 1), lesson.name):
            return tour, index
    if not (os.path.lexists(wanted) or os.sep in wanted or "." in wanted):
        names = words.listing([lesson.name for lesson in tour])
        raise QueuetyError(f"There is no lesson {wanted!r}. Give a number from 1 to {len(tour)}, or one of {names}.")
    start = None if os.path.isdir(wanted) else 0
    return read_lessons(Path(wanted)), start


def _print_cards(lesson: Lesson) -> None:
    for number, card in enumerate(lesson.cards, 1):
        if card.ask:
            task = "ask"
        elif card.press:
            task = f"press {' '.join(card.press)}"
        else:
            task = "read"
        click.echo(f"   card {number}: {task}" + (f", show {key_name(card.show)}" if card.show else ""))
        for paragraph in card.paragraphs:
            click.echo(f"      {printable(paragraph)}")
