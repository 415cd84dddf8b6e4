"""The selected value: in full, on the clipboard, or in a file."""

import os
from pathlib import Path
from typing import Any, ClassVar

import orjson
from textual.binding import Binding, BindingType

from queuety import QueuetyError, words
from queuety.values import format_path
from queuety_tui.screens.debugger import DebuggerScreen
from queuety_tui.screens.dialog import Reading
from queuety_tui.screens.prompt import Answer, Prompt
from queuety_tui.text import printable_json, printable_lines
from queuety_tui.views.key_page import data_path
from queuety_tui.views.listing import Group
from queuety_tui.views.rows import Page, hard_wrap
from queuety_tui.widgets.line import Hint

_CLIPBOARD_BYTES = 1_000_000  # Terminals drop or choke on more.


def selected_value(screen: DebuggerScreen) -> tuple[tuple[str | int, ...], Any]:
    """The selected row's path and value. The value is shared, and must not be changed."""
    node = screen.state.node
    if isinstance(node.path[0], Group):
        raise QueuetyError("Select a key first. Space unfolds this group.")
    return data_path(node.path), screen.state.view.value(node)


def pretty(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


def open_value(screen: DebuggerScreen) -> None:
    if isinstance(screen.state.node.path[0], Group):
        screen.state.action_fold()
    else:
        screen.app.push_screen(_FullValue(screen))


def copy_value(screen: DebuggerScreen) -> None:
    path, value = selected_value(screen)
    text = value if isinstance(value, str) else pretty(value)
    if len(text) > _CLIPBOARD_BYTES:
        raise QueuetyError(f"{words.size(len(text))} is too much for a terminal's clipboard. W writes it to a file.")
    screen.app.copy_to_clipboard(text)
    screen.debugger.say(
        f"Copied {format_path(path)}. If your terminal has no clipboard, W writes it to a file.", "good"
    )


def copy_path(screen: DebuggerScreen) -> None:
    path, _ = selected_value(screen)
    code = "state" + "".join(f"[{name!r}]" for name in path)
    screen.app.copy_to_clipboard(code)
    screen.debugger.say(f"Copied {code}", "good")


def save(screen: DebuggerScreen) -> None:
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
                    raise QueuetyError(f"Cannot write that file: {error}. W tries another.") from None
                debugger.say(f"Wrote {answer.value.absolute()}", "good")

    stem = "".join(letter if letter.isalnum() else "_" for letter in str(path[0]))[:40] or "value"
    screen.app.push_screen(
        Prompt("Save", f"Write {format_path(path)[:100]} as JSON to:", read, "Save", f"{stem}.json"), answered
    )


class _FullValue(Reading):
    BINDINGS: ClassVar[list[BindingType]] = [Binding(key, f"command({key!r})") for key in "yWe"]

    def __init__(self, screen: DebuggerScreen) -> None:
        path, value = selected_value(screen)
        lines = printable_lines(value) if isinstance(value, str) else printable_json(pretty(value)).split("\n")

        def write(page: Page) -> None:
            page.lines(hard_wrap(lines, page.width))

        was_pruned = screen.debugger.level.snapshot.gone(str(path[0]))
        title = f"{format_path(path)[:60]} · {words.size(len(orjson.dumps(value)))}"
        hints = [Hint("y", "Copy"), Hint("W", "Save to a file"), *[Hint("e", "Edit")] * bool(screen.debugger.program)]
        super().__init__(title + (" · its last value, before it was pruned" if was_pruned else ""), write, hints)
        self._under = screen

    def action_command(self, key: str) -> None:
        self.finish(None)
        self._under.call_later(self._under.action_command, key)
