"""The window that each key needs, in a workflow and in the sub-workflows that it runs."""

from __future__ import annotations

import sys
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from queuety.pruning import safety, window_needed
from queuety.recording import Life, Lifetimes, Recording, Timeline
from queuety.records import ChildFrames, Pruning, WorkflowSpec

KEEP = sys.maxsize  # The need of a key that no window saves, because a sub-workflow prunes it first.


@dataclass
class ChildNeeds:
    """What all the runs of one sub-workflow need of its setting."""

    keep: set[str] = field(default_factory=set)  # The keys that its own window drops too soon.
    window: int = 1  # The smallest that drops none too soon, whichever keys its parent still holds.


class Needs:
    """One pass over a run and its sub-workflows. `windows` has the need of each of the run's prunable keys."""

    def __init__(self, recording: Recording, lifetimes: Lifetimes, pruning: Pruning, spec: WorkflowSpec) -> None:
        self._recording = recording
        self.children: dict[tuple[str, Pruning], ChildNeeds] = {}  # By name and setting, for those that prune.
        self.read: set[str] = set()  # The keys that some step reads.
        self.missed_inside = False
        # The steps, with their sub-workflows, that read the whole state after a prune.
        self.unseen_inside: list[tuple[str, str]] = []
        # Steps, each with its sub-workflow's name or None.
        self._jumped_over: dict[tuple[str, str | None], None] = {}
        self._ran: set[tuple[str, str | None]] = set()
        self._note_path(lifetimes, spec, None)
        self.windows, _ = self._visit(lifetimes, pruning, lifetimes.payload, wanted=())

    @property
    def never_ran(self) -> list[str]:
        """The steps that were only ever jumped over, so that what they read is unknown."""
        unseen = [pair for pair in self._jumped_over if pair not in self._ran]
        return [step if workflow is None else f"{step} (in {workflow})" for step, workflow in unseen]

    def _note_path(self, lifetimes: Lifetimes, spec: WorkflowSpec, workflow: str | None) -> None:
        ran = set(lifetimes.names[1:])
        self._ran.update((name, workflow) for name in ran)
        if lifetimes.jumps:
            furthest = max(spec.indexes.get(target, 0) for _, target in lifetimes.jumps)
            readers = (step.name for step in spec.steps[:furthest] if step.kind not in ("delay", "signal"))
            self._jumped_over.update({(name, workflow): None for name in readers if name not in ran})

    def _visit(
        self, lifetimes: Lifetimes, pruning: Pruning, payload: frozenset[str], wanted: Collection[str]
    ) -> tuple[dict[str, int], set[str]]:
        """The window that each key needs, and the keys that are at risk in the sub-workflows inside.

        `wanted` are the keys that the workflows around this one read after it.
        """
        end = len(lifetimes)
        last_reads = {life: lifetimes.last_read(life) for life in lifetimes.lives}
        self.read.update(life.key for life, frame in last_reads.items() if frame)
        for key in wanted:
            if life := lifetimes.life_at(key, end - 1):
                last_reads[life] = end
        at_risk_inside: set[str] = set()
        # Latest first, because what one sub-workflow needs held is wanted of the one that wrote it.
        for number, child in reversed(lifetimes.children.values()):
            written = lifetimes.written_by(number)
            read_later = {life.key for life in written if last_reads[life] and _is_prunable(life, pruning, payload)}
            # A payload key outlives a child's prune, so it is enough that it stays a payload key.
            saved = read_later & {life.key for life in written if life.pruned_by_child} & lifetimes.payload
            at_risk = saved | self._visit_child(child, payload, read_later - saved)
            at_risk_inside |= at_risk
            # A key that the parent holds is in the child's payload, which is all that saves it from the child's window.
            for key in at_risk:
                held = lifetimes.life_at(key, number - 1)
                if held and not held.pruned_by_child:
                    last_reads[held] = max(number, last_reads[held])
        windows: dict[str, int] = {}
        for life, frame in last_reads.items():
            if frame and life.written_at is not None and _is_prunable(life, pruning, payload):
                needed = window_needed(life.written_at, lifetimes.counted[frame - 1])
                windows[life.key] = max(KEEP if life.pruned_by_child else needed, windows.get(life.key, 1))
        return windows, at_risk_inside

    def _visit_child(self, child: ChildFrames, payload: frozenset[str], wanted: Collection[str]) -> set[str]:
        """Note one run of a sub-workflow, and return the keys that only its payload could save from its window."""
        timeline = Timeline(self._recording, child.branch, child.length)
        lifetimes = timeline.whole_lifetimes()
        record = timeline[-1]
        payload &= lifetimes.payload  # A payload key that was deleted before the child began has no protection in it.
        spec = self._recording.spec(record.spec)
        name = spec.name
        self._note_path(lifetimes, spec, name)
        pruning = self._recording.pruning(record.pruning)
        self.missed_inside = self.missed_inside or lifetimes.missed
        if lifetimes.blind_read is not None:
            self.unseen_inside.append((lifetimes.names[lifetimes.blind_read], name))
        windows, at_risk = self._visit(lifetimes, pruning, payload, wanted)
        if pruning.window is None:
            return at_risk
        needs = self.children.setdefault((name, pruning), ChildNeeds())
        too_soon = {key for key, needed in windows.items() if needed > pruning.window}
        needs.keep |= too_soon - lifetimes.payload
        needs.window = max(needs.window, _largest_window(windows.values()))
        return at_risk | too_soon


def _largest_window(needs: Iterable[int]) -> int:
    return max((needed for needed in needs if needed != KEEP), default=1)


def _is_prunable(life: Life, pruning: Pruning, payload: frozenset[str]) -> bool:
    """Whether some window would prune this value."""
    return safety(life.key, life.written_at, pruning, payload) in (None, "off")


def keys_across_loops(lifetimes: Lifetimes, spec: WorkflowSpec, keys: Collection[str]) -> set[str]:
    """Those of the keys that were written outside a loop, and were still to be read when it ran.

    A key that the loop's first pass writes again is renewed by the loop, and is not one of them.
    """
    found: set[str] = set()
    for body in _bodies(lifetimes, spec):
        frames = [number for number, name in enumerate(lifetimes.names) if name in body]
        for life in lifetimes.lives:
            if life.key in keys and life.key not in found and _writer(lifetimes, life.written_at) not in body:
                entered = bisect_right(frames, life.start)
                first_pass = frames[entered : entered + len(body)]
                if first_pass and first_pass[0] <= lifetimes.last_read(life) and life.stop not in first_pass:
                    found.add(life.key)
    return found


def _writer(lifetimes: Lifetimes, written_at: int | None) -> str | None:
    """The step from which a value's age counts. An edit does not renew a key, so it is not the writer."""
    return None if written_at is None else lifetimes.names[lifetimes.counted_frames[written_at]]


def _bodies(lifetimes: Lifetimes, spec: WorkflowSpec) -> Iterator[set[str]]:
    """The names of each loop's steps, whether it is declared or a step jumped back."""
    for last, first in spec.loops.items() | lifetimes.jumps:
        if first in spec.indexes and last in spec.indexes and spec.indexes[first] <= spec.indexes[last]:
            yield {step.name for step in spec.steps[spec.indexes[first] : spec.indexes[last] + 1]}
