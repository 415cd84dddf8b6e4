"""The items and branches that a step had finished, and which of them hold under today's code."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from queuety import values, words
from queuety.errors import AmbiguousStep, FinishedWorkChanged, NoSuchStep, QueuetyError
from queuety.recording import Head, branch_off, fork
from queuety.records import (
    Cancelled,
    ChildBegan,
    DelayBegan,
    PartEnded,
    PartsBegan,
    PartsReset,
    Pruning,
    Reads,
    StepEvent,
    Value,
)
from queuety.runtime.outside.rerun import Rerun, effects_in_words
from queuety.runtime.resuming.going_back import plan_going_back
from queuety.runtime.resuming.matching import Match, Matches, same_work
from queuety.runtime.resuming.resume_point import ResumePoint, find_resume_point, next_index, todays_index
from queuety.runtime.steps.definition import Definition


@dataclass
class Reopening:
    """What the user asked for. `head_for` carries it out, and leaves in `remarks` what they should know."""

    assign: Mapping[str, Any] | None = None
    adjust: Callable[[Pruning], Pruning] = lambda pruning: pruning
    instead: str | None = None
    keep_finished: bool = False
    extend_fork: bool = False  # Whether a fork that has no frame of its own yet takes an edit itself.
    # With it, the run goes back to its first change, or to a handle that is lost. It sees the plan, and may refuse.
    check_plan: Callable[[Rerun], None] | None = None
    remarks: list[str] = field(default_factory=list)

    def head_for(self, definition: Definition, head: Head) -> Head:
        """The head to go on from, which is on a new branch if anything about the run changes."""
        recording = head.recording
        pruning = self.adjust(_todays_pruning(definition, head))
        if recording.events(head.branch, Cancelled, head.length, head.length):
            # A fork would bring it back to life, after its cleanup.
            if self._new_values(head) or self.instead or self.adjust(head.state.pruning) != head.state.pruning:
                raise QueuetyError("The run was cancelled, so it cannot go on with changes. Start a new run.")
            return head
        with recording.atomic():
            at = None
            if self.instead is not None:
                at = self._frame_to_keep(definition, head, next_index(definition, head, self.instead))
            first = self.instead
            if self.check_plan and not self.keep_finished:
                rerun = plan_going_back(definition, head, at, None, for_changes=True)
                if rerun.reason:
                    if self.instead is None:
                        _check_nothing_is_lost(definition, head, rerun)
                    self.check_plan(rerun)
                    self.remarks += rerun.explain() + effects_in_words(rerun.effects)
                    at, first = rerun.at, rerun.step
                    self.instead = first if _has_lost_next_step(definition, head, at) else None
            if at is not None:
                self.extend_fork = True  # Any new values go on this same branch.
                head = Head(recording, branch_off(recording, head.branch, at, f"re-run from {first}"))
            return self._take_up(definition, head, self.instead, self._new_values(head), pruning)

    def _new_values(self, head: Head) -> dict[str, Value]:
        """Those of the values to set that the state does not hold already."""
        state = head.state
        blobs = head.recording.values
        encoded = values.encode_input(self.assign, "The values to set")
        stored = {key: blobs.put(value, state.last_value(key)) for key, value in encoded.items()}
        return _differing(stored, head)

    def _frame_to_keep(self, definition: Definition, head: Head, index: int) -> int | None:
        """The frame just before a step, if the run has been there."""
        point = find_resume_point(definition, head)
        match = point.match
        upcoming = None
        if point.position < len(match.recorded.steps):
            upcoming = match.index_of(match.recorded.steps[point.position].name)
        if upcoming == index:
            at = None
            if _has_finished_work(head, point) and not self.keep_finished:
                at = head.length - 1
                self.remarks.append(f"{definition.steps[index].name} starts over, and repeats what it had finished.")
        else:
            at = _frame_before(definition, head, index, is_passed=upcoming is not None and index < upcoming)
        return at

    def _take_up(
        self, definition: Definition, head: Head, instead: str | None, written: dict[str, Value], pruning: Pruning
    ) -> Head:
        point = find_resume_point(definition, head)
        index = todays_index(point, head) if instead is None else definition.indexes[instead]
        if instead is None:
            index = self._check_order(point, head, index)
        self._remark_on_readers(head, written)
        forked = head
        if written or pruning != head.state.pruning:
            extend = self.extend_fork and point.began is None
            forked = fork(head.recording, head.branch, head.length - 1, stored=written, pruning=pruning, reuse=extend)
        if point.began is None and instead is None and (unedited := _before_edits(head)):
            head = unedited
            point = find_resume_point(definition, head)
        if point.began and point.match.index_of(point.began.step) == index:
            forked = self._carry_progress(point, head, forked, index)
        elif isinstance(point.began, PartsBegan) and definition.indexes.get(point.began.step) == index:
            forked.add_event(PartsReset(point.began.step))  # Another step has its name now.
        return forked

    def _check_order(self, point: ResumePoint, head: Head, index: int) -> int:
        """The index to go on with, given that a step which is partly done must come first to keep its work."""
        match, position, _ = point
        steps = match.definition.steps
        if not match.is_same_code and _has_finished_work(head, point):
            name = match.recorded.steps[position].name
            own = match.steps.get(position)
            if own is None and index < len(steps):
                raise AmbiguousStep(f"The step {name!r} was partly done, and cannot be found today.", steps[index].name)
            if own is not None and own != index:
                if not self.keep_finished:
                    message = f"{steps[index].name!r} now comes before {steps[own].name!r}, which is partly done."
                    raise FinishedWorkChanged(message, steps[index].name)
                index = own
        if not match.is_same_code:
            behind = {new for old, new in match.steps.items() if old < position}
            if passed := [steps[new].name for new in range(index) if new not in behind]:
                self.remarks.append(f"The run is already past {words.listing(passed)}, which will not run.")
        return index

    def _carry_progress(self, point: ResumePoint, head: Head, forked: Head, index: int) -> Head:
        """Record the progress of the step under way again, under today's names and on the branch that goes on."""
        match, position, began = point
        definition = match.definition
        recording = head.recording
        step = definition.steps[index]
        if match.recorded.steps[position].kind != step.kind:
            return forked
        live_keys = forked.state.live_keys
        changed = _differing({key: live.value for key, live in live_keys.items()}, head)
        deleted = (forked.deleted & head.state.live_keys.keys()) - live_keys.keys()
        spec = recording.add_spec(definition.spec)
        is_current = forked is head and match.is_same_code
        events: list[StepEvent] = []
        if isinstance(began, DelayBegan):
            events = [replace(began, step=step.name, spec=spec)]
        elif isinstance(began, PartsBegan) and not is_current:
            events = carried_parts(
                point, head, forked, index, {*changed, *deleted}, self.remarks, keep_finished=self.keep_finished
            )
        elif isinstance(began, ChildBegan) and not deleted and (inner := definition.child(index)):
            child = self._take_up_child(inner, Head(recording, began.branch), step.name, changed)
            if child.branch != began.branch and forked is head:
                reason = f"in {step.name}: {recording.branch(child.branch).reason}"
                forked = Head(recording, branch_off(recording, head.branch, head.length - 1, reason))
            events = [ChildBegan(step.name, child.branch, spec)]
        if forked is not head or not is_current:
            for event in events:
                forked.add_event(event)
        return forked

    def _take_up_child(self, definition: Definition, child: Head, name: str, changed: dict[str, Value]) -> Head:
        own = {key for key, live in child.state.live_keys.items() if live.written_at is not None}
        own |= child.state.pruned_keys.keys() | child.deleted
        inherited = {key: value for key, value in changed.items() if key not in own}
        try:
            return self._take_up(definition, child, None, inherited, _todays_pruning(definition, child))
        except FinishedWorkChanged as error:
            raise FinishedWorkChanged(f"In {name!r}: {error.reason}", name, can_keep=error.can_keep) from None
        except NoSuchStep as error:
            if inherited or isinstance(error, AmbiguousStep):
                raise AmbiguousStep(f"In {name!r}: {error}", name) from None
            return child  # Its runner says so, if the run goes on.

    def _remark_on_readers(self, head: Head, keys: Collection[str]) -> None:
        """Name the finished steps that had read a value which is now replaced."""
        if not keys:
            return
        readers: dict[str, dict[str, None]] = {key: {} for key in keys}
        for record in head.recording.records(head.branch, 1, head.length):
            if record.is_step and not record.error:
                for key, names in readers.items():
                    if key in record.reads.found or key in record.reads.absent or record.reads.iterated:
                        names[record.name] = None
        for key, names in readers.items():
            if not names:
                continue
            remark = f"{words.listing(names)} had already read {key!r}, and will not run again with the new value."
            if head.branch >= 0:  # A sub-workflow's branch is negative, and `--from` cannot name its steps.
                remark += f" To go back: --from {next(iter(names))}"
            self.remarks.append(remark)


