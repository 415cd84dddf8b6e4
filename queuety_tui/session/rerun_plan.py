"""Which steps going on would repeat, whether a change can reach them, and which the user wants reused."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from queuety.analysis import finish, flow_of
from queuety.recording import Recording, Snapshot, Timeline
from queuety.records import FrameRecord, StepPath
from queuety.runtime import TOGETHER, Repeated, Rerun, branches_at, changed_inputs
from queuety_tui.session.stack_level import StackLevel

# Gives the steps whose code has changed since the spec with that id.
ChangedSince = Callable[[int], Collection[StepPath]]


@dataclass
class PlannedStep:
    """A step that has run on another branch. It is affected if its code changed, or the change reaches it."""

    path: StepPath
    duration: float = 0.0
    passes: int = 0
    code_changed: bool = False
    was_stale: bool = False  # Its last output was itself reused, from other code or input.
    through: str | None = None  # A key by which the change reaches it.
    reuse: bool = False
    caches: bool = False  # It has `cache=True`.
    waits: bool = False  # For a signal, whose sender may have gone by anything that they saw.
    cause: str = ""  # Why it runs, where neither its code nor a key says so.
    effects: list[Repeated] = field(default_factory=list)

    @property
    def is_affected(self) -> bool:
        return self.code_changed or self.was_stale or self.waits or bool(self.cause) or self.through is not None

    @property
    def is_cached(self) -> bool:
        """Whether it will take its recorded output, whatever the user chooses."""
        return self.caches and not self.is_affected


class ReuseChoices:
    """The user's choices, which last until the debugger closes. `given` are those of `--reuse`."""

    def __init__(self, recording: Recording, given: Sequence[str] = ()) -> None:
        self._remembered = {tuple(name.split("/")) for name in given}
        self._recording = recording
        self._active: dict[StepPath, int | None] = dict.fromkeys(self._remembered)

    def preselect(self, plan: Sequence[PlannedStep]) -> None:
        """Set each step as it was last chosen. One whose own code has changed runs, since that is the point."""
        for step in plan:
            step.reuse = step.path in self._remembered and not step.code_changed

    def take(self, plan: Sequence[PlannedStep], root: Timeline) -> None:
        reused = {step.path for step in plan if step.reuse}
        self._remembered = (self._remembered - {step.path for step in plan}) | reused
        self._recording = root.recording
        self._active = dict.fromkeys(reused, root[-1].spec)

    def active(self, recording: Recording) -> dict[StepPath, int | None]:
        """The steps that the worker is to reuse, as the latest plan left them."""
        return self._active if recording is self._recording else {}

    def suspend(self) -> None:
        """Reuse nothing until the next plan."""
        self._active = {}


def make_plan(levels: Sequence[StackLevel], at: int, changed_since: ChangedSince) -> list[PlannedStep]:
    """The steps that would run again after frame `at` of the innermost level, in the order that they would."""
    root = levels[0].timeline
    if len(levels) == 1:
        return _Level(root, (), at).steps(changed_since)
    path = tuple(level.name for level in levels[1:])
    # Changes are known by the outermost workflow's spec, so a sub-workflow goes by that of the frame that holds it.
    holder = root[min(levels[1].within, len(root) - 1)]
    changed_inside = changed_since(holder.spec)
    plan = _Level(levels[-1].timeline, path, at).steps(lambda _: changed_inside)
    for depth in reversed(range(len(path))):
        inner = levels[depth + 1]
        level = _Level(levels[depth].timeline, path[:depth], inner.within - 1, under_way=inner.name)
        plan += level.steps(changed_since if depth == 0 else lambda _: changed_inside)
    return plan


def steps_of(rerun: Rerun, timeline: Timeline) -> list[PlannedStep]:
    """The steps that a worker's plan would run again."""
    steps = []
    for record in timeline.records(1):
        remade = rerun.again.get(record.number)
        if remade or (record.is_step and record.number > rerun.at):
            cause = f"makes {remade.purpose}" if remade else ""
            steps.append(PlannedStep((record.name,), record.duration, passes=1, cause=cause))
    return steps


