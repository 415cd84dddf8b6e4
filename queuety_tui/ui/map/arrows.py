"""The data arrows of the map. What a step read comes in from the left, and what it wrote leaves to the right."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice

from rich.text import Text

from queuety_tui.common.text import key_name
from queuety_tui.ui.map.layout import joint
from queuety_tui.ui.widgets.rows import fit

_MOST_NAMED = 8
_AROUND_LABEL = 5  # The cells of an arrow that are not its label. The dashed line takes two more.
_SLACK = 3  # How much longer than its label an arrow is drawn, if there is room.
_MIRRORED = str.maketrans("╭╮╰╯├┤", "╮╭╯╰┤├")


@dataclass
class Keys:
    """The keys that pass between the selected step and one other: those that arrived, and those pruned on the way."""

    carried: dict[str, None] = field(default_factory=dict)
    broken: dict[str, None] = field(default_factory=dict)

    def add(self, key: str, *, broken: bool) -> None:
        keys = self.broken if broken else self.carried
        keys[key] = None

    @classmethod
    def merged(cls, several: Iterable[Keys]) -> Keys:
        keys = cls()
        for each in several:
            keys.carried.update(each.carried)
            keys.broken.update(each.broken)
        return keys

    def label(self, width: int, style: str) -> Text:
        """As many of the keys as fit, the pruned ones first, and a count of the rest."""
        names = [Text(f"✗ {key_name(key)[:80]}", "pruned") for key in islice(self.broken, _MOST_NAMED)]
        names += [Text(key_name(key)[:80], style) for key in islice(self.carried, _MOST_NAMED)]
        total = len(self.broken) + len(self.carried)
        if total == 1 and self.broken and names[0].cell_len + len(" pruned") <= width:
            return names[0].append(" pruned")
        for count in range(len(names), 0, -1):
            label = Text(", ").join(names[:count])
            rest = Text(f" +{total - count:,}" if count < total else "", "dim")
            if label.cell_len + rest.cell_len <= width:
                return label + rest
        return fit(label, width - rest.cell_len) + rest


class Arrows:
    """One side's arrows, between the line `hub` and the lines in `ends`, of which `visible` are on show.

    They share two upright lines: an inner one for the keys that arrived, and a dashed outer one for the pruned.
    """

    def __init__(self, hub: int, ends: Mapping[int, Keys], visible: range, room: int, *, inward: bool) -> None:
        self._hub = hub
        self._inward = inward
        self._style = "string" if inward else "added"
        self._ends = {line: keys for line, keys in ends.items() if line in visible}
        self._marks = {hub: "↻ "}  # A step read what it wrote on an earlier pass.
        self._carried = _reach(hub, [line for line, keys in ends.items() if keys.carried])
        self._broken = _reach(hub, [line for line, keys in ends.items() if keys.broken])
        if hub in visible:
            self._pin("↑ ", [keys for line, keys in ends.items() if line < visible.start], range(visible.start, hub))
            below = [keys for line, keys in ends.items() if line >= visible.stop]
            self._pin("↓ ", below, range(visible.stop - 1, hub, -1))
        self._labels = {}
        room -= _AROUND_LABEL + (2 if self._broken else 0)
        for line, keys in self._ends.items():
            mark = self._marks.get(line, "")
            label = keys.label(max(1, room - len(mark)), self._style)
            self._labels[line] = Text.assemble(" ", (mark, "dim"), label, " ")
        longest = max((label.cell_len for label in self._labels.values()), default=0)
        self._run = min(longest + _SLACK, room + 2) + 2

    def draw(self, line: int, further: int) -> Text:
        """The line's part of the arrows, which goes `further` cells more than usual towards the step."""
        keys = self._ends.get(line, Keys())
        is_hub = line == self._hub
        meets_broken = bool(self._broken) if is_hub else bool(keys.broken)
        meets_carried = bool(self._carried) if is_hub else bool(keys.carried)
        outer = _upright(self._broken, line, joined=meets_broken, crossed=False).replace("│", "╎").replace("─", "╌")
        inner = _upright(self._carried, line, joined=meets_carried, crossed=meets_broken)
        stroke, style = self._stroke(carried=meets_carried, broken=meets_broken)
        pieces = [
            Text(outer, "pruned"),
            Text("╌" if meets_broken else " ", "pruned"),
            Text(stroke, style) if inner == " " else Text(inner, self._style),
        ]
        label = self._labels.get(line, Text())
        length = self._run + further - label.cell_len - 2
        if line in self._marks and not is_hub:  # The step that this leads to is out of view.
            pieces += [Text(stroke, style), label, Text(" " * (length + 1))]
        else:
            head = stroke
            if style and is_hub == self._inward:  # An arrow points at the step that reads.
                head = "▶" if self._inward else "◀"
            pieces += [Text(stroke, style), label, Text(stroke * length, style), Text(head, style)]
        if not self._inward:
            for piece in pieces[:3]:
                piece.plain = piece.plain.translate(_MIRRORED)
        if not self._broken:
            del pieces[:2]
        return Text().join(pieces if self._inward else reversed(pieces))

    def _stroke(self, *, carried: bool, broken: bool) -> tuple[str, str]:
        """Return the character that an arrow is drawn with, and its style."""
        if carried:
            return "─", self._style
        return ("╌", "pruned") if broken else (" ", "")

    def _pin(self, mark: str, hidden: list[Keys], lines: range) -> None:
        """Name the keys of the steps that are out of view, on the free line that is nearest to that edge."""
        line = next((line for line in lines if line not in self._ends), None)
        if hidden and line is not None:
            self._ends[line] = Keys.merged(hidden)
            self._marks[line] = mark


def _reach(hub: int, lines: list[int]) -> range:
    return range(min(hub, *lines), max(hub, *lines) + 1) if lines else range(0)


def _upright(reach: range, line: int, *, joined: bool, crossed: bool) -> str:
    if line not in reach:
        return " "
    return joint(up=line > reach.start, down=line < reach.stop - 1, left=joined and crossed, right=joined)
