"""The live end of a branch, and the one writer of frames: the runner, forks and importers all come through here.

A head is rebuilt from its frames, so everything here works without the user's code.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping

from queuety import values
from queuety.pruning import Plan, RunState
from queuety.recording.blobs import Blobs
from queuety.recording.codec import E
from queuety.recording.store import Recording
from queuety.recording.sweeping import append_and_sweep
from queuety.records import (
    NO_READS,
    START,
    STATEMENT,
    ChildBegan,
    ChildFrames,
    Details,
    Event,
    Failure,
    FrameRecord,
    LiveKey,
    PartsBegan,
    Pruning,
    Reads,
    SignalSent,
    WorkflowSpec,
)
from queuety.values import Value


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
        self.deleted: set[str] = set()  # Every key that a frame has deleted, though a later one may have written it.
        # The stretches of frames that changed hidden state or a handle, or ran a sub-workflow, which may have.
        self.reaching_outside: list[range] = []
        self.last = recording.record(branch, 0)
        self.state = RunState(recording.pruning(self.last.pruning))
        self._signals: dict[int, SignalSent] = {}  # Those that have been read, and not yet used.
        self._signals_read = (0, 0)  # The frame up to which they have been read, and the id of the last.
        self.catch_up(length)

    @classmethod
    def begin(
        cls,
        recording: Recording,
        spec: WorkflowSpec,
        pruning: Pruning,
        payload: dict[str, Value],
        *,
        child: bool = False,
        name: str = "payload",
        first_step: int = 0,
        details: Details | None = None,
    ) -> Head:
        """Start a branch with its frame 0."""
        plan = RunState(pruning).plan(payload, pruned=())
        with recording.atomic():
            branch = recording.add_branch(child=child)
            start = FrameRecord(
                branch=branch,
                number=0,
                kind=START,
                index=None,
                name=name,
                written=payload,
                added=sorted(payload),
                changed=(),
                pruned=(),
                size=plan.size,
                unpruned_size=plan.unpruned_size,
                counted=0,
                transitions=0,
                next=spec.steps[first_step].name if first_step < len(spec.steps) else None,
                loops={},
                spec=recording.add_spec(spec),
                pruning=recording.add_pruning(pruning),
                reads=NO_READS,
                duration=0.0,
                printed="",
                error=None,
                details=details or Details(),
            )
            recording.append(start)
        return cls(recording, branch)

    @property
    def spec(self) -> WorkflowSpec:
        return self.recording.spec(self.last.spec)

    def catch_up(self, length: int | None = None) -> bool:
        """Take in what another process has recorded, and say whether there were new frames."""
        before = self.length
        stop = self.recording.length(self.branch) if length is None else length
        for record in self.recording.records(self.branch, self.length, stop):
            self._apply(record)
        self.recording.catch_up()
        return self.length != before

    def copy(self) -> Head:
        """Return a head at the same frame that can go its own way."""
        head = copy.copy(self)
        head.state = self.state.copy()
        head.used_signals = set(self.used_signals)
        head.deleted = set(self.deleted)
        head.reaching_outside = list(self.reaching_outside)
        head._signals = {}
        head._signals_read = (0, 0)
        self.recording.catch_up()
        return head

    def write(
        self,
        kind: str,
        index: int | None,
        name: str,
        *,
        next: str | None,
        details: Details,
        written: dict[str, Value] | None = None,
        plan: Plan | None = None,
        counts: bool = False,
        loops: dict[str, int] | None = None,
        spec: int | None = None,
        pruning: int | None = None,
        differing: Collection[str] = (),
        reads: Reads = NO_READS,
        duration: float = 0.0,
        printed: str = "",
        error: Failure | None = None,
    ) -> FrameRecord:
        """Record the next frame. What is left out stays as the last frame had it.

        `plan` says what is pruned after `written` is merged, and `counts` that the frame moves the window.
        The written keys in `differing` are known to have changed, so their values need no comparing.
        """
        last = self.last
        written = written or {}
        plan = plan or self.state.plan(written, pruned=())
        added, changed = added_and_changed(self.state.live_keys, written, self.recording.values, differing)
        if index is not None and (measure := self.recording.measure_memory):
            details.memory = measure()
        completes_a_step = index is not None and error is None
        record = FrameRecord(
            branch=self.branch,
            number=self.length,
            kind=kind,
            index=index,
            name=name,
            written=written,
            added=added,
            changed=changed,
            pruned=plan.pruned,
            size=plan.size,
            unpruned_size=plan.unpruned_size,
            counted=last.counted + 1 if counts else last.counted,
            transitions=last.transitions + 1 if completes_a_step else last.transitions,
            next=next,
            loops=last.loops if loops is None else loops,
            spec=spec or last.spec,
            pruning=pruning or last.pruning,
            reads=reads,
            duration=duration,
            printed=printed,
            error=error,
            details=details,
        )
        # Inside a script's statement, values have been stored that only the statement's own frame will name.
        if not self.recording.keeps_history and completes_a_step and (kind != STATEMENT or self.branch >= 0):
            append_and_sweep(self.recording, record, last.size)
        else:
            self.recording.append(record)
        self._apply(record)
        return record

    def write_interruption(self, error: Failure, printed: str, duration: float) -> None:
        """Record that the next step was interrupted, or took its process down."""
        if self.last.next is None:
            return
        index = self.spec.indexes[self.last.next]
        step = self.spec.steps[index]
        details = Details(since=self.since)
        if attempts := self.progress(PartsBegan):
            details.parts = attempts[-1].total
        if children := self.progress(ChildBegan):
            child = Head(self.recording, children[-1].branch)
            child.write_interruption(error, "", 0.0)
            details.child = ChildFrames(child.branch, child.length)
        self.write(
            step.kind,
            index,
            step.name,
            next=step.name,
            details=details,
            error=error,
            printed=printed,
            duration=duration,
        )

    def add_event(self, event: Event) -> None:
        self.recording.add_event(self.branch, self.length, event)

    def progress(self, kind: type[E]) -> list[E]:
        """The events of this kind since the last frame that completed, on this branch."""
        return self.recording.events(self.branch, kind, self.since, self.length)

    def send(self, name: str, data: object, *, replaces: bool = False) -> None:
        """Keep a signal until a step waits for it. Data that the step would refuse is refused now."""
        encoded = values.encode((name,), data)
        result_keys = self.spec.signals().get(name)
        if result_keys and len(result_keys) == 1:
            values.encode_signal(name, data, *result_keys)
        self.add_event(SignalSent(name, self.recording.values.put(encoded), replaces))

    def pending_signal(self, name: str, inner: Collection[Head] = ()) -> SignalSent | None:
        """The oldest signal of that name that no frame has used, here or in the sub-workflows under way."""
        first, last_id = self._signals_read
        for sent in self.recording.signals(self.branch, first, self.length, last_id):
            last_id = max(last_id, sent.id)
            if sent.replaces:
                self._signals = {each.id: each for each in self._signals.values() if each.name != sent.name}
            if sent.id not in self.used_signals:
                self._signals[sent.id] = sent
        self._signals_read = (self.length, last_id)
        while signal := next((each for each in self._signals.values() if each.name == name), None):
            if not any(signal.id in head.used_signals for head in inner):
                break
            del self._signals[signal.id]
        return signal

    def _apply(self, record: FrameRecord) -> None:
        self.state.apply(record, self.recording.pruning(record.pruning))
        self.deleted.update(record.deleted)
        self.last = record
        self.length = record.number + 1
        if record.error is None:
            self.since = self.length
            if record.index is not None:
                self.previous = record.name
                self.jumped = record.details.jump is not None
        if record.number and (record.details.hidden or record.details.handles or record.details.child):
            stretches = self.reaching_outside
            start = stretches.pop().start if stretches and stretches[-1].stop == record.number else record.number
            stretches.append(range(start, self.length))
        for signal in record.details.signals:
            self.used_signals.add(signal)
            self._signals.pop(signal, None)


def added_and_changed(
    live_keys: Mapping[str, LiveKey], written: Mapping[str, Value], blobs: Blobs, differing: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """Which of the written keys are new to the state, and which had another value."""
    added, changed = [], []
    for key, value in written.items():
        live_key = live_keys.get(key)
        if live_key is None:
            added.append(key)
        elif (key in differing and live_key.value != value) or not blobs.equal(live_key.value, value):
            changed.append(key)
    added.sort()
    changed.sort()
    return added, changed
