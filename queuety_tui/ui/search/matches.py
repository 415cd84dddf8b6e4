"""Finding text in the state, folded or not, and among the steps. Case is ignored."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import orjson

from queuety_tui.session.stack_level import StackLevel
from queuety_tui.ui.state.listing import Path
from queuety_tui.ui.state.tree import Tree
from queuety_tui.ui.steps.view import Row

MOST_MATCHES = 10_000


def find_in_state(tree: Tree, text: str) -> list[Path]:
    """Names and values that hold the text. Of keys pruned earlier, only the names are searched."""
    return list(islice(_in_state(tree, text.casefold()), MOST_MATCHES))


def find_in_steps(level: StackLevel, matches: Callable[[str], bool], after: Row, *, backwards: bool) -> Row | None:
    """The next step whose name matches, going round at the end."""
    timeline, steps = level.timeline, level.spec.steps
    first = len(steps) if level.upcoming.index is None else level.upcoming.index
    frames, count = len(timeline), len(timeline) + len(steps) - first
    start = after.number + (after.index - first if after.what == "upcoming" else 0)
    indexes = chain(range(start + 1, count), range(start + 1))
    for index in chain(reversed(range(start)), reversed(range(start, count))) if backwards else indexes:
        if index < frames and matches(timeline[index].name):
            return Row("frame", index)
        if index >= frames and matches(steps[first + index - frames].name):
            return Row("upcoming", frames, first + index - frames)
    return None


def _in_state(tree: Tree, wanted: str) -> Iterator[Path]:
    escaped = orjson.dumps(wanted).decode()[1:-1]
    values = tree.snapshot.timeline.recording.values
    for key in tree.keys():  # noqa: SIM118
        node = None if tree.group_of(key) else tree.key_node(key)
        if node and node.stored and escaped in values.text(node.stored).decode().casefold():
            yield from _in_value((key,), tree.value(node), wanted)
        elif wanted in key.casefold():
            yield (key,)
    yield from ((key,) for key in tree.reserved if wanted in key)


def _in_value(path: Path, value: Any, wanted: str) -> Iterator[Path]:
    name = path[-1]
    is_leaf = not isinstance(value, dict | list)
    if (isinstance(name, str) and wanted in name.casefold()) or (
        is_leaf and wanted in (value if isinstance(value, str) else orjson.dumps(value).decode()).casefold()
    ):
        yield path
    if not is_leaf:
        for inner, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _in_value((*path, inner), member, wanted)
