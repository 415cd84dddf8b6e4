"""Running a step again under the profiler, and the table of the user's hottest functions."""

from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from queuety import words
from queuety_tui.common.text import printable
from queuety_tui.common.wording import line_name
from queuety_tui.launch.protocol import HotFunction
from queuety_tui.ui.commands import running
from queuety_tui.ui.dialogs.dialog import Reading
from queuety_tui.ui.widgets.rows import Page, fit
from queuety_tui.ui.workspace import Workspace

_FIGURES = 28  # The cells of the three columns of numbers.
_OTHER_ROWS = 8  # The border, the heading, the note and the keys.


def profile(screen: Workspace) -> None:
    running.rerun(screen, profile=True)


def show_profile(screen: Workspace, functions: Sequence[HotFunction]) -> None:
    level = screen.debugger.level
    record = level.timeline[level.last]
    title = (
        f"Profile of {printable(line_name(screen.debugger.recording, record))[:40]}: {words.duration(record.duration)}"
    )
    screen.app.push_screen(_Profile(title, functions))


class _Profile(Reading):
    """It is no taller than its table needs."""

    def __init__(self, title: str, functions: Sequence[HotFunction]) -> None:
        super().__init__(title, lambda page: _write(page, functions))
        self._rows = len(functions) + _OTHER_ROWS

    def on_mount(self) -> None:
        self.query_one("#box").styles.max_height = self._rows


def _write(page: Page, functions: Sequence[HotFunction]) -> None:
    if not functions:
        page.say("The step called no function of your own files.")
        return
    bar = page.width // 6
    room = page.width - bar - _FIGURES - 1
    hottest = max(functions[0].own, 1e-9)

    def draw(index: int) -> Text:
        function = functions[index]
        style = "slow" if index == 0 else "window"
        name = printable(function.name.replace(".<locals>", ""))
        where = printable(f"  {Path(function.file).name}:{function.line}")
        return Text.assemble(
            fit(Text.assemble((name, "key"), (where, "dim")), room),
            (" " + ("━" * round(bar * function.own / hottest) or "╸").ljust(bar), style),
            f"{words.duration(function.own):>8}",
            (f"{words.duration(function.total):>9}{function.calls:>11,}", "dim"),
        )

    page.lines(["Function".ljust(room + bar + 1) + f"{'Own':>8}{'Total':>9}{'Calls':>11}"], "dim")
    page.rows(len(functions), draw)
    page.gap()
    page.say(
        "Own time includes the libraries that a function called, but not your other functions, nor an await. "
        "Profiling slows each call a little.",
        style="faint",
    )
