"""The data flow as the map shows it: between steps, where the analysis speaks of frames."""

from collections import defaultdict
from dataclasses import dataclass, field

from queuety.analysis import Flow, Link
from queuety.recording import Timeline
from queuety_tui.ui.map.arrows import Keys

StepName = str | None  # None stands for the payload.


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