class _Level:
    """One workflow, going on after frame `at`. `under_way` is its sub-workflow that holds the change, if any."""

    def __init__(self, timeline: Timeline, path: StepPath, at: int, under_way: str | None = None) -> None:
        self._timeline = timeline
        self._recording = timeline.recording
        self._path = path
        self._at = at
        self._under_way = under_way
        self._state = timeline.at(at)

    def steps(self, changed_since: ChangedSince) -> list[PlannedStep]:
        ahead = self._names_ahead()
        found: dict[str, PlannedStep] = {}
        for timeline in self._timelines(lambda: ahead.keys() - found.keys()):
            for name, step in self._as_run_on(timeline, ahead, changed_since).items():
                found.setdefault(name, step)
        for planned in self._recording.spec(self._timeline[-1].spec).steps:
            if planned.name in found:
                found[planned.name].caches = "cache" in planned.options
                found[planned.name].waits = planned.kind == "signal"
        return [found[name] for name in ahead if name in found and name != self._under_way]

    def _names_ahead(self) -> dict[str, None]:
        """The steps that can still run, with those that a loop goes back to. A loop's check has no output."""
        spec = self._recording.spec(self._timeline[-1].spec)
        first = spec.indexes.get(self._state.record.next or "", len(spec.steps))
        targets = [spec.indexes.get(step.options.get("target", ""), first) for step in spec.steps[first:]]
        steps = [*spec.steps[first:], *spec.steps[min([first, *targets]) : first]]
        return dict.fromkeys(step.name for step in steps if "target" not in step.options)

    def _timelines(self, wanted: Callable[[], Collection[str]]) -> Iterator[Timeline]:
        """This branch, and then each other one on which a step that is still wanted has run, newest first."""
        yield self._timeline
        recording = self._recording
        for branch in reversed(branches_at(recording, self._path)):
            names = wanted()
            if names and branch != self._timeline.branch:
                own = recording.records(branch, recording.branch(branch).at + 1, recording.length(branch))
                if any(record.name in names and _completes_a_step(record) for record in own):
                    yield Timeline(recording, branch)

    def _as_run_on(
        self, timeline: Timeline, ahead: Collection[str], changed_since: ChangedSince
    ) -> dict[str, PlannedStep]:
        start = self._start_on(timeline, ahead)
        if start >= len(timeline):
            return {}
        steps: dict[str, PlannedStep] = {}
        names: dict[int, str] = {}
        sources = []
        timeline.index_to(len(timeline))
        inputs = changed_inputs(timeline)
        for record in filter(_completes_a_step, timeline.records(start)):
            if record.name not in steps:
                steps[record.name] = PlannedStep((*self._path, record.name))
            step = steps[record.name]
            names[record.number] = record.name
            reused = record.details.reused
            step.duration += (self._recording.record(reused.branch, reused.number) if reused else record).duration
            step.passes += 1
            step.effects += [Repeated(record.number, 0, effect, record.name) for effect in record.details.effects]
            if reason := inputs.get(record.number):
                step.cause = reason
            step.was_stale = step.was_stale or bool(reused and reused.is_stale)
            if step.passes == 1:
                step.code_changed = any(path[: len(step.path)] == step.path for path in changed_since(record.spec))
            if step.code_changed or step.was_stale or step.cause or record.name == self._under_way:
                sources.append(record.number)
        keys = _differing_keys(timeline.at(start - 1), self._state)
        trace = finish(finish(flow_of(timeline)).downstream(frames=sources, keys=keys, after=start - 1))
        for number, links in trace.frames.items():
            if links and number in names:
                step = steps[names[number]]
                step.through = step.through or links[0].key
        self._follow_hidden_state(timeline, names, steps)
        return steps

    def _follow_hidden_state(self, timeline: Timeline, names: dict[int, str], steps: dict[str, PlannedStep]) -> None:
        """Nobody knows who reads what an affected step changed outside the state, so every later step may."""
        changed = ""
        for number, name in names.items():
            step = steps[name]
            if changed and not step.is_affected:
                step.cause = f"affected: may use {changed}"
            if step.is_affected and not changed:
                hidden = (each for each in timeline[number].details.hidden or () if not each.startswith(TOGETHER))
                changed = next(hidden, "").rpartition(":")[2]

    def _start_on(self, timeline: Timeline, ahead: Collection[str]) -> int:
        """The first of a branch's frames that going on would repeat."""
        shared = min(self._at, len(timeline) - 1)
        while shared >= 0 and timeline[shared].branch != self._timeline[shared].branch:
            shared -= 1
        done = sum(record.name in ahead for record in filter(_completes_a_step, self._own_frames(shared)))
        later = (record for record in timeline.records(max(1, shared + 1)) if _completes_a_step(record))
        numbers = [record.number for record in later if record.name in ahead]
        return numbers[done] if done < len(numbers) else len(timeline)

    def _own_frames(self, shared: int) -> Iterator[FrameRecord]:
        return self._timeline.records(shared + 1, self._at + 1)


def _completes_a_step(record: FrameRecord) -> bool:
    return record.is_step and record.error is None


def _differing_keys(one: Snapshot, other: Snapshot) -> list[str]:
    ours = one.live_keys()
    theirs = other.live_keys()
    equal = one.timeline.recording.values.equal
    shared = ours.keys() & theirs.keys()
    return sorted(
        (ours.keys() ^ theirs.keys()) | {key for key in shared if not equal(ours[key].value, theirs[key].value)}
    )
