"""How far back a workflow must go, so that going on gives what a fresh run of today's code would.

Its steps are never replayed one by one. The run starts from the first whose code or data file has changed, or that
changed a handle which this process does not have as it was.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from queuety.errors import NoSuchStep, QueuetyError
from queuety.recording import Head, Recording, Timeline
from queuety.records import ChildBegan, FrameRecord, LateChange, PartEnded
from queuety.runtime.code.index import changes_by_step
from queuety.runtime.code.module import shown_name
from queuety.runtime.outside.effects import STANDARD_INPUT, is_input_piped, where_it_is_now
from queuety.runtime.outside.hidden_state import is_slot, words_of
from queuety.runtime.outside.live_values import members_of
from queuety.runtime.outside.rerun import Repeated, Rerun, changed_inputs
from queuety.runtime.outside.watching import IMPORTED, Place, StepWatcher
from queuety.runtime.resuming.matching import Matches
from queuety.runtime.resuming.resume_point import next_index
from queuety.runtime.steps.definition import Definition

_LOST = {
    "transaction": "it wrote through {}, and that was never committed",
    "session": "it wrote to {}, a database in memory",
    "iterator": "it used {}, which cannot be restored",
}


def plan_going_back(
    definition: Definition, head: Head, at: int | None, watcher: StepWatcher | None, *, for_changes: bool
) -> Rerun:
    """Plan to go on after frame `at`, or from the head. `watcher` is this process's, if it may have run steps."""
    uses = watcher.handle_uses if watcher else {}
    recording = head.recording
    asked = head.length - 1 if at is None else at
    matches = Matches(recording, definition)
    rerun = Rerun(asked, asked)
    if for_changes and (change := _first_change(definition, head, matches, asked)):
        rerun = Rerun(change[0] - 1, asked, change[1])
    first_changed = rerun.at + 1
    while True:
        kept = rerun.at if at is not None or rerun.reason else None
        lost = _first_lost(head, kept, uses) or _first_unseen(head, kept, watcher) or _first_deleted(head, rerun.at)
        if lost is None:
            break
        rerun = Rerun(lost[0] - 1, asked, lost[1])
    if not rerun.reason:
        return rerun

    rerun.overwrites_from = first_changed
    repeated = list(recording.records(head.branch, rerun.at + 1, head.length))
    before = Head(recording, head.branch, rerun.at + 1)
    rerun.step = definition.steps[min(_index_after(definition, before), len(definition.steps) - 1)].name
    for record in repeated:
        if not record.error:
            rerun.effects += [Repeated(record.number, 0, effect, record.name) for effect in record.details.effects]
        if record.is_edit and record.number <= asked and (record.written or record.deleted):
            raise QueuetyError(
                f"{rerun.explain()[0]} That would lose the edit at #{record.number}. "
                f"Go back to {rerun.step} yourself, and make the edit there."
            )
    return rerun


def _index_after(definition: Definition, head: Head) -> int:
    """Today's index of the step that follows a head. Where that is in doubt, it is the likeliest."""
    try:
        return next_index(definition, head, None)
    except NoSuchStep as error:
        return definition.indexes.get(error.instead or "", len(definition.steps))


def kept_frames(head: Head, at: int | None = None) -> Iterator[tuple[int, FrameRecord]]:
    """The frames whose work stands, each with the number of the outermost frame that holds it.

    Those of a sub-workflow stand in place of its own. Without `at`, the finished work of the step under way counts.
    """
    recording = head.recording
    stop = head.length if at is None else at + 1
    for stretch in head.reaching_outside:
        for record in recording.records(head.branch, stretch.start, min(stretch.stop, stop)):
            yield from ((record.number, each) for each in flattened(recording, [record]))
    if at is None and (begun := head.progress(ChildBegan)):
        yield from ((head.since, each) for _, each in kept_frames(Head(recording, begun[-1].branch)))
    elif at is None and head.last.error and any(not part.error for part in head.progress(PartEnded)):
        yield head.since, head.last


