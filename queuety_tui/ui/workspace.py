"""The debugger's screen as a feature's commands see it. `ui.main` puts the features together on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from textual.app import SuspendNotSupported
from textual.message import Message
from textual.screen import Screen

from queuety import QueuetyError
from queuety_tui.common import editor
from queuety_tui.common.masking import MASKING
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.prompts import RestartNeeded, UserPrompt
from queuety_tui.ui.widgets.view_bar import View


class Workspace(Screen[None]):
    """A command finds a pane by its class, with `query_one`. `session` is there if the debugger has a file."""

    class Prompted(Message):
        """The debugger has something to ask the user, or to show them."""

        def __init__(self, prompt: UserPrompt) -> None:
            super().__init__()
            self.prompt = prompt

    def __init__(self, debugger: Debugger, session: DebugSession | None) -> None:
        super().__init__()
        self.debugger = debugger
        self.session = session
        self.sought = ""  # The text that was last looked for.

    def redraw(self) -> None:
        raise NotImplementedError

    def forget_drawing(self) -> None:
        """Make the next `redraw` a whole one."""
        raise NotImplementedError

    @property
    def view(self) -> View:
        raise NotImplementedError

    def show_view(self, view: View) -> None:
        raise NotImplementedError

    def show_tab(self, tab: str) -> None:
        """Turn the lower pane to a tab."""
        raise NotImplementedError

    def action_command(self, key: str) -> None:
        """Run the command that a key is bound to."""
        raise NotImplementedError

    @contextmanager
    def acting(self) -> Iterator[Debugger]:
        """Surround anything that changes the debugger. A refusal becomes a notice, and the screen follows."""
        masking = MASKING.version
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
        self.debugger.find_secrets()
        if MASKING.version != masking:
            self.forget_drawing()
        self.redraw()

    def go(self, number: int) -> None:
        with self.acting() as debugger:
            debugger.playback.go(number)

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
