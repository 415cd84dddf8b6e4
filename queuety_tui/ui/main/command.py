"""One thing that the debugger's screen can do."""

from collections.abc import Callable
from typing import NamedTuple

from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.workspace import Workspace

_SHOWN_KEYS = {"escape": "Esc", "ctrl+c": "Ctrl-C", "ctrl+p": "Ctrl-P", "tab": "Tab"}


def _always(debugger: Debugger) -> bool:
    return True


class Command(NamedTuple):
    key: str | None  # As it is typed, or Textual's name for it. A command with no key is found in the palette.
    run: Callable[[Workspace], None]  # It may raise `QueuetyError`, to say why it cannot be obeyed.
    label: str  # A word or two, for the footer and the palette.
    help: str
    applies: Callable[[Debugger], bool] = _always  # Whether the footer and the palette offer it now.
    for_scripts: bool = True

    def suits(self, debugger: Debugger) -> bool:
        """Whether it means anything for this kind of run."""
        return self.for_scripts or not debugger.navigation.is_script

    def is_offered(self, debugger: Debugger) -> bool:
        return self.suits(debugger) and self.applies(debugger)

    @property
    def id(self) -> str:
        return f"{self.run.__module__}.{self.run.__name__}"

    @property
    def shown(self) -> str:
        return _SHOWN_KEYS.get(self.key, self.key) if self.key else ""

    def hint(self, label: str = "") -> Hint:
        assert self.key
        return Hint(self.key, label or self.label, self.shown)
