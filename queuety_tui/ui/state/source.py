"""A place in the state, as the viewers and the preview see it."""

from __future__ import annotations

from functools import cache, partial

from queuety.analysis import RecordedTable, tables_made
from queuety.comparing import ABSENT
from queuety.values import format_path
from queuety_tui.session.stack_level import is_quick_to_draw
from queuety_tui.ui.state.listing import Group, Path, data_path
from queuety_tui.ui.state.tree import Tree
from queuety_tui.ui.viewer.subject import Subject


def subject_at(tree: Tree, path: Path) -> Subject:
    title = format_path(data_path(path))
    record = tree.snapshot.record
    node = tree.node_at(path)
    when = f"after {record.name} (#{record.number})" if record.is_step else f"at {record.name} (#{record.number})"
    if node is None:
        return Subject.of(title, ABSENT, note=f"not in the state {when}")
    if node.mark == "-" or node.group is Group.EARLIER:
        was_pruned = tree.snapshot.pruned_key(str(path[0]))
        when = f"its last value, before it was {'pruned' if was_pruned else 'removed'}"
    elif node.mark == "+":
        when = f"new {when}"
    read = cache(partial(tree.value, node))
    read_old = cache(partial(tree.old_value, node)) if node.mark == "~" else None
    source = _other_source(tree, path) if node.mark in ("+", "~") else None
    if source:
        read_old = cache(partial(tree.decoded.view, tree.snapshot.timeline.recording, source.name, source.value))
        when += f", from {source.name}"
    subject = Subject(title, read, read_old, when, tree.decoded.matcher, str(path[0]), tree.is_slow_to_read(node))
    if node.old_stored and not source:
        subject.counted = partial(tree.decoded.note_counts, tree.change_of(node))
        subject.appended = (record.details.appended or {}).get(subject.topic)
    return subject


def _other_source(tree: Tree, path: Path) -> RecordedTable | None:
    """Return the table under another key that a top-level one was made from, if the two are worth comparing."""
    for made in tables_made(tree.snapshot.timeline, tree.snapshot.record, is_quick_to_draw) if len(path) == 1 else ():
        if made.old and made.old.name != made.new.name == path[0] and made.is_comparable:
            return made.old
    return None
