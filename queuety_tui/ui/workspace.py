"""The panes that show the debugger. `ui.commands` acts on them, and `ui.main` adds the keys and the bars."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from rich.text import Text
from textual.app import SuspendNotSupported
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget

from queuety import QueuetyError
from queuety_tui.common import editor
from queuety_tui.common.text import printable
from queuety_tui.common.wording import line_name
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.notices import RestartNeeded, UserPrompt
from queuety_tui.ui.detail.pane import Detail
from queuety_tui.ui.map.trace import Stop
from queuety_tui.ui.stage import Stage
from queuety_tui.ui.state.pane import StateTree
from queuety_tui.ui.steps.pane import StepsList
from queuety_tui.ui.widgets.rows import sparkline
from queuety_tui.ui.widgets.view_bar import View


class Workspace(Screen[None]):
    """The Steps and State panes, the other views, and the lower pane. `session` is there if the debugger has a file."""

    class Prompted(Message):
        """The debugger has something to ask the user, or to show them."""

        def __init__(self, prompt: UserPrompt) -> None:
            super().__init__()
            self.prompt = prompt

    def __init__(self, debugger: Debugger, session: DebugSession | None) -> None:
        super().__init__()
        self.debugger = debugger
        self.masking = debugger.masking
        self.session = session
        self.sought = ""  # The text that was last looked for.
        self.steps = StepsList(debugger, id="steps", classes="pane")
        self.state = StateTree(self.masking, id="state", classes="pane")
        self.detail = Detail(
            debugger, self.steps, self.state, self.go, lambda: self.stage.has_preview, id="detail", classes="pane"
        )
        self._drawn: tuple[object, ...] = ()  # The position whose state is on show.

    # The panes

    @cached_property
    def stage(self) -> Stage:
        return Stage(self.debugger, self.steps, self.state, self.lower_panes(), self._go_to_stop)

    def lower_panes(self) -> list[Widget]:
        return [self.detail]

    @property
    def view(self) -> View:
        return self.stage.view

    def show_view(self, view: View) -> None:
        """Turn the upper part of the screen to the State, Map or Time view."""
        if view != self.view:
            self.stage.turn_to(view)
            self.set_focus(self.stage.main_pane)
            self.detail.explain("Step")

    @property
    def is_in_findings(self) -> bool:
        return self.detail.tab == "Findings" and self.detail.has_focus

    def leave_findings(self) -> None:
        """Undo what `f` did. Findings that were chosen as a tab, from another pane, stay on show."""
        if self.is_in_findings:
            self.detail.tab = "Step"
            self.set_focus(self.stage.main_pane)

    # Drawing

    def redraw(self) -> None:
        try:
            self.draw_frame()
        except QueuetyError as error:  # The recording is damaged here.
            self.debugger.playback.pause()
            self.debugger.notices.say(error, "error")
        self.detail.update()

    def forget_drawing(self) -> None:
        """Make the next `redraw` a whole one."""
        self._drawn = ()

    def draw_frame(self) -> None:
        """Draw the cursor's frame. Until its values are ready, those of the last frame stay, under its title."""
        level = self.debugger.level
        self.stage.prepare()
        self.steps.display_steps()
        if level.is_ahead:
            self.forget_drawing()
            indexed = level.timeline.indexed / level.cursor
            self.state.border_subtitle = Text(f"Reading the steps: {indexed:.0%}", "running")
        else:
            self.draw_values()

    def draw_values(self) -> None:
        level = self.debugger.level
        self.stage.follow()
        if (level, level.cursor, level.merged) != self._drawn:
            self._drawn = (level, level.cursor, level.merged)
            self.state.shows_pruning = self.debugger.shows_pruning
            self.state.display_state(level.snapshot, merged=level.merged)
            self._label_state()
            self.detail.arrived()

    def _label_state(self) -> None:
        level = self.debugger.level
        record = level.record
        what = self.debugger.nouns.state.capitalize()
        shows_pruning = self.debugger.shows_pruning
        when = f"{what} after {line_name(self.debugger.recording, record)}"
        if record.error:
            when += ", which failed"
        if record.is_start:
            when = f"{what}: {record.name}"
        if record.is_payload:
            when = "State: the payload" if shows_pruning else "State at the start"
        if self.debugger.navigation.slow_motion and level.prunes_after_merging():
            when = f"{record.name}: {'merged, not yet pruned' if level.merged else 'merged and pruned'}"
        self.state.border_title = Text(printable(when))
        bars = sparkline(level.timeline.sizes, level.cursor + 1, 24) if level.cursor and shows_pruning else ""
        self.state.border_subtitle = Text.assemble("size ", (bars, "window")) if bars else None

    # Acting

    @contextmanager
    def acting(self) -> Iterator[Debugger]:
        """Surround anything that changes the debugger. A refusal becomes a notice, and the screen follows."""
        version = self.masking.version
        try:
            yield self.debugger
            self._lend_terminal_if_wanted()
        except RestartNeeded as needed:
            self.debugger.playback.halt()
            self.debugger.notices.ask(needed)
        except QueuetyError as error:
            self.debugger.notices.say(error, "warning")
        if prompt := self.debugger.notices.take_prompt():
            self.post_message(self.Prompted(prompt))
        self.masking.learn(self.debugger.recording)
        if self.masking.version != version:
            self.forget_drawing()
        self.redraw()

    def go(self, number: int) -> None:
        with self.acting() as debugger:
            debugger.playback.go(number)

    def _go_to_stop(self, stop: Stop) -> None:
        """Show the state at a stop of a trace, with the key selected. The trace stays, for visiting the others."""
        self.go(stop.frame)
        with self.acting():
            self.show_view("State")
            self.state.go_to((stop.key,))
            self.set_focus(self.stage.trace)

    @contextmanager
    def terminal(self) -> Iterator[bool]:
        """Let go of the terminal for a while. False means that this app has none."""
        error: BaseException | None = None
        try:
            with self.app.suspend():
                try:
                    yield True
                except BaseException as raised:  # `suspend` does not resume after an exception.
                    error = raised
        except SuspendNotSupported:
            yield False
        if error:
            raise error

    def _lend_terminal_if_wanted(self) -> None:
        while (execution := self.debugger.link.execution) and execution.wants_terminal:
            with self.terminal() as possible:
                execution.lend_terminal(possible=possible)
            self.debugger.tick()

    def run_editor(self, command: list[str]) -> int:
        """Hand the terminal to the user's editor, and return its exit status."""
        with self.terminal() as possible:
            if not possible:
                raise QueuetyError("There is no terminal to hand to an editor here.")
            return editor.run(command)
