"""A row of the state tree as text: mark, name, value, how long it has left, size."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

import orjson
from rich.text import Text

from queuety import words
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
            node.size = len(orjson.dumps(node.value))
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
            summary = node.stored.text
            text = Text(printable_json(summary), "string" if summary[0] == '"' else "dim")
        else:
            text = brief(self.tree.value(node), 0 if is_open else width)
        if node.foldable and text.style == "dim" and not is_open and width >= 40 and (node.size or 0) <= _SMALL_BYTES:
            start = orjson.dumps(self.tree.value(node))[1 : width * 2].decode(errors="ignore")
            text.append(f" {printable_json(start)}", "faint").truncate(width, overflow="ellipsis")
        return text

    def _changes_inside(self, node: Node) -> Text:
        if max(node.size or 0, node.old_stored.size if node.old_stored else 0) > _SMALL_BYTES:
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


def brief(value: Any, width: int) -> Text:
    """A value on one line. A container is written out if that fits the width, and counted if not."""
    if value is Nothing.ABSENT:
        return Text("absent", "dim")
    if isinstance(value, dict | list) and value:
        if len(value) * 2 < width and _weighs_little(value, width):
            text = Text(printable_json(json.dumps(value, ensure_ascii=False)), "value")
            if text.cell_len <= width:
                return text
        count = words.plural(len(value), "key" if isinstance(value, dict) else "item")
        return Text(f"{{{count}}}" if isinstance(value, dict) else f"[{count}]", "dim")
    if isinstance(value, str):
        return Text(printable_json(orjson.dumps(value[:_SHOWN_CHARACTERS]).decode()), "string")
    return Text(orjson.dumps(value).decode(), "number")


def _weighs_little(value: Any, width: int) -> bool:
    """Whether a value may fit, found without visiting more of it than would."""
    pending = [value]
    while pending and width > 0:
        item = pending.pop()
        width -= 1 + (len(item) if isinstance(item, str | list | dict) else 0)
        if width > 0 and isinstance(item, list | dict):
            pending += [*item, *item.values()] if isinstance(item, dict) else item
    return width > 0