def flattened(recording: Recording, records: Iterable[FrameRecord]) -> Iterator[FrameRecord]:
    """The completed frames among these that changed anything hidden, with a sub-workflow's in place of its own."""
    for record in records:
        details = record.details
        if details.child and not record.error:
            yield from flattened(recording, recording.records(details.child.branch, 1, details.child.length))
        elif (details.hidden or details.handles) and not record.error:
            yield record


def edited_slots(definition: Definition, head: Head) -> set[str]:
    """The slots whose code differs today from that under which the kept frames last changed them."""
    recording = head.recording
    last_changed: dict[str, int] = {}  # By the slot, the outermost frame.
    for number, record in kept_frames(head):
        for name in record.details.hidden or ():
            last_changed |= dict.fromkeys(filter(is_slot, members_of(name)), min(number, head.length - 1))

    @cache
    def edited_since(number: int) -> set[str]:
        changes = changes_by_step(recording.spec(recording.record(head.branch, number).spec).uses, definition.spec.uses)
        return {name.rpartition(".")[2] for names in changes.values() for name in names}

    return {slot for slot, number in last_changed.items() if edited_since(number).intersection(words_of(slot)[-1:])}


def stands_at_head(watcher: StepWatcher, head: Head) -> bool:
    """Whether this process is as the head's last step left it, so that there is nothing to restore."""
    last = _last_step(head, None)
    has_progress = bool(head.progress(ChildBegan) or head.progress(PartEnded))
    return last is not None and watcher.stands_after == (last.branch, last.number) and not has_progress


def _last_step(head: Head, at: int | None) -> FrameRecord | None:
    """The last frame, up to `at`, in which a step completed."""
    numbers = range(head.length - 1 if at is None else at, 0, -1)
    frames = (head.recording.record(head.branch, number) for number in numbers)
    return next((record for record in frames if record.is_step and not record.error), None)


def spoiled_handle(head: Head, uses: Mapping[str, Sequence[Place]]) -> str | None:
    """A handle that this process has used beyond the head, so that only a new process can have it as it was."""
    if not uses:
        return None
    kept = {(record.branch, record.number) for _, record in kept_frames(head)}
    for name, places in uses.items():
        for branch, number in (place for place in places if place not in kept):
            if number >= head.recording.length(branch):  # The step was interrupted.
                continue
            record = head.recording.record(branch, number)
            handle = (record.details.handles or {}).get(name)
            if handle and not handle.is_new and not record.error and handle.kind in ("iterator", "session"):
                return _shown(name)
            if handle and not handle.is_new and handle.kind == "iterator" and number >= head.since:
                return _shown(name)
            if handle and name.startswith(IMPORTED) and record.details.hidden:  # A second import would do nothing.
                return f"the module {_shown(name)}"
    return None


def _first_change(definition: Definition, head: Head, matches: Matches, asked: int) -> tuple[int, str] | None:
    """The first frame that today's code and data files would not give again, with the reason."""
    recording = head.recording
    records = list(recording.records(head.branch, 1, asked + 1))
    changes = list(filter(None, [_first_other_code(definition, recording, records, matches)]))
    if any(record.details.files_read for record in records):
        timeline = Timeline(recording, head.branch)
        timeline.index_to(asked + 1)
        inputs = changed_inputs(timeline).items()
        changes += [(number, reason) for number, reason in inputs if number <= asked and not timeline[number].error]
    return min(changes, default=None)


