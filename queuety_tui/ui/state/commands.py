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
