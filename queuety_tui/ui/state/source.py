"""A place in the state, as the viewers and the preview see it."""

from __future__ import annotations

from functools import cache, partial

from queuety.comparing import ABSENT
from queuety.values import format_path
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
    subject = Subject(title, read, read_old, when, tree.decoded.matcher, str(path[0]), tree.is_slow_to_read(node))
    if node.old_stored:
        subject.counted = partial(tree.decoded.note_counts, tree.change_of(node))
        subject.appended = (record.details.appended or {}).get(subject.topic)
    return subject
