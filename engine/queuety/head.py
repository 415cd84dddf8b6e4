"""The live end of a branch, rebuilt from its frames. Everything here works without the user's code."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from queuety import collector, rule, values
from queuety.outline import Outline
from queuety.recording import Recording
from queuety.records import Entry, Facts, Failure, Kind, NoteKind, Pruning, Reads, Value
from queuety.steps.waits import signal_output


class Head:
    """A branch after its last frame, or after its first `length`."""

    def __init__(self, recording: Recording, branch: int, length: int | None = None) -> None:
        self.recording = recording
        self.branch = branch
        self.length = 0
        self.since = 0  # The frame after the last one that did not fail.
        self.previous: str | None = None  # The last step that completed.
        self.jumped = False  # Whether that step chose the next one by name.
        self.used_signals: set[int] = set()
        self.last = recording.entry(branch, 0)
        self.state = rule.State(recording.pruning(self.last.pruning))
        self._signals: dict[int, tuple[str, Value]] | None = None  # Those not yet used, once asked for.
        self.catch_up(length)

    @classmethod
    def begin(
        cls,
        recording: Recording,
        outline: Outline,
        pruning: Pruning,
        payload: dict[str, Value],
        *,
        child: bool = False,
    ) -> Head:
        """Start a branch with its frame 0."""
        with recording.atomic():
            branch = recording.add_branch(child=child)
            start = first_frame(recording, branch, outline, pruning, payload)
            recording.append(start)
        return cls(recording, branch)

    @property
    def outline(self) -> Outline:
        return self.recording.outline(self.last.outline)

    def catch_up(self, length: int | None = None) -> bool:
        """Take in what another process has recorded, and say whether there were new frames."""
        before = self.length
        stop = self.recording.length(self.branch) if length is None else length
        with collector.paused():
            for entry in self.recording.entries(self.branch, self.length, stop):
                self._apply(entry)
        self.recording.catch_up()
        self._signals = None
        return self.length != before

    def append(self, entry: Entry) -> None:
        self.recording.append(entry)
        self._apply(entry)

    def note(self, kind: NoteKind, body: dict[str, Any]) -> int:
        return self.recording.add_note(self.branch, self.length, kind, body)

    def send(self, name: str, data: Any) -> None:
        """Keep a signal until a step waits for it. Data that the step would refuse is refused now."""
        encoded = values.encode((name,), data)
        values.check_size(len(encoded.text))
        keys = waits_for(self.outline).get(name)
        if keys and len(keys) == 1:
            signal_output(name, encoded.copy, *keys)
        self.note("signal", {"name": name, "value": self.recording.values.put(encoded)})
        self._signals = None

    def pending_signal(self, name: str, used: Collection[int] = ()) -> tuple[int, Value] | None:
        """The oldest signal of that name that no frame has used: its note and its data."""
        if self._signals is None:
            self._signals = {
                note.id: (note.body["name"], Value(*note.body["value"]))
                for note in self.recording.signals(self.branch, self.length)
                if note.id not in self.used_signals
            }
        waiting = self._signals.items()
        return next(((note, value) for note, (sent, value) in waiting if sent == name and note not in used), None)

    def unchanged(self, kind: Kind, place: int | None, name: str, facts: Facts) -> Entry:
        """A next frame that writes nothing and goes nowhere, for others to fill in."""
        return self.last._replace(
            branch=self.branch,
            number=self.length,
            kind=kind,
            place=place,
            name=name,
            written={},
            added=(),
            changed=(),
            pruned=(),
            reads=Reads(),
            duration=0.0,
            printed="",
            error=None,
            facts=facts,
        )

    def fail(self, error: Failure, printed: str, duration: float) -> Entry | None:
        """Record that the next step was interrupted, or took its process down."""
        if self.last.next is None:
            return None
        place = self.outline.places[self.last.next]
        step = self.outline.steps[place]
        facts: Facts = {"since": self.since}
        for note in self.recording.notes(self.branch, "parts", self.since, self.length):
            facts["parts"] = note.body["total"]
        for note in self.recording.notes(self.branch, "child", self.since, self.length)[-1:]:
            child = Head(self.recording, note.body["branch"])
            child.fail(error, "", 0.0)
            facts["child"] = (child.branch, child.length)
        entry = self.unchanged(step.kind, place, step.name, facts)
        self.append(entry._replace(error=error, printed=printed, duration=duration))
        return self.last

    def _apply(self, entry: Entry) -> None:
        self.state.apply(entry, self.recording.pruning(entry.pruning))
        self.last = entry
        self.length = entry.number + 1
        if entry.error is None:
            self.since = self.length
            if entry.place is not None:
                self.previous = entry.name
                self.jumped = "jump" in entry.facts
        for note in entry.facts.get("signals", ()):
            self.used_signals.add(note)
            if self._signals:
                self._signals.pop(note, None)


def first_frame(
    recording: Recording, branch: int, outline: Outline, pruning: Pruning, payload: dict[str, Value]
) -> Entry:
    size = rule.total_size(sum(rule.weigh(key, value) for key, value in payload.items()))
    return Entry(
        branch=branch,
        number=0,
        kind="start",
        place=None,
        name="payload",
        written=payload,
        added=sorted(payload),
        changed=(),
        pruned=(),
        size=size,
        unpruned_size=size,
        counted=0,
        transitions=0,
        next=outline.steps[0].name if outline.steps else None,
        loops={},
        outline=recording.add_outline(outline),
        pruning=recording.add_pruning(pruning),
        reads=Reads(),
        duration=0.0,
        printed="",
        error=None,
        facts={},
    )


def waits_for(outline: Outline) -> dict[str, set[str | None]]:
    """Each signal that a workflow or its children wait for, with the result keys of those steps."""
    signals: dict[str, set[str | None]] = {}
    for place, step in enumerate(outline.steps):
        if step.kind == "signal":
            signals.setdefault(step.detail["signal"], set()).add(step.detail["result_key"])
        elif step.kind == "workflow":
            for name, keys in waits_for(outline.child(place)).items():
                signals.setdefault(name, set()).update(keys)
    return signals
