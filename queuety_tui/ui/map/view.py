"""The lines of the map: the arrows coming in, the lanes of loops and jumps, the steps, and the arrows going out."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from rich.text import Text

from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.map.arrows import Arrows, Keys
from queuety_tui.ui.map.layout import Layout, joint
from queuety_tui.ui.map.nodes import Node
from queuety_tui.ui.map.trace import Links, StepName

_WIDEST_STEP = 52
_LEAST_SIDE = 12  # With less room than this beside the steps, the arrows are left out.


class MapRows:
    """`chosen` is the selected node and its frame. With `tracing`, the steps that `links` leaves out are muted."""

    def __init__(
        self,
        debugger: Debugger,
        layout: Layout,
        chosen: tuple[int, int | None],
        links: Links | None,
        visible: Callable[[], range],
        *,
        tracing: bool,
    ) -> None:
        self._debugger = debugger
        self._level = debugger.level
        self._layout = layout
        self._chosen = chosen
        self._links = links
        self._visible = visible
        self._tracing = tracing
        self._nodes: dict[int, Node] = {}
        self._arrows: dict[tuple[range, int, bool], Arrows] = {}

    def __len__(self) -> int:
        return self._layout.height

    def draw(self, index: int, width: int) -> Text:
        lanes = self._lanes(index)
        step_width = self._step_width(width - lanes.cell_len)
        spare = max(0, width - step_width - lanes.cell_len)
        left_room = spare // 2
        further = lanes.cell_len if lanes.plain.isspace() else 0  # An arrow crosses lanes that are empty.
        incoming = self._side(index, left_room, further, inward=True)
        incoming.pad_left(left_room + further - incoming.cell_len)
        step = self._node(self._layout.node_at(index)).draw(index, step_width)
        outgoing = self._side(index, spare - left_room, 0, inward=False)
        return Text.assemble(incoming, lanes[further:], step, outgoing)

    def _step_width(self, room: int) -> int:
        layout = self._layout
        marks = 10 if layout.is_plain else 17
        wanted = max(layout.longest_name + marks, layout.longest_member + 14) + (6 if layout.boxed else 5)
        return max(8, min(max(wanted, room // 3), _WIDEST_STEP, max(room // 2, min(room, 36))))

    def _node(self, node: int) -> Node:
        if node not in self._nodes:
            step = self._layout.step(node)
            links = self._links
            name = step.name if step else None
            selected, number = self._chosen
            if node != selected:
                number = self._level.analysis.runs.nearest(step.name, self._level.cursor) if step else 0
            linked = links is None or name == links.hub or name in links.sources or name in links.readers
            muted = self._tracing and not linked
            self._nodes[node] = Node(
                self._debugger,
                self._layout,
                node,
                number,
                selected=node == selected,
                muted=muted,
            )
        return self._nodes[node]

    def _side(self, line: int, room: int, further: int, *, inward: bool) -> Text:
        links = self._links
        hub = self._line_of(links.hub) if links else None
        if links is None or hub is None or room < _LEAST_SIDE:
            return Text()
        drawn_for = (self._visible(), room, inward)
        if drawn_for not in self._arrows:
            ends = self._by_line(links.sources if inward else links.readers)
            self._arrows[drawn_for] = Arrows(hub, ends, self._visible(), room, inward=inward)
        return self._arrows[drawn_for].draw(line, further)

    def _by_line(self, ends: Mapping[StepName, Keys]) -> dict[int, Keys]:
        return {line: keys for name, keys in ends.items() if (line := self._line_of(name)) is not None}

    def _line_of(self, name: StepName) -> int | None:
        """None if today's workflow no longer has the step."""
        node = 0 if name is None else self._layout.node_named(name)
        return None if node is None else self._layout.title_line(node)

    def _lanes(self, line: int) -> Text:
        """Each lane is two cells wide. An arc is faint until it has been taken."""
        layout = self._layout
        jumps = self._level.analysis.runs.jumps
        text = Text(" " if layout.lanes else "")
        crossing = ""  # The style of the arc that is on its way across to the step.
        arrives = False
        for lane in reversed(range(len(layout.lanes))):
            arc = layout.arc_at(lane, line)
            if arc is None:
                text.append("─" if crossing else " ", crossing)
            else:
                taken = arc.names in jumps and jumps[arc.names] <= self._level.cursor
                style = "accent" if taken else "faint"
                ends = line in (arc.top, arc.bottom)
                piece = joint(up=line > arc.top, down=line < arc.bottom, left=ends and bool(crossing), right=ends)
                text.append("↻" if arc.top == arc.bottom else piece, style)
                if ends:
                    crossing = style
                    arrives = arrives or line == arc.target
            across = "─" if crossing else " "
            text.append("▶" if arrives and lane == 0 else across, crossing)
        return text
