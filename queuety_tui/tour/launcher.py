"""What the start screen and the tour's contents share: a list of things to open, and a preview of each."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.screen import Screen

import queuety
from queuety import QueuetyError
from queuety_tui.common.text import printable, printable_lines
from queuety_tui.launch.detection import makes_workflows
from queuety_tui.launch.options import Launch, is_code_file
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.app import QueuetyApp
from queuety_tui.ui.dialogs.dialog import Reading
from queuety_tui.ui.main.screen import DebuggerScreen
from queuety_tui.ui.widgets.line import Hint, KeyBar, Line, Paragraphs
from queuety_tui.ui.widgets.row_list import Reader, RowList
from queuety_tui.ui.widgets.rows import Items, Page, fit, spread

_ROOMY_ROWS = 36
_BANNER = [
    ("╭─╮ ╷ ╷ ╭─╮ ╷ ╷ ╭─╮ ╶┼╴ ╷ ╷", ""),
    ("│ │ │ │ ├─╯ │ │ ├─╯  │  │ │", "See what each step did to your data,"),
    ("╰─┤ ╰─╯ ╰─╴ ╰─╯ ╰─╴  ╰╴ ╰─┤", "and never wonder where a key went."),
    ("  ╵                     ╶─╯", ""),
]


class Choice(NamedTuple):
    name: str
    line: str
    preview: Callable[[Page], None]
    open: Callable[[], object]


class Section(NamedTuple):
    title: str
    choices: Sequence[Choice]
    if_empty: str = ""


class OpenedScreen(DebuggerScreen):
    """A debugger above a launcher. `resources` holds its worker and recording, which end with it."""

    def __init__(self, debugger: Debugger, resources: ExitStack) -> None:
        super().__init__(debugger)
        self._resources = resources

    def hints(self) -> list[Hint]:
        *hints, leave = super().hints()
        if self.debugger.navigation.depth == 0:
            hints.insert(3, Hint("escape", "Start screen", "Esc"))
        return [*hints, leave]

    def on_unmount(self) -> None:
        self._resources.close()


class Choices(RowList):
    """The selection passes over headings."""

    def __init__(self) -> None:
        super().__init__(id="choices")
        self._items: list[Choice | Text] = []
        self._choice_rows: list[int] = []
        self._name_width = 0

    @property
    def choice(self) -> Choice:
        choice = self._items[self.selected]
        assert isinstance(choice, Choice)
        return choice

    @property
    def number(self) -> int:
        """The index of the selected choice, not counting headings."""
        return self._choice_rows.index(self.selected) if self._choice_rows else 0

    def offer(self, sections: Sequence[Section], number: int, *, roomy: bool) -> None:
        self._items = []
        for title, choices, if_empty in sections:
            if not (choices or roomy):
                continue
            if self._items:
                self._items.append(Text())
            if title:
                self._items.append(Text.assemble("  ", (title, "title")))
            self._items += choices or [Text(f"  {if_empty}", "dim")]
        named = {row: item.name for row, item in enumerate(self._items) if isinstance(item, Choice)}
        self._choice_rows = list(named)
        self._name_width = min(30, max(Text(printable(name)).cell_len for name in named.values()))
        self.show(Items(range(len(self._items)), self._draw), self._choice_rows[min(number, len(named) - 1)])
        self.select(self.selected)

    def action_move(self, rows: int) -> None:
        self.select(self._choice_rows[max(0, min(self.number + rows, len(self._choice_rows) - 1))])
        self.moved()

    def on_click(self, event: events.Click) -> None:
        """One click previews, and another opens."""
        event.prevent_default()
        offset = event.get_content_offset(self)
        if offset and self.top + offset.y == self.selected:
            self.action_choose()
        elif offset and self.top + offset.y in self._choice_rows:
            self.selected = self.top + offset.y
            self.refresh()
            self.moved()

    def _draw(self, row: int, width: int) -> Text:
        item = self._items[row]
        if isinstance(item, Text):
            return item
        name = fit(Text(printable(item.name), "plain"), self._name_width)
        pointer = ("▶ " if row == self.selected else "  ", "cursor")
        return Text.assemble(pointer, name, "  ", (printable(item.line), "" if row == self.selected else "dim"))


class Launcher(Screen[None]):
    CSS_PATH = "launcher.tcss"
    AUTO_FOCUS = "#choices"
    VERTICAL_BREAKPOINTS = [(0, "-short"), (_ROOMY_ROWS, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", priority=True),
        Binding("escape", "back"),
        Binding("T", "theme"),
        Binding("q", "app.quit"),
        Binding("ctrl+p", "", priority=True),  # The palette would be empty.
    ]

    def __init__(self, title: str, aside: Text) -> None:
        super().__init__()
        self.choices = Choices()
        self._heading = Line(lambda width: spread(Text(f" {title}", "hotkey"), aside, width), classes="bar")
        self._preview = Reader(id="preview", classes="pane")
        self._keys = KeyBar(classes="bar")
        self._resources = ExitStack()
        self._opening = False

    def sections(self) -> list[Section]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self._heading
        yield Container(Paragraphs(_show_banner, id="banner"), self.choices, self._preview, id="launcher")
        yield self._keys

    def fill(self, number: int | None = None) -> None:
        number = self.choices.number if number is None else number
        self.choices.offer(self.sections(), number, roomy=self.app.size.height >= _ROOMY_ROWS)
        self.choices.styles.height = len(self.choices.rows)
        self.on_row_list_moved()
        self._offer_keys()

    def launch(self, launch: Launch, screen: Callable[[Debugger, ExitStack], OpenedScreen], source: str | None) -> None:
        """Open a debugger on a workflow file or recorded data, instead of any that is open. It leaves no file."""
        if not self._opening:
            self._opening = True
            self._offer_keys()
            self.run_worker(self._launch(launch, screen, source))

    def on_mount(self) -> None:
        self.fill()

    def on_resize(self) -> None:
        self.fill()

    def on_screen_resume(self) -> None:
        self.fill()

    def on_unmount(self) -> None:
        self._resources.close()

    def on_row_list_moved(self) -> None:
        self._preview.border_title = Text(printable(self.choices.choice.name))
        self._preview.write(self.choices.choice.preview, rewind=True)

    def on_row_list_chosen(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if self.is_active:
            self.choices.choice.open()

    def action_back(self) -> None:
        if self.is_active and len(self.app.screen_stack) > 1:
            self.dismiss()

    def action_theme(self) -> None:
        assert isinstance(self.app, QueuetyApp)
        if not self.app.no_color:
            self.app.switch_theme()

    def _offer_keys(self) -> None:
        hints = [Hint("enter", "Opening…" if self._opening else "Open", "Enter"), Hint("down", "Choose", "↑↓")]
        hints.append(Hint("tab", "Scroll the preview", "Tab"))
        if self.app.screen_stack[0] is not self:
            hints.append(Hint("escape", "Start screen", "Esc"))
        if not self.app.no_color:
            hints.append(Hint("T", "Theme"))
        self._keys.offer([*hints, Hint("q", "Quit")])

    async def _launch(
        self, launch: Launch, screen: Callable[[Debugger, ExitStack], OpenedScreen], source: str | None
    ) -> None:
        app = self.app
        origin = self.app.screen
        try:
            with ExitStack() as resources:
                debugger = await self._load(launch, source, resources)
                if app.screen is origin:  # Otherwise the user has moved on.
                    self._resources = resources.pop_all()
                    opened = screen(debugger, self._resources)
                    if origin is self:
                        app.push_screen(opened)
                    else:
                        app.switch_screen(opened)
        except QueuetyError as error:
            said = "\n".join(printable_lines(str(error)))
            app.push_screen(Reading("It cannot be opened", lambda page: page.say(said)))
        finally:
            self._opening = False
        self._offer_keys()

    async def _load(self, launch: Launch, source: str | None, resources: ExitStack) -> Debugger:
        if not is_code_file(str(launch.file)):
            recording = queuety.load(launch.file).recording
            resources.callback(recording.close)
            return Debugger(recording)
        launch = replace(launch, is_script=source is None and not makes_workflows(launch.file, None))
        session = DebugSession(launch, save=False, terminal=not self.app.is_headless, source=source)
        resources.callback(session.close)
        await asyncio.to_thread(session.program.wait_until_ready, lend=False)
        return session.debugger()


def _show_banner(page: Page) -> None:
    rows = [Text.assemble("  ", (letters, "cursor"), "    ", (saying, "dim")) for letters, saying in _BANNER]
    page.rows(len(rows), rows.__getitem__)
