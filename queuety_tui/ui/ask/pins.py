"""The pinned expressions, a row each, with their values at the frame on show."""

from __future__ import annotations

from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from queuety_tui.common.text import printable
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.ask.results import one_line
from queuety_tui.ui.widgets.background import listen
from queuety_tui.ui.widgets.line import to_strip
from queuety_tui.ui.widgets.rows import fit

_LONG_STEP_SECONDS = 0.5  # While quicker steps are running, the frames go by too fast to be read.


class PinsPane(Widget):
    """It takes no room while nothing is pinned. `edit` is given the expression that is clicked."""

    DEFAULT_CSS = "PinsPane { display: none; height: auto; padding: 0 1; }"

    def __init__(self, debugger: Debugger, edit: Callable[[str], None]) -> None:
        super().__init__(id="pins", classes="pane")
        self.border_title = Text("Pinned")
        self._debugger = debugger
        self._pins = debugger.questions.pins
        self._edit = edit
        self._count = 0

    def on_mount(self) -> None:
        listen(self, self._pins.wakeup, self.refresh)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y < len(self._pins.texts):
            self._edit(self._pins.texts[offset.y])

    def follow(self) -> None:
        if len(self._pins.texts) != self._count:
            self._count = len(self._pins.texts)
            self.display = self._count > 0
            self.styles.height = self._count + 2
        if self._count:
            execution = self._debugger.link.execution
            if not execution or execution.command.goal != "continue" or execution.seconds > _LONG_STEP_SECONDS:
                self._pins.follow(self._debugger.level.snapshot)
            self.refresh()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        return to_strip(self, self._row(self._pins.texts[y], width) if y < len(self._pins.texts) else Text(), width)

    def _row(self, text: str, width: int) -> Text:
        name_width = min(max(cell_len(printable(each)) for each in self._pins.texts), width // 2)
        level = self._debugger.level
        result, is_current = self._pins.latest(text, level.timeline, level.cursor)
        value = Text("…", "faint")
        if result:
            line = one_line(result, width - name_width - 4)
            if is_current:
                value = Text(line.plain, "dim") if result.reply.problem else line
            else:  # It is another frame's, and stays so that the row does not flicker.
                value = Text(f"{line.plain} …", "faint")
        return Text.assemble(fit(Text(printable(text), "key"), name_width), "  ", value)
