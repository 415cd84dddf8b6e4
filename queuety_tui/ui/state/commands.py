"""The selected value: in full, on the clipboard, or in a file."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

from textual.binding import Binding, BindingType

from queuety import QueuetyError, values, words
from queuety.values import format_path
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.common.text import printable_json, printable_lines
from queuety_tui.ui.dialogs.dialog import Reading
from queuety_tui.ui.dialogs.prompt import Answer, Prompt
from queuety_tui.ui.state.listing import Group, data_path
from queuety_tui.ui.state.pane import state_pane
from queuety_tui.ui.viewer.exporting import as_text, pretty
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.widgets.rows import Page, hard_wrap
from queuety_tui.ui.workspace import Workspace

_CLIPBOARD_BYTES = 1_000_000  # Terminals drop or choke on more.


def selected_value(screen: Workspace) -> tuple[values.Path, Any]:
    """The selected row's path and value. The value is shared, and must not be changed."""
    node = state_pane(screen).node
    if isinstance(node.path[-1], Group):
        raise Refusal("Select a key first. `Space` unfolds this group.")
    return data_path(node.path), state_pane(screen).view.value(node)


def open_value(screen: Workspace) -> None:
    if isinstance(state_pane(screen).node.path[-1], Group):
        state_pane(screen).action_fold()
    else:
        screen.app.push_screen(_FullValue(screen))


def copy_value(screen: Workspace) -> None:
    path, value = selected_value(screen)
    text = as_text(value)
    if len(text) > _CLIPBOARD_BYTES:
        raise Refusal("{} is too much for a terminal's clipboard. `W` writes it to a file.", words.size(len(text)))
    screen.app.copy_to_clipboard(text)
    screen.debugger.notices.say(
        Phrase("Copied {}. If your terminal has no clipboard, `W` writes it to a file.", format_path(path)), "good"
    )


def copy_path(screen: Workspace) -> None:
    path, _ = selected_value(screen)
    tree = state_pane(screen).view
    code = f"state[{path[0]!r}]"
    holder: Any = (
        tree.reserved[str(path[0])]
        if tree.group_of(path[0]) is Group.RESERVED
        else tree.value(tree.key_node(str(path[0])))
    )
    for name in path[1:]:
        code += _python_accessor(holder, name)
        inside: Any = values.members(holder)
        holder = None
        with suppress(LookupError, TypeError):  # The row may be of a member that this step removed.
            holder = inside[name]
    screen.app.copy_to_clipboard(code)
    screen.debugger.notices.say(f"Copied {code}", "good")


def _python_accessor(holder: Any, name: values.Name) -> str:
    if isinstance(name, values.Label):
        return f"[{name.text}]"
    if isinstance(holder, values.Column):
        return f".iloc[{name}]"
    is_object = isinstance(holder, values.Opaque | SimpleNamespace) and not isinstance(holder, values.Table)
    return f".{name}" if is_object and isinstance(name, str) and name.isidentifier() else f"[{name!r}]"


def save(screen: Workspace) -> None:
    path, value = selected_value(screen)

    def read(text: str) -> Answer[Path]:
        file = Path(os.path.expanduser(text.strip()))
        if os.path.lexists(file):
            raise QueuetyError("That exists already. Choose another name.")
        return Answer(file, str(file.absolute()))

    def answered(answer: Answer[Path] | None) -> None:
        if answer:
            with screen.acting() as debugger:
                try:
                    # Private, like the recording that it comes from.
                    with open(answer.value, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                        file.write(f"{pretty(value)}\n".encode())
                except (OSError, ValueError) as error:
                    raise Refusal("Cannot write that file: {}. `W` tries another.", error) from None
                debugger.notices.say(f"Wrote {answer.value.absolute()}", "good")

    stem = "".join(letter if letter.isalnum() else "_" for letter in str(path[0]))[:40] or "value"
    screen.app.push_screen(
        Prompt("Save", f"Write {format_path(path)[:100]} as JSON to:", read, "Save", f"{stem}.json"), answered
    )


class _FullValue(Reading):
    BINDINGS: ClassVar[list[BindingType]] = [Binding(key, f"command({key!r})") for key in "yWe"]

    def __init__(self, screen: Workspace) -> None:
        path, value = selected_value(screen)
        lines = printable_lines(value) if isinstance(value, str) else printable_json(as_text(value)).split("\n")

        def write(page: Page) -> None:
            page.lines(hard_wrap(lines, page.width))

        was_pruned = screen.debugger.level.snapshot.pruned_key(str(path[0]))
        plain = values.plain_text(value, sys.maxsize)
        title = f"{format_path(path)[:60]} · {words.size(len(plain)) if plain else values.type_name(value)}"
        hints = [Hint("y", "Copy"), Hint("W", "Save to a file"), *[Hint("e", "Edit")] * bool(screen.debugger.program)]
        super().__init__(title + (" · its last value, before it was pruned" if was_pruned else ""), write, hints)
        self._under = screen

    def action_command(self, key: str) -> None:
        self.finish(None)
        self._under.call_later(self._under.action_command, key)