def _check_nothing_is_lost(definition: Definition, head: Head, rerun: Rerun) -> None:
    """Refuse to go back unasked if the steps cannot be told apart, if one is partly done, or if there is no history."""
    point = find_resume_point(definition, head)
    if head.last.next is not None:  # A run that has ended has no place to keep.
        todays_index(point, head)
    if not head.recording.keeps_history:
        raise QueuetyError(
            f"{rerun.explain()[0]} It keeps no history to go back to. Add --keep-finished, or run afresh."
        )
    if _has_finished_work(head, point):
        name = point.match.recorded.steps[point.position].name
        raise FinishedWorkChanged(f"{rerun.explain()[0]} That would repeat what {name!r} had finished.", rerun.step)


def _has_lost_next_step(definition: Definition, head: Head, at: int) -> bool:
    """Whether the step that followed a frame has been removed or renamed since."""
    earlier = Head(head.recording, head.branch, at + 1)
    return earlier.last.next is not None and Match(earlier.spec, definition).index_of(earlier.last.next) is None


def _todays_pruning(definition: Definition, head: Head) -> Pruning:
    """The recorded setting, with any change that the code's own setting has had since it was recorded."""
    recorded = head.state.pruning
    then = head.spec.declared
    now = definition.settings.pruning
    window = recorded.chosen if now.chosen == then.chosen else now.chosen
    keep = (recorded.keep - (then.keep - now.keep)) | (now.keep - then.keep)
    strict = recorded.strict if now.strict == then.strict else now.strict
    return Pruning(None, keep, strict).with_window(window)


