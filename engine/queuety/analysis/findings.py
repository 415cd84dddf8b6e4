"""What is wrong in a run, found one frame at a time."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import Any, NamedTuple

from msgspec import structs

from queuety import words
from queuety.analysis.lineage import Derivation, RecordedTable
from queuety.pruning import RunState, explain_prune, safety, window_needed
from queuety.recording import Recording, Timeline
from queuety.records import FrameRecord, Pruning, Severity, Value

_INSIDE = "In the sub-workflow"
_KEYS_NAMED = 8
# These name other keys on each pass of a loop, and are still one mistake.
_ONE_FOR_A_STEP = ("returns-input", "whole-state-read")
# Occurrences with the same code, key and step are one finding.
_Identity = tuple[str, str, str]

_PASSES = 8  # A key that grows on fewer passes than this is not reported.
_TREND_PASSES = 16  # A key that also shrinks now and then takes longer to judge.
_STEADY = 0.4  # The slowest quarter's rise, as a share of the fastest's, below which growth is levelling off.
_IDLE_PASSES = 3  # A list that gains nothing on a pass or two is still growing.
_DIGIT_BYTES = 8  # What longer numbers can add to a sliding list in one pass.


class Evidence(NamedTuple):
    """The `rows` of `table` show a finding about data. It is the table that was `made`, or one that went into it."""

    made: Derivation
    table: RecordedTable
    rows: Sequence[int]


@dataclass(frozen=True, slots=True)
class Finding:
    """`frame` is the frame's number, `step` its name, and `count` how often it happened on the branch.

    Only a finding about data has `evidence`, and may have a `column` and `examples` of its values.
    """

    code: str
    severity: Severity
    key: str
    frame: int
    step: str
    message: str
    count: int = 1
    column: str = ""
    examples: tuple[str, ...] = ()
    line: int = 0  # In a script, that of the innermost statement.
    evidence: Evidence | None = field(default=None, compare=False, repr=False)

    @property
    def heading(self) -> str:
        times = f", {self.count:,} times" if self.count > 1 else ""
        line = f", line {self.line}" if self.line else ""
        return f"{self.severity}: {self.code} at {self.step} (#{self.frame}{times}){line}"

    def as_dict(self) -> dict[str, Any]:
        fields = {
            name: getattr(self, name) for name in ("code", "severity", "key", "frame", "step", "message", "count")
        }
        return fields | {"column": self.column, "examples": list(self.examples)} if self.evidence else fields

    def __getitem__(self, field: str) -> Any:
        return self.as_dict()[field]


def _how_to_bound(key: str, value: Value) -> str:
    if (value.original.outline if value.original else value.text).startswith("["):
        return f"Return {{{key!r}: queuety.append(item, keep_last=20)}} to keep only its newest items"
    return "Keep only its newest part"


def step_findings(timeline: Timeline) -> list[Finding]:
    """Return a branch's findings, but for those about data. This reads no value."""
    findings = Findings(timeline.recording)  # A whole `Analysis` would take four times the memory.
    for record in timeline.records():
        findings.take(record)
    return findings.all()


