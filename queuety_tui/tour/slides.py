"""A picture of each frame of a recording, drawn by the debugger's own screen with no terminal."""

from __future__ import annotations

import asyncio
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult

from queuety import QueuetyError
from queuety.recording import Recording
from queuety_tui.session.debugger import Debugger
from queuety_tui.tour import svg
from queuety_tui.ui.app import QueuetyApp
from queuety_tui.ui.main.screen import DebuggerScreen
from queuety_tui.ui.state.preview import Preview
from queuety_tui.ui.widgets.line import KeyBar

_POLL_SECONDS = 0.02


class SlideScreen(DebuggerScreen):
    """Nobody can press a key on a slide, so it names none."""

    AUTO_FOCUS = ""

    def compose(self) -> ComposeResult:
        return (widget for widget in super().compose() if not isinstance(widget, KeyBar))

    def redraw(self) -> None:
        super().redraw()
        self.detail.border_title = Text("What happened")
        self.detail.border_subtitle = None
        for chart in self.query("#glance"):
            chart.border_title = Text("Lifetimes")

    @property
    def is_reading(self) -> bool:
        """Whether a pane shows its progress in place of a large value."""
        return self.query_one(Preview).busy or self.state.is_comparing


class Slides:
    """The slides of the newest branch. `written` counts them as they are made."""

    def __init__(self, recording: Recording, folder: Path, size: tuple[int, int]) -> None:
        self._debugger = Debugger(recording, attended=False)
        self._folder = folder
        self._size = size
        self.count = len(self._debugger.root.timeline)
        self.written = 0

    def write(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            # Refuse any old picture, since those left from a longer run would pass for the end of this one.
            if old := min(self._folder.glob("frame-*.svg"), default=None):
                raise QueuetyError(f"{old} already exists. Delete the old pictures, or choose another folder.")
            asyncio.run(self._draw())
        except OSError as error:
            raise QueuetyError(f"Cannot write to {self._folder}: {error.strerror}. Choose another folder.") from None

    async def _draw(self) -> None:
        debugger = self._debugger
        root = debugger.root
        root.catch_up(self.count)
        digits = max(3, len(str(self.count - 1)))
        app = QueuetyApp(lambda: SlideScreen(debugger))
        async with app.run_test(size=self._size) as pilot:
            screen = app.screen
            assert isinstance(screen, SlideScreen)
            await pilot.pause()
            for number in range(self.count):
                screen.go(number)
                await pilot.pause(0)
                while screen.is_reading:
                    await pilot.pause(_POLL_SECONDS)
                screen.query_one(Preview).border_subtitle = None
                if debugger.notices.latest:  # The recording is damaged here.
                    raise QueuetyError(str(debugger.notices.latest.phrase))
                picture = svg.capture(app).svg(f"{root.spec.name}: #{number} {root.record.name}")
                with (self._folder / f"frame-{number:0{digits}}.svg").open("x", encoding="utf-8") as file:
                    file.write(picture)
                self.written += 1