def _before_edits(head: Head) -> Head | None:
    """The end of the branch that this one was forked from, if nothing but edits has happened since."""
    recording = head.recording
    branch = recording.branch(head.branch)
    has_own_edit = head.last.is_edit and head.last.branch == head.branch
    if not has_own_edit or branch.parent is None or branch.at + 1 != recording.length(branch.parent):
        return None
    if any(record.is_step for record in recording.records(head.branch, branch.at + 1, head.length)):
        return None
    parent = Head(recording, branch.parent)
    if recording.events(parent.branch, Cancelled, parent.length, parent.length):
        return None
    if parent.progress(PartsBegan):
        return parent
    return parent if parent.progress(ChildBegan) else _before_edits(parent)


def _differing(stored: Mapping[str, Value], head: Head) -> dict[str, Value]:
    live_keys = head.state.live_keys
    equal = head.recording.values.equal
    return {key: new for key, new in stored.items() if key not in live_keys or not equal(live_keys[key].value, new)}


def _has_finished_work(head: Head, point: ResumePoint) -> bool:
    began = point.began
    if isinstance(began, ChildBegan):
        child = Head(head.recording, began.branch)
        return child.previous is not None or bool(child.progress(PartsBegan) or child.progress(ChildBegan))
    return isinstance(began, PartsBegan) and bool(finished_parts(head, began.step))


def _frame_before(definition: Definition, head: Head, index: int, *, is_passed: bool) -> int | None:
    """The frame that holds a step's latest input, or where a step that never ran would have had its input."""
    matches = Matches(head.recording, definition)
    own_input = None
    after_earlier = 0
    for record in head.recording.records(head.branch, 1, head.since):
        found = matches.index_of(record)
        if found == index:
            own_input = record.number - 1
        elif found is not None and found > index:
            is_passed = True
        elif found is not None or (not record.is_step and after_earlier == record.number - 1):
            after_earlier = record.number
    if own_input is not None:
        return own_input
    return after_earlier if is_passed and after_earlier < head.since - 1 else None


