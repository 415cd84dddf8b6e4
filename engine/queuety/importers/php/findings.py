"""Where Queuety lost or leaked data, each with a way round it that works in Queuety."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from queuety.pruning import RunState
from queuety.records import Failure, FrameRecord, ImportedFinding, LiveKey, WorkflowSpec
from queuety.values import Value

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")

_RELIST = "To have it pruned, return it again from a later plain step, as false if nothing needs it."


class Ledger:
    """Queuety's `_step_outputs`. It does not depend on the state."""

    def __init__(self, window: int | None, lists: Mapping[int, list[str]]) -> None:
        self.window = window
        self.lists = dict(lists)

    def due(self, index: int, key: str) -> bool:
        """Whether the key would be up for deletion if the step at that index wrote it."""
        window = self.window
        if window is None:
            return False
        return window < 1 or any(key in keys for listed, keys in self.lists.items() if listed <= index - window)

    def record(self, index: int, keys: list[str]) -> list[str]:
        """List an output's keys, and return those that are now up for deletion."""
        if self.window is None:
            return []
        self.lists[index] = keys
        expired = [listed for listed in self.lists if listed <= index - self.window]
        return [key for listed in expired for key in self.lists.pop(listed)]

    def step_outputs(self) -> dict[str, list[str]]:
        return {str(index): keys for index, keys in self.lists.items()}


def is_integer(key: str) -> bool:
    """Whether PHP makes an int of this array key."""
    if key.isidentifier():  # Most keys are, and this test is the quicker.
        return False
    return bool(_INTEGER.fullmatch(key)) and -(2**63) <= int(key) < 2**63


def is_deletable(key: str, value: Value) -> bool:
    return value.text != "null" and not is_integer(key)


class Merges(Struct, frozen=True):
    """The keys that Queuety listed under a step's index, each time that it pruned within one frame."""

    branch: int
    number: int
    index: int
    lists: list[list[str]]


class QueuetyRule:
    """What Queuety would do to an imported run under another window. `merges` is in the order recorded."""

    def __init__(self, first_lists: Mapping[int, list[str]]) -> None:
        self._first_lists = first_lists
        self.merges: list[Merges] = []

    def pruned_by_frame(self, branch: int, records: Iterable[FrameRecord], window: int | None) -> Iterator[list[str]]:
        ledger = Ledger(window, self._first_lists)
        # The lists outlive a rewind, so the frames that it abandoned count too.
        due = {(each.branch, each.number): _due(ledger, each) for each in self.merges if each.branch <= branch}
        state: dict[str, Value] = {}
        for record in records:
            state |= record.written
            keys = due.get((record.branch, record.number), ())
            pruned = sorted(key for key in keys if key in state and is_deletable(key, state[key]))
            for key in pruned:
                del state[key]
            yield pruned

    def builder_line(self, window: int | None) -> str:
        if window is None:
            return "// Pruning is off: leave out ->prune_state_after(...)"
        return f"->prune_state_after({window})"


def _due(ledger: Ledger, merges: Merges) -> set[str]:
    due: set[str] = set()
    for keys in merges.lists:
        due.difference_update(keys)
        due.update(ledger.record(merges.index, keys))
    return due


class StepOutcome(Struct, frozen=True):
    """What a step did, as the frame that is about to be written will say it."""

    number: int
    index: int
    name: str
    written: dict[str, Value]
    pruned: Sequence[str]
    merges: list[list[str]]
    counts: bool
    error: Failure | None


