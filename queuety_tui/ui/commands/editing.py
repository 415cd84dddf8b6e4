"""Changing, adding and deleting values. Each edit makes a branch, and runs no step."""

from typing import Any

from queuety import QueuetyError, comparing, values, words
from queuety.secrets import MASK, has_mask
from queuety.values import ENGINE_KEYS, Path, Value, encode_input, format_path
from queuety_tui.common.members import Members, Removed
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.common.text import printable, printable_json
from queuety_tui.common.wording import branch_name, line_name, step_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.commands.state import selected_value
from queuety_tui.ui.dialogs.dialog import Answer, Prompt
from queuety_tui.ui.state.listing import data_path
from queuety_tui.ui.workspace import Workspace


def edit(screen: Workspace) -> None:
    path, view, stored = _selected(screen)
    debugger = screen.debugger
    if any(isinstance(name, Removed) for name in screen.state.node.path):
        _put_back_item(screen, stored)
        return
    # What this frame pruned or removed is put back, even as it was.
    is_present = debugger.level.snapshot.live_key(str(path[0])) is not None and screen.state.node.mark != "-"
    text = values.text_to_edit(view)
    if text is None and not is_present and len(path) == 1:
        _branch(debugger, f"Put back {format_path(path)}", path, stored, debugger.recording.values.view(stored))
        return
    # What could only be described, such as a generator, looks like a masked object even in the true value.
    is_described = text is None and has_mask(debugger.recording.values.view(stored))
    _require_unmasked(screen, path, None if is_described else view)
    debugger.recording.values.edited(stored, path, None)  # This refuses now what could not be applied later.
    current = view if is_present else comparing.ABSENT
    if type(view) is str and _reads_as_it_is(view):
        _ask(screen, path, stored, view, current, as_text=True)
    else:
        _ask(screen, path, stored, text or "", current)


def add(screen: Workspace) -> None:
    snapshot = _editable(screen.debugger).level.snapshot

    noun = screen.debugger.nouns.key

    def read(key: str) -> Answer[str]:
        if not key:
            raise QueuetyError(f"Type the {noun}'s name.")
        if snapshot.live_key(key):
            raise Refusal("That {} exists. Select it, and `e` edits it.", noun)
        encode_input({key: None}, f"The {noun}")
        return Answer(key)

    def answered(answer: Answer[str] | None) -> None:
        if answer:
            _ask(screen, (answer.value,), None, "", comparing.ABSENT)

    intro = "Its name, without quotes. To add inside a value, edit that value with e."
    screen.app.push_screen(Prompt(f"Add a {noun}", intro, read, "Next"), answered)


def delete(screen: Workspace) -> None:
    path, _, stored = _selected(screen)
    debugger = screen.debugger
    key = str(path[0])
    if debugger.level.snapshot.live_key(key) is None or screen.state.node.mark == "-":
        raise Refusal("{} is not there at this step. `e` puts it back.", format_path(path))
    _branch(debugger, f"Deleted {format_path(path)}", path, stored, values.REMOVED)


def _reads_as_it_is(text: str) -> bool:
    """A text with control characters is edited as JSON, in which they can be seen."""
    without_tabs = text.replace("\t", " ")
    return printable_json(without_tabs) == without_tabs


def _editable(debugger: Debugger) -> Debugger:
    """Nothing may move the cursor while the user types."""
    debugger.link.require_program()
    debugger.link.require_idle()
    if debugger.navigation.is_script and debugger.navigation.depth:
        line = debugger.root.step_after(debugger.navigation.levels[1].within - 1)
        raise Refusal(
            "Variables cannot be edited inside a loop or a function. `Esc` goes out, to edit them before {}.",
            step_name(line) if line else "it",
        )
    debugger.playback.pause()
    return debugger


def _selected(screen: Workspace) -> tuple[Path, Any, Value]:
    """The selected path, its view, and the stored value of its top-level key."""
    _editable(screen.debugger)
    path, value = selected_value(screen)
    key = str(path[0])
    tree = screen.state.view
    if key in ENGINE_KEYS:
        raise Refusal("{} is the engine's own, and cannot be edited. `a` tries another window.", key)
    _require_unmasked(screen, path, None)
    stored = tree.key_node(key).stored
    assert stored
    return path, value, stored


