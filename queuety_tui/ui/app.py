"""The Textual app: themes, and the first screen. Everything else belongs to a screen."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import PurePath
from typing import Any, ClassVar

from rich.text import Text
from rich.theme import Theme as Styles
from textual import events
from textual.app import App, SuspendNotSupported, SystemCommand
from textual.binding import Binding, BindingType
from textual.errors import NoWidget
from textual.screen import Screen
from textual.widget import Widget

from queuety import QueuetyError
from queuety.recording import state_folder
from queuety_tui.common import folders
from queuety_tui.common.text import printable_block
from queuety_tui.ui import theme
from queuety_tui.ui.widgets.line import masking_of

_PATIENCE_SECONDS = 0.25  # A widget that is closing never answers.
_IN_TURN = (events.Key, events.Paste, events.MouseDown, events.MouseUp)

# The keypad's own keys under the kitty protocol, and the ordinary keys that they stand for.
_KEYPAD = {
    "add": ("plus", "+"),
    "subtract": ("minus", "-"),
    "multiply": ("asterisk", "*"),
    "divide": ("slash", "/"),
    "decimal": ("full_stop", "."),
    "equal": ("equals_sign", "="),
}


class TypeAhead:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._held: asyncio.Queue[events.Event] = asyncio.Queue()
        self._released: events.Event | None = None

    def holds(self, event: events.Event) -> bool:
        """Whether this event is input that must wait its turn. It is then posted again by `run`."""
        if isinstance(event, _IN_TURN) and not event.is_forwarded and event is not self._released:
            self._held.put_nowait(event)
            return True
        return False

    async def run(self) -> None:
        app = self._app
        while True:
            self._released = await self._held.get()
            clicked = self._under_pointer(self._released)
            app.post_message(self._released)
            # An event goes from the app to its widget and back up, and what it posts does so again.
            await self._drain([app])
            for _ in range(2):
                widget = clicked or app.focused
                await self._drain(list(widget.ancestors_with_self) if widget else [app.screen, app])

    def _under_pointer(self, event: events.Event) -> Widget | None:
        if isinstance(event, events.MouseEvent):
            with suppress(NoWidget):
                return self._app.get_widget_at(event.screen_x, event.screen_y)[0]
        return None

    async def _drain(self, nodes: list[Any]) -> None:
        for node in nodes:
            done = asyncio.Event()
            if node.call_later(done.set):
                with suppress(TimeoutError):
                    await asyncio.wait_for(done.wait(), None if node is self._app else _PATIENCE_SECONDS)


class QueuetyApp(App[None]):
    TITLE = "queuety"
    # A stylesheet that came with a later screen would have Textual parse and apply them all again.
    CSS_PATH: ClassVar[list[str | PurePath]] = ["app.tcss", "dialogs/full.tcss"]
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "interrupt"), Binding("ctrl+z", "suspend_process")]

    def __init__(self, first: Callable[[], Screen[Any]]) -> None:
        colourless = bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=True if colourless else None)
        self._first = first
        self.terminated = False  # By SIGTERM.
        self._typeahead = TypeAhead(self)
        self.animation_level = "none"
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        chosen = theme.NO_COLOUR if colourless else os.environ.get("TEXTUAL_THEME") or _remembered_theme()
        self.theme = chosen if chosen in self.available_themes else theme.DARK.name
        self.console.push_theme(Styles(theme.styles(self.current_theme)))

    def get_default_screen(self) -> Screen[Any]:
        screen = self._first()
        if screen.css_path:  # Textual reads this for every screen but the first.
            self.stylesheet.read_all(screen.css_path)
            self.stylesheet.parse()
        return screen

    def on_mount(self) -> None:
        if not self.is_headless:
            self.run_worker(self._typeahead.run())
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._terminate)
            signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Inherited as ignored, it would outlive its terminal.

    def _terminate(self) -> None:
        self.terminated = True
        self.exit()

    def _fatal_error(self) -> None:
        """Textual's own report of a crash lists local variables, which hold the user's data and secrets."""
        error = sys.exception()
        is_expected = isinstance(error, QueuetyError)  # Such as that the recording is damaged.
        report = f"queuety: {error}" if is_expected else traceback.format_exc()
        self.panic(Text(printable_block(masking_of(self).text(report))))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and event.key in _KEYPAD:
            event.key, event.character = _KEYPAD[event.key]
        if self.is_headless or not self._typeahead.holds(event):
            await super().on_event(event)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Each screen offers its own commands to the palette."""
        return ()

    def action_interrupt(self) -> None:
        """Ctrl-C quits, but on the debugger's screen, where it interrupts a step."""
        if self.screen.is_modal:
            self.screen.dismiss()
        else:
            self.exit(return_code=130)

    def action_suspend_process(self) -> None:
        """Stop the whole job, as the terminal would. The shell goes on waiting if `make` above us is not stopped."""
        with suppress(SuspendNotSupported), self.suspend():
            # Textual's handler could run after this block has ended, and would then start the screen a second time.
            on_continue = signal.signal(signal.SIGCONT, signal.SIG_DFL)
            try:
                os.killpg(0, signal.SIGTSTP)
            finally:
                signal.signal(signal.SIGCONT, on_continue)

    def copy_to_clipboard(self, text: str) -> None:
        """Raises `QueuetyError` if it is known to have failed."""
        super().copy_to_clipboard(text)
        if os.environ.get("TMUX") and not self.is_headless:  # By default tmux drops what Textual has just sent.
            command = ["tmux", "load-buffer", "-w", "-"]
            try:
                subprocess.run(command, input=text.encode(errors="replace"), capture_output=True, check=True, timeout=2)
            except (OSError, subprocess.SubprocessError):
                raise QueuetyError("tmux may not have copied that. Run: tmux set -g set-clipboard on") from None

    def switch_theme(self) -> None:
        if self.no_color:
            raise QueuetyError("NO_COLOR is set, so there is only one theme.")
        chosen = theme.LIGHT if self.current_theme.dark else theme.DARK
        self.console.pop_theme()
        self.console.push_theme(Styles(theme.styles(chosen)))
        self.theme = chosen.name
        with suppress(OSError, QueuetyError):
            (folders.make(state_folder()) / "theme").write_text(chosen.name)


def _remembered_theme() -> str:
    try:
        return (state_folder() / "theme").read_text(errors="replace")
    except OSError:
        return ""
