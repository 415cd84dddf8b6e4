"""A row of the state tree as text: mark, name, value, how long it has left, size."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from rich.text import Text

from queuety import comparing, values, words
from queuety.comparing import Count
from queuety.recording import GONE
from queuety.secrets import MASK
from queuety.values import Value
from queuety_tui.common.changes import (
    SECRET_CHANGED,
    around_mask,
    column_name,
    differ_in_masked_part,
    differ_in_words,
    words_in_context,
)
from queuety_tui.common.conversations import Conversation, Message, is_surely_message, read_message
from queuety_tui.common.members import Removed
from queuety_tui.common.text import key_name, printable, printable_json
from queuety_tui.common.wording import nouns_for
from queuety_tui.ui.state.listing import Group, Node
from queuety_tui.ui.state.tree import Tree, is_small
from queuety_tui.ui.theme import MARK_STYLES
from queuety_tui.ui.widgets.colours import ROLE_STYLES, coloured, highlighted, marked_counts, marked_words, summed_up
from queuety_tui.ui.widgets.rows import fit, spread

_SAFE = {
    "reserved": "never pruned",
    "payload": "payload",
    "kept": "kept",
    "edited": "edited in",
    "off": "",
    "needed": "still needed",
    "result": "a result",
}
_SHOWN_CHARACTERS = 300
_FEW_FIELDS = 8
_MOST_FIELDS = 30


class TreeRows:
    def __init__(self, tree: Tree, *, shows_retention: bool = True) -> None:
        self.tree = tree
        self.progress = ""  # Of counting the changes in large values.
        self._shows_retention = shows_retention
        self._foreign = tree.snapshot.timeline.recording.origin.rule is not None  # Another engine pruned the run.

    def __len__(self) -> int:
        return len(self.tree)

    def draw(self, index: int, width: int) -> Text:
        node = self.tree.row(index)
        is_open = node.foldable and self.tree.is_open(node.path)
        depth = len(node.path) if node.group else len(node.path) - 1
        indent = " " * min(2 * depth, width // 3)
        arrow = "  "
        if node.foldable:
            arrow = "▾ " if is_open else "▸ "
        head = Text.assemble((node.mark, MARK_STYLES[node.mark]), " ", indent, (arrow, "dim"))
        name = node.path[-1]
        if name is Group.UNCHANGED or name is Group.MORE:
            return Text.assemble("  ", indent, (f"▸ {node.value:,} {name.value}", "faint"))
        if name is Group.MINOR:
            return Text.assemble("  ", indent, (f"{arrow}{node.value:,} {name.value}", "faint"))
        if name is Group.NOTHING:
            return Text(f"    no {nouns_for(self.tree.snapshot.spec).key}s", "faint")
        if name is Group.EARLIER and not self.tree.shows_pruning:
            return head.append(f"removed earlier ({node.value:,})", "dim")
        if isinstance(name, Group):
            return head.append(f"{name.value} ({node.value:,})", "dim")
        head.append(self._label(node), _label_style(node))

        if node.size is None and node.foldable:
            node.size = len(values.plain_text(node.value, sys.maxsize) or b"") or None
        usual = 15 if width < 70 else 24
        if isinstance(name, int | Removed) and node.foldable:  # An item's fields need the room more than its index.
            usual = 0
        for tail in self._tails(node, width):
            room = width - tail.cell_len - 1 if tail else width
            name_width = min(max(head.cell_len + 1, usual, len(indent) + 9), max(15, room * 3 // 4))
            if room - name_width >= self._least_width(node):
                break
        return spread(
            Text.assemble(fit(head, name_width - 1), " ", self._value(node, room - name_width, is_open)), tail, width
        )

    def _tails(self, node: Node, width: int) -> list[Text]:
        """What may stand at the right of a row, the fullest first."""
        name = node.path[-1]
        size = Text()
        if node.size is not None and width >= (70 if len(node.path) > 1 and comparing.is_record(node.value) else 44):
            size = Text(words.size(node.size).rjust(8 if width >= 60 else 7), "dim")
        if not (node.stored and isinstance(name, str) and width >= 30 and (self._shows_retention or node.mark == "-")):
            return [size, Text()]
        retention = self._retention(node, name, roomy=width >= 70)
        short = Text(retention.plain.replace(" steps left", " left").replace("in the ", "in "), retention.style)
        retention.truncate(width // 3, overflow="ellipsis")
        short.truncate(width // 3, overflow="ellipsis")
        return [Text.assemble(retention, size), Text.assemble(short, size), short]

    def _least_width(self, node: Node) -> int:
        """The room for a table's shape, or for what changed in it. These matter more than the end of the row."""
        if not node.stored or not node.foldable or self.tree.is_gone(node.stored):
            return 0
        counts = self._counts(node) if node.old_stored and node.old_stored.unfolds else None
        if counts:
            return marked_counts(counts).cell_len
        return self._brief(node, 0, True).cell_len if node.stored.binary_size else 0

    def _conversation(self, node: Node) -> Conversation | None:
        return self.tree.decoded.matcher.conversation(self.tree.value(node)) if is_small(node) else None

    def _counts(self, node: Node) -> list[Count] | None:
        """A conversation's row names its messages already, and it has no rows or columns."""
        counts = self.tree.counts(node)
        if counts and self._conversation(node):
            return [each._replace(noun="") if each.number else each for each in counts if each.noun != "column"]
        return counts

    def _label(self, node: Node) -> str:
        name = node.path[-1]
        if isinstance(name, int):
            return f"[{name}]"
        if isinstance(name, Removed):
            return f"[{name.index}]"
        if name == values.INDEX and isinstance(node.value, values.Column) and node.value.name:
            return f"{printable(node.value.name)[:_SHOWN_CHARACTERS]} (index)"
        if isinstance(name, values.Label):
            return printable(name.text)
        assert isinstance(name, str)
        if node.path[:-1] == ("_step_outputs",) and name.isdigit() and not self._foreign:
            timeline = self.tree.snapshot.timeline
            return printable(f'"{name}" {timeline[timeline.lifetimes.counted_frames[int(name)]].name}')
        return key_name(name)[:_SHOWN_CHARACTERS]

    def _value(self, node: Node, width: int, is_open: bool) -> Text:
        if self.tree.is_gone(node.stored):
            return Text(GONE, "faint")
        new = self._brief(node, width, is_open)
        if node.mark == "-" or node.group is Group.EARLIER:
            return Text(new.plain, "struck" if node.mark == "-" else "dim")
        if node.mark != "~" or self.tree.is_gone(node.old_stored):
            return new
        old = Node(node.path, value=node.old, stored=node.old_stored)
        old.size = old.stored.size if old.stored else None
        if node.foldable and old.foldable:
            return self._changed_inside(node, width, is_open)
        if is_small(node):
            before = self.tree.old_value(node)
            after = self.tree.value(node)
            if differ_in_masked_part(before, after):
                return _changed_secret(after, width)
            if differ_in_words(before, after):
                return _changed_text(before, after, width).copy()
        return _changed_from(self._brief(old, min(width // 2, 39), False), new, width)

    def _brief(self, node: Node, width: int, is_open: bool) -> Text:
        if node.stored and node.stored.blob and not (node.foldable and is_small(node)):
            recording = self.tree.snapshot.timeline.recording
            summary = self.tree.decoded.masking.summary(recording, str(node.path[0]), node.stored)
            return Text(printable_json(summary), "string" if node.stored.is_text else "dim")
        if conversation := self._conversation(node):
            return summed_up(conversation, width)
        value = self.tree.value(node)
        text = brief(value, 0 if is_open else width)
        if not node.foldable or is_open:
            return text
        is_summed_up = text.style == "dim"
        is_item = isinstance(node.path[-1], int | Removed)
        if is_item and is_surely_message(value) and (message := read_message(value)):
            return _said(message, width)
        if (is_summed_up or is_item or values.minor_fields(value)) and width >= 10 and _has_fields(value):
            return _first_fields(value, width)
        if is_summed_up and width >= 40 and is_small(node):
            text.append(f" {printable_json(_start_of(value, width))}", "faint").truncate(width, overflow="ellipsis")
        return text

    def _changed_inside(self, node: Node, width: int, is_open: bool) -> Text:
        """What the value is, and how much of it changed. The counts matter more, so they are the last to give way."""
        is_spelled_out = is_open and not node.stored  # By the rows inside it.
        counts = None
        if not is_spelled_out:
            counts = self._counts(node)
        elif isinstance(node.value, values.Column):
            counts = node.counts
        if isinstance(node.value, values.Column) and node.old.dtype != node.value.dtype:
            retyped = _changed_from(brief(node.old, width), brief(node.value, width), width)
            return Text.assemble(retyped, "  ", marked_counts(counts or ()))
        if is_spelled_out:
            return Text.assemble(self._brief(node, width, is_open), "  ", marked_counts(counts or ()))
        if counts is None and node.old_stored:
            return self._uncounted(node, node.old_stored, width, is_open)
        if not counts:
            return Text.assemble(self._brief(node, width - 2, is_open), (" ~", "changed"))
        if not node.stored and not is_open and comparing.is_record(node.value):
            return _changed_fields(node.old, node.value, width)
        what = self._brief(node, 0, True)
        said = _counts_within(counts, width)
        gap = "  " if counts[0].noun else " "
        if what.cell_len + len(gap) + said.cell_len <= width:
            return Text.assemble(self._brief(node, width - said.cell_len - len(gap), is_open), gap, said)
        return said

    def _uncounted(self, node: Node, old: Value, width: int, is_open: bool) -> Text:
        """A large value that has not been compared yet. Its two summaries may tell how its length changed."""
        doing = (f" {self.progress}…" if self.progress else "", "faint")
        was = self._brief(Node(node.path, stored=old, size=old.size), 0, True)
        now = self._brief(node, 0, True)
        if was.plain != now.plain and was.cell_len + len(" → ") + now.cell_len <= width:
            return Text.assemble(_changed_from(was, now, width), doing)
        return Text.assemble(self._brief(node, width - 2, is_open), (" ~", "changed"), doing)

    def _retention(self, node: Node, key: str, *, roomy: bool) -> Text:
        snapshot = self.tree.snapshot
        if snapshot.live_key(key) is None:
            pruned_key = snapshot.pruned_key(key)
            if pruned_key is None:
                return Text("deleted", "dim" if node.group else "pruned")
            if node.group:
                pruner = f" {pruned_key.step}" if roomy else ""
                return Text(printable(f"pruned at #{pruned_key.frame}{pruner}"), "dim")
            if self.tree.merged:
                return Text("one too many", "pruned")
            return Text(printable(f"pruned, from {pruned_key.live_key.step}" if roomy else "pruned"), "pruned")
        if not self.tree.shows_pruning:
            return Text()
        retention = snapshot.retention(key)
        if snapshot.spec.is_script and retention != "kept":  # The recording does not say which will be freed.
            return Text()
        if isinstance(retention, str):
            # Another engine has no keep list, and its export may begin after the payload.
            unknown = self._foreign and (retention == "kept" or not snapshot.timeline[0].is_payload)
            return Text(_SAFE["reserved" if unknown and retention != "off" else retention], "dim")
        if snapshot.record.next is None and not self._foreign:
            return Text("in the window", "dim")
        return Text("goes next", "warning") if retention <= 1 else Text(f"{retention:,} steps left", "dim")


def brief(view: Any, width: int) -> Text:
    """A view on one line. One with members is written out if that fits the width, and summed up if not."""
    if view is comparing.ABSENT:
        return Text("absent", "dim")
    if values.unfolds(view):
        summary = values.summary(view) or ""
        whole = values.preview(view, width + 1)
        if whole != summary and len(whole) <= width:
            text = highlighted(whole)
            if text.cell_len <= width:
                return text
        return Text(printable_json(summary), "dim")
    return Text(printable_json(values.preview(view, _SHOWN_CHARACTERS)), _leaf_style(view))


def _leaf_style(view: Any) -> str:
    if isinstance(view, str):
        return "string"
    return "constant" if isinstance(view, bool | None) else "number"


def _label_style(node: Node) -> str:
    if node.mark == "-":
        return "struck"
    if node.mark != " ":
        return MARK_STYLES[node.mark]
    if node.group is not None or node.is_minor:
        return "dim"
    return "key" if len(node.path) == 1 else ""


def _counts_within(counts: Sequence[Count], width: int) -> Text:
    """As many whole counts as fit. They keep their nouns while any does, since `-2 ~1` could mean rows or columns."""
    for is_brief in (False, True):
        for length in range(len(counts), 0, -1):
            said = marked_counts(counts[:length], brief=is_brief)
            if length < len(counts):
                said.append(" …", "dim")
            if said.cell_len <= width:
                return said
    return Text("~", "changed")


def _changed_from(was: Text, new: Text, width: int) -> Text:
    if was.cell_len + new.cell_len + 3 > width:
        was.truncate(max(3, (width - 3) // 2), overflow="ellipsis")
    return Text.assemble((was.plain, "dim"), (" → ", "changed"), new)


@lru_cache(maxsize=64, typed=True)
def _changed_text(old: str, new: str, width: int) -> Text:
    """Both texts if they fit, and otherwise the changed words."""
    if len(old) + len(new) + 7 <= width:
        return _changed_from(brief(old, width), brief(new, width), width)
    return marked_words(words_in_context(old, new, width), "string")


def _changed_secret(text: str, width: int) -> Text:
    room = width - len(SECRET_CHANGED) - 5
    if room < len(MASK):
        return Text(SECRET_CHANGED, "changed")
    return Text.assemble((f"{SECRET_CHANGED}: ", "changed"), brief(around_mask(text, room - 2), room))


def _has_fields(view: Any) -> bool:
    """Whether it is a record. A dict with many keys, or with several that all hold containers, is a collection."""
    fields: Any = values.members(view) if comparing.is_record(view) else {}
    if len(fields) <= _FEW_FIELDS:
        return bool(fields)
    major = len(fields) - len(values.minor_fields(view))
    return major <= _MOST_FIELDS and not all(map(values.unfolds, fields.values()))


def _first_fields(record: Any, width: int) -> Text:
    text = Text() if type(record) is dict else Text(f"{printable(values.type_name(record))} ", "type")
    fields: Any = values.members(record)
    folded = values.minor_fields(record)
    for position, (name, value) in enumerate(pair for pair in fields.items() if pair[0] not in folded):
        if text.cell_len > width:
            break
        text.append(f"{', ' if position else ''}{printable(column_name(name))[:width]}: ", "dim")
        text.append(coloured(value, width))
    return text.append(", …" if folded else "", "faint")


def _said(message: Message, width: int) -> Text:
    """A chat message on one line."""
    said = " ".join(part.text[:width] for part in message.parts[:width])
    return Text.assemble((message.role, ROLE_STYLES.get(message.role, "dim")), " ", printable(" ".join(said.split())))


def _changed_fields(old: Any, new: Any, width: int) -> Text:
    """The first of a record's differences, as many as may fit."""
    text = Text()
    for path, kind, before, after in islice(comparing.differences(old, new), 1 + width // 10):
        mark = comparing.MARKS[kind]
        name = printable(values.format_path(path))[:width]
        text.append(", " if text else "", "dim").append(f"{mark.strip('~')}{name}: ", MARK_STYLES[mark])
        room = max(20, width - text.cell_len)
        if kind in ("reordered", "renamed"):
            text.append(kind, "changed")
        elif kind != "changed":
            text.append(coloured(after, room) if kind == "added" else Text(brief(before, room).plain, "struck"))
        elif differ_in_masked_part(before, after):
            text.append(_changed_secret(after, room))
        elif differ_in_words(before, after):
            text.append(_changed_text(before, after, room))
        else:
            text.append(_changed_from(brief(before, room), brief(after, room), room))
    return text


def _start_of(view: Any, width: int) -> str:
    """The first members of a folded view, as many as may fit. For a table, these are its columns' names."""
    if isinstance(view, values.Table):
        return ", ".join(map(column_name, view.columns))
    inside = values.members(view) or ()
    first = dict(islice(inside.items(), width)) if isinstance(inside, Mapping) else list(inside[: width // 2])
    if isinstance(view, set | frozenset) and isinstance(first, dict):
        first = list(first.values())
    return values.preview(first, width * 2)[1:].removesuffix("}" if isinstance(first, dict) else "]")