def _require_unmasked(screen: Workspace, path: Path, view: Any) -> None:
    """What is made from a masked view, or put at a masked path, would write the mask into the state."""
    if not screen.masking.is_revealed and (MASK in format_path(path) or has_mask(view)):
        raise Refusal("{} has a secret in it. `*` shows it, and then it can be changed.", format_path(path))


def _put_back_item(screen: Workspace, stored: Value) -> None:
    """An item that this step removed goes back where it stood, and takes no other item's place."""
    tree = screen.state.view
    node = screen.state.node
    holder = tree.node_at(node.path[:-1])
    if holder is None or holder.mark == "-" or type(items := tree.value(holder)) not in (list, tuple):
        raise Refusal("Only a whole item can be put back, in a list that is still there. Select that, and press `e`.")
    members = Members(items, tree.old_value(holder), tree.decoded.line_up(node.path[0]))
    assert members.alignment is not None
    place = members.place(node.path[-1]) or 0
    index = place - members.alignment.removed_places.index(place)
    path = data_path(node.path)
    restored = type(items)([*items[:index], node.value, *items[index:]])
    _require_unmasked(screen, path[:-1], restored)
    _branch(screen.debugger, f"Put back {format_path(path)}", path[:-1], stored, restored)


def _ask(
    screen: Workspace, path: Path, stored: Value | None, text: str, current: Any, *, as_text: bool = False
) -> None:
    from queuety_tui.ui.editing import ValueEditor

    label = format_path(path)[:60]
    original = None if type(current) is str else text  # A text may come here edited already.

    def read(typed: str) -> Answer[Any]:
        new = typed if as_text else values.parse_value(typed, "The value")
        encoded = values.encode(path, new)
        if current is not comparing.ABSENT and (typed == original or values.equal(new, current)):
            return Answer(comparing.ABSENT, "Unchanged.")
        what = "Valid JSON" if encoded.form is values.Form.JSON else f"A valid {values.type_name(new)}"
        return Answer(new, f"{'Text' if as_text else what}, {words.size(encoded.size)}.")

    def answered(answer: Answer[Any] | None) -> None:
        if answer:
            with screen.acting() as debugger:
                if answer.value is comparing.ABSENT:
                    debugger.notices.say("Nothing changed, so there is no new branch.")
                else:
                    _branch(debugger, f"Set {label}", path, stored, answer.value)
            screen.state.go_to(path)
            screen.redraw()

    def as_literal(typed: str) -> None:
        _ask(screen, path, stored, values.text_to_edit(typed) or "", current)

    record = screen.debugger.level.record
    how = "Type the text, without quotes." if as_text else "Type JSON or a Python literal."
    if not as_text and not text and current is not comparing.ABSENT:
        how = f"Type what replaces this {values.type_name(current)}, or unfold it and edit a field."
    after = printable(line_name(screen.debugger.recording, record))[:30]
    intro = f"{how} The change goes on a new branch, after {after} (#{record.number})."
    at = screen.state.edit_at
    editor = ValueEditor(screen, f"Edit {label}", intro, read, text, as_literal if as_text else None, at)
    screen.app.push_screen(editor, answered)


def _branch(debugger: Debugger, done: str, path: Path, stored: Value | None, member: Any) -> None:
    old = debugger.branch
    key = str(path[0])
    at = debugger.level.cursor
    if member is values.REMOVED and len(path) == 1:
        debugger.fork(at, delete=[key])
    else:
        debugger.fork(at, assign={key: debugger.recording.values.edited(stored, path, member) if stored else member})
    step = debugger.level.upcoming.step
    following = step_name(step) if step else debugger.level.record.next
    onwards = Phrase("`s` runs {} on it", following) if following else "Nothing is left to run"
    debugger.notices.say(
        Phrase("{} on {}; {} is kept. {}.", done, branch_name(debugger.branch), branch_name(old), onwards), "good"
    )
