"""The lifetimes chart, with the selected cell explained and the largest keys."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widget import Widget

from queuety import QueuetyError, words
from queuety.pruning import describe_pruning
from queuety.records import LiveKey, PrunedKey
from queuety_tui.common.jobs import Job
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import key_name, printable
from queuety_tui.common.wording import line_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.chart.layout import Subject, first_event_from
from queuety_tui.ui.chart.pane import ChartExplorer, ChartView
from queuety_tui.ui.dialogs.dialog import Answer, Prompt
from queuety_tui.ui.dialogs.full import FullScreen, run_title
from queuety_tui.ui.widgets.line import Hint, Paragraphs
from queuety_tui.ui.widgets.rows import Page, fit, sparkline
from queuety_tui.ui.widgets.view_bar import View, ViewBar, view_after

_DID = {
    "payload": "was there at the start",
    "earlier": "was there when the export's events begin",
    "written": "was written",
    "changed": "was changed",
    "rewritten": "was written again, with the same value",
    "edited": "was set by hand",
    "restored": "was restored by a new setting",
    "read": "was read",
    "pruned": "was pruned",
    "deleted": "was deleted",
    "missed": "was read after it was pruned",
}
_APPENDED = {"written": "was appended to", "changed": "was appended to"}

_FOLLOW_SECONDS = 0.2
_HINTS = [
    Hint("right", "Move", "←↑↓→"),
    Hint("enter", "Go there", "Enter"),
    Hint("s", "Step"),
    Hint("z", "Zoom"),
    Hint("]", "Next event"),
    Hint("/", "Find"),
    Hint("L", "Page right"),
    Hint("<", "Start"),
    Hint(">", "End"),
]


def explain_cell(page: Page, subject: Subject, row: int, frame: int) -> None:
    if not subject.key_count:
        page.say(
            Phrase("There are no {}s yet. `Esc` goes back, and `s` runs a {}.", subject.nouns.key, subject.nouns.step)
        )
        return
    key = subject.key(row)
    story = subject.story(key)
    index = first_event_from(story, frame)
    happened = [event.what for event in story[index : first_event_from(story, frame + 1)]]
    record = subject.timeline[frame]
    did = _DID | _APPENDED if key in (record.details.appended or ()) else _DID
    said = words.listing([did[what] for what in happened]).replace(" and was ", ", then ")
    if found := subject.timeline.find(key, frame):
        said = _with_value(said, found, frame)
    elif said:
        said += "."
    elif index:
        said = "has been deleted."
    else:
        said = f"is not there until {story[0].step} (#{story[0].frame})."
    page.say((key_name(key)[:60], "key"), " ", (printable(said), "error" if "missed" in happened else ""))
    size = subject.sizes[frame]
    unpruned = subject.unpruned_sizes[frame]
    against = f", against {words.size(unpruned)} unpruned" if unpruned > size else ""
    page.say(f"In all: {words.size(size)}{against}.", style="dim")
    _explain_memory(page, subject, frame)


def _explain_memory(page: Page, subject: Subject, frame: int) -> None:
    """Give the process's real memory after this frame, and bars for it over the whole run."""
    if frame < len(subject.memory) and subject.memory[frame]:
        said = f"The process held {words.size(subject.memory[frame])}. "
        bars = sparkline(subject.memory, subject.length, max(1, min(32, page.width - 30)))
        page.say((said, "dim"), (bars, "window"))


def _with_value(happened: str, found: LiveKey | PrunedKey, frame: int) -> str:
    """Add, to the words for what happened to a key at a frame, what it holds or where it went."""
    if isinstance(found, LiveKey):
        writer = f", from {found.step} (#{found.frame})" if 0 < found.frame < frame else ""
        return f"{happened or 'is alive'}. It holds {words.size(found.value.size)}{writer}."
    if found.frame < frame:
        return f"{happened or 'is gone'}. It was pruned after {found.step} (#{found.frame})."
    return f"{happened}. It held {words.size(found.live_key.value.size)}."


