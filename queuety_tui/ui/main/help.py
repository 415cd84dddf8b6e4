"""The help: first the keys of a usual session, then every key and mark, in as many columns as fit."""

from collections.abc import Mapping, Sequence

from rich.text import Text
from textual.binding import Binding

from queuety_tui.ui.dialogs.dialog import Reading
from queuety_tui.ui.main.command import Command
from queuety_tui.ui.state.pane import StateTree
from queuety_tui.ui.widgets.row_list import RowList
from queuety_tui.ui.widgets.rows import Page, fit
from queuety_tui.ui.workspace import Workspace

Entry = tuple[str, str, str]  # A key or a mark, its style, and its meaning.

_COLUMN = 50  # The least width of a column.
_INDENT = 9
_FIRST = [
    ("s S", "Step forward, or back. Going back never runs code"),
    ("c", "Continue to a breakpoint or a problem"),
    ("Enter", "Look at the selected value in full"),
    ("!", "Ask a question about the values, in Python"),
    ("e", "Edit the selected value, on a new branch"),
    ("r R", "Re-run this step, or from the code that you changed"),
    ("B", "Compare the new branch with the old one"),
    ("Tab", "Move to the next pane"),
    ("Ctrl-P", "Search all the commands, even those with no key"),
    ("q", "Quit"),
]
_MARKS = [
    ("+", "added", "A key that this step added"),
    ("~", "changed", "A key that it changed"),
    ("-", "pruned", "A key that was pruned after it; its last value still unfolds"),
    ("▶", "cursor", "The step whose state is on show"),
    ("┃", "window", "The window: the steps whose outputs are kept"),
    ("●", "error", "A breakpoint"),
    ("!", "error", "A finding"),
    ("✗", "error", "A failure"),
    ("↻", "accent", "A loop went round again, after this many passes"),
    ("↳", "accent", "A sub-workflow"),
    ("×", "warning", "This many attempts"),
    ("*", "changed", "The step's code has changed since it ran"),
    ("?", "dim", "Inferred, since the export does not say"),
    ("◆ ◇", "window", "On the map, a step that has run, and one that has not"),
    ("»", "string", "A step that the traced value passed through"),
]
_SCRIPT_MARKS = [
    ("▶", "cursor", "The line that has just run, whose variables are on show"),
    ("→", "cursor", "The next line"),
    ("+", "added", "A variable that this line set for the first time"),
    ("~", "changed", "A variable that it changed"),
    ("-", "pruned", "A variable that it deleted"),
    ("│", "dim", "What it printed"),
    ("↳", "accent", "It called a function that i steps into"),
    ("↻", "accent", "A loop's passes; with a +, more ran than were recorded"),
    ("▸", "dim", "Folded lines, which Space unfolds"),
    *(entry for entry in _MARKS if entry[0] in "●!✗*»"),
]


def show_help(screen: Workspace, groups: Mapping[str, Sequence[Command]]) -> None:
    sections = {
        title: [(each.shown, "hotkey", each.help) for each in commands if each.key and each.suits(screen.debugger)]
        for title, commands in groups.items()
    }
    sections["With no key: press Ctrl-P, and type the name"] = [
        ("", "", f"{each.label}: {each.help[0].lower()}{each.help[1:]}")
        for commands in groups.values()
        for each in commands
        if not each.key and each.suits(screen.debugger)
    ]
    sections["In a pane"] = [
        (each.key_display or each.key, "hotkey", each.description)
        for each in (*RowList.BINDINGS, *StateTree.BINDINGS)
        if isinstance(each, Binding) and each.description
    ]
    sections["Marks"] = _SCRIPT_MARKS if screen.debugger.navigation.is_script else _MARKS
    screen.app.push_screen(Reading("Help", lambda page: _write(page, sections)).add_class("widest"))


def _write(page: Page, sections: Mapping[str, Sequence[Entry]]) -> None:
    count = max(1, page.width // _COLUMN)
    width = page.width // count
    page.say("Step, look, ask, edit, re-run, compare", style="title")
    page.gap()
    _columns(page, [_entry((key, "hotkey", meaning), width) for key, meaning in _FIRST], count, width)
    page.gap()
    page.say("── Every key ".ljust(page.width, "─"), style="faint")
    page.gap()
    blocks = [
        [Text(title, "title"), *(line for entry in entries for line in _entry(entry, width)), Text()]
        for title, entries in sections.items()
        if entries
    ]
    _columns(page, blocks, count, width)


def _entry(entry: Entry, width: int) -> list[Text]:
    """Its meaning wraps under itself."""
    mark, style, meaning = entry
    wrapped = Page(width - _INDENT - 1)
    wrapped.say(meaning)
    return [
        Text.assemble((f"{mark if row == 0 else '':>{_INDENT - 2}}  ", style), wrapped.draw(row, width))
        for row in range(len(wrapped))
    ]


def _columns(page: Page, blocks: Sequence[list[Text]], count: int, width: int) -> None:
    """Fill the columns in turn to about the same height, without splitting a block."""
    share = sum(map(len, blocks)) / count
    columns: list[list[Text]] = [[] for _ in range(count)]
    done = 0
    for block in blocks:
        columns[min(count - 1, int((done + len(block) / 2) / share))].extend(block)
        done += len(block)

    def draw(row: int) -> Text:
        return Text().join(fit(column[row] if row < len(column) else Text(), width) for column in columns)

    page.rows(max(map(len, columns)), draw)
