"""Where Queuety lost or leaked data, each with a way round it that works in Queuety."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from queuety.exports.ledger import Ledger, is_integer
from queuety.outline import Outline
from queuety.records import Entry
from queuety.rule import Slot, State

_RELIST = "To have it pruned, return it again from a later plain step, as false if nothing needs it."


class Auditor:
    """Sees every frame in the order recorded, with the state before it and the ledger after it."""

    def __init__(self, outline: Outline, ledger: Ledger, *, payload_known: bool) -> None:
        self._outline = outline
        self._ledger = ledger
        self._payload_known = payload_known
        self._lowest: dict[str, int] = {}  # The lowest index that each key has been listed under.
        self._highest = 0  # The highest index after which Queuety has pruned.
        self.rewound_at = -1  # The last frame that the current branch shares.
        for index, keys in ledger.lists.items():
            self._note_listed(index, keys)

    def audit(self, entry: Entry, before: State) -> list[dict[str, Any]]:
        window, place = self._ledger.window, entry.place
        assert place is not None
        if window is None:
            return []
        found = [("pruned-read", "error", *read) for read in self._reads(entry, place, before)]
        for keys in entry.facts["merges"]:
            self._note_listed(place, keys)
            self._highest = max(self._highest, place)
        for key in entry.pruned:
            if self._payload_known and key in before.payload:
                found.append(("lost-payload-key", "error", key, self._lost_payload(key, entry)))
            slot = None if key in entry.written else before.slots[key]
            if window > 0 and (slot is None or (slot.frame > 0 and entry.number - slot.frame < window)):
                found.append(("lost-fresh-key", "error", key, self._lost_fresh(key, slot, entry, place, window)))
        if entry.counted > before.counted:
            for key in sorted(set(before.plan(entry.written).pruned).difference(entry.pruned)):
                found.append(("never-pruned", "warning", key, self._leaked(key, before.slots[key], window)))
        return [dict(zip(("code", "severity", "key", "message"), each, strict=True)) for each in found]

    def _note_listed(self, index: int, keys: Sequence[str]) -> None:
        for key in keys:
            if self._lowest.setdefault(key, index) > index:
                self._lowest[key] = index

    def _reads(self, entry: Entry, place: int, before: State) -> Iterator[tuple[str, str]]:
        step = self._outline.steps[place]
        defined = [key for key in step.detail["reads"] if key in before.gone]
        named = [key for key in before.gone if _names(entry.error.message, key)] if entry.error else []
        for key in dict.fromkeys(defined + named):
            gone = before.gone[key]
            story = f"which Queuety deleted after {gone.step} (#{gone.frame})"
            if gone.slot.frame:
                story = f"which {gone.slot.step} (#{gone.slot.frame}) wrote and {story.removeprefix('which ')}"
            if key not in defined:
                cause = f"The error of {entry.name} names {key!r}, {story}, so the step probably needed it."
            elif step.kind == "for_each" and not entry.error:
                cause = f"{entry.name} takes its items from {key!r}, {story}, so it succeeded with no items."
            elif step.kind == "repeat":
                cause = f"{entry.name} tests {key!r}, {story}, so the loop decided without it."
            else:
                cause = f"{entry.name} reads {key!r}, {story}."
            yield key, f"{cause} {self._keep_longer(key)}"

    def _lost_payload(self, key: str, entry: Entry) -> str:
        writer = self._first_writer(key) or "a step"
        return (
            f"Queuety deleted the payload key {key!r} after {entry.name}: {writer} returned it, and Queuety "
            f"prunes every key that a step returns. Leave {key!r} out of every output, and return a changed "
            "value under another name."
        )

    def _lost_fresh(self, key: str, slot: Slot | None, entry: Entry, place: int, window: int) -> str:
        writer = self._outline.places[slot.step] if slot else place
        if slot is None:
            lost = f"Queuety deleted {key!r} as soon as {entry.name} wrote it"
        else:
            lost = f"Queuety deleted {key!r} after {entry.name}, though {slot.step} (#{slot.frame}) had just written it"
        earlier = self._lowest.get(key, writer) < writer
        if slot is None or earlier:
            first = self._first_writer(key) if earlier else None
            return (
                f"{lost}: {first or 'an earlier step'} wrote it too, and Queuety counts from that write. "
                "Have each step write a key of its own."
            )
        skipped = place - writer - (entry.number - slot.frame)
        return (
            f"{lost}: Queuety counts places in the definition, so the steps that a jump skips use up the window. "
            f"Allow for them with prune_state_after({window + skipped}), or move the jump's target closer."
        )

    def _leaked(self, key: str, slot: Slot, window: int) -> str:
        kind = self._outline.steps[self._outline.places[slot.step]].kind
        if is_integer(key):
            cause, fix = "Queuety never prunes a key whose name is an integer", "Start its name with a letter."
        elif slot.value.text == "null":
            cause, fix = "Queuety never prunes a null", "Return false instead, or leave the key out."
        elif any(key in keys for keys in self._ledger.lists.values()):
            cause = "Queuety prunes it only later, since neither a loop's passes nor a sub-workflow move its window"
            fix = "If it is large, return it as false from the last step that needs it."
        elif kind == "parallel":
            cause, fix = "Queuety tracks only the keys of the last branch to end", _RELIST
        elif kind == "workflow":
            cause, fix = "Queuety does not track the keys of a sub-workflow", _RELIST
        elif slot.frame <= self.rewound_at:
            cause, fix = "Queuety does not track a key that a rewind brings back", _RELIST
        elif kind == "signal":
            cause, fix = "Queuety did not track this signal's keys", _RELIST
        else:
            cause = "Queuety tracks only the keys of a step's latest pass"
            fix = "Have every pass write the same keys, such as one list that grows."
        return f"{key!r}, written by {slot.step} (#{slot.frame}), has outlived the window of {window}: {cause}. {fix}"

    def _first_writer(self, key: str) -> str | None:
        index = self._lowest.get(key, -1)
        return self._outline.steps[index].name if 0 <= index < len(self._outline.steps) else None

    def _keep_longer(self, key: str) -> str:
        """The window named is one at which no list with this key would have been dropped so far."""
        window = self._highest - self._lowest.get(key, self._highest) + 1
        if window <= (self._ledger.window or 0):
            return "Move the step that writes it closer."
        return f"Use prune_state_after({window}), or move the step that writes it closer."


def _names(message: str, key: str) -> bool:
    """Whether an error's text names the key. One as short as `a` must be set off, or prose would match."""
    if not key or key not in message:
        return False
    lead = r"(?<![\w-])" if len(key) > 2 else r"""(?:['"`\[$]|(?:key|index|[Mm]issing):? |: (?=\S+$))"""
    return re.search(rf"{lead}{re.escape(key)}(?![\w-])", message) is not None