def list_largest(page: Page, largest: Sequence[tuple[str, int]]) -> None:
    name_width = max((cell_len(key_name(key)[:200]) for key, _ in largest), default=0)
    bar = max(1, (page.width - 8) // 3, page.width - 9 - name_width)

    def draw(index: int) -> Text:
        key, size = largest[index]
        filled = "━" * max(1, round(bar * size / largest[0][1]))
        name = fit(Text(key_name(key)[:200]), page.width - bar - 8)
        return Text.assemble(name, " ", (filled.ljust(bar), "window"), (words.size(size).rjust(7), "dim"))

    page.rows(len(largest), draw)


class ChartScreen(FullScreen[ChartView.Chosen | View]):
    """It closes with the cell to go to, or the view to turn to."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("/", "find", "Find a row by its name", key_display="/"),
        Binding("z", "fit", "Fit the whole run, or zoom in again"),
        Binding("v", "next_view", "The next view"),
    ]

    def __init__(self, debugger: Debugger, key: str | None) -> None:
        super().__init__("Lifetimes", _HINTS)
        self._debugger = debugger
        self._key = key
        self._view = ChartExplorer(id="chart")
        self._views = ViewBar("Lifetimes")
        self._cell = Paragraphs(id="cell").add_class("pane")
        self._largest = Paragraphs(id="largest").add_class("pane")

    def body(self) -> Iterable[Widget]:
        return self._views, self._view, Horizontal(self._cell, self._largest, id="notes")

    def subject(self) -> tuple[Text, Text]:
        pruning = self._debugger.recording.pruning(self._debugger.level.record.pruning)
        return run_title(self._debugger), Text(
            printable(describe_pruning(pruning)) if self._debugger.shows_pruning else "", "dim"
        )

    def on_mount(self) -> None:
        self._largest.border_title = Text(f"Largest {self._debugger.nouns.key}s")
        self._follow()

    def on_chart_explorer_moved(self) -> None:
        self._explain()

    def on_chart_view_chosen(self, message: ChartView.Chosen) -> None:
        self.finish(message)

    def on_view_bar_chosen(self, message: ViewBar.Chosen) -> None:
        if message.view != "Lifetimes":
            self.finish(message.view)

    def on_view_bar_sought(self, message: ViewBar.Sought) -> None:
        if chart := self._view.chart:
            self._view.action_step(message.frame - chart.frame)

    def action_next_view(self) -> None:
        self.finish(view_after("Lifetimes", 1))

    def action_fit(self) -> None:
        self._view.switch_zoom()

    def action_find(self) -> None:
        if not (chart := self._view.chart):
            return

        def read(text: str) -> Answer[int]:
            keys = chart.subject.timeline.order[: chart.subject.key_count]
            alike = (key for key in keys if text.casefold() in key.casefold())
            found = text if text in keys else next(alike, None)
            if found is None:
                raise QueuetyError(f"No {chart.subject.nouns.key} has that in its name.")
            return Answer(keys.index(found), key_name(found))

        def answered(answer: Answer[int] | None) -> None:
            if answer:
                self._view.select(answer.value, chart.frame)

        self.app.push_screen(Prompt(f"Find a {chart.subject.nouns.key}", "Part of its name:", read, "Find"), answered)

    def _follow(self) -> None:
        """The run goes on beneath, and the chart grows with it."""
        if not self.busy:
            self.work(self._draw())

    def _draw(self) -> Job:
        debugger = self._debugger
        old = self._view.chart
        yield from debugger.navigation.analyse()
        level = debugger.level
        subject = Subject.recorded(level.analysis)
        if old is None or old.subject.timeline is not level.timeline:
            row = None if self._key is None else level.timeline.rank.get(self._key)
            self._view.show(subject, level.cursor, row)
        else:
            was_at_end = old.frame == old.subject.length - 1
            self._view.show(subject, level.last if was_at_end and level.last > old.frame else None)
        nouns = subject.nouns
        largest = level.analysis.largest_keys
        self._largest.show(lambda page: list_largest(page, largest))
        self._view.border_title = Text(
            f"{words.plural(subject.key_count, nouns.key)} over {words.plural(subject.length - 1, nouns.step)}"
        )
        self._explain()
        if debugger.busy or debugger.written_elsewhere():
            self.set_timer(_FOLLOW_SECONDS, self._follow)
        elif level.last == 0 and debugger.program:
            self.say(Phrase("No {} has run yet. `Esc` goes back, and `c` runs the {}.", nouns.step, nouns.run), "dim")

    def _explain(self) -> None:
        if chart := self._view.chart:
            self._views.follow("Lifetimes", chart.frame, chart.subject.length - 1)
            name = line_name(self._debugger.recording, chart.subject.timeline[chart.frame])
            self._cell.border_title = Text(printable(f"At {name} (#{chart.frame})"))
            self._cell.show(lambda page: explain_cell(page, chart.subject, chart.row, chart.frame))