class Auditor:
    """Sees every frame in the order recorded, with the state before it and the ledger after it."""

    def __init__(self, spec: WorkflowSpec, ledger: Ledger, *, payload_known: bool) -> None:
        self._spec = spec
        self._ledger = ledger
        self._payload_known = payload_known
        self._lowest: dict[str, int] = {}  # The lowest index that each key has been listed under.
        self._highest = 0  # The highest index after which Queuety has pruned.
        self.rewound_at = -1  # The last frame that the current branch shares.
        for index, keys in ledger.lists.items():
            self._remember_listed(index, keys)

    def audit(self, outcome: StepOutcome, before: RunState) -> list[ImportedFinding]:
        window = self._ledger.window
        index = outcome.index
        if window is None:
            return []
        found = [ImportedFinding("pruned-read", "error", *read) for read in self._reads(outcome, index, before)]
        for keys in outcome.merges:
            self._remember_listed(index, keys)
            self._highest = max(self._highest, index)
        for key in outcome.pruned:
            if self._payload_known and key in before.payload:
                found.append(ImportedFinding("lost-payload-key", "error", key, self._lost_payload(key, outcome)))
            live = None if key in outcome.written else before.live_keys[key]
            if window > 0 and (live is None or (live.frame > 0 and outcome.number - live.frame < window)):
                found.append(
                    ImportedFinding("lost-fresh-key", "error", key, self._lost_fresh(key, live, outcome, index, window))
                )
        if outcome.counts:
            for key in sorted(set(before.plan(outcome.written).pruned).difference(outcome.pruned)):
                found.append(
                    ImportedFinding("never-pruned", "warning", key, self._leaked(key, before.live_keys[key], window))
                )
        return found

    def _remember_listed(self, index: int, keys: Sequence[str]) -> None:
        for key in keys:
            if self._lowest.setdefault(key, index) > index:
                self._lowest[key] = index

    def _reads(self, outcome: StepOutcome, index: int, before: RunState) -> Iterator[tuple[str, str]]:
        step = self._spec.steps[index]
        defined = [key for key in step.options["reads"] if key in before.pruned_keys]
        named = [key for key in before.pruned_keys if _names(outcome.error.message, key)] if outcome.error else []
        for key in dict.fromkeys(defined + named):
            pruned = before.pruned_keys[key]
            last = pruned.live_key
            written = f"{last.step} (#{last.frame}) wrote and " if last.frame else ""
            story = f"which {written}Queuety deleted after {pruned.step} (#{pruned.frame})"
            if key not in defined:
                cause = f"The error of {outcome.name} names {key!r}, {story}, so the step probably needed it."
            elif step.kind == "for_each" and not outcome.error:
                cause = f"{outcome.name} takes its items from {key!r}, {story}, so it succeeded with no items."
            elif step.kind == "repeat":
                cause = f"{outcome.name} tests {key!r}, {story}, so the loop decided without it."
            else:
                cause = f"{outcome.name} reads {key!r}, {story}."
            yield key, f"{cause} {self._keep_longer(key)}"

    def _lost_payload(self, key: str, outcome: StepOutcome) -> str:
        writer = self._first_writer(key) or "a step"
        return (
            f"Queuety deleted the payload key {key!r} after {outcome.name}: {writer} returned it, and Queuety "
            f"prunes every key that a step returns. Leave {key!r} out of every output, and return a changed "
            "value under another name."
        )

    def _lost_fresh(self, key: str, live: LiveKey | None, outcome: StepOutcome, index: int, window: int) -> str:
        writer = self._spec.indexes[live.step] if live else index
        if live is None:
            lost = f"Queuety deleted {key!r} as soon as {outcome.name} wrote it"
        else:
            written_by = f"{live.step} (#{live.frame})"
            lost = f"Queuety deleted {key!r} after {outcome.name}, though {written_by} had just written it"
        earlier = self._lowest.get(key, writer) < writer
        if live is None or earlier:
            first = self._first_writer(key) if earlier else None
            return (
                f"{lost}: {first or 'an earlier step'} wrote it too, and Queuety counts from that write. "
                "Have each step write a key of its own."
            )
        skipped = index - writer - (outcome.number - live.frame)
        return (
            f"{lost}: Queuety counts places in the definition, so the steps that a jump skips use up the window. "
            f"Allow for them with prune_state_after({window + skipped}), or move the jump's target closer."
        )

    def _leaked(self, key: str, live: LiveKey, window: int) -> str:
        kind = self._spec.steps[self._spec.indexes[live.step]].kind
        if is_integer(key):
            cause = "Queuety never prunes a key whose name is an integer"
            fix = "Start its name with a letter."
        elif live.value.text == "null":
            cause = "Queuety never prunes a null"
            fix = "Return false instead, or leave the key out."
        elif any(key in keys for keys in self._ledger.lists.values()):
            cause = "Queuety prunes it only later, since neither a loop's passes nor a sub-workflow move its window"
            fix = "If it is large, return it as false from the last step that needs it."
        elif kind == "parallel":
            cause = "Queuety tracks only the keys of the last branch to end"
            fix = _RELIST
        elif kind == "workflow":
            cause = "Queuety does not track the keys of a sub-workflow"
            fix = _RELIST
        elif live.frame <= self.rewound_at:
            cause = "Queuety does not track a key that a rewind brings back"
            fix = _RELIST
        elif kind == "signal":
            cause = "Queuety did not track this signal's keys"
            fix = _RELIST
        else:
            cause = "Queuety tracks only the keys of a step's latest pass"
            fix = "Have every pass write the same keys, such as one list that grows."
        written_by = f"{live.step} (#{live.frame})"
        return f"{key!r}, written by {written_by}, has outlived the window of {window}: {cause}. {fix}"

    def _first_writer(self, key: str) -> str | None:
        index = self._lowest.get(key, -1)
        return self._spec.steps[index].name if 0 <= index < len(self._spec.steps) else None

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
