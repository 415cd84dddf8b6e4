"""Where a key came from, or what it affects: the list of the frames that the recorded reads lead to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from queuety import words
from queuety.analysis import Flow, Link, Pass, flow_of, known_flow
from queuety.recording import Timeline
from queuety_tui.common.text import key_name, printable
from queuety_tui.common.wording import line_name, nouns_for
from queuety_tui.session.stack_level import StackLevel
from queuety_tui.ui.map.arrows import Keys
from queuety_tui.ui.widgets.row_list import PageView
from queuety_tui.ui.widgets.rows import Page, fit

StepName = str | None  # None stands for the payload.

_SLICE = 500
_LINE_NAME_CELLS = len("line 9999")


@dataclass
class Links:
    """The steps that fed the step `hub`, and those that it fed, each with the keys that passed."""

    hub: StepName
    sources: dict[StepName, Keys] = field(default_factory=lambda: defaultdict(Keys))
    readers: dict[StepName, Keys] = field(default_factory=lambda: defaultdict(Keys))


def links_of(flow: Flow, timeline: Timeline, number: int) -> Links:
    links = Links(flow.step(number))
    for link in flow.inputs(number, timeline):
        label = label_of(flow, link)
        if flow.is_edit(link.writer):
            label += " (edited)"
        links.sources[flow.step(link.writer)].add(label, broken=link.broken)
    for key in flow.outputs(number):
        for link in flow.readers(key, number, once_a_step=True):
            links.readers[flow.step(link.reader)].add(label_of(flow, link), broken=link.broken)
    return links


def label_of(flow: Flow, link: Link) -> str:
    """An append carries the old items on, so it has an arrow, whose label says that it is no read."""
    return f"{link.key} (append)" if flow.is_append(link) and not link.broken else link.key


class Stop(NamedTuple):
    """A frame in a trace, and the key by which it is there. The trace's own value has no link."""

    frame: int
    key: str
    link: Link | None


class KeyTrace:
    def __init__(self, level: StackLevel, key: str, number: int, *, backwards: bool) -> None:
        self.level = level
        self.key = key
        self._nouns = nouns_for(level.spec)
        self.backwards = backwards
        self.stops: list[Stop] = []  # Nearest first.
        self.frames: set[int] = set()
        self.links: Links | None = None
        self._number = number
        self._flow = known_flow(level.timeline)
        self._name_width = 0
        self.work = self._follow_reads()  # The stops and the links are there once this has run to its end.

    def _follow_reads(self) -> Pass[None]:
        flow = yield from flow_of(self.level.timeline)
        origin = flow.writer(self.key, self._number)
        assert origin is not None
        follow = flow.upstream if self.backwards else flow.affected_by
        trace = yield from follow(self.key, self._number)
        links = Links(flow.step(origin))
        ends = links.sources if self.backwards else links.readers
        stops = []
        for count, link in enumerate([*(link for each in trace.frames.values() for link in each), *trace.broken]):
            frame = link.writer if self.backwards else link.reader
            stops.append(Stop(frame, link.key, link))
            ends[flow.step(frame)].add(label_of(flow, link), broken=link.broken)
            if count % _SLICE == 0:
                yield frame
        stops.sort(key=lambda stop: abs(stop.frame - origin))
        self.stops = [Stop(origin, self.key, None), *stops]
        self.frames = {origin, *trace.frames}
        self.links = links
        self._name_width = max(cell_len(name or "payload") for name in [links.hub, *ends])
        if self.level.spec.is_script:
            self._name_width = _LINE_NAME_CELLS

    @property
    def title(self) -> str:
        name = key_name(self.key)[:40]
        return f"Where {name} came from" if self.backwards else f"What {name} affects"

    @property
    def summary(self) -> str:
        if self.links is None:
            return "following the reads…"
        ends = self.links.sources if self.backwards else self.links.readers
        steps = words.plural(
            sum(1 for name, keys in ends.items() if name is not None and keys.carried), self._nouns.step
        )
        payload = ends.get(None)
        return f"{steps}, {words.plural(len(payload.carried), self._nouns.key)} from the start" if payload else steps

    def write(self, page: Page, go: Callable[[Stop], None]) -> None:
        stops = self.stops
        page.rows(len(stops), lambda index: self._row(stops[index], page.width), lambda index: lambda: go(stops[index]))
        if len(stops) == 1:
            nothing = (
                f"No {self._nouns.key} fed it." if self.backwards else f"No {self._nouns.step} has read this value."
            )
            page.say(nothing, style="dim")

    def _name(self, number: int) -> str:
        timeline = self.level.timeline
        if number and not self.level.spec.is_script:
            return self._flow.name(number)
        return line_name(timeline.recording, timeline[number])

    def _row(self, stop: Stop, width: int) -> Text:
        flow = self._flow
        link = stop.link
        digits = len(str(len(flow))) + 1
        name = fit(Text(printable(self._name(stop.frame)), "" if link else "key"), min(self._name_width, width // 3))
        row = Text.assemble((f"#{stop.frame}".rjust(digits), "dim"), " ", name, "  ")
        key = key_name(stop.key)[:80]
        gave = ("wrote " if stop.frame else "held ", "dim")
        if link is None:
            return row + Text.assemble(gave, (key, "key"))
        if self.backwards:
            other = printable(self._name(link.reader))
            if link.broken:
                return row + Text(f"✗ {key} was pruned before {other} asked", "pruned")
            verb = ("deleted ", "dim") if link.how == "deleted" else gave
            how = ""
            if link.how == "whole":
                how = ", with the whole state"
            elif flow.is_append(link):
                how = " to append to"
            return row + Text.assemble(verb, (key, "string"), (f" for {other}{how}", "dim"))
        if link.broken:
            return row + Text(f"✗ asked for {key} after it was pruned", "pruned")
        verb = ("read ", "dim")
        if link.how == "whole":
            verb = ("read the whole state, with ", "dim")
        elif flow.is_append(link):
            verb = ("appended to ", "dim")
        return row + Text.assemble(verb, (key, "added"), (f" from {printable(self._name(link.writer))}", "dim"))


class TraceList(PageView):
    """It takes the lower pane's place for as long as there is a `trace`."""

    def __init__(self, go: Callable[[Stop], None]) -> None:
        super().__init__(id="trace", classes="pane")
        self.trace: KeyTrace | None = None
        self._go = go
        self._drawn: tuple[object, ...] = ()

    def follow(self) -> None:
        trace = self.trace
        if trace and (trace, len(trace.stops)) != self._drawn:
            self._drawn = (trace, len(trace.stops))
            self.border_title = Text(f"{trace.title} · {trace.summary}")
            self.border_subtitle = Text.assemble(("Enter", "hotkey"), " goes there  ", ("Esc", "hotkey"), " closes")
            self.write(lambda page: trace.write(page, self._go), rewind=True)
