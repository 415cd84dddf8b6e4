"""The data flow as the map shows it: between steps, where the analysis speaks of frames."""

from collections import defaultdict
from dataclasses import dataclass, field

from queuety.analysis import Flow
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
        edited = flow.is_edit(link.writer)
        links.sources[flow.step(link.writer)].add(f"{link.key} (edited)" if edited else link.key, broken=link.broken)
    for key in flow.outputs(number):
        for link in flow.readers(key, number, once_a_step=True):
            links.readers[flow.step(link.reader)].add(key, broken=link.broken)
    return links
