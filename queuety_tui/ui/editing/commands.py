"""Changing, adding and deleting values. Each edit makes a branch, and runs no step."""

from collections.abc import Mapping
from typing import Any

import orjson

from queuety import QueuetyError, words
from queuety.values import ENGINE_KEYS, Path, encode, encode_input, format_path, parse_typed
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.common.wording import branch_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.dialogs.prompt import Answer, Prompt
from queuety_tui.ui.state.commands import pretty, selected_value
from queuety_tui.ui.state.pane import state_pane
from queuety_tui.ui.workspace import Workspace


def edit(screen: Workspace) -> None:
    path, value, whole = _selected(screen)
    snapshot = screen.debugger.level.snapshot
    # What this frame pruned or removed is put back, even as it was.
    is_present = snapshot.live_key(str(path[0])) is not None and state_pane(screen).node.mark != "-"
    _with_value(whole, path, value)
    _ask(screen, path, whole, pretty(value), orjson.dumps(value) if is_present else None)


def add(screen: Workspace) -> None:
    snapshot = _editable(screen.debugger).level.snapshot

    def read(key: str) -> Answer[str]:
        if not key:
            raise QueuetyError("Type the key's name.")
        if snapshot.live_key(key):
            raise Refusal("The state has that key. Select it, and `e` edits it.")
        encode_input({key: None}, "The key")
        return Answer(key)

    def answered(answer: Answer[str] | None) -> None:
        if answer:
            _ask(screen, (answer.value,), {}, "", None)

    intro = "Its name, without quotes. To add inside a value, edit that value with e."
    screen.app.push_screen(Prompt("Add a key", intro, read, "Next"), answered)


def delete(screen: Workspace) -> None:
    path, _, whole = _selected(screen)
    debugger, key = screen.debugger, str(path[0])
    if debugger.level.snapshot.live_key(key) is None or state_pane(screen).node.mark == "-":
        raise Refusal("{} is not in the state at this frame. `e` puts it back.", format_path(path))
    _branch(debugger, f"Deleted {format_path(path)}", key, _with_value(whole, path))


def _editable(debugger: Debugger) -> Debugger:
    """Nothing may move the cursor while the user types."""
    debugger.link.require_program()
    debugger.link.require_idle()
    debugger.playback.pause()
    return debugger


def _selected(screen: Workspace) -> tuple[Path, Any, dict[str, Any]]:
    """The selected path and value, and its top-level key with that key's whole value."""
    _editable(screen.debugger)
    path, value = selected_value(screen)
    key, tree = str(path[0]), state_pane(screen).view
    if key in ENGINE_KEYS:
        raise Refusal("{} is the engine's own, and cannot be edited. `a` tries another window.", key)
    return path, value, {key: tree.value(tree.key_node(key))}


def _ask(screen: Workspace, path: Path, whole: dict[str, Any], text: str, unchanged: bytes | None) -> None:
    from queuety_tui.ui.editing.screen import JsonEditor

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
                    debugger.notices.say("Nothing changed, so there is no new branch.")
                else:
                    _branch(debugger, f"Set {label}", key, answer.value)
            state_pane(screen).go_to(path)
            screen.redraw()

    record = screen.debugger.level.record
    intro = f"Type JSON. The change goes on a new branch, after {record.name[:30]} (#{record.number})."
    screen.app.push_screen(JsonEditor(screen, f"Edit {label}", intro, read, text), answered)


def _branch(debugger: Debugger, done: str, key: str, whole: Mapping[str, Any]) -> None:
    old = debugger.branch
    debugger.fork(debugger.level.cursor, assign=whole, delete=[] if whole else [key])
    following = debugger.level.record.next
    onwards = Phrase("`s` runs {} on it", following) if following else "No step follows this frame"
    debugger.notices.say(
        Phrase("{} on {}; {} is kept. {}.", done, branch_name(debugger.branch), branch_name(old), onwards), "good"
    )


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
