"""Finding text, a frame, or a key's other changes."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import orjson

from queuety import QueuetyError, values
from queuety.recording import Blobs
from queuety.secrets import MASK
from queuety.values import Form, Value
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.session.stack_level import StackLevel
from queuety_tui.ui.dialogs.dialog import Answer, Prompt
from queuety_tui.ui.state.listing import Node, Path
from queuety_tui.ui.state.tree import Tree
from queuety_tui.ui.steps.source import SourceRows
from queuety_tui.ui.steps.view import Row
from queuety_tui.ui.widgets.line import SECRETS_ARE_MASKED, may_be_masked
from queuety_tui.ui.workspace import Workspace

MOST_MATCHES = 10_000
_SEARCHED_CHARACTERS = 10_000


def find_in_state(tree: Tree, text: str) -> list[Path]:
    """Names and values that hold the text. Of keys pruned earlier, only the names are searched."""
    return list(islice(_in_state(tree, text.casefold()), MOST_MATCHES))


def has_masks(tree: Tree, text: str) -> bool:
    """Whether any value that could hold the text has a mask in it."""
    nodes = (_searched_node(tree, key, text.casefold()) for key in tree.keys())  # noqa: SIM118
    return any(any(_in_value(node.path, tree.value(node), MASK)) for node in nodes if node)


def find_in_steps(level: StackLevel, matches: Callable[[str], bool], after: Row, *, backwards: bool) -> Row | None:
    """The next step whose name matches, going round at the end."""
    timeline = level.timeline
    steps = level.spec.steps
    first = len(steps) if level.upcoming.index is None else level.upcoming.index
    frames = len(timeline)
    count = len(timeline) + len(steps) - first
    start = after.number + (after.index - first if after.what == "upcoming" else 0)
    if backwards:
        indexes = chain(reversed(range(start)), reversed(range(start, count)))
    else:
        indexes = chain(range(start + 1, count), range(start + 1))
    for index in indexes:
        if index < frames and matches(timeline[index].name):
            return Row("frame", index)
        if index >= frames and matches(steps[first + index - frames].name):
            return Row("upcoming", frames, first + index - frames)
    return None


def _in_state(tree: Tree, wanted: str) -> Iterator[Path]:
    for key in tree.keys():  # noqa: SIM118
        if node := _searched_node(tree, key, wanted):
            yield from _in_value((key,), tree.value(node), wanted)
        elif wanted in key.casefold():
            yield (key,)
    yield from ((key,) for key in tree.reserved if wanted in key)


def _searched_node(tree: Tree, key: str, wanted: str) -> Node | None:
    """The key's row, if its true value could hold the text."""
    node = None if tree.group_of(key) else tree.key_node(key)
    if node is None or node.stored is None:
        return None
    blobs = tree.snapshot.timeline.recording.values
    escaped = orjson.dumps(wanted).decode()[1:-1]
    return node if node.stored.form is not Form.JSON or _mentions(blobs, node.stored, escaped) else None


def _mentions(stored: Blobs, value: Value, escaped: str) -> bool:
    """Whether a plain value is worth decoding. Its text spells `None` as JSON does."""
    return escaped in "none" or escaped in stored.text(value).decode().casefold()


def _in_value(path: Path, view: Any, wanted: str) -> Iterator[Path]:
    name = path[-1]
    inside = values.members(view)
    text = ""
    if isinstance(view, str):
        text = view
    elif not inside:
        text = values.preview(view, _SEARCHED_CHARACTERS)
    if isinstance(name, values.Label):
        name = name.text
    if (isinstance(name, str) and wanted in name.casefold()) or wanted in text.casefold():
        yield path
    if isinstance(view, values.Column):
        yield from ((*path, row) for row in values.find_cells(view, wanted))
    elif inside:
        for inner, member in inside.items() if isinstance(inside, Mapping) else enumerate(inside):
            yield from _in_value((*path, inner), member, wanted)


def find(screen: Workspace) -> None:
    def read(text: str) -> Answer[str]:
        if not text:
            raise QueuetyError("Type something to find.")
        return Answer(text)

    def answered(answer: Answer[str] | None) -> None:
        if answer:
            with screen.acting():
                screen.sought = answer.value
                _seek(screen, 0)

    where = "a step's name" if _is_among_steps(screen) else f"a {screen.debugger.nouns.key} or a value, folded or not"
    if screen.focused is screen.steps and isinstance(screen.steps.view, SourceRows):
        where = "text in the source, folded or not"
    screen.app.push_screen(Prompt("Find", f"Find {where}.", read, "Find", screen.sought), answered)


