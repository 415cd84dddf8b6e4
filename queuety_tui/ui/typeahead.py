"""Keys that arrive in a burst, as they do over SSH, each meet the screen that the one before left.

Textual sends a key to whatever has the focus when it arrives. `/total⏎` typed ahead would
then reach the debugger before the Find dialog had opened, and be lost.
"""

import asyncio
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App

_PATIENCE_SECONDS = 0.25  # A widget that is closing never answers.


class TypeAhead:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._keys: asyncio.Queue[events.Key] = asyncio.Queue()
        self._released: events.Key | None = None

    def holds(self, event: events.Event) -> bool:
        """Whether this event is a key that must wait its turn. It is then posted again by `run`."""
        if isinstance(event, events.Key) and not event.is_forwarded and event is not self._released:
            self._keys.put_nowait(event)
            return True
        return False

    async def run(self) -> None:
        app = self._app
        while True:
            self._released = await self._keys.get()
            app.post_message(self._released)
            # A key goes from the app to the focused widget and back up, and what it posts does so again.
            await self._drain([app])
            for _ in range(2):
                await self._drain(list(app.focused.ancestors_with_self) if app.focused else [app.screen, app])

    async def _drain(self, nodes: list[Any]) -> None:
        for node in nodes:
            done = asyncio.Event()
            if node.call_later(done.set):
                with suppress(TimeoutError):
                    await asyncio.wait_for(done.wait(), None if node is self._app else _PATIENCE_SECONDS)
