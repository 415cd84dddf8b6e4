"""The items and branches that a step had finished, and which of them hold under today's code."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from queuety import values, words
from queuety.errors import FinishedWorkChanged
from queuety.recording import Head
from queuety.records import PartEnded, PartsBegan, PartsReset, Reads, StepEvent
from queuety.runtime.matching import Match, same_work
from queuety.runtime.resuming import Standing


def finished_parts(head: Head, step: str) -> list[PartEnded]:
    """The parts of the step under way that have succeeded, and have not been started over since."""
    reset = max((event.id for event in head.progress(PartsReset) if event.step == step), default=0)
    by_label = {}
    for part in head.progress(PartEnded):
        if part.step == step and part.id > reset and not part.error:
            by_label[part.label] = part
    return list(by_label.values())


def carried_parts(
    stands: Standing,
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
    match, position, began = stands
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
        kept = _kept_branches(stands, index, kept, keep_finished=keep_finished)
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


def _kept_branches(stands: Standing, index: int, finished: list[PartEnded], *, keep_finished: bool) -> list[PartEnded]:
    """The finished branches under today's labels. One that has been removed is left out."""
    match, position, _ = stands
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