def finished_parts(head: Head, step: str) -> list[PartEnded]:
    """The parts of the step under way that have succeeded, and have not been started over since."""
    reset = max((event.id for event in head.progress(PartsReset) if event.step == step), default=0)
    by_label = {}
    for part in head.progress(PartEnded):
        if part.step == step and part.id > reset and not part.error:
            by_label[part.label] = part
    return list(by_label.values())


def carried_parts(
    point: ResumePoint,
    head: Head,
    forked: Head,
    index: int,
    changed_keys: Collection[str],
    remarks: list[str],
    *,
    keep_finished: bool,
) -> list[StepEvent]:
    """The events that give today's step at `index`, on `forked`, the parts that had finished on `head`.

    Raises `FinishedWorkChanged` if the user must choose.
    """
    match, position, began = point
    assert isinstance(began, PartsBegan)
    step = match.definition.spec.steps[index]
    finished = finished_parts(head, began.step)
    kept = [part for part in finished if not _read_any(part.reads, changed_keys)]
    if began.items_key != step.options.get("items_key"):
        kept = []
    elif began.items_key is not None and began.items_key in changed_keys:
        before, after = _items(head, began.items_key), _items(forked, began.items_key)
        shared = min(len(before), len(after))
        kept = [part for part in kept if part.index < shared and values.equal(before[part.index], after[part.index])]
    noun = ("item", "items") if began.items_key else ("branch", "branches")
    if len(kept) < len(finished):
        count = words.plural(len(finished) - len(kept), *noun)
        remarks.append(f"{count} of {step.name} had finished with other input, and will run again.")
    labels = step.options.get("branches")
    if labels:
        kept = _kept_branches(point, index, kept, keep_finished=keep_finished)
    elif kept and not keep_finished:
        then, now = match.then[position].work, match.now[index].work
        if not match.is_same_code and not (len(then) == len(now) and all(map(same_work, then, now))):
            count = words.plural(len(kept), *noun)
            reason = f"The handler of {step.name!r} {_has_changed(match)} since {count} finished."
            raise FinishedWorkChanged(reason, step.name)
    total = len(labels) if labels else began.total
    spec = head.recording.add_spec(match.definition.spec)
    return [
        PartsReset(step.name),
        PartsBegan(step.name, total, labels, step.options.get("items_key"), began.concurrency, spec),
        *(replace(part, step=step.name, origin=part.identity) for part in kept),
    ]


def _has_changed(match: Match) -> str:
    """Without digests to compare, it is not certain that the code has changed."""
    return "has changed" if match.has_digests else "may have changed"


def _items(head: Head, key: str) -> Sequence[object]:
    live_key = head.state.live_keys.get(key)
    items = head.recording.values.view(live_key.value) if live_key else ()
    return items if isinstance(items, list | tuple) else ()


def _read_any(reads: Reads, keys: Collection[str]) -> bool:
    if reads.iterated:
        return bool(keys)
    return any(key in keys for key in reads.asked)


def _kept_branches(
    point: ResumePoint, index: int, finished: list[PartEnded], *, keep_finished: bool
) -> list[PartEnded]:
    """The finished branches under today's labels. One that has been removed is left out."""
    match, position, _ = point
    name = match.definition.steps[index].name
    then, now, pairs = match.branches(position, index)
    places = {branch.name: place for place, branch in enumerate(then)}
    new = set(range(len(now))) - set(pairs.values())
    nothing_moved = len(then) == len(now) and all(before == after for before, after in pairs.items())
    later = {work.identity for each in range(index + 1, len(match.definition.steps)) for work in match.now[each].work}
    kept, changed = [], []
    for part in finished:
        before = places[part.label]
        after = pairs.get(before)
        if after is None:
            could_be_another = any(then[before].is_positional or now[each].is_positional for each in new)
            if not could_be_another and then[before].work[0].identity not in later:
                continue
            if not (could_be_another and nothing_moved):
                message = f"The branch {part.label} of {name!r} had finished, and there is no telling which it is now."
                raise FinishedWorkChanged(message, name, can_keep=False)
            after = before
        if not match.is_same_code and not same_work(then[before].work[0], now[after].work[0]):
            changed.append(now[after].name)
        kept.append(replace(part, index=after, label=now[after].name))
    if changed and not keep_finished:
        reason = f"The code of {words.listing(changed)} in {name!r} {_has_changed(match)} since it finished."
        raise FinishedWorkChanged(reason, name)
    return kept
