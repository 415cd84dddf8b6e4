"""Forks: a new branch from any frame, with another setting or edited values. No code runs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from queuety import values, words
from queuety.errors import ValueGone
from queuety.pruning import Plan, RunState, describe_pruning
from queuety.recording.database import NO_HISTORY
from queuety.recording.head import Head
from queuety.recording.store import Recording
from queuety.records import EDIT, ChildBegan, Details, Pruning, SignalSent

_New = values.Encoded | values.Value


def fork(
    recording: Recording,
    branch: int,
    at: int,
    *,
    assign: Mapping[str, Any] | None = None,
    stored: Mapping[str, values.Value] | None = None,
    delete: Collection[str] = (),
    pruning: Pruning | None = None,
    reuse: bool = False,
    end: Head | None = None,
) -> Head:
    """The head of a new branch that shares frames 0 to `at`. Any change adds one edit frame.

    `stored` sets keys as `assign` does, to values that the recording holds. With `reuse`, a fork that has no
    frame of its own yet takes the edit itself. `end` is the branch's head, which spares a fork at the last
    frame from reading them all.
    """
    encoded: dict[str, _New] = {**values.encode_input(assign, "The values to set"), **(stored or {})}
    length = recording.length(branch)
    if not 0 <= at < length:
        raise ValueError(f"There is no frame {at} to fork at: the frames are 0 to {length - 1}.")
    head = end.copy() if end and end.length == at + 1 else Head(recording, branch, at + 1)
    new_setting = pruning if pruning != head.state.pruning else None
    with recording.atomic():
        reason = _reason(encoded, delete, new_setting)
        takes_the_edit = reuse and at == length - 1 and at == recording.branch(branch).at
        if not takes_the_edit:
            head.branch = branch_off(recording, branch, at, reason)
        if encoded or delete or new_setting:
            _write_edit(head, encoded, delete, new_setting, reason)
    return head


def branch_off(recording: Recording, branch: int, at: int, reason: str = "") -> int:
    """A new branch with no change. It needs no head, so it costs the same at any frame."""
    if not recording.keeps_history:
        _check_kept(recording, Head(recording, branch, at + 1).state, at)
    reason = reason or f"re-run from {recording.record(branch, at).next or 'the end'}"
    with recording.atomic():
        forked = recording.add_branch(branch, at, reason, child=branch < 0)
        if at + 1 == recording.length(branch):
            for signal in recording.events(branch, SignalSent, at + 1, at + 1):
                recording.add_event(forked, at + 1, signal)
    return forked


def enclose(recording: Recording, child: int, parents: Sequence[tuple[int, int, str]]) -> int:
    """Fork a sub-workflow's parents, so that they go on with `child`, a fork of its frames.

    `parents` is each one's branch, its frame before the sub-workflow and that step's name, outermost
    first. Returns the new outermost branch.
    """
    reason = f"in {' › '.join(step for _, _, step in parents)}: {recording.branch(child).reason}"
    for branch, at, step in reversed(parents):
        forked = recording.add_branch(branch, at, reason, child=branch < 0)
        recording.add_event(forked, at + 1, ChildBegan(step, child, spec=None))
        child = forked
    return child


def _write_edit(
    head: Head, encoded: dict[str, _New], delete: Collection[str], pruning: Pruning | None, reason: str
) -> None:
    recording = head.recording
    before = head.state
    after = _state_under(head, pruning)
    _check_deletable(delete, after, head.length - 1)
    restored = sorted(key for key in after.live_keys if key not in before.live_keys and key not in delete)
    written = {
        key: new if isinstance(new, values.Value) else recording.values.put(new, after.last_value(key))
        for key, new in encoded.items()
    }
    after.edit(delete, written, head.length)
    _check_kept(recording, after, head.length - 1)
    pruned = sorted(key for key in before.live_keys if key not in after.live_keys and key not in delete)
    # The pruned keys are among these, because the new setting can give an edited key another owner.
    candidates = after.live_keys | {key: after.pruned_keys[key].live_key for key in pruned}
    replaced = {key: live for key, live in candidates.items() if key in written or live != before.live_keys.get(key)}
    head.write(
        EDIT,
        None,
        EDIT,
        next=head.last.next,
        details=Details(deleted=sorted(set(delete)), reason=reason, restored=restored, edited=replaced),
        written=written,
        plan=Plan(pruned, after.size, after.unpruned_size),
        pruning=recording.add_pruning(after.pruning),
    )


def _state_under(head: Head, pruning: Pruning | None) -> RunState:
    """A copy of the head's state, or what another setting would have left."""
    state = head.state
    if pruning is None:
        return state.copy()
    state = RunState(pruning)
    for record in head.recording.records(head.branch, 0, head.length):
        state.simulate(record, head.recording.spec(record.spec))
    return state


def _check_kept(recording: Recording, state: RunState, frame: int) -> None:
    if recording.keeps_history:
        return
    if gone := [repr(key) for key, live_key in state.live_keys.items() if not recording.values.has(live_key.value)]:
        verb = "is" if len(gone) == 1 else "are"
        raise ValueGone(f"Cannot go on from #{frame}: its {words.listing(gone, 3)} {verb} gone. {NO_HISTORY}")


def _check_deletable(keys: Collection[str], state: RunState, frame: int) -> None:
    for key in keys:
        if key in state.pruned_keys:
            raise ValueError(f"Cannot delete {key!r}: it had been pruned by step #{frame}.")
        if key not in state.live_keys:
            present = words.listing([repr(name) for name in state.live_keys]) or "no keys"
            raise ValueError(f"Cannot delete {key!r}: at step #{frame} the state has {present}.")


def _reason(assigned: Collection[str], deleted: Collection[str], pruning: Pruning | None) -> str:
    reasons = [
        describe_pruning(pruning) if pruning else "",
        f"deleted {words.listing(deleted, 3)}" if deleted else "",
        f"set {words.listing(assigned, 3)}" if assigned else "",
    ]
    return "; ".join(filter(None, reasons))