class Findings:
    """The findings of one branch that need no value to be read. Give it each frame, in order."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._state = RunState(Pruning())
        self._length = 0
        self._occurrences: dict[_Identity, list[Finding]] = {}  # By first occurrence.
        self._by_frame: dict[int, dict[_Identity, Finding]] = {}
        self._needs: dict[_Identity, tuple[int, int]] = {}  # The window that a read needed: at first, and at most.
        self._errors: set[int] = set()
        self._growth: dict[tuple[str, str], Growth] = {}
        self._children: dict[int, Findings] = {}  # Of failed sub-workflows, which a retry goes on with.

    def all(self) -> list[Finding]:
        return [
            replace(each[0], count=len(each), message=each[0].message + self._later_needs(identity))
            for identity, each in self._occurrences.items()
        ]

    def at(self, number: int) -> list[Finding]:
        found = self._by_frame.get(number, {})
        return [replace(finding, count=len(self._occurrences[identity])) for identity, finding in found.items()]

    def severity_at(self, number: int) -> Severity | None:
        if number in self._errors:
            return "error"
        return "warning" if self._by_frame.get(number) else None

    def take(self, record: FrameRecord) -> None:
        pruning = self._recording.pruning(record.pruning)
        if record.number == 0:
            self._state = RunState(pruning)
        self._pruned_reads(record)
        if record.reads.iterated:
            self._whole_state_read(record)
        if child := record.details.child:
            self._child(record, child.branch, child.length)
        if record.details.copied and not any(each.code == "returns-input" for each in self.at(record.number)):
            self._returned_input(record)
        if record.details.left_out:
            self._left_out(record)
        for given in record.imported_findings:
            self._add(record, given.code, given.severity, given.key, given.message)
        if record.is_step:
            self._unbounded(record)
        self._state.apply(record, pruning)
        self._length += 1

    def _pruned_reads(self, record: FrameRecord) -> None:
        for key in record.reads.missed:
            # A sub-workflow also misses what its parent pruned, which is the parent's finding.
            if pruned_key := self._state.pruned_keys.get(key):
                spec = self._recording.spec(record.spec)
                message = explain_prune(key, pruned_key, self._state.counted, spec, record.name)
                self._add(record, "pruned-read", "error", key, message)
                if pruned_key.inside or pruned_key.is_auto:
                    continue
                needed = window_needed(pruned_key.live_key.written_at or 0, self._state.counted)
                identity = ("pruned-read", key, record.name)
                first, most = self._needs.get(identity, (needed, needed))
                self._needs[identity] = first, max(most, needed)

    def _whole_state_read(self, record: FrameRecord) -> None:
        pruned_keys = self._state.pruned_keys
        reported = {key for key in record.reads.missed if key in pruned_keys}
        # Only the latest are looked at, so that the cost of a frame does not grow with the state.
        named = list(islice((key for key in reversed(pruned_keys) if key not in reported), _KEYS_NAMED))
        if not named:
            return
        named.reverse()
        unseen = [repr(key) for key in named]
        if more := len(pruned_keys) - len(reported) - len(named):
            unseen.append(f"{more:,} more")
        message = (
            f"{record.name} read the whole state, and did not see {words.listing(unseen, len(unseen))}, which had "
            "been pruned. Ask for keys by name, so that a pruned one is reported, or keep those that the step needs."
        )
        self._add(record, "whole-state-read", "warning", named[0], message)

    def _left_out(self, record: FrameRecord) -> None:
        keys = record.details.left_out
        message = (
            f"{record.name} returned a copy of the state without {words.listing([repr(key) for key in keys], 3)}. "
            f"An output is merged into the state, so that removes nothing. To remove a key, use del state[{keys[0]!r}]."
        )
        self._add(record, "left-out", "warning", keys[0], message)

    def _later_needs(self, identity: _Identity) -> str:
        first, most = self._needs.get(identity, (0, 0))
        return f" Later passes need a window of {most:,}." if most > first else ""

    def _returned_input(self, record: FrameRecord) -> None:
        state = self._state
        renewed = sorted(
            key
            for key in record.written.keys() - {*record.added, *record.changed}
            if safety(key, record.counted - 1, state.pruning, state.payload) is None
        )
        if renewed:
            message = (
                f"{record.name} returned a copy of the whole state, which renews "
                f"{words.listing([repr(key) for key in renewed], 3)} with no change and keeps pruning from "
                "removing old keys. Return only the keys that the step changes."
            )
            self._add(record, "returns-input", "warning", renewed[0], message)

    def _unbounded(self, record: FrameRecord) -> None:
        changed = {*record.added, *record.changed}
        for key, value in record.written.items():
            appended = record.details.appended and record.details.appended.get(key)
            if appended and appended.keep_last is not None:  # It may still be filling up, but it has a bound.
                continue
            growth = self._growth.get((record.name, key))
            if growth is None:
                if key in changed and value.can_grow:
                    self._growth[record.name, key] = Growth(value)
                continue
            was_unbounded = growth.unbounded
            if growth.write(value, key in changed) and growth.unbounded:
                first_size, passes = growth.rise
                message = (
                    f"{key!r} keeps growing as {record.name} rewrites it: {words.size(first_size)} to "
                    f"{words.size(value.size)} in the {passes:,} passes up to here. No window can bound a "
                    f"key that is rewritten. {_how_to_bound(key, value)}, or store it elsewhere and pass a reference."
                )
                self._add(record, "unbounded", "warning", key, message)
            elif was_unbounded and not growth.unbounded:
                self._withdraw(("unbounded", key, record.name))

    def _child(self, record: FrameRecord, branch: int, length: int) -> None:
        child = self._children.pop(branch, None) or Findings(self._recording)
        start = child._length
        for inner in self._recording.records(branch, start, length):
            child.take(inner)
        for number in range(start, length):
            for finding in child._by_frame.get(number, {}).values():
                message = finding.message
                if not message.startswith(_INSIDE):  # The innermost workflow is the one to change.
                    name = self._recording.spec(self._recording.record(branch, number).spec).name
                    message = f"{_INSIDE} {name}, which has its own setting, at {finding.step} (#{number}): {message}"
                self._add(record, finding.code, finding.severity, finding.key, message)
        if record.error:
            self._children[branch] = child

    def _add(self, record: FrameRecord, code: str, severity: Severity, key: str, message: str) -> None:
        finding = Finding(code, severity, key, record.number, record.name, message)
        identity = (code, "" if code in _ONE_FOR_A_STEP else key, record.name)
        if code == "whole-state-read" and message.startswith(_INSIDE):
            identity = (code, _INSIDE, record.name)  # The keys that the child pruned are not those that its parent did.
        self._occurrences.setdefault(identity, []).append(finding)
        self._by_frame.setdefault(record.number, {}).setdefault(identity, finding)
        if severity == "error":
            self._errors.add(record.number)

    def _withdraw(self, warning: _Identity) -> None:
        for finding in self._occurrences.pop(warning, ()):
            self._by_frame[finding.frame].pop(warning, None)


class Growth:
    """One step's writes of one key. A sliding list grows until it is full, so the verdict can be taken back."""

    __slots__ = ("_has_shrunk", "_idle", "_totals", "_writes", "first", "last", "passes")

    def __init__(self, value: Value) -> None:
        self.first = _as_it_was(value)
        self.last = self.first
        self.passes = 1  # Writes from `first` on, each larger than the one before.
        self._writes = 1
        self._idle = 0
        self._has_shrunk = False
        self._totals = array("q", [0, value.size])  # The running sum of the sizes written.

    @property
    def unbounded(self) -> bool:
        return self._rises_every_pass or self._rises_on_the_whole

    @property
    def rise(self) -> tuple[int, int]:
        """The size at which the growth began, and the passes since."""
        if self._rises_every_pass:
            return self.first.size, self.passes
        return self._totals[1], len(self._totals) - 1

    @property
    def _rises_every_pass(self) -> bool:
        # A short rise late in a long run is chance, or an inner loop that starts afresh each time.
        return self.passes >= _PASSES and self.passes * 2 > self._writes

    @property
    def _rises_on_the_whole(self) -> bool:
        """Whether each quarter of the writes is steadily larger, on average, than the one before."""
        count = len(self._totals) - 1
        if not self._has_shrunk or count < _TREND_PASSES:
            return False
        bounds = [count * quarter // 4 for quarter in range(5)]
        means = [(self._totals[stop] - self._totals[start]) / (stop - start) for start, stop in pairwise(bounds)]
        rises = [later - earlier for earlier, later in pairwise(means)]
        return min(rises) > max(1, _STEADY * max(rises))

    def write(self, value: Value, changed: bool) -> bool:
        """Take the step's next write, and say whether it made the key larger."""
        value = _as_it_was(value)
        self._totals.append(self._totals[-1] + value.size)
        if value.size < self.last.size:
            self._has_shrunk = True
        if not changed or value == self.last:
            self._idle += 1
            if self._idle > _IDLE_PASSES:
                self._start_again(value)
            self.last = value
            return False
        grew = _larger(self.last, value)
        if grew:
            self.passes += 1
        else:
            self._start_again(value)
        self.last = value
        self._idle = 0
        self._writes += 1
        return grew

    def _start_again(self, value: Value) -> None:
        self.first = value
        self.passes = 1


def _as_it_was(value: Value) -> Value:
    """A shared copy's value with the shape that it had, so that the copy gives the same findings."""
    original = value.original
    return value if original is None else structs.replace(value, text=original.outline, form=original.form)


def _larger(old: Value, new: Value) -> bool:
    """Whether there is more in the value, and not just longer numbers."""
    if new.size <= old.size or new.is_text:
        return new.size > old.size
    if not new.blob:
        return new.length_without_digits > old.length_without_digits
    as_many_items = new.text == old.text and not new.text.startswith("{")
    return not as_many_items or new.size - old.size > _DIGIT_BYTES
