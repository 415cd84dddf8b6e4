"""A row of the state tree as text: mark, name, value, how long it has left, size."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import Any

from rich.text import Text

from queuety import values, words
from queuety.values import differences
from queuety_tui.common.text import key_name, printable, printable_json
from queuety_tui.ui.state.listing import Group, Node, Nothing
from queuety_tui.ui.state.tree import Tree
from queuety_tui.ui.theme import MARK_STYLES
from queuety_tui.ui.widgets.rows import fit, spread

_SAFE = {"reserved": "never pruned", "payload": "payload", "kept": "kept", "edited": "edited in", "off": ""}
_SMALL_BYTES = 100_000  # A larger value is not decoded, for a preview or to count changes, until it is unfolded.
_SHOWN_CHARACTERS = 300


class TreeRows:
    def __init__(self, tree: Tree, *, shows_retention: bool = True) -> None:
        self.tree = tree
        self._shows_retention = shows_retention
        self._foreign = tree.snapshot.timeline.recording.origin.rule is not None  # Another engine pruned the run.

    def __len__(self) -> int:
        return len(self.tree)

    def draw(self, index: int, width: int) -> Text:
        node = self.tree.row(index)
        is_open = node.foldable and self.tree.folds.is_open(node.path)
        style = MARK_STYLES[node.mark]
        indent = " " * min(2 * (len(node.path) - 1 + bool(node.group)), width // 3)
        arrow = "▾ " if is_open else "▸ " if node.foldable else "  "
        head = Text.assemble((node.mark, style), " ", indent, (arrow, "dim"))
        name = node.path[-1]
        if isinstance(name, Group):
            return head.append(f"{name.value} ({node.value:,})", "dim")
        top = len(node.path) == 1
        faded = node.group is not None
        head.append(
            self._label(node), "struck" if node.mark == "-" else style or ("dim" if faded else "key" if top else "")
        )

        if node.size is None and node.foldable:
            node.size = len(values.plain_text(node.value, sys.maxsize) or b"") or None
        tail = Text()
        if node.stored and isinstance(name, str) and width >= 30 and (self._shows_retention or node.mark == "-"):
            tail = self._retention(node, name, roomy=width >= 70)
            tail.truncate(width // 3, overflow="ellipsis")
        if node.size is not None and width >= 44:
            tail.append(words.size(node.size).rjust(8 if width >= 60 else 7), "dim")
        room = width - tail.cell_len - bool(tail)
        name_width = min(max(head.cell_len + 1, 15 if width < 70 else 24), max(15, room * 3 // 4))
        return spread(
            Text.assemble(fit(head, name_width - 1), " ", self._value(node, room - name_width, is_open)), tail, width
        )

    def _label(self, node: Node) -> str:
        name = node.path[-1]
        if isinstance(name, int):
            return f"[{name}]"
        if isinstance(name, values.Label):
            return printable(name.text)
        assert isinstance(name, str)
        if node.path[:-1] == ("_step_outputs",) and name.isdigit() and not self._foreign:
            timeline = self.tree.snapshot.timeline
            return printable(f'"{name}" {timeline[timeline.counted_frames[int(name)]].name}')
        return key_name(name[:_SHOWN_CHARACTERS])

    def _value(self, node: Node, width: int, is_open: bool) -> Text:
        new = self._brief(node, width, is_open)
        if node.mark == "-" or node.group is Group.EARLIER:
            return Text(new.plain, "struck" if node.mark == "-" else "dim")
        if node.mark != "~":
            return new
        old = Node(node.path, value=node.old, stored=node.old_stored)
        if node.foldable and old.foldable:
            inside = Text() if is_open else self._changes_inside(node)
            if new.cell_len + inside.cell_len > width and new.style == "dim" and width < 40:
                inside = Text(" ~", "changed")  # A count that is cut short would read as another number.
            return Text.assemble(self._brief(node, width - inside.cell_len, is_open), inside)
        was = self._brief(old, min(width // 2, 39), False)
        if was.cell_len + new.cell_len + 3 > width:
            was.truncate(max(3, (width - 3) // 2), overflow="ellipsis")
        return Text.assemble((was.plain, "dim"), (" → ", "changed"), new)

    def _brief(self, node: Node, width: int, is_open: bool) -> Text:
        if node.stored and node.stored.blob:
            style = "string" if node.stored.is_text else "dim"
            text = Text(printable_json(node.stored.text), style)
        else:
            text = brief(self.tree.value(node), 0 if is_open else width)
        if node.foldable and text.style == "dim" and not is_open and width >= 40 and _is_small(node):
            start = _start_of(self.tree.value(node), width)
            text.append(f" {printable_json(start)}", "faint").truncate(width, overflow="ellipsis")
        return text

    def _changes_inside(self, node: Node) -> Text:
        if not _is_small(node) or (node.old_stored and node.old_stored.text_size > _SMALL_BYTES):
            return Text(" ~", "changed")
        kinds = Counter(each.kind for each in differences(self.tree.old_value(node), self.tree.value(node)))
        marks = {"+": kinds["added"], "~": kinds["changed"], "-": kinds["removed"]}
        return Text.assemble(*((f" {mark}{count}", MARK_STYLES[mark]) for mark, count in marks.items() if count))

    def _retention(self, node: Node, key: str, *, roomy: bool) -> Text:
        snapshot = self.tree.snapshot
        if snapshot.live_key(key) is None:
            pruned_key = snapshot.pruned_key(key)
            if pruned_key is None:
                return Text("deleted", "dim" if node.group else "pruned")
            if node.group:
                return Text(printable(f"pruned at #{pruned_key.frame}" + f" {pruned_key.step}" * roomy), "dim")
            if self.tree.merged:
                return Text("one too many", "pruned")
            return Text(printable("pruned" + f", from {pruned_key.live_key.step}" * roomy), "pruned")
        retention = snapshot.retention(key)
        if isinstance(retention, str):
            # Another engine has no keep list, and its export may begin after the payload.
            unknown = self._foreign and (retention == "kept" or not snapshot.timeline[0].is_payload)
            return Text(_SAFE["reserved" if unknown and retention != "off" else retention], "dim")
        if snapshot.record.next is None and not self._foreign:
            return Text("in the window", "dim")
        return Text("goes next", "warning") if retention <= 1 else Text(f"{retention:,} steps left", "dim")


def brief(view: Any, width: int) -> Text:
    """A view on one line. One with members is written out if that fits the width, and summed up if not."""
    if view is Nothing.ABSENT:
        return Text("absent", "dim")
    if values.unfolds(view):
        summary = values.summary(view) or ""
        whole = values.preview(view, width + 1)
        if whole != summary and len(whole) <= width:
            text = Text(printable_json(whole), "value")
            if text.cell_len <= width:
                return text
        return Text(printable_json(summary), "dim")
    return Text(printable_json(values.preview(view, _SHOWN_CHARACTERS)), "string" if type(view) is str else "number")


def _is_small(node: Node) -> bool:
    return (node.stored.text_size if node.stored else node.size or 0) <= _SMALL_BYTES


def _start_of(view: Any, width: int) -> str:
    """The first members of a folded view, as many as may fit. For a table, these are its columns' names."""
    if isinstance(view, values.Table):
        return ", ".join(name.text if isinstance(name, values.Label) else str(name) for name in view.columns)
    inside = values.members(view) or ()
    first = dict(islice(inside.items(), width)) if isinstance(inside, Mapping) else list(inside[: width // 2])
    if isinstance(view, set | frozenset) and isinstance(first, dict):
        first = list(first.values())
    return values.preview(first, width * 2)[1:]
