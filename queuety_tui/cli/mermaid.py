"""A run's map as a Mermaid flowchart: its steps, loops and jumps, and the keys that passed between the steps."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import count, pairwise

from queuety import words
from queuety.analysis import Link, StepRuns, finish, flow_of
from queuety.recording import Timeline
from queuety.records import FrameRecord, StepSpec, WorkflowSpec
from queuety_tui.common.text import key_name

_MOST_KEYS = 12  # A step that read more keys than this at once says so, in place of an arrow for each.
# Mermaid draws nothing above these limits, and a diagram cannot raise them for itself.
_MOST_LINKS = 500
_MOST_CHARACTERS = 50_000
_OVERVIEW_NAME_CHARACTERS = 40
_READ_STYLE = "stroke:#2f81f7"
_PRUNED_STYLE = "stroke:#e5484d,color:#e5484d"
_FAILED_STYLE = "stroke:#e5484d,stroke-width:3px"
_SHAPES = {"repeat": ("{{", "}}"), "delay": ("([", "])"), "signal": (">", "]"), "for_each": ("[[", "]]")}
# Mermaid reads a label as HTML and Markdown, and finds its keyword `direction` even inside one.
_NOT_PLAIN = re.compile(r"[^\w ]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) ")


def flowchart(timeline: Timeline) -> list[str]:
    """The lines of the most detailed diagram that Mermaid will draw."""
    return next(chart.lines for chart in _charts(timeline) if chart.fits)


def _charts(timeline: Timeline) -> Iterator[_Chart]:
    """Ever smaller diagrams: with an arrow for each read, with the reads as notes, then with several steps a node."""
    spec = timeline.recording.spec(timeline[-1].spec)
    history = _History(timeline)
    for draws_reads in (True, False):
        chart = _Chart(draws_reads=draws_reads)
        chart.write(timeline[0].name, chart.workflow(spec, history, "s", "    ", has_payload=True))
        yield chart
    for doublings in count():
        chart = _Chart(draws_reads=False)
        chart.write(timeline[0].name, chart.overview(spec, history, 2**doublings))
        yield chart


class _Chart:
    """A node's id is its step's place, so no name is ever read as syntax. Mermaid styles a link by its number."""

    def __init__(self, *, draws_reads: bool) -> None:
        self.lines: list[str] = []
        self._draws_reads = draws_reads  # A read of a pruned key always has its arrow.
        self._link_styles: dict[str, list[int]] = defaultdict(list)
        self._links = 0

    @property
    def fits(self) -> bool:
        return self._links <= _MOST_LINKS and sum(map(_length, self.lines)) <= _MOST_CHARACTERS

    def write(self, start: str, body: Iterator[str]) -> None:
        self.lines = ["flowchart TD", f'    s[/"{_short(start)}"/]', *body]
        for style, places in self._link_styles.items():
            self.lines.append(f"    linkStyle {','.join(map(str, places))} {style}")

    def overview(self, spec: WorkflowSpec, history: _History, size: int) -> Iterator[str]:
        """Each node stands for `size` steps in a row, and shows nothing of what is inside them."""
        ids: dict[str | None, str] = {None: "s"}
        for first in range(0, len(spec.steps), size):
            names = [step.name for step in spec.steps[first : first + size]]
            node = f"s_{first}"
            ids.update(dict.fromkeys(names, node))
            label = _short(names[0])
            if len(names) > 1:
                label += f" to {_short(names[-1])}<br>{len(names):,} steps"
            failed = [name for name in names if name in history.last and history.last[name].error]
            yield f'    {node}("{label}<br>{_short(failed[0])} failed")' if failed else f'    {node}("{label}")'
            if failed:
                yield f"    style {node} {_FAILED_STYLE}"
        for source, target in pairwise(dict.fromkeys(ids.values())):
            yield "    " + self._link(source, "==>", "", target)
        for source, label, target in dict.fromkeys(_jumps(spec, history, ids)):
            yield "    " + self._link(source, "==>", label, target)
        pruned = [(ids[a], ids[b]) for a, b, broken in history.reads if broken and a in ids and b in ids]
        for source, target in dict.fromkeys(pruned):
            self._link_styles[_PRUNED_STYLE].append(self._links)
            yield "    " + self._link(source, "-.-x", "pruned", target)

    def workflow(
        self, spec: WorkflowSpec, history: _History, prefix: str, indent: str, *, has_payload: bool = False
    ) -> Iterator[str]:
        ids: dict[str | None, str] = {step.name: f"{prefix}_{index}" for index, step in enumerate(spec.steps)}
        if has_payload:
            ids = {None: prefix, **ids}
        for step in spec.steps:
            yield from self._node(step, ids[step.name], history, indent)
        for source, target in pairwise(ids.values()):
            yield indent + self._link(source, "==>", "", target)
        for source, label, target in _jumps(spec, history, ids):
            yield indent + self._link(source, "==>", label, target)
        for (writer, reader, broken), keys in history.reads.items():
            if writer in ids and reader in ids and (broken or self._draws_reads):
                self._link_styles[_PRUNED_STYLE if broken else _READ_STYLE].append(self._links)
                label = f"{_listed(keys)} (pruned)" if broken else _listed(keys)
                yield indent + self._link(ids[writer], "-.-x" if broken else "-.->", label, ids[reader])

    def _node(self, step: StepSpec, node: str, history: _History, indent: str) -> Iterator[str]:
        last = history.last.get(step.name)
        notes = list(_notes(step, history))
        if not self._draws_reads and (keys := history.keys_read.get(step.name)):
            notes.insert(0, f"reads {_listed(keys)}")
        if step.child or step.kind == "parallel":
            yield f'{indent}subgraph {node} ["{" · ".join([_text(step.name), *notes])}"]'
            yield f"{indent}    direction TB"  # Branches then stand side by side.
            if step.child:
                child = history.timeline.child(last) if history.timeline and last else None
                yield from self.workflow(step.child, _History(child), node, indent + "    ")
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
    """What the frames say of each step. `reads` has the keys by writer, reader, and whether they were pruned.

    A sub-workflow that never began has no timeline.
    """

    def __init__(self, timeline: Timeline | None) -> None:
        self.timeline = timeline
        self.runs = StepRuns()
        self.last: dict[str, FrameRecord] = {}
        self.reads: dict[tuple[str | None, str, bool], dict[str, None]] = defaultdict(dict)
        self.keys_read: dict[str, dict[str, None]] = defaultdict(dict)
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
                self.keys_read[record.name][link.key] = None


def _jumps(spec: WorkflowSpec, history: _History, ids: dict[str | None, str]) -> Iterator[tuple[str, str, str]]:
    """The source, the label and the target of each loop and jump."""
    loops = set(spec.loops.items())
    for source, target in sorted(loops | history.runs.jumps.keys()):
        if source in ids and target in ids:
            yield ids[source], "again" if (source, target) in loops else "jump", ids[target]


def _notes(step: StepSpec, history: _History) -> Iterator[str]:
    last = history.last.get(step.name)
    times = len(history.runs.frames(step.name))
    if step.line:
        yield f"line {step.line}" if last else f"line {step.line}, not run"
    elif step.kind == "for_each":
        yield f"each of {_text(step.options['items_key'])}"
    elif step.kind == "delay":
        yield f"waits {_text(words.duration(step.options['seconds']))}"
    elif step.signal is not None:
        yield f"waits for {_text(step.signal)}"
    if times > 1:
        yield words.plural(times, "pass", "passes") if step.kind == "repeat" else f"ran {times:,} times"
    if step.name in history.read_everything:
        yield "read the whole state"
    if last and last.error:
        yield "failed"


def _listed(keys: Collection[str]) -> str:
    return words.listing([_text(key) for key in keys], 4)


def _text(name: str) -> str:
    return _escaped(key_name(name))


def _short(name: str) -> str:
    shown = key_name(name)  # It masks secrets, so it comes before the cut.
    return _escaped(shown if len(shown) <= _OVERVIEW_NAME_CHARACTERS else f"{shown[:_OVERVIEW_NAME_CHARACTERS]}…")


def _escaped(text: str) -> str:
    return _NOT_PLAIN.sub(lambda found: f"#{ord(found[0])};", text)


def _length(line: str) -> int:
    """The length of a line and its ending as JavaScript counts it, in UTF-16 units."""
    return len(line.encode("utf-16-le")) // 2 + 1
