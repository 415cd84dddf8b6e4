"""The command palette: every command that applies now."""

from collections.abc import Awaitable, Callable
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from queuety_tui.ui.main.command import Command
from queuety_tui.ui.main.keymap import BY_ID
from queuety_tui.ui.workspace import Workspace


class Commands(Provider):
    async def discover(self) -> Hits:
        for command, run in self._applicable():
            yield DiscoveryHit(_row(command), run, command.label)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for command, run in self._applicable():
            if score := max(2 * matcher.match(command.label), float(query.casefold() in command.help.casefold())):
                yield Hit(score, _row(command), run, command.label)

    def _applicable(self) -> list[tuple[Command, Callable[[], Awaitable[None]]]]:
        screen = self.screen
        assert isinstance(screen, Workspace)
        offered = [command for command in BY_ID.values() if command.is_offered(screen.debugger)]
        return [(command, partial(self._run, command)) for command in offered if command.key != "ctrl+p"]

    async def _run(self, command: Command) -> None:
        await self.screen.run_action(f"command({command.id!r})")


def _row(command: Command) -> Content:
    return Content.assemble((f"{command.shown:<7}", "$primary bold"), f"{command.label:<16} ", (command.help, "dim"))
