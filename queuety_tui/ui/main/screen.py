"""The debugger's screen. It draws the debugger, and gives it time while it is busy."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.command import Provider
from textual.timer import Timer
from textual.widget import Widget

from queuety import QueuetyError
from queuety_tui.common.masking import SEARCHING
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import printable
from queuety_tui.common.wording import branch_name
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.prompts import FinishedWorkChanged, PlanNeeded, ProfileReady, RestartNeeded, SignalNeeded
from queuety_tui.ui.ask.commands import ask
from queuety_tui.ui.ask.pins import PinsPane
from queuety_tui.ui.chart import commands as chart
from queuety_tui.ui.detail.pane import Detail
from queuety_tui.ui.main.header import header
from queuety_tui.ui.main.keymap import BY_ID, BY_KEY, NEED_EVERY_KEY, ON_THE_STATE, SHOW_NO_VALUE, footer
from queuety_tui.ui.main.stage import Stage
from queuety_tui.ui.map.commands import go_to_stop
from queuety_tui.ui.reloading import restart
from queuety_tui.ui.reloading.commands import Reloader
from queuety_tui.ui.reloading.finished_work import ask_about_finished_work
from queuety_tui.ui.reloading.plan import ask_for_plan
from queuety_tui.ui.running import commands as running
from queuety_tui.ui.running import saved_runs
from queuety_tui.ui.state.commands import open_value
from queuety_tui.ui.state.pane import StateTree
from queuety_tui.ui.steps.pane import StepsList
from queuety_tui.ui.time.profile import show_profile
from queuety_tui.ui.widgets.background import listen
from queuety_tui.ui.widgets.line import Hint, KeyBar, Line
from queuety_tui.ui.widgets.row_list import RowList
from queuety_tui.ui.widgets.rows import sparkline
from queuety_tui.ui.widgets.view_bar import View, ViewBar
from queuety_tui.ui.workspace import Workspace

if TYPE_CHECKING:
    from queuety_tui.ui.chart.pane import ChartGlance

_WIDE = 130  # From this width on there is room for the lifetimes chart.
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
        self.steps = StepsList(debugger, id="steps", classes="pane")
        self.state = StateTree(id="state", classes="pane")
        self.detail = Detail(debugger, self.steps, self.state, self.go, id="detail", classes="pane")
        self._reloader: Reloader | None = None
        self._header = Line(classes="bar")
        self._views = ViewBar("State")
        self._pins = PinsPane(debugger, partial(ask, self))
        self._keys = KeyBar(classes="bar")
        self._timer: Timer | None = None
        self._following = debugger.program is None  # Whether another process may yet add frames.
        self._newest = debugger.recording.newest_branch()
        self._glance: ChartGlance | None = None
        self._drawn: tuple[object, ...] = ()

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._views
        yield self.stage
        yield self._pins
        yield self._keys

    @cached_property
    def stage(self) -> Stage:
        return Stage(self.debugger, self.steps, self.state, self.lower_panes(), partial(go_to_stop, self))

    @property
    def view(self) -> View:
        return self.stage.view

    @property
    def busy(self) -> bool:
        return self.debugger.busy or self.stage.busy

    def show_view(self, view: View) -> None:
        """The lifetimes chart has keys of its own, so it covers the screen. The other views are part of it."""
        if view == "Lifetimes":
            chart.show(self)
        elif view != self.view:
            self.stage.turn_to(view)
            self.set_focus(self.stage.main_pane)
            self.detail.explain("Step")

    def lower_panes(self) -> list[Widget]:
        return [self.detail]

    def on_mount(self) -> None:
        if program := self.debugger.program:
            listen(self, program.wakeup, self._tick)
            self.call_after_refresh(self._after_first_frame)
        self.steps.border_title = Text("Steps")
        self.debugger.finish_search()
        self.redraw()

    def on_unmount(self) -> None:
        self.debugger.questions.close()
        if self._reloader:
            self._reloader.stop()

    def _after_first_frame(self) -> None:
        self._reloader = Reloader(self)
        saved_runs.offer(self)

    def on_resize(self) -> None:
        wide = self.size.width >= _WIDE
        lower = self.query_one("#lower")
        self.stage.set_class(wide, "wide")
        if wide and self._glance is None and self.lower_panes() == [self.detail]:
            self._glance = chart.glance(self)
            lower.mount(self._glance)
        if self._glance:
            self.redraw()

    def action_command(self, key: str) -> None:
        """Obey the command that has this key or this id."""
        command = BY_KEY.get(key) or BY_ID[key]
        with self.acting() as debugger:
            had_notice = debugger.notices.latest is not None
            debugger.notices.clear()
            self._follow()  # With no owner to watch there is no timer, but a --resume may have come and gone.
            if command in ON_THE_STATE:
                self.show_view("State")
            if debugger.is_searching and command not in SHOW_NO_VALUE:
                debugger.finish_search()
                self.forget_drawing()
                self.redraw()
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
                restart.ask(self, needed)
            case PlanNeeded() as plan:
                ask_for_plan(self, plan)
            case SignalNeeded():
                running.ask_for_signal(self)
            case FinishedWorkChanged() as held:
                ask_about_finished_work(self, held)
            case ProfileReady(functions):
                show_profile(self, functions)

    def on_view_bar_chosen(self, message: ViewBar.Chosen) -> None:
        with self.acting():
            self.show_view(message.view)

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
                open_value(self)
        elif self.steps.row.what == "frame":
            self.go(self.steps.row.number)

    def redraw(self) -> None:
        debugger = self.debugger
        level = debugger.level
        try:
            if self._reloader:
                self._reloader.mark()
            self.stage.prepare()
            self.steps.display_steps()
            if debugger.is_searching:  # The values of the last frame that was drawn stay, under its title.
                self.forget_drawing()
                self.state.border_subtitle = Text(f"{SEARCHING}…", "running")
            elif level.is_ahead:
                self.forget_drawing()
                indexed = level.timeline.indexed / level.cursor
                self.state.border_subtitle = Text(f"Reading the frames: {indexed:.0%}", "running")
            else:
                self._draw_values()
            self._header.show(header(debugger))
            self._views.follow(self.view, level.cursor, level.last)
            self._keys.offer(self.hints())
        except QueuetyError as error:  # The recording is damaged here.
            debugger.playback.pause()
            debugger.notices.say(error, "error")
        self.detail.update()
        self._schedule()

    def _draw_values(self) -> None:
        level = self.debugger.level
        self.stage.follow()
        if (level, level.cursor, level.merged) != self._drawn:
            self._drawn = (level, level.cursor, level.merged)
            self.state.display_state(level.snapshot, merged=level.merged)
            self._label_state()
            self.detail.arrived()
        if self._glance and self._glance.display:
            self._glance.follow(level.analysis, level.cursor)
        self._pins.follow()

    def hints(self) -> list[Hint]:
        return footer(self.debugger, self.view)

    def show_tab(self, tab: str) -> None:
        self.detail.tab = tab

    def forget_drawing(self) -> None:
        """Make the next `redraw` a whole one."""
        self._drawn = ()

    def _label_state(self) -> None:
        level = self.debugger.level
        record = level.record
        when = f"State after {record.name}"
        if record.error:
            when += ", which failed"
        if record.is_start:
            when = "State: the payload" if record.is_payload else f"State: {record.name}"
        if self.debugger.navigation.slow_motion and level.has_two_beats():
            when = f"{record.name}: {'merged, not yet pruned' if level.merged else 'merged and pruned'}"
        self.state.border_title = Text(printable(when))
        bars = sparkline(level.timeline.sizes, level.cursor + 1, 24) if level.cursor else ""
        self.state.border_subtitle = Text.assemble("size ", (bars, "window")) if bars else None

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
