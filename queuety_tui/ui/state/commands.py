"""The selected value: in full, on the clipboard, or in a file."""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from queuety import values
from queuety.values import format_path
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.session.notices import Tone
from queuety_tui.ui.state.listing import Group, data_path
from queuety_tui.ui.state.pane import state_pane
from queuety_tui.ui.state.preview import Preview
from queuety_tui.ui.state.source import StateSource
from queuety_tui.ui.viewer import exporting
from queuety_tui.ui.workspace import Workspace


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
        from queuety_tui.ui.viewer.opening import open_subject  # The first frame needs no viewer.

        source = StateSource(screen)
        open_subject(screen, source.subject(), source)


def copy_value(screen: Workspace) -> None:
    path, value = selected_value(screen)
    screen.debugger.notices.say(exporting.copy(screen.app, format_path(path), value), "good")


def copy_path(screen: Workspace) -> None:
    path, _ = selected_value(screen)
    tree = state_pane(screen).view
    key = str(path[0])
    code = f"state[{key!r}]"
    holder: Any = tree.reserved[key] if tree.group_of(key) is Group.RESERVED else tree.value(tree.key_node(key))
    for position, name in enumerate(path[1:], start=1):
        if isinstance(holder, values.Table):
            code += _table_accessor(holder, *path[position:])
            break
        code += _python_accessor(holder, name)
        inside: Any = values.members(holder)
        holder = None
        with suppress(LookupError, TypeError):  # The row may be of a member that this step removed.
            holder = inside[name]
    screen.app.copy_to_clipboard(code)
    screen.debugger.notices.say(f"Copied {code}", "good")


def _python_accessor(holder: Any, name: values.Name) -> str:
    if isinstance(holder, set | frozenset):
        raise Refusal("A set's members have no path. `y` copies the value.")
    if isinstance(holder, values.Opaque | SimpleNamespace) and isinstance(name, str) and name.isidentifier():
        return f".{name}"
    return _subscript(name)


def _table_accessor(table: values.Table, column: values.Name, *cell: values.Name) -> str:
    """`cell` is a row's position, and then the path inside that cell. It is empty for a whole column."""
    inside = "".join(map(_subscript, cell))
    if column == values.INDEX:
        return f".index{inside}"
    code = "" if table.type.endswith(".Series") else _subscript(column)
    is_by_label = table.type.startswith("pandas.")
    return f"{code}.iloc{inside}" if cell and is_by_label else f"{code}{inside}"


def _subscript(name: values.Name) -> str:
    return f"[{name.text}]" if isinstance(name, values.Label) else f"[{name!r}]"


def save(screen: Workspace) -> None:
    path, value = selected_value(screen)

    def say(phrase: Phrase, tone: Tone) -> None:
        with screen.acting() as debugger:
            debugger.notices.say(phrase, tone)

    exporting.save_value(screen.app, format_path(path), value, say)


def switch_preview(screen: Workspace) -> None:
    preview = screen.query_one(Preview)
    if not preview.has_room:
        raise Refusal("The preview needs the State view, on a wider terminal. `Enter` opens the selected value.")
    preview.is_wanted = not preview.is_wanted
    preview.fit_in()
