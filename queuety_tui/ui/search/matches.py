"""Finding text in the state, folded or not, and among the steps. Case is ignored."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import orjson

from queuety import values
from queuety.recording import Blobs
from queuety.secrets import MASK
from queuety.values import Form, Value
from queuety_tui.session.stack_level import StackLevel
from queuety_tui.ui.state.listing import Node, Path
from queuety_tui.ui.state.tree import Tree
from queuety_tui.ui.steps.view import Row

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
