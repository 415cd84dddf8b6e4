"""The tour's contents, from which any lesson can be opened."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from rich.text import Text

from queuety import words
from queuety_tui.tour.card import show_prose
from queuety_tui.tour.content import Lesson
from queuety_tui.tour.launcher import Choice, Launcher, Section
from queuety_tui.tour.lesson_screen import LessonScreen
from queuety_tui.ui.widgets.rows import Page

_THE_END = [
    "That was the last lesson.",
    "`queuety demo --list` names more samples, and `queuety FILE.py` opens a workflow of your own.",
]


class TourScreen(Launcher):
    """`start` is the index of a lesson to open at once."""

    def __init__(self, lessons: Sequence[Lesson], start: int | None = None) -> None:
        super().__init__("queuety learn", Text("Start anywhere, and leave at any time ", "dim"))
        self._lessons = lessons
        self._start = start
        self._done: set[int] = set()

    def sections(self) -> list[Section]:
        choices = [
            Choice(
                f"{'✓' if index in self._done else index + 1} {lesson.title}",
                lesson.summary,
                partial(self._show, index),
                partial(self._open, index),
            )
            for index, lesson in enumerate(self._lessons)
        ]
        done = f": {len(self._done)} done" if self._done else ""
        return [Section(words.plural(len(choices), "lesson") + done, choices)]

    def on_mount(self) -> None:
        if self._start is not None:
            self._open(self._start)

    def _show(self, index: int, page: Page) -> None:
        lesson = self._lessons[index]
        if index in self._done and index + 1 == len(self._lessons):
            show_prose(page, _THE_END)
            page.gap()
            page.say(("q", "hotkey"), " quits, and ", ("Enter", "hotkey"), " begins this lesson again.")
        else:
            show_prose(page, lesson.cards[0].paragraphs)
            page.gap()
            page.say(("Enter", "hotkey"), " begins it. The lesson names every key that you need.")

    def _open(self, index: int) -> None:
        lesson = self._lessons[index]
        self.fill(index)
        screen = partial(LessonScreen, lesson, index + 1, len(self._lessons), partial(self._change_lesson, index))
        self.launch(lesson.launch, screen, lesson.source)

    def _change_lesson(self, index: int, by: int) -> None:
        if by > 0:
            self._done.add(index)
        if 0 <= index + by < len(self._lessons):
            self._open(index + by)
        else:
            self.app.pop_screen()
