"""Where today's code goes on with a recorded run, so that no finished step runs again and no other is left out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from queuety.errors import AmbiguousStep, NoSuchStep
from queuety.recording import Head
from queuety.records import ChildBegan, DelayBegan, PartsBegan
from queuety.runtime.resuming.matching import Item, Match
from queuety.runtime.steps.definition import Definition

Began = PartsBegan | ChildBegan | DelayBegan


class ResumePoint(NamedTuple):
    """Where a recorded run stands, in the terms of the code that last worked on it."""

    match: Match
    position: int  # The recorded index of the next step. Those before it are behind the run.
    began: Began | None  # The latest start of that step, if it records its progress.


def find_resume_point(definition: Definition, head: Head) -> ResumePoint:
    spec = head.spec
    name = head.last.next
    starts: list[Began] = [*head.progress(PartsBegan), *head.progress(ChildBegan), *head.progress(DelayBegan)]
    began = max(starts, key=lambda event: event.id, default=None)
    if began and began.spec is not None and not _another_step_failed_since(head, began):
        spec = head.recording.spec(began.spec)
        name = began.step
    elif began and began.step != name:
        began = None
    position = len(spec.steps) if name is None else spec.indexes[name]
    return ResumePoint(Match(spec, definition), position, began)


def _another_step_failed_since(head: Head, began: Began) -> bool:
    """An interruption's frame does not count, since it is named by the code that ran before."""
    last = head.last
    if last.error is None or last.details.since is not None or last.name == began.step:
        return False
    return began not in head.recording.events(head.branch, type(began), head.length, head.length)


def next_index(definition: Definition, head: Head, instead: str | None) -> int:
    """The index of the step to run next. One that was added at that very point runs first."""
    if instead is not None:
        if instead not in definition.indexes:
            raise NoSuchStep(f"Cannot go on with {definition.no_such_step(instead)}")
        return definition.indexes[instead]
    if head.length == 1 and head.spec is definition.spec:
        return 0
    return todays_index(find_resume_point(definition, head), head)


def rename_loops(definition: Definition, head: Head) -> None:
    """Let each loop that is under way keep its count, though its automatic name has changed."""
    if head.last.loops and head.spec is not definition.spec:
        match = Match(head.spec, definition)
        loops = {}
        for name, jumps in head.recording.record(head.branch, head.length - 1).loops.items():
            index = match.index_of(name)
            loops[name if index is None else definition.steps[index].name] = jumps
        head.last = replace(head.last, loops=loops)


def todays_index(point: ResumePoint, head: Head) -> int:
    """Today's index for where the run stands. Raises `NoSuchStep` if going on could repeat or skip a step."""
    match, position, began = point
    if match.is_same_code:
        return position
    if head.previous is None and head.last.error is None and began is None:
        return 0
    _pair_edited_steps(match, position)
    steps = match.definition.steps
    after_finished = max((new for old, new in match.steps.items() if old < position), default=-1) + 1
    first_pending = min((new for old, new in match.steps.items() if old >= position), default=len(steps))
    index = min(after_finished, first_pending)
    if position < len(match.recorded.steps) and position not in match.steps:
        _check_missing_next(match, position, after_finished, must_be_found=head.jumped)
    if after_finished > first_pending:
        raise AmbiguousStep(
            f"The steps are in another order: {steps[first_pending].name!r} has yet to run, but now comes before "
            f"{steps[after_finished - 1].name!r}, which the run has passed. "
            "Going on would skip one or repeat the other.",
            steps[first_pending].name,
        )
    if head.jumped and position in match.steps:
        index = match.steps[position]
    elif position and position - 1 not in match.steps and not match.then[position - 1].is_positional:
        index = first_pending  # The last step to run has been renamed, so what stands in its place is done.
    _check_unmatched(match, position, index, first_pending)
    _check_moved_branches(match, position, index)
    return index


def _pair_edited_steps(match: Match, position: int) -> None:
    """Pair unnamed steps that stand where they stood, unless that would decide whether one of them runs."""
    taken = set(match.steps.values())
    ends = {**match.steps, len(match.recorded.steps): len(match.definition.steps)}
    last_old = last_new = -1
    for old, new in sorted(ends.items()):
        olds, news = range(last_old + 1, old), range(last_new + 1, new)
        is_clear_of_the_run = old < position or last_old + 1 >= position
        if is_clear_of_the_run and len(olds) == len(news) and taken.isdisjoint(news):
            for before, after in zip(olds, news, strict=True):
                if _could_be(match.then[before], match.now[after]):
                    match.steps[before] = after
                    taken.add(after)
        last_old, last_new = old, new


def _could_be(then: Item, now: Item) -> bool:
    return then.kind == now.kind and (then.is_positional or now.is_positional)


def _check_missing_next(match: Match, position: int, index: int, *, must_be_found: bool) -> None:
    item = match.then[position]
    steps = match.definition.steps
    if must_be_found or not (item.is_positional or item.name in match.definition.indexes):
        message = f"The run's next step is {item.name!r}, but {match.definition.name!r} no longer has one of that name."
        raise NoSuchStep(message, steps[index].name if index < len(steps) else None)


def _check_unmatched(match: Match, position: int, index: int, first_pending: int) -> None:
    """Refuse if a step that seems new could be a recorded one from the other side of where the run stands."""
    steps = match.definition.steps
    taken = set(match.steps.values())
    # One of each sort is enough to tell, however many steps there are.
    lost_behind: dict[tuple[str, bool], Item] = {}
    lost_ahead: dict[tuple[str, bool], Item] = {}
    for old in range(len(match.recorded.steps)):
        if old not in match.steps:
            then = match.then[old]
            lost = lost_behind if old < position else lost_ahead
            lost[then.kind, then.is_positional] = then
    for new in range(len(steps)):
        if new in taken:
            continue
        will_run = new >= index
        across = lost_behind if will_run else lost_ahead
        for then in across.values():
            if _could_be(then, match.now[new]):
                side = "the run has passed" if will_run else "has yet to run"
                likeliest = match.steps.get(position, position if position < len(steps) else first_pending)
                raise AmbiguousStep(
                    f"There is no telling whether today's {steps[new].name!r} is new, or is the recorded "
                    f"{then.name!r}, which {side}. A step with a name= of its own is always recognised.",
                    steps[likeliest].name if likeliest < len(steps) else steps[new].name,
                )


def _check_moved_branches(match: Match, position: int, index: int) -> None:
    """Refuse if a handler that was or is a parallel branch has moved across the point where the run stands."""
    then = [match.then[old] for old in range(len(match.recorded.steps))]
    now = [match.now[new] for new in range(len(match.definition.steps))]
    branches = _count(item for item in (*then, *now) if item.kind == "parallel")
    behind_then, behind_now = _count(then[:position]), _count(now[:index])
    ahead_then, ahead_now = _count(then[position:]), _count(now[index:])
    repeated = (behind_then - behind_now) & (ahead_now - ahead_then)
    skipped = (ahead_then - ahead_now) & (behind_now - behind_then)
    for moved, items, outcome in ((repeated, now[index:], "run again"), (skipped, now[:index], "never run")):
        for item in items:
            if any(work.identity in moved and work.identity in branches for work in item.work):
                raise AmbiguousStep(f"A handler has moved to {item.name!r}, where it would {outcome}.", item.name)


def _count(items: Iterable[Item]) -> Counter[tuple[str, ...]]:
    return Counter(work.identity for item in items for work in item.work)