def next_match(screen: Workspace) -> None:
    _seek(screen, 1)


def previous_match(screen: Workspace) -> None:
    _seek(screen, -1)


def jump(screen: Workspace) -> None:
    level = screen.debugger.level

    def read(text: str) -> Answer[Row]:
        text = text.strip()
        number = text.removeprefix("#")
        if number.isascii() and number.isdigit() and len(number) < 12:
            if int(number) > level.last:
                raise QueuetyError(f"The steps so far are 0 to {level.last}.")
            return Answer(Row("frame", int(number)), f"#{int(number)} {level.timeline[int(number)].name}")
        names = [name for name in level.spec.indexes if text.casefold() in name.casefold()]
        if step := level.spec.step_named(text):
            names = [step.name]
        row = None
        if text and names:
            name = text if text in names else names[0]
            row = find_in_steps(level, lambda each: each == name, Row("frame", level.cursor), backwards=False)
        if row is None:
            raise QueuetyError("No step has that number or that name.")
        return Answer(row, f"#{row.number} {name}" if row.what == "frame" else f"{name}, which has not run")

    def answered(answer: Answer[Row] | None) -> None:
        if answer and answer.value.what == "frame":
            screen.go(answer.value.number)
        elif answer:
            screen.steps.go_to(answer.value)

    or_else = "a line, as in line:12" if level.spec.is_script else "its name"
    screen.app.push_screen(Prompt("Jump", f"A step's number, as in #4, or {or_else}.", read, "Go"), answered)


def previous_change(screen: Workspace) -> None:
    _change(screen, backwards=True)


def next_change(screen: Workspace) -> None:
    _change(screen, backwards=False)


def selected_key(screen: Workspace) -> str:
    """The user's top-level key that is selected in the tree."""
    key = screen.state.path[0]
    if not isinstance(key, str) or key not in screen.debugger.level.timeline.rank:
        raise QueuetyError(f"Select a {screen.debugger.nouns.key} first.")
    return key


def _change(screen: Workspace, *, backwards: bool) -> None:
    key = selected_key(screen)
    level = screen.debugger.level
    state = screen.state
    state.chosen = state.path
    screen.detail.tab = "Key"
    level.catch_up(len(level.timeline))
    story = level.analysis.story(key)
    if backwards:
        indexes = range(bisect_left(story, level.cursor, key=lambda event: event.frame) - 1, -1, -1)
    else:
        indexes = range(bisect_right(story, level.cursor, key=lambda event: event.frame), len(story))
    found = next((story[index] for index in indexes if story[index].what not in ("read", "missed", "rewritten")), None)
    if found is None:
        if backwards:
            raise Refusal("{} has no earlier change. `]` goes the other way.", key)
        raise Refusal("{} has no later change. `[` goes the other way.", key)
    screen.debugger.playback.go(found.frame)


def _is_among_steps(screen: Workspace) -> bool:
    return screen.view != "State" or screen.focused is screen.steps


def _seek(screen: Workspace, direction: int) -> None:
    steps = screen.steps
    state = screen.state
    text = screen.sought
    debugger = screen.debugger
    if not text:
        raise Refusal("There is nothing to find yet. `/` asks what.")
    if screen.focused is steps and isinstance(steps.view, SourceRows):
        row = steps.view.find(text.casefold(), steps.selected, backwards=direction < 0)
        if row is None:
            raise Refusal("No line has {!r}. `/` finds something else.", text)
        steps.go_to(row)
        return
    if _is_among_steps(screen):
        wanted = text.casefold()
        row = find_in_steps(debugger.level, lambda name: wanted in name.casefold(), steps.row, backwards=direction < 0)
        if row is None:
            raise Refusal("No step's name has {!r}. `/` finds something else.", text)
        steps.go_to(row)
        return
    matches = find_in_state(state.view, text)
    if not matches and may_be_masked(text, screen.masking, has_masks=has_masks(state.view, text)):
        raise Refusal("Nothing that shows here has that text. {}", SECRETS_ARE_MASKED)
    if not matches:
        raise Refusal("Nothing here has {!r}. `/` finds something else.", text)
    here = state.chosen
    index = (matches.index(here) + direction) % len(matches) if here and here in matches else 0
    state.go_to(matches[index])
    screen.detail.tab = "Key"
    more = " or more" if len(matches) == MOST_MATCHES else ""
    others = Phrase(" `n` and `N` go to the others.") if len(matches) > 1 else ""
    debugger.notices.say(Phrase("Match {:,} of {:,}{}.{}", index + 1, len(matches), more, others))
