"""The selected value: in full, on the clipboard, or in a file."""

from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from queuety import values
from queuety.analysis import is_query
from queuety.values import format_path
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.common.positions import Occurrence
from queuety_tui.session.notices import Notice, Tone
from queuety_tui.ui.state.listing import Group, Path, data_path
from queuety_tui.ui.state.preview import subject_at
from queuety_tui.ui.viewer import exporting
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.workspace import Workspace


def ask(screen: Workspace, text: str = "") -> None:
    from queuety_tui.ui.ask.prompt import AskPrompt  # Its input is slow to import, and the first frame needs none.

    screen.debugger.playback.halt()
    screen.app.push_screen(AskPrompt(screen, text))


def selected_value(screen: Workspace) -> tuple[values.Path, Any]:
    """The selected row's path and value. The value is shared, and must not be changed."""
    node = screen.state.node
    if isinstance(node.path[-1], Group):
        raise Refusal("Select a {} first. `Space` unfolds this group.", screen.debugger.nouns.key)
    return data_path(node.path), screen.state.view.value(node)


def open_value(screen: Workspace, press: Callable[[str], None]) -> None:
    """Open the selected value in a viewer, which passes keys such as `s` to `press`."""
    node = screen.state.node
    if isinstance(node.path[-1], Group):
        screen.state.action_fold()
    elif screen.debugger.program and node.stored and is_query(screen.debugger.recording.values, node.stored):
        _offer_first_rows(screen, str(node.path[0]), screen.state.view.value(node))
    else:
        from queuety_tui.ui.viewer.opening import open_subject  # The first frame needs no viewer.

        source = StateSource(screen, press)
        open_subject(screen, source.subject(), source)


def _offer_first_rows(screen: Workspace, key: str, query: values.Opaque) -> None:
    """Type the expression that would run a lazy table's query, and leave it to the user to ask."""
    name = key if key.isidentifier() else f"state[{key!r}]"
    if query.type.startswith("polars"):
        ask(screen, f"{name}.limit(50).collect()")
    else:  # A DuckDB relation cannot leave its process, but its SQL can be run again if that reads only files.
        ask(screen, f"__import__('duckdb').sql({name}.plan).limit(50).to_arrow_table()")


def copy_value(screen: Workspace) -> None:
    path, value = selected_value(screen)
    screen.debugger.notices.say(exporting.copy(screen.app, format_path(path), value), "good")


def copy_path(screen: Workspace) -> None:
    path, _ = selected_value(screen)
    tree = screen.state.view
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
    stage = screen.stage
    stage.wants_preview = not stage.has_preview
    stage.fit_previews()
    if stage.wants_preview and not stage.has_preview:
        raise Refusal("The preview needs the State view, on a wider terminal. `Enter` opens the selected value.")


class StateSource:
    """The selected row's place, at whatever frame the debugger is. `press` does what a key does there."""

    def __init__(self, screen: Workspace, press: Callable[[str], None]) -> None:
        self._screen = screen
        self._press = press
        self._pane = screen.state
        self._path = self._pane.node.path

    @property
    def moment(self) -> object:
        tree = self._pane.view
        return tree.snapshot.timeline, tree.snapshot.record.number, tree.merged, self._screen.masking.version

    @property
    def busy(self) -> bool:
        return self._screen.debugger.busy

    @property
    def is_running(self) -> bool:
        return self._screen.debugger.link.execution is not None

    @property
    def can_edit(self) -> bool:
        return self._screen.debugger.program is not None and self._pane.view.node_at(self._path) is not None

    @property
    def notice(self) -> Notice | None:
        debugger = self._screen.debugger
        error = debugger.level.record.error
        return debugger.notices.latest or (
            Notice(Phrase("The step failed: {}", debugger.masking.text(str(error))[:200]), "error") if error else None
        )

    def subject(self) -> Subject:
        return subject_at(self._pane.view, self._path)

    def command(self, key: str) -> None:
        self._pane.go_to(self._path)
        self._press(key)

    def edit(self, inside: Path, at: Occurrence | None) -> None:
        self._pane.edit_at = at
        self._pane.go_to((*self._path, *inside))
        self._press("e")
        self._pane.edit_at = None

    def opened(self) -> None:
        self._pane.cover()

    def closed(self) -> None:
        self._pane.uncover()

    def match_by(self, column: values.Name | None) -> None:
        self._pane.memory.decoded.match_by(str(self._path[0]), column)
