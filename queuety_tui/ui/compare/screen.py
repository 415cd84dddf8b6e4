"""Two runs, stepping together: their steps lined up, then the differences or the two states."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from queuety import QueuetyError, words
from queuety.analysis import Comparison, Pair
from queuety.comparing import Rules, flatten
from queuety.recording import Timeline
from queuety_tui.common.jobs import Job, on_thread
from queuety_tui.common.masking import SEARCHING, Masking
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import key_name, printable
from queuety_tui.common.wording import line_name
from queuety_tui.session import comparing
from queuety_tui.session.comparing import nouns_of, pair_title
from queuety_tui.ui.compare.view import PairRows, explain_pair, first_lines
from queuety_tui.ui.dialogs.dialog import Answer, Prompt
from queuety_tui.ui.dialogs.full import FullScreen
from queuety_tui.ui.state.pane import StateTree
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.line import Hint, Line
from queuety_tui.ui.widgets.row_list import Reader, RowList, SelectionList
from queuety_tui.ui.widgets.rows import FAR, Page, fit

_TALL = 40  # From this height on, the states and the differences both show.
_LARGE_BYTES = 100_000  # A larger value is compared on a thread.


class Side(NamedTuple):
    name: str
    timeline: Timeline


class ComparisonScreen(FullScreen[Pair]):
    """Two runs side by side. With `goes`, Enter closes it, and its result is the selected pair."""

    AUTO_FOCUS = "#pairs RowList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "step(1)", "Step both sides forward"),
        Binding("S", "step(-1)", "Step both sides back"),
        Binding("n", "difference(1)", "The next difference"),
        Binding("N", "difference(-1)", "The previous difference"),
        Binding("<", f"step({-FAR})", "The start", key_display="<"),
        Binding(">", f"step({FAR})", "The end", key_display=">"),
        Binding("full_stop,comma", "switch_view", "Show the two states, or the differences", key_display="."),
        Binding("X", "ignore", "Ignore a name or a path, or stop ignoring it"),
        Binding("M", "match_by", "Choose the column that rows are matched by"),
        Binding("asterisk", "reveal", "Show the secrets, or mask them again", key_display="*"),
        Binding("tab", "app.focus_next", "Move to the next pane", key_display="Tab"),
    ]

    def __init__(
        self,
        left: Side,
        right: Side,
        masking: Masking,
        ignore: Collection[str] = (),
        *,
        goes: bool = False,
        title: str = "Compare",
        rules: Rules | None = None,
    ) -> None:
        super().__init__(title, [])
        self.left = left
        self.right = right
        self.masking = masking
        self._nouns = nouns_of(left.timeline)
        self.showing_states = False
        self.comparison: Comparison | None = None  # Once its steps are lined up.
        self.pairs = SelectionList()
        self._ignore = frozenset(ignore)
        self._rules = rules or Rules()
        self._goes = goes
        self._differs = bytearray()
        self._final: Sequence[comparing.Line] | None = None  # Once every pair has been compared.
        self._moved = False
        self._names = left.name, right.name  # Of the sides on show, which a job replaces when it is ready.
        self._heading = Line(self._draw_heading)
        self._box = Vertical(self._heading, self.pairs, id="pairs", classes="pane")
        self._trees = [StateTree(masking, id="left", classes="pane"), StateTree(masking, id="right", classes="pane")]
        self._states = Horizontal(*self._trees, id="states")
        self._paths = Reader(id="paths", classes="pane")
        self._explaining = Background(self, self._header.refresh, lambda error: self.say(error, "error"))
        self._explained: tuple[Pair, list[comparing.Line] | None] | None = None  # No lines until they are found.

    @property
    def busy(self) -> bool:
        return super().busy or bool(self._explaining.progress)

    def body(self) -> Iterable[Widget]:
        return self._box, self._states, self._paths

    def subject(self) -> tuple[Text, Text]:
        ignored = words.listing([key_name(key) for key in sorted(self._ignore)], 3)
        count = self._differs.count(1)
        step = self._nouns.step
        tally = Text(f"no {step} differs", "good")
        if count:
            tally = Text(words.plural(count, f"{step} differs", f"{step}s differ"), "changed")
        name = self.left.timeline.recording.spec(self.left.timeline[0].spec).name
        ignoring = f" · ignoring {ignored}" if ignored else ""
        return Text.assemble((printable(name), "title"), (ignoring, "dim")), tally

    def hints(self) -> list[Hint]:
        go = [Hint("enter", "Go there", "Enter")] if self._goes else []
        return [
            Hint("n", "Next difference"),
            *self.switch_hint(),
            Hint("X", "Ignore"),
            Hint("s", "Step"),
            Hint("S", "Back"),
            *go,
        ]

    def switch_hint(self) -> list[Hint]:
        if self.app.size.height >= _TALL:
            return []
        return [Hint(".", "Differences" if self.showing_states else "States")]

    def job(self, row: int | None = None) -> Job:
        for side in (self.left, self.right):
            yield from on_thread(SEARCHING, partial(self.masking.learn, side.timeline.recording))
        comparison = self.new_comparison()
        for done in comparison.prepare():
            yield f"Lining up the runs: {done:.0%}"
        self.show(comparison, row)
        yield from self.find_differences(comparison)

    def new_comparison(self) -> Comparison:
        return Comparison(self.left.timeline, self.right.timeline, self._ignore, self._rules, self.masking.view)

    def show(self, comparison: Comparison, row: int | None) -> None:
        """Draw sides that are lined up. With no row, the selection goes to the first difference once that is found."""
        self.comparison = comparison
        self._moved = row is not None
        self._names = self.left.name, self.right.name
        self._differs = bytearray()
        self._final = None
        self._explaining.stop()
        self._explained = None
        self.pairs.show(PairRows(comparison, self._differs))
        self.select(row or 0)

    def find_differences(self, comparison: Comparison) -> Job:
        """Fill in which pairs differ, and how the final states do."""
        differs = self._differs
        for index, pair in enumerate(comparison.pairs):
            if _is_large(comparison, pair):
                differences = flatten(comparison.changes(pair))
                progress = f"Comparing: {index / len(comparison.pairs):.0%}"
                differs.append((yield from on_thread(progress, partial(any, differences))))
                self.pairs.refresh()
            else:
                differs.append(comparison.differs(pair))
            if differs[index] and not self._moved:
                self._moved = True
                self.select(index)
            if index % 50 == 0:
                self.pairs.refresh()
                yield f"Comparing: {index / len(comparison.pairs):.0%}"
        self._final = yield from on_thread("Comparing the ends", partial(first_lines, comparison.final_changes()))
        self.pairs.refresh()
        self._draw(rewind=False)

    def select(self, row: int) -> None:
        self.pairs.select(row)
        self.say()
        self._draw()

    def on_mount(self) -> None:
        self._box.border_title = Text(f"{self._nouns.step.capitalize()}s")
        self._arrange()
        self.work(self.job())

    def on_resize(self) -> None:
        self._arrange()

    def on_row_list_moved(self, message: RowList.Moved) -> None:
        if message.rows is self.pairs:
            self.action_step(0)

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if isinstance(message.rows, StateTree):
            message.rows.action_fold()
        elif self.comparison and self._goes:
            self.finish(self.comparison.pairs[self.pairs.selected])

    def action_step(self, by: int) -> None:
        before = self.pairs.selected
        self._moved = True
        self.select(before + by)
        if by == 1 and self.pairs.selected == before:
            self.say(Phrase("No more is recorded, and nothing runs here. `S` steps back, and `Esc` closes."))

    def action_difference(self, direction: int) -> None:
        here = self.pairs.selected
        row = self._differs.find(1, here + 1) if direction > 0 else self._differs.rfind(1, 0, here)
        if row >= 0:
            self.select(row)
        elif self.busy:
            self.say("The comparison is still under way. Press it again in a moment.")
        else:
            self.say(
                Phrase("No later {} differs. `N` goes back.", self._nouns.step)
                if direction > 0
                else Phrase("No earlier {} differs. `n` goes on.", self._nouns.step)
            )

    def action_switch_view(self) -> None:
        self.showing_states = not self.showing_states
        self._arrange()

    def action_reveal(self) -> None:
        self.masking.is_revealed = not self.masking.is_revealed
        self.work(self.job(self.pairs.selected))

    def action_ignore(self) -> None:
        if not (comparison := self.comparison):
            return

        def read(text: str) -> Answer[frozenset[str]]:
            if not text:
                raise QueuetyError(f"Give a {self._nouns.key}'s name, or a path.")
            return Answer(self._ignore ^ {text}, f"{'Compare' if text in self._ignore else 'Ignore'} {text}")

        def answered(answer: Answer[frozenset[str]] | None) -> None:
            if answer:
                self._ignore = answer.value
                self.work(self.job())

        first = next(comparison.differences(comparison.pairs[self.pairs.selected]), None)
        names = [name for name in first.path if isinstance(name, str)] if first else [""]
        intro = "A name, at any depth, or a path such as meta.at. One that is ignored already is compared again."
        self.app.push_screen(Prompt("Ignore", intro, read, "Apply", names[-1]), answered)

    def action_match_by(self) -> None:
        def read(text: str) -> Answer[str | None]:
            return Answer(text or None, f"Match by {text}, where it is unique" if text else "Choose automatically")

        def answered(answer: Answer[str | None] | None) -> None:
            if answer:
                self._rules = replace(self._rules, key=answer.value)
                self.work(self.job())

        intro = "The column that tells records and table rows apart. With none, it is chosen for you."
        self.app.push_screen(Prompt("Match rows", intro, read, "Apply", str(self._rules.key or "")), answered)

    def _arrange(self) -> None:
        tall = self.app.size.height >= _TALL
        self._states.display = tall or self.showing_states
        self._paths.display = tall or not self.showing_states
        if self.focused and not all(
            node.display for node in self.focused.ancestors_with_self if isinstance(node, Widget)
        ):
            self.pairs.focus()
        self.offer(self.hints())
        self._draw()

    def _draw(self, *, rewind: bool = True) -> None:
        if not (comparison := self.comparison):
            for tree in self._trees:
                tree.can_focus = False
            return
        row = self.pairs.selected
        final = self._final
        pair = comparison.pairs[row]
        self._heading.refresh()
        if self._paths.display:
            self._paths.border_title = Text(printable(pair_title(comparison, pair)))
            lines = self._lines_of(comparison, pair)

            def write(page: Page) -> None:
                explain_pair(page, comparison, pair, lines, final)

            self._paths.write(write, rewind=rewind)
        if self._states.display:
            sides = zip("AB", self._trees, (comparison.left, comparison.right), comparison.frames_at(row), strict=True)
            for letter, tree, timeline, number in sides:
                record = timeline[number]
                tree.can_focus = True
                tree.shows_pruning = timeline.recording.pruning(record.pruning).is_on
                tree.display_state(timeline.at(number))
                when = f"after {line_name(timeline.recording, record)}" if number else "at the start"
                tree.border_title = Text(printable(f"{letter} {when}"))
                tree.border_subtitle = Text(words.size(record.size), "title")

    def _lines_of(self, comparison: Comparison, pair: Pair) -> list[comparing.Line] | None:
        """How the pair differs, or None while that is being worked out. The screen is drawn again once it is."""

        def found(lines: list[comparing.Line]) -> None:
            self._explained = (pair, lines)
            self._draw(rewind=False)

        if self._explained is None or self._explained[0] != pair:
            self._explained = (pair, None)
            self._explaining.run("Comparing", partial(first_lines, comparison.changes(pair)), found)
        return self._explained[1]

    def _draw_heading(self, width: int) -> Text:
        left, right = (
            Text.assemble((f" {letter} ", "badge.plain"), " ", (printable(name), "title"))
            for letter, name in zip("AB", self._names, strict=True)
        )
        return Text.assemble(fit(left, (width - 5) // 2 + 3), " ", right)


def _is_large(comparison: Comparison, pair: Pair) -> bool:
    """Whether large values may have to be compared to tell if the pair differs."""
    if pair.left is None or pair.right is None or comparison.ends_differ(pair):
        return False
    records = (comparison.left[pair.left], comparison.right[pair.right])
    return any(value.size > _LARGE_BYTES for record in records for value in record.written.values())
