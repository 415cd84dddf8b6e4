"""The debugger's screen. It adds the keys, bars and dialogs to the panes, and gives the debugger time while busy."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.command import Provider
from textual.timer import Timer

from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.common.wording import branch_name
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.notices import (
    FinishedWorkChanged,
    PlanNeeded,
    ProfileReady,
    RerunPlanned,
    RestartNeeded,
    SignalNeeded,
)
from queuety_tui.ui.ask.results import PinsPane
from queuety_tui.ui.commands import (
    running,
    runs,
    views,
)
from queuety_tui.ui.commands.findings import DataSearch, open_finding
from queuety_tui.ui.commands.reloading import Reloader
from queuety_tui.ui.commands.running import show_profile
from queuety_tui.ui.commands.state import ask, open_value
from queuety_tui.ui.detail.pane import Detail
from queuety_tui.ui.main.header import header
from queuety_tui.ui.main.keymap import BY_ID, BY_KEY, LEAVE_FINDINGS, NEED_EVERY_KEY, ON_THE_STATE, footer
from queuety_tui.ui.reloading import ask_about_finished_work, ask_for_plan, ask_to_restart
from queuety_tui.ui.widgets.background import listen
from queuety_tui.ui.widgets.line import Hint, KeyBar, Line
from queuety_tui.ui.widgets.row_list import RowList
from queuety_tui.ui.widgets.view_bar import ViewBar
from queuety_tui.ui.workspace import Workspace

if TYPE_CHECKING:
    from queuety_tui.ui.chart.pane import ChartGlance

_WIDE = 130  # From this width on there is room for the lifetimes chart, or a preview, beside the lower pane.
_FRAME_SECONDS = 1 / 20
_FOLLOW_SECONDS = 0.2


def _palette() -> type[Provider]:
    from queuety_tui.ui.main.palette import Commands  # Textual's palette is slow to import.

    return Commands


class DebuggerScreen(Workspace):
    AUTO_FOCUS = "#state"
    COMMANDS: ClassVar[set[type[Provider] | Callable[[], type[Provider]]]] = {_palette}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("comma" if key == "," else key, f"command({key!r})", command.label, tooltip=command.help, id=command.id)
        for key, command in BY_KEY.items()
    ]

    def __init__(self, debugger: Debugger, session: DebugSession | None = None) -> None:
        super().__init__(debugger, session)
        self._reloader: Reloader | None = None
        self._header = Line(classes="bar")
        self._views = ViewBar("State")
        self._pins = PinsPane(debugger, partial(ask, self))
        self._keys = KeyBar(classes="bar")
        self.data_search = DataSearch(self)
        self._timer: Timer | None = None
        self._following = debugger.program is None  # Whether another process may yet add frames.
        self._newest = debugger.recording.newest_branch()
        self._glance: ChartGlance | None = None

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._views
        yield self.stage
        yield self._pins
        yield self._keys

    @property
    def busy(self) -> bool:
        return self.debugger.busy or self.stage.busy

    def on_mount(self) -> None:
        if program := self.debugger.program:
            listen(self, program.wakeup, self._tick)
            self.call_after_refresh(self._after_first_frame)
        self.masking.learn(self.debugger.recording)
        self.redraw()

    def on_unmount(self) -> None:
        self.debugger.questions.close()
        self.data_search.stop()
        if self._reloader:
            self._reloader.stop()

    def _after_first_frame(self) -> None:
        self._reloader = Reloader(self)
        runs.offer(self)

    def on_resize(self) -> None:
        self.stage.set_class(self.size.width >= _WIDE, "wide")
        self.stage.fit_previews()
        if self.stage.has_class("wide"):
            self.redraw()

    def action_command(self, key: str) -> None:
        """Obey the command that has this key or this id."""
        command = BY_KEY.get(key) or BY_ID[key]
        with self.acting() as debugger:
            had_notice = debugger.notices.latest is not None
            debugger.notices.clear()
            self._follow()  # With no owner to watch there is no timer, but a --resume may have come and gone.
            if not command.suits(debugger):
                raise Refusal("{} is for workflows, and this is a script. `?` lists the keys.", command.label)
            if command in ON_THE_STATE:
                self.show_view("State")
            if command in LEAVE_FINDINGS:
                self.leave_findings()
            if command in NEED_EVERY_KEY:
                self._finish_indexing()
            if not (had_notice and command.key == "escape"):
                command.run(self)

    def _finish_indexing(self) -> None:
        """Draw the cursor's frame now, however far it is, so that a command does not act on an earlier state."""
        if self.debugger.level.is_ahead:
            self.debugger.level.index_to_cursor()
            self.redraw()

    def on_workspace_prompted(self, message: Workspace.Prompted) -> None:
        match message.prompt:
            case RestartNeeded() as needed:
                ask_to_restart(self, needed)
            case PlanNeeded() | RerunPlanned() as plan:
                ask_for_plan(self, plan)
            case SignalNeeded():
                running.ask_for_signal(self)
            case FinishedWorkChanged() as held:
                ask_about_finished_work(self, held)
            case ProfileReady(functions):
                show_profile(self, functions)

    def on_detail_finding_chosen(self, message: Detail.FindingChosen) -> None:
        open_finding(self, message.finding)

    def on_view_bar_chosen(self, message: ViewBar.Chosen) -> None:
        with self.acting():
            views.show(self, message.view)

    def on_view_bar_sought(self, message: ViewBar.Sought) -> None:
        self.go(message.frame)

    def on_row_list_moved(self, message: RowList.Moved) -> None:
        if message.rows not in (self.detail, self.stage.trace):
            self.debugger.notices.clear()
            self.detail.explain("Key" if message.rows is self.state else "Step")
            self.redraw()

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if message.rows is self.state:
            with self.acting():
                self._finish_indexing()
                open_value(self, self.action_command)
        elif self.steps.row.what == "frame":
            self.go(self.steps.row.number)
        elif self.steps.row.what == "part" and self.debugger.navigation.is_script:
            row = self.steps.row
            with self.acting():
                self.detail.links.open(self.steps.view.contents(row.number).parts[row.index])
        elif self.steps.row.what == "line":
            self.steps.action_fold()

    def redraw(self) -> None:
        super().redraw()
        self.data_search.follow()
        self._schedule()

    def draw_frame(self) -> None:
        debugger = self.debugger
        if self._reloader:
            self._reloader.mark()
        super().draw_frame()
        self._header.show(header(debugger))
        self._views.follow(self.view, debugger.level.cursor, debugger.level.last)
        self._keys.offer(self.hints())

    def draw_values(self) -> None:
        super().draw_values()
        has_chart = self.stage.has_class("wide", "pruning") and self.lower_panes() == [self.detail]
        if has_chart and self._glance is None:
            self._glance = views.glance(self)
            self.query_one("#lower").mount(self._glance)
        if self._glance and has_chart:
            self._glance.follow(self.debugger.level.analysis, self.debugger.level.cursor)
        self._pins.follow()

    def hints(self) -> list[Hint]:
        return footer(self.debugger, self.view)

    def _schedule(self) -> None:
        """A paused debugger has no timer, and so uses no CPU."""
        debugger = self.debugger
        if self._timer is None and (self.busy or self._following):
            delay = _FRAME_SECONDS if self.busy else _FOLLOW_SECONDS
            if self.busy and not (debugger.link.execution or debugger.playback.playing):
                delay = 0.001  # Work of our own, in slices between which keys are heard.
            self._timer = self.set_timer(delay, self._on_time)

    def _on_time(self) -> None:
        self._timer = None
        self._tick()

    def _tick(self) -> None:
        with self.acting() as debugger:
            self._follow()
            debugger.tick()

    def _follow(self) -> None:
        debugger = self.debugger
        if debugger.program is None and debugger.recording.path:
            self._following = debugger.written_elsewhere()  # Asked first, so a writer's last frames are seen.
            debugger.navigation.follow()
            if (newest := debugger.recording.newest_branch()) != self._newest:
                self._newest = newest
                debugger.notices.say(Phrase("The run has gone on in {}. `B` lists the branches.", branch_name(newest)))
