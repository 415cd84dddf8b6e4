"""Where each step stands on the map, and the lanes in which loops and jumps run beside the steps."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from rich.cells import cell_len

from queuety.records import StepSpec, WorkflowSpec

MOST_MEMBERS = 8  # The lines that a step's branches or a child's steps may take.
_MOST_LANES = 4  # A jump that finds no free lane is still named on its step.
_TOP = attrgetter("top")
# The pieces of line, by the directions that they go in.
_JOINTS = {
    ("down", "right"): "╭",
    ("down", "left"): "╮",
    ("down", "left", "right"): "┬",
    ("up", "right"): "╰",
    ("up", "left"): "╯",
    ("up", "left", "right"): "┴",
    ("up", "down", "right"): "├",
    ("up", "down", "left"): "┤",
    ("up", "down", "left", "right"): "┼",
}


def joint(*, up: bool, down: bool, left: bool, right: bool) -> str:
    """The character for a piece of line that goes in these directions."""
    if not (left or right):
        return "│" if up or down else " "
    if not (up or down):
        return "─"
    directions = {"up": up, "down": down, "left": left, "right": right}
    return _JOINTS[tuple(name for name, goes in directions.items() if goes)]


def member_names(step: StepSpec) -> list[str]:
    """What is drawn inside a step: its branches, its child's steps, or the list that it fans out over."""
    if step.child:
        return [each.name for each in step.child.steps]
    if step.kind == "for_each":
        return [step.options["items_key"]]
    return list(step.options["branches"]) if step.kind == "parallel" else []


class Arc(NamedTuple):
    """A loop or a jump, between the lines on which two steps have their names."""

    top: int
    bottom: int
    target: int
    names: tuple[str, str]  # The step that it leaves, and the one that it goes to.


class Layout:
    """Node 0 is the payload, and each step follows. Steps get boxes, and then gaps, if they all fit that way."""

    def __init__(self, spec: WorkflowSpec, jumps: Collection[tuple[str, str]], height: int) -> None:
        self.spec = spec
        self.members = [[], *(member_names(step) for step in spec.steps)]
        bodies = [1 + min(len(names), MOST_MEMBERS) for names in self.members]
        self.boxed = sum(bodies) + 2 * len(bodies) <= height
        borders = 2 if self.boxed else 0
        gap = 1 if sum(bodies) + (borders + 1) * len(bodies) - 1 <= height else 0
        self._starts = [0, *accumulate(body + borders + gap for body in bodies)]
        self.height = self._starts[-1] - gap
        self.lanes = self._lay_lanes(jumps)
        self.longest_name = max([len("payload"), *(cell_len(step.name[:60]) for step in spec.steps)])
        self.longest_member = max((cell_len(name[:60]) for names in self.members for name in names), default=0)
        self.is_plain = not self.lanes and all(step.kind == "step" for step in spec.steps)

    @property
    def node_count(self) -> int:
        return len(self.members)

    def step(self, node: int) -> StepSpec | None:
        return self.spec.steps[node - 1] if node else None

    def node_named(self, name: str) -> int | None:
        index = self.spec.indexes.get(name)
        return None if index is None else index + 1

    def lines(self, node: int) -> range:
        return range(self._starts[node], self._starts[node + 1])

    def title_line(self, node: int) -> int:
        return self._starts[node] + 1 if self.boxed else self._starts[node]

    def node_at(self, line: int) -> int:
        return min(bisect_right(self._starts, line), self.node_count) - 1

    def arc_at(self, lane: int, line: int) -> Arc | None:
        arcs = self.lanes[lane]
        position = bisect_right(arcs, line, key=_TOP)
        return arcs[position - 1] if position and line <= arcs[position - 1].bottom else None

    def _lay_lanes(self, jumps: Collection[tuple[str, str]]) -> list[list[Arc]]:
        """The innermost lane comes first. An arc that ends sooner is laid sooner, so a nested loop lies inside."""
        arcs = []
        for names in dict.fromkeys([*self.spec.loops.items(), *jumps]):
            source = self.node_named(names[0])
            target = self.node_named(names[1])
            if source is not None and target is not None:
                top, bottom = sorted((self.title_line(source), self.title_line(target)))
                arcs.append(Arc(top, bottom, self.title_line(target), names))
        lanes: list[list[Arc]] = []
        for arc in sorted(arcs, key=lambda arc: (arc.bottom, -arc.top)):
            free = next((lane for lane in lanes if lane[-1].bottom < arc.top), None)
            if free is not None:
                free.append(arc)
            elif len(lanes) < _MOST_LANES:
                lanes.append([arc])
        return lanes
