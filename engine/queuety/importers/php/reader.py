"""Records an export as frames. Each frame says what happened, never what a rule would have done."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from queuety import values
from queuety.errors import RecordingError
from queuety.importers.php.definition import UNCOUNTED_KINDS
from queuety.importers.php.document import Export, encode
from queuety.importers.php.findings import Auditor, Ledger, Merges, QueuetyRule, StepOutcome, is_deletable
from queuety.importers.php.history import ExecutedStep, History, Rewind
from queuety.importers.php.shapes import Damaged, Members, read_document
from queuety.recording import Head, Origin, Recording
from queuety.records import (
    NO_READS,
    AttemptFailed,
    Cancelled,
    Details,
    Imported,
    PartEnded,
    PartsBegan,
    Pruning,
    Status,
    StatusReported,
    Waiting,
    WorkflowSpec,
)
from queuety.values import Value

# Queuety's own working keys. The export has them only as they were at its end.
_RUNNING_KEYS = re.compile(r"_wait.*|_compensat(ed|ion_.*)|_\w+_steps|_workflow_counters")
_STATUSES: dict[str, Status] = {"completed": "completed", "failed": "failed", "paused": "paused"}
_PARSED = 0.25  # About the share of the time that parsing takes.


def read_export(path: Path, progress: Callable[[float], None] | None = None) -> Recording:
    """Read an export into a recording in memory. `progress` is called with the fraction done."""
    report = progress or (lambda done: None)
    report(0.0)
    try:
        export = Export(read_document(path, lambda done: report(done * _PARSED)))
        report(_PARSED)
        recording = _Recorder(History(export)).record(report)
    except Damaged as error:
        problem = str(error)
    except RecursionError:
        problem = f"a value is nested more than {values.MAX_DEPTH} levels deep"
    else:
        report(1.0)
        return recording
    raise RecordingError(f"{path} is not a whole Queuety export: {problem}. Export the run again, and do not edit it.")


class _Recorder:
    def __init__(self, history: History) -> None:
        self._history = history
        self._export = export = history.export
        self._steps = export.definition.steps
        self._recording = Recording()
        self._pruning = Pruning(export.window)
        self._values: dict[str, Value] = {}  # The state, as far as the events have been read.
        self._texts: dict[str, bytes] = {}  # The same as JSON, to tell what an event changed.
        first_lists = _first_lists(history)
        self._ledger = Ledger(export.window, first_lists)
        self._rule = QueuetyRule(first_lists)
        self._silent = set(filter(history.is_silent, range(len(self._steps))))
        self._passes: dict[int, int] = {}

        reserved = {key: value for key, value in export.reserved.items() if key != "_step_outputs"}
        version = re.match(r"\d+\.\d+", export.version)
        self._recording.origin = Origin(
            engine=f"Queuety {version[0]}" if version else "Queuety",
            read_only=True,
            reads_known=False,
            rule=self._rule,
            remarks=history.remarks(),
        )
        self._final = WorkflowSpec(export.name, self._steps, (), reserved, self._pruning)
        settings = {key: value for key, value in reserved.items() if not _RUNNING_KEYS.fullmatch(key)}
        self._spec = replace(self._final, reserved=settings)
        # An old export cannot tell the payload from the keys of a first step that it records only in part.
        muddled = export.old and self._steps[0].kind in ("parallel", "workflow", "signal")
        self._auditor = Auditor(self._spec, self._ledger, payload_known=not (history.mid_run or muddled))

    def record(self, report: Callable[[float], None]) -> Recording:
        recording = self._recording
        moves = self._history.moves
        frames: dict[int, tuple[int, int]] = {}
        every = len(moves) // 50 + 1
        with recording.atomic():
            self._head = self._begin(self._spec if moves else self._final)
            for done, move in enumerate(moves, 1):
                if isinstance(move, Rewind):
                    branch, number = frames.get(id(move.to), (0, 0))
                    self._rewind(branch, number, move.step)
                else:
                    new_spec = recording.add_spec(self._final) if done == len(moves) else None
                    self._step(move, new_spec)
                    frames[id(move)] = (self._head.branch, self._head.last.number)
                if done % every == 0:
                    report(_PARSED + (1 - _PARSED) * done / (len(moves) + 1))
            self._end()
        return recording

    # Frames

    def _begin(self, spec: WorkflowSpec) -> Head:
        history = self._history
        name = "payload"
        if history.mid_run:
            name = "earlier steps" if self._export.events else "final state"
        written = self._changes(history.start, history.start_position)
        details = Details(imported=self._imported(written, history.first, history.start_inferred))
        return Head.begin(
            self._recording, spec, self._pruning, written, name=name, first_step=history.first, details=details
        )

    def _step(self, execution: ExecutedStep, spec: int | None) -> None:
        step = self._steps[execution.index]
        head = self._head
        details = self._inside(execution)
        written, merges = self._written(execution)
        self._rule.merges.append(Merges(head.branch, head.length, execution.index, merges))
        pruned = sorted(key for key in self._texts if key not in execution.after)
        for key in pruned:
            del self._texts[key]
            del self._values[key]
        if execution.jumped:
            details.jump = self._name(execution.next)
        if step.kind == "repeat":
            details.passes = self._passes.pop(execution.index, 0) + 1
            if execution.jumped:
                self._passes[execution.index] = details.passes
        counts = execution.error is None and step.kind not in UNCOUNTED_KINDS
        outcome = StepOutcome(head.length, execution.index, step.name, written, pruned, merges, counts, execution.error)
        details.imported = self._imported(self._values, execution.next, execution.inferred)
        details.imported.findings = self._auditor.audit(outcome, head.state)
        head.write(
            step.kind,
            execution.index,
            step.name,
            next=self._name(execution.next),
            details=details,
            written=written,
            plan=head.state.plan(written, pruned),
            counts=counts,
            loops={self._steps[index].name: passes for index, passes in self._passes.items()},
            spec=spec,
            duration=execution.duration,
            error=execution.error,
        )

    def _written(self, execution: ExecutedStep) -> tuple[dict[str, Value], list[list[str]]]:
        """All that a step wrote, and the keys that Queuety listed at each of its merges."""
        written: dict[str, Value] = {}
        merges = []
        for event in execution.merges:
            assert event.after is not None
            output = self._output(execution.index, event.output, event.after, event.position)
            written |= output
            # An old parallel step's one event also brings the keys of the branches before it.
            merges.append([key for key in output if key in event.output] if self._export.old else list(output))
            self._ledger.record(execution.index, merges[-1])
        if not execution.merges or execution.after is not execution.merges[-1].after:
            written |= self._changes(execution.after, execution.position)
        if len(written) > 1:  # New keys join the state in this order.
            written = {key: written[key] for key in execution.after if key in written} | written
        return written, merges

    def _imported(self, state: dict[str, Value], following: int, inferred: str) -> Imported:
        engine_keys = {} if self._pruning.window is None else {"_step_outputs": self._ledger.step_outputs()}
        return Imported(self._steps_left(state, following), engine_keys, inferred=inferred)

    def _rewind(self, parent: int, at: int, step: int) -> None:
        branch = self._recording.add_branch(parent, at, f"rewound to {self._name(step) or 'the start'}")
        self._head = head = Head(self._recording, branch)
        self._auditor.rewound_at = at
        self._values = {key: live_key.value for key, live_key in head.state.live_keys.items()}
        self._texts = {key: self._recording.values.text(value) for key, value in self._values.items()}
        self._passes = {self._spec.indexes[name]: passes for name, passes in head.last.loops.items()}

    def _end(self) -> None:
        export = self._export
        pending = self._history.pending
        if pending:
            self._inside(pending)
        status = "waiting" if export.status.startswith("waiting") else export.status
        if status == "cancelled":
            self._head.add_event(Cancelled())
        elif status == "waiting" and export.current_step < len(self._steps):
            step = self._steps[export.current_step]
            self._head.add_event(Waiting(step.name, step.signal or step.name))
        else:
            self._head.add_event(StatusReported(_STATUSES.get(status, "running")))

    def _inside(self, execution: ExecutedStep) -> Details:
        """Record the attempts and parts of the frame to come."""
        step = self._steps[execution.index]
        details = Details()
        for event in execution.attempts:
            assert event.error
            self._head.add_event(AttemptFailed(step.name, event.error, event.duration))
            details.attempts = len(execution.attempts) + 1
        if step.kind not in ("parallel", "for_each"):
            return details
        labels = step.options.get("branches")
        items_key = step.options.get("items_key")
        items = labels
        if items_key is not None and (live_key := self._head.state.live_keys.get(items_key)):
            items = self._recording.values.load(live_key.value)
        total = max(execution.parts, default=-1) + 1
        if isinstance(items, list):
            total = max(total, len(items))
        details.parts = total
        self._head.add_event(PartsBegan(step.name, total, labels, items_key, concurrency=1))
        for index, event in execution.parts.items():
            label = labels[index] if labels else f"item {index}"
            output = event.output
            if step.kind == "for_each" and event.kind == "item":
                output = {step.options["result_key"]: output}
            written = {
                key: self._recording.values.put(encode(key, value, "events", event.position))
                for key, value in output.items()
                if not key.startswith("_")
            }
            self._head.add_event(PartEnded(step.name, index, label, written, NO_READS, event.duration, "", event.error))
            if index == execution.failed_part:
                details.failed_part = label
        return details

    def _name(self, index: int) -> str | None:
        return self._steps[index].name if 0 <= index < len(self._steps) else None

    # Values

    def _output(self, index: int, claimed: Members, after: Members, position: int) -> dict[str, Value]:
        """What a merge wrote. A handler can put anything in its event's output, so the states decide."""
        changes = self._changes(after, position)
        # Before a fork's first event, Queuety may have listed keys that we know nothing of.
        plausible = self._history.mid_run and self._pruning.window is not None and changes.keys() <= claimed.keys()
        output = {}
        for key, value in claimed.items():
            if key in changes:
                output[key] = changes[key]
            elif key.startswith("_"):
                continue
            elif key in after:
                if _text(value) == self._texts[key]:
                    output[key] = self._store(key, value, position)
            elif plausible or self._ledger.due(index, key):
                output[key] = self._store(key, value, position)
        return output | changes

    def _changes(self, state: Members, position: int | None) -> dict[str, Value]:
        """Store and return the values in that state which are new or different."""
        changes = {}
        for key, value in state.items():
            known = self._texts.get(key)
            if (known is None or known != _text(value)) and not key.startswith("_"):
                changes[key] = self._store(key, value, position)
        return changes

    def _store(self, key: str, value: Any, position: int | None) -> Value:
        path = ("workflow", "state") if position is None else ("events", position)
        encoded = encode(key, value, *path)
        self._texts[key] = encoded.text
        self._values[key] = self._recording.values.put(encoded, self._values.get(key))
        return self._values[key]

    def _steps_left(self, state: dict[str, Value], following: int) -> dict[str, int]:
        """Each key's countdown, if the run goes straight on from the step at that index."""
        left: dict[str, int] = {}
        for index, keys in sorted(self._ledger.lists.items(), reverse=True):
            last_reader = max(index + (self._pruning.window or 0), following)
            while last_reader in self._silent:
                last_reader += 1
            for key in keys:
                if key in state and is_deletable(key, state[key]):
                    left[key] = last_reader - following + 1
        return left


def _text(value: Any) -> bytes | None:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return None  # Storing it will say why.


def _first_lists(history: History) -> dict[int, list[str]]:
    """Rebuild `_step_outputs` as it was before the first event, from the final lists and the keys later deleted."""
    export = history.export
    if not export.events:
        return export.step_outputs
    if not history.mid_run or export.window is None:
        return {}
    lists = {index: keys for index, keys in export.step_outputs.items() if index < history.first}
    present = list(history.start)
    for move in history.moves:
        if isinstance(move, Rewind) or move.index - export.window >= history.first:
            break
        if gone := [key for key in present if key not in move.after and not key.startswith("_")]:
            lists[move.index - export.window] = gone
            present = [key for key in present if key in move.after]
    return dict(sorted(lists.items()))
