"""Changing, adding and deleting values. Each edit makes a branch, and runs no step."""

from collections.abc import Mapping
from typing import Any

import orjson

from queuety import QueuetyError, words
from queuety.forks import encode_input
from queuety.jsonfile import parse_typed
from queuety.values import ENGINE_KEYS, Path, encode, format_path
from queuety_tui.actions.values import pretty, selected_value
from queuety_tui.debugger import Debugger
from queuety_tui.screens.debugger import DebuggerScreen
from queuety_tui.screens.prompt import Answer, Prompt
from queuety_tui.views.header import branch_name


def edit(screen: DebuggerScreen) -> None:
    path, value, whole = _selected(screen)
    snapshot = screen.debugger.level.snapshot
    # What this frame pruned or removed is put back, even as it was.
    is_present = snapshot.slot(str(path[0])) is not None and screen.state.node.mark != "-"
    _with_value(whole, path, value)
    _ask(screen, path, whole, pretty(value), orjson.dumps(value) if is_present else None)


def add(screen: DebuggerScreen) -> None:
    snapshot = _editable(screen.debugger).level.snapshot

    def read(key: str) -> Answer[str]:
        if not key:
            raise QueuetyError("Type the key's name.")
        if snapshot.slot(key):
            raise QueuetyError("The state has that key. Select it, and e edits it.")
        encode_input({key: None}, "The key")
        return Answer(key)

    def answered(answer: Answer[str] | None) -> None:
        if answer:
            _ask(screen, (answer.value,), {}, "", None)

    intro = "Its name, without quotes. To add inside a value, edit that value with e."
    screen.app.push_screen(Prompt("Add a key", intro, read, "Next"), answered)


def delete(screen: DebuggerScreen) -> None:
    path, _, whole = _selected(screen)
    debugger, key = screen.debugger, str(path[0])
    if debugger.level.snapshot.slot(key) is None or screen.state.node.mark == "-":
        raise QueuetyError(f"{format_path(path)} is not in the state at this frame. e puts it back.")
    _branch(debugger, f"Deleted {format_path(path)}", key, _with_value(whole, path))


def _editable(debugger: Debugger) -> Debugger:
    """Nothing may move the cursor while the user types."""
    debugger.require_program()
    debugger.require_idle()
    debugger.pause()
    return debugger


def _selected(screen: DebuggerScreen) -> tuple[Path, Any, dict[str, Any]]:
    """The selected path and value, and its top-level key with that key's whole value."""
    _editable(screen.debugger)
    path, value = selected_value(screen)
    key, tree = str(path[0]), screen.state.view
    if key in ENGINE_KEYS:
        raise QueuetyError(f"{key} is the engine's own, and cannot be edited. a tries another window.")
    return path, value, {key: tree.value(tree.key_node(key))}


def _ask(screen: DebuggerScreen, path: Path, whole: dict[str, Any], text: str, unchanged: bytes | None) -> None:
    from queuety_tui.screens.json_editor import JsonEditor

    key, label = str(path[0]), format_path(path)[:60]

    def read(text: str) -> Answer[Any]:
        new = encode(path, parse_typed(text, "The value"))
        if new.text == unchanged:
            return Answer(None, "Unchanged.")
        return Answer(_with_value(whole, path, new.copy), f"Valid JSON, {words.size(len(new.text))}.")

    def answered(answer: Answer[Any] | None) -> None:
        if answer:
            with screen.acting() as debugger:
                if answer.value is None:
                    debugger.say("Nothing changed, so there is no new branch.")
                else:
                    _branch(debugger, f"Set {label}", key, answer.value)
            screen.state.go_to(path)
            screen.redraw()

    entry = screen.debugger.level.entry
    intro = f"Type JSON. The change goes on a new branch, after {entry.name[:30]} (#{entry.number})."
    screen.app.push_screen(JsonEditor(screen, f"Edit {label}", intro, read, text), answered)


def _branch(debugger: Debugger, done: str, key: str, whole: Mapping[str, Any]) -> None:
    old = debugger.branch
    debugger.fork(debugger.level.cursor, assign=whole, delete=[] if whole else [key])
    following = debugger.level.entry.next
    onwards = f"s runs {following} on it" if following else "No step follows this frame"
    debugger.say(f"{done} on {branch_name(debugger.branch)}; {branch_name(old)} is kept. {onwards}.", "good")


def _with_value(container: Any, path: Path, *value: Any) -> Any:
    """A copy with the value at that path or, given none, without the path. The original is shared, and stays."""
    name, copy = path[0], container.copy() if isinstance(container, dict | list) else None
    if isinstance(copy, list) and isinstance(name, int):
        has, fits = name < len(copy), name <= len(copy)
    else:
        fits = isinstance(copy, dict) and isinstance(name, str)
        has = fits and name in container
    if not (has if path[1:] else fits):
        raise QueuetyError("What held that value is gone at this frame. Select the row above it, and press e.")
    changed: Any = copy
    if path[1:]:
        changed[name] = _with_value(container[name], path[1:], *value)
    elif not value:
        del changed[name]
    elif has or isinstance(copy, dict):
        changed[name] = value[0]
    else:
        changed.append(value[0])
    return changed
