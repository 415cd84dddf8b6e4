"""A run's map as a Mermaid flowchart: its steps, loops and jumps, and the keys that passed between the steps."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise

from queuety import words
from queuety.analysis import Link, StepRuns, finish, flow_of
from queuety.recording import Timeline
from queuety.records import FrameRecord, StepSpec, WorkflowSpec
from queuety_tui.common.text import key_name

_MOST_KEYS = 12  # A step that read more keys than this at once says so, in place of an arrow for each.
_READ_STYLE = "stroke:#2f81f7"
_PRUNED_STYLE = "stroke:#e5484d,color:#e5484d"
_FAILED_STYLE = "stroke:#e5484d,stroke-width:3px"
_SHAPES = {"repeat": ("{{", "}}"), "delay": ("([", "])"), "signal": (">", "]"), "for_each": ("[[", "]]")}
# Mermaid reads a label as HTML and Markdown, and finds its keyword `direction` even inside one.
_NOT_PLAIN = re.compile(r"[^\w ]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) ")


def flowchart(timeline: Timeline) -> Iterator[str]:
    chart = _Chart()
    spec = timeline.recording.spec(timeline[-1].spec)
    yield "flowchart TD"
    yield f'    s[/"{_text(timeline[0].name)}"/]'
    yield from chart.workflow(spec, timeline, "s", "    ", has_payload=True)
    for style, places in chart.link_styles.items():
        yield f"    linkStyle {','.join(map(str, places))} {style}"


class _Chart:
    """A node's id is its step's place, so no name is ever read as syntax. Mermaid styles a link by its number."""

    def __init__(self) -> None:
        self.link_styles: dict[str, list[int]] = defaultdict(list)
        self._links = 0

    def workflow(
        self, spec: WorkflowSpec, timeline: Timeline | None, prefix: str, indent: str, *, has_payload: bool = False
    ) -> Iterator[str]:
        """A child that never began has no timeline."""
        history = _History(timeline)
        ids: dict[str | None, str] = {step.name: f"{prefix}_{index}" for index, step in enumerate(spec.steps)}
        if has_payload:
            ids = {None: prefix, **ids}
        for step in spec.steps:
            yield from self._node(step, ids[step.name], history, indent)
        for source, target in pairwise(ids.values()):
            yield indent + self._link(source, "==>", "", target)
        loops = set(spec.loops.items())
        for names in sorted(loops | history.runs.jumps.keys()):
            if names[0] in ids and names[1] in ids:
                yield indent + self._link(ids[names[0]], "==>", "again" if names in loops else "jump", ids[names[1]])
        for (writer, reader, broken), keys in history.reads.items():
            if writer in ids and reader in ids:
                self.link_styles[_PRUNED_STYLE if broken else _READ_STYLE].append(self._links)
                label = f"{_listed(keys)} (pruned)" if broken else _listed(keys)
                yield indent + self._link(ids[writer], "-.-x" if broken else "-.->", label, ids[reader])

    def _node(self, step: StepSpec, node: str, history: _History, indent: str) -> Iterator[str]:
        last = history.last.get(step.name)
        notes = list(_notes(step, history))
        if step.child or step.kind == "parallel":
            yield f'{indent}subgraph {node} ["{" · ".join([_text(step.name), *notes])}"]'
            yield f"{indent}    direction TB"  # Branches then stand side by side.
            if step.child:
                child = history.timeline.child(last) if history.timeline and last else None
                yield from self.workflow(step.child, child, node, indent + "    ")
            else:
                for index, branch in enumerate(step.options["branches"]):
                    yield f'{indent}    {node}_{index}["{_text(branch)}"]'
            yield f"{indent}end"
        else:
            opening, closing = _SHAPES.get(step.kind, ("(", ")"))
            yield f'{indent}{node}{opening}"{"<br>".join([_text(step.name), *notes])}"{closing}'
        if last and last.error:
            yield f"{indent}style {node} {_FAILED_STYLE}"

    def _link(self, source: str, arrow: str, label: str, target: str) -> str:
        self._links += 1
        return f'{source} {arrow}|"{label}"| {target}' if label else f"{source} {arrow} {target}"


class _History:
    """What the frames say of each step. `reads` has the keys by writer, reader, and whether they were pruned."""

    def __init__(self, timeline: Timeline | None) -> None:
        self.timeline = timeline
        self.runs = StepRuns()
        self.last: dict[str, FrameRecord] = {}
        self.reads: dict[tuple[str | None, str, bool], dict[str, None]] = defaultdict(dict)
        self.read_everything: set[str] = set()
        if timeline is None:
            return
        flow = finish(flow_of(timeline))
        for record in timeline.records():
            self.runs.take(record)
            if not record.is_step:
                continue
            self.last[record.name] = record
            links: list[Link] = flow.named_inputs(record.number)
            if record.reads.iterated and record.name not in self.read_everything:
                if len(timeline.at(record.number - 1).keys()) > _MOST_KEYS:
                    self.read_everything.add(record.name)
                else:
                    links = flow.inputs(record.number, timeline)
            for link in links:
                self.reads[flow.step(link.writer), record.name, link.broken][link.key] = None


def _notes(step: StepSpec, history: _History) -> Iterator[str]:
    last = history.last.get(step.name)
    count = len(history.runs.frames(step.name))
    if step.kind == "for_each":
        yield f"each of {_text(step.options['items_key'])}"
    elif step.kind == "delay":
        yield f"waits {_text(words.duration(step.options['seconds']))}"
    elif step.signal is not None:
        yield f"waits for {_text(step.signal)}"
    if count > 1:
        yield words.plural(count, "pass", "passes") if step.kind == "repeat" else f"ran {count:,} times"
    if step.name in history.read_everything:
        yield "read the whole state"
    if last and last.error:
        yield "failed"


def _listed(keys: Collection[str]) -> str:
    return words.listing([_text(key) for key in keys], 4)


def _text(name: str) -> str:
    return _NOT_PLAIN.sub(lambda found: f"#{ord(found[0])};", key_name(name))
