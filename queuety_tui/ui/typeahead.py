"""Keys, pastes and clicks that arrive in a burst, as they do over SSH, each meet the screen that the one before left.

Textual sends a key to whatever has the focus when it arrives. `/total⏎` typed ahead would
then reach the debugger before the Find dialog had opened, and be lost.
"""

import asyncio
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App
from textual.errors import NoWidget
from textual.widget import Widget

_PATIENCE_SECONDS = 0.25  # A widget that is closing never answers.
_IN_TURN = (events.Key, events.Paste, events.MouseDown, events.MouseUp)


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
