"""A lesson: the real debugger, with a card below it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import takewhile
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widget import Widget

from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import printable
from queuety_tui.session.debugger import Debugger
from queuety_tui.tour.card import CardView, names
from queuety_tui.tour.content import KEYS, Lesson
from queuety_tui.tour.launcher import OpenedScreen
from queuety_tui.tour.walk import Walk
from queuety_tui.ui.main.keymap import BY_KEY
from queuety_tui.ui.widgets.line import Hint, KeyBar

_BACK = Hint("escape", "Back to the lesson", "Esc")
_MOST_ROWS = 7
_MOST_ROWS_WHEN_TALL = 10


class LessonScreen(OpenedScreen):
    """Lesson `number` of `total`. `change_lesson(1)` opens the next, and `change_lesson(-1)` the one before."""

    CSS_PATH = "lesson.tcss"
    AUTO_FOCUS = "#card"
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("backspace", "previous"), Binding("enter", "proceed")]

    def __init__(
        self,
        lesson: Lesson,
        number: int,
        total: int,
        change_lesson: Callable[[int], None],
        debugger: Debugger,
        resources: ExitStack,
    ) -> None:
        super().__init__(debugger, resources)
        debugger.link.asks_before_restart = False  # A lesson's program is ours, and has no effects to lose.
        debugger.teaches_pruning = True
        self.walk = Walk(lesson, debugger)
        self._number = number
        self._total = total
        self._change_lesson = change_lesson
        self._card = CardView(self.walk, id="card")
        self._prompt = KeyBar()
        self._panel = Vertical(self._card, self._prompt, id="lesson", classes="pane")
        self._panel.border_title = Text(printable(f"Lesson {number} of {total}: {lesson.title}"))
        self._shown: tuple[object, ...] = ()
        self._obeyed = False  # The card's key has been carried out, and its notice has yet to be cleared.

    @property
    def away(self) -> bool:
        """Whether the learner is using the debugger for themselves, so that its own lower pane is wanted."""
        return self.walk.exploring or self.focused not in (None, self._card)

    def lower_panes(self) -> list[Widget]:
        return [self.detail, self._panel]

    def on_descendant_focus(self) -> None:
        self.redraw()

    def on_card_view_resized(self) -> None:
        self._shown = ()
        self.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    def hints(self) -> list[Hint]:
        if self.away:
            return [_BACK, *(hint for hint in super().hints() if hint.key != "escape")]
        hints = [BY_KEY["?"].hint(), Hint("backspace", "Previous", "Backspace"), Hint("escape", "Lessons", "Esc")]
        if self.debugger.link.execution is not None:
            hints.append(BY_KEY["ctrl+c"].hint())
        return [*hints, BY_KEY["tab"].hint("Look around"), BY_KEY["q"].hint()]

    def action_command(self, key: str) -> None:
        walk = self.walk
        if key == walk.wanted and not walk.exploring:
            self._press(key)
        elif key == "escape" and self.away:
            self._come_back()
        else:
            walk.under_way = False  # The learner has taken over.
            if key in (".", ",", "x"):  # These act on a pane that may be hidden.
                self.detail.visible = True
                self.set_focus(self.detail)
            super().action_command(key)

    def go(self, number: int) -> None:
        self.walk.under_way = False
        super().go(number)

    def action_proceed(self) -> None:
        """Enter does whatever the card asks, so that a presenter needs no other key."""
        walk = self.walk
        if walk.under_way:
            return
        if self.away:
            self._come_back()
        elif walk.wanted:
            self._press(walk.wanted)
        elif walk.on_last_card and not walk.asking:
            self._change_lesson(1)
        else:
            with self.acting() as debugger:
                debugger.notices.clear()
                if walk.asking:
                    walk.answer(self._card.picks)
                else:
                    walk.next_card()

    def action_previous(self) -> None:
        if self.away or self.walk.previous_card():
            self._come_back()
        elif self._number > 1:
            self._change_lesson(-1)
        else:
            with self.acting() as debugger:
                debugger.notices.say(Phrase("This is the first card. `Esc` lists the lessons."))

    def redraw(self) -> None:
        walk = self.walk
        debugger = self.debugger
        if self.is_active:  # What is done in a dialog is part of the key that opened it.
            walk.settle()
        if self._obeyed and not walk.under_way:
            self._obeyed = False
            if debugger.notices.latest and debugger.notices.latest.tone != "error":  # The next card says it better.
                debugger.notices.clear()
        shows_retention = not walk.asking or walk.exploring
        self.detail.visible = shows_retention or self.away  # It would give the answer away too.
        if shows_retention != self.state.shows_retention:
            self.state.shows_retention = shows_retention
            self.forget_drawing()
        super().redraw()
        self.set_class(self.away, "away")
        self.set_class(not self.detail.visible, "asking")
        self._panel.border_subtitle = Text(f"card {walk.number + 1} of {len(walk.lesson.cards)}")
        self._card.update()
        self._fit_card()
        prompts = self._prompts()
        if not self.away and len(self._card.page) > self._card.size.height:
            prompts.insert(0, Hint("down", "Scroll", "↑↓"))
        self._prompt.offer(prompts)
        if not self.away:
            self.remove_class("expanded")
            self._show_key()

    def _fit_card(self) -> None:
        """The card is as tall as its text, a blank row and its prompt, so that the debugger has the rest."""
        tall = self.has_class("-tall")
        rows = min(len(self._card.page) + 1, _MOST_ROWS_WHEN_TALL if tall else _MOST_ROWS)
        if self.away and not tall:
            rows = 0
        self._panel.styles.height = rows + 1 + self._panel.styles.gutter.height

    def _press(self, key: str) -> None:
        if self.walk.under_way:
            return
        self.set_focus(self._card)
        with self.acting() as debugger:
            debugger.notices.clear()
            self.walk.begin(key)
            BY_KEY[key].run(self)
            self._obeyed = True

    def _come_back(self) -> None:
        self.stage.close_trace()
        self.show_view("State")
        self.set_focus(self._card)
        with self.acting() as debugger:
            debugger.notices.clear()
            self._shown = ()
            self.walk.come_back()

    def _show_key(self) -> None:
        """Bring the card's key into view, with the rest folded away."""
        walk = self.walk
        state = self.state
        subject = (walk.number, walk.pressed, walk.verdict)
        if subject != self._shown and not walk.under_way:
            self._shown = subject
            state.view.folds.to_depth(1)
            state.chosen = None
            state.display_state(state.view.snapshot, merged=state.view.merged)
            if key := walk.card.show:
                state.view.folds.set((key,), unfolded=True)
                state.go_to((key,))
            state.show(state.rows, top=state.selected - 1 if key and len(state.rows) > state.size.height else 0)

    def _prompts(self) -> list[Hint]:
        """What to do next. The bar keeps its last hint, however narrow it is."""
        walk = self.walk
        if self.away:
            return [_BACK]
        if key := walk.wanted:
            purpose = KEYS[key]
            if key == "m":
                purpose += " off" if self.debugger.navigation.slow_motion else " on"
            return [Hint(key, f"to {purpose}", f"Press {key}{_how_often(walk.card.press, walk.pressed)}")]
        if walk.asking:
            answer = names([key for key in walk.choices if key in self._card.picks], 2) or "none"
            picking = [Hint("right", "Move", "←→"), Hint("space", "Pick", "Space")]
            return [*picking, Hint("enter", f"Answer: {answer}", "Enter")]
        onward = "Finish" if self._number == self._total else "Next lesson"
        return [Hint("enter", onward if walk.on_last_card else "Go on", "Enter")]


def _how_often(keys: Sequence[str], pressed: int) -> str:
    """The words after "Press s", once that many of a card's keys have been pressed."""
    key = keys[pressed]
    times = len(list(takewhile(lambda each: each == key, keys[pressed:])))
    if times > 2:
        return f" {times} times"
    if times == 2:
        return " twice"
    return " again" if pressed and keys[pressed - 1] == key else ""
