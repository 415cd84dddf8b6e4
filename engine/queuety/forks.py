"""Forks: a new branch from any frame, with another setting or edited values. No code runs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from queuety import rule, values, words
from queuety.errors import BadValue
from queuety.head import Head
from queuety.recording import Recording
from queuety.records import Entry, Facts, Pruning, Value


def fork(
    recording: Recording,
    branch: int,
    at: int,
    *,
    assign: Mapping[str, Any] | None = None,
    delete: Collection[str] = (),
    pruning: Pruning | None = None,
    reuse: bool = False,
) -> Head:
    """The head of a new branch that shares frames 0 to `at`. Any change adds one edit frame.

    With `reuse`, a fork that has no frame of its own yet takes the edit itself.
    """
    encoded = encode_input(assign, "The values to set")
    length = recording.length(branch)
    if not 0 <= at < length:
        raise ValueError(f"There is no frame {at} to fork at: the frames are 0 to {length - 1}.")
    head = Head(recording, branch, at + 1)
    new_setting = pruning if pruning != head.state.pruning else None
    with recording.atomic():
        edit = _edit(head, encoded, delete, new_setting) if encoded or delete or new_setting else None
        reason = _reason(encoded, delete, new_setting)
        if not (reuse and at == length - 1 == recording.branch(branch).at):
            head.branch = branch_off(recording, branch, at, reason)
        if edit:
            edit.facts["reason"] = reason
            head.append(edit._replace(branch=head.branch))
    return head


def branch_off(recording: Recording, branch: int, at: int, reason: str = "") -> int:
    """A new branch with no change. It needs no head, so it costs the same at any frame."""
    reason = reason or f"re-run from {recording.entry(branch, at).next or 'the end'}"
    with recording.atomic():
        forked = recording.add_branch(branch, at, reason, child=branch < 0)
        if at + 1 == recording.length(branch):
            for note in recording.notes(branch, "signal", at + 1, at + 1):
                recording.add_note(forked, at + 1, "signal", note.body)
    return forked


def enclose(recording: Recording, child: int, parents: Sequence[tuple[int, int, str]]) -> int:
    """Fork a sub-workflow's parents, so that they go on with `child`, a fork of its frames.

    `parents` is each one's branch, its frame before the sub-workflow and that step's name, outermost
    first. Returns the new outermost branch.
    """
    reason = f"in {' › '.join(step for _, _, step in parents)}: {recording.branch(child).reason}"
    for branch, at, step in reversed(parents):
        forked = recording.add_branch(branch, at, reason, child=branch < 0)
        recording.add_note(forked, at + 1, "child", {"step": step, "branch": child, "outline": None})
        child = forked
    return child


def encode_input(mapping: object, what: str) -> dict[str, values.Encoded]:
    """Check a payload, or the values of an edit."""
    if mapping is None:
        return {}
    if not isinstance(mapping, Mapping):
        raise BadValue(f"{what} must be a mapping of key names to values, not of type {type(mapping).__name__}.")
    if values.NEXT_STEP in mapping:
        raise BadValue(f"{values.NEXT_STEP!r} is for a step's output, where it makes a jump. It is never stored.")
    return values.encode_all(mapping, values.MAX_FILE_BYTES)


def describe_pruning(pruning: Pruning) -> str:
    """`keep last 2 + config`, as the header and the list of branches say it."""
    if pruning.window is None:
        return "pruning off"
    kept = f" + {words.listing(sorted(pruning.keep), 3)}" if pruning.keep else ""
    return f"keep last {pruning.window}{kept}"


def _edit(head: Head, encoded: dict[str, values.Encoded], delete: Collection[str], pruning: Pruning | None) -> Entry:
    recording, before = head.recording, head.state
    if pruning:
        after = rule.State(pruning)
        for entry in recording.entries(head.branch, 0, head.length):
            after.simulate(entry)
    else:
        after = rule.State.holding(before.pruning, before.payload, before.counted, before.slots, before.gone)
    for key in delete:
        if key not in after.slots:
            present = words.listing([repr(name) for name in after.slots]) or "no keys"
            if key in after.gone:
                raise ValueError(f"Cannot delete {key!r}: it had been pruned by frame {head.length - 1}.")
            raise ValueError(f"Cannot delete {key!r}: at frame {head.length - 1} the state has {present}.")
    restored = [key for key in after.slots if key not in before.slots and key not in delete]
    written: dict[str, Value] = {key: recording.values.put(new, after.last_value(key)) for key, new in encoded.items()}
    after.edit(delete, written, head.length)
    pruned = sorted(key for key in before.slots if key not in after.slots and key not in delete)
    # A pruned key is among them because the new setting can give an edited key another owner.
    slots = after.slots | {key: after.gone[key].slot for key in pruned}
    facts: Facts = {
        "deleted": sorted(set(delete)),
        "restored": sorted(restored),
        "slots": {key: slot[:4] for key, slot in slots.items() if key in written or slot != before.slots.get(key)},
    }
    added, changed = compare(before, written, recording)
    return head.unchanged("edit", None, "edit", facts)._replace(
        written=written,
        added=added,
        changed=changed,
        pruned=pruned,
        size=after.size,
        unpruned_size=after.unpruned_size,
        pruning=recording.add_pruning(after.pruning),
    )


def compare(state: rule.State, written: Mapping[str, Value], recording: Recording) -> tuple[list[str], list[str]]:
    """Which of the written keys are new to the state, and which have another JSON text."""
    added, changed = [], []
    for key, value in written.items():
        slot = state.slots.get(key)
        if slot is None:
            added.append(key)
        elif not recording.values.same(slot.value, value):
            changed.append(key)
    added.sort()
    changed.sort()
    return added, changed


def _reason(assigned: Collection[str], deleted: Collection[str], pruning: Pruning | None) -> str:
    reasons = [
        describe_pruning(pruning) if pruning else "",
        f"deleted {words.listing(deleted, 3)}" if deleted else "",
        f"set {words.listing(assigned, 3)}" if assigned else "",
    ]
    return "; ".join(filter(None, reasons))
