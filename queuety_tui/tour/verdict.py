"""A guess at which keys go next, set against what the engine recorded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from queuety.recording import Snapshot

_SAFE = {
    "reserved": "a name that starts with _ is never pruned",
    "payload": "the payload is never pruned",
    "kept": "the keep list is never pruned",
    "edited": "an edit is safe until a step writes it",
    "off": "pruning is off",
    "needed": "a later step can read it",
    "result": "no step reads it, so it is a result",
}


class Reason(NamedTuple):
    """Keys that went or stayed for the same reason, and whether the learner foresaw it."""

    keys: list[str]
    went: bool
    foreseen: bool
    why: str


class Verdict(NamedTuple):
    picked: list[str]
    went: list[str]
    reasons: list[Reason]  # Mistakes first, then what went.

    @property
    def right(self) -> bool:
        return self.picked == self.went


def judge(choices: Sequence[str], picks: frozenset[str], after: Snapshot | None) -> Verdict:
    """`after` is the frame that answered the question, or None if no step could run."""
    went = [key for key in choices if after and after.live_key(key) is None]
    groups: dict[tuple[bool, bool, str], list[str]] = {}
    for key in choices:
        why = _why(key, after) if after else "no step ran"
        has_gone = key in went
        foreseen = has_gone == (key in picks)
        groups.setdefault((has_gone, foreseen, why), []).append(key)
    reasons = [Reason(keys, has_gone, foreseen, why) for (has_gone, foreseen, why), keys in groups.items()]
    reasons.sort(key=lambda reason: (reason.foreseen, not reason.went))
    return Verdict([key for key in choices if key in picks], went, reasons)


def _why(key: str, after: Snapshot) -> str:
    record = after.record
    window = after.pruning.window
    if pruned_key := after.pruned_key(key):
        last = pruned_key.live_key
        if pruned_key.is_auto:
            return f"written by {last.step} (#{last.frame}), and no later step can read it"
        return f"written by {last.step} (#{last.frame}), which left the window of {window}"
    if key in record.deleted:
        return f"deleted by {record.name}"
    if record.error:
        return f"{record.name} failed, and a failed step prunes nothing"
    retention = after.retention(key)
    if not after.pruning.is_on:
        return _SAFE["off"]
    if isinstance(retention, str):
        return _SAFE[retention]
    if after.pruning.auto:
        return _SAFE["needed"]
    if not after.timeline.counts(record):
        return f"{record.name} does not count towards the window"
    if key in record.written and key not in record.added:
        return f"written again by {record.name}, and so renewed"
    return f"written within the window of {window}"