def _first_other_code(
    definition: Definition, recording: Recording, records: Iterable[FrameRecord], matches: Matches
) -> tuple[int, str] | None:
    changed_since = cache(lambda spec: changes_by_step(recording.spec(spec).uses, definition.spec.uses))
    previous = None  # The last frame whose step is still there.
    gone = None  # A frame since that one whose step is not.
    for record in records:
        if record.index is None or not record.is_step or record.error:
            continue
        match = matches.of(record)
        index = matches.index_of(record)
        if index is not None:
            if change := _other_steps_between(previous, record, matches):
                return change
            previous, gone = record, None
        elif (index := match.in_its_place(record.index)) is None:
            gone = record
            continue
        names = [name for path, names in changed_since(record.spec).items() if path[0] == record.name for name in names]
        if not match.has_digests:  # Another Python may spell the same code otherwise.
            names = []
        elif not match.recorded.uses:  # The library records less.
            codes = [{work.code for work in item.work} for item in (match.then[record.index], match.now[index])]
            names = [record.name] * (codes[0] != codes[1])
        if names:
            name = shown_name(names[0])
            return record.number, "its code changed" if name == record.name or "<" in name else f"{name} changed"
        if not match.does_the_same(record.index, index):
            return record.number, "its definition changed"
    return (previous.number, "the step after it is gone") if previous and gone else None


def _other_steps_between(previous: FrameRecord | None, record: FrameRecord, matches: Matches) -> tuple[int, str] | None:
    """The first frame that would differ, if a step has been added or removed between two that ran in turn."""
    match = matches.of(record)
    if match.is_same_code or (previous and (previous.details.jump or previous.name not in match.recorded.indexes)):
        return None
    before = (match.recorded.indexes[previous.name], matches.index_of(previous) or 0) if previous else (-1, -1)
    added = (matches.index_of(record) or 0) - before[1] - ((record.index or 0) - before[0])
    if not added:
        return None
    return previous.number + 1 if previous else 1, "that step is new" if added > 0 else "a step before it is gone"


def _first_lost(head: Head, at: int | None, uses: Mapping[str, Sequence[Place]]) -> tuple[int, str] | None:
    """The first frame that left something in a handle, where this process has yet to use that handle."""
    lost: dict[str, tuple[int, str]] = {}
    for number, record in kept_frames(head, at):
        for name, handle in (record.details.handles or {}).items():
            if handle.kind in _LOST and name not in uses and not name.startswith(("pyplot:", "duckdb:")):
                lost.setdefault(name, (number, _LOST[handle.kind].format(_shown(name))))
            else:
                lost.pop(name, None)
    if not is_input_piped():  # What was read from it is all there is.
        lost.pop(STANDARD_INPUT, None)
    return min(lost.values(), default=None)


def _first_unseen(head: Head, at: int | None, watcher: StepWatcher | None) -> tuple[int, str] | None:
    """The first frame that may have changed hidden state, if the change was found only after the last kept frame."""
    recording = head.recording
    begun = head.progress(ChildBegan) if at is None else []
    if begun and (inner := _first_unseen(Head(recording, begun[-1].branch), None, watcher)):
        return head.since, inner[1]
    last = _last_step(head, at)
    if last is None or (watcher and watcher.stands_after == (last.branch, last.number)):
        return None
    before = recording.events(last.branch, LateChange, 0, last.number)
    after = recording.events(last.branch, LateChange, last.number + 1, recording.length(last.branch))
    for change in [*(each for each in before[-1:] if each.is_expected), *after]:
        if change.first <= last.number:
            return change.first, "a value outside the state changed there or soon after"
    return None


def _first_deleted(head: Head, at: int) -> tuple[int, str] | None:
    """The frame that began a file which a step after `at` reads, and which has been deleted since."""
    later = head.recording.records(head.branch, min(at + 1, head.since), head.length)
    read = {path for record in later for path in record.details.files_read or ()}
    missing = {path for path in read if not os.path.exists(where_it_is_now(path) or path)}
    began: dict[str, int] = {}
    for record in head.recording.records(head.branch, 1, at + 1) if missing else ():
        for effect in record.details.effects if not record.error else ():
            if effect.what in missing and (effect.how == "replaced" or effect.what not in began):
                began[effect.what] = record.number
    return min(((number, f"{os.path.basename(path)} is gone") for path, number in began.items()), default=None)


def _shown(slot: str) -> str:
    return slot.rpartition(":")[2]
