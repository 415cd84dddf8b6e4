"""An export as a recording. Each frame says what happened, never what a rule would have done."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from queuety import collector, forks, rule, values
from queuety.errors import RecordingError
from queuety.exports.document import Export, encode
from queuety.exports.findings import Auditor
from queuety.exports.history import History, Rewind, Turn
from queuety.exports.ledger import Ledger, is_deletable
from queuety.exports.shapes import Damaged, Members
from queuety.head import Head, first_frame
from queuety.jsonfile import read_json
from queuety.outline import Outline
from queuety.recording import Recording
from queuety.records import Entry, Facts, NoteKind, Part, Pruning, Reads, Value

# Queuety's working notes. The export has them only as they were at its end.
_RUNNING_KEYS = re.compile(r"_wait.*|_compensat(ed|ion_.*)|_\w+_steps|_workflow_counters")
_PARSED = 0.5  # About the share of the time that parsing takes.
_NO_READS = Reads()


def read_export(path: Path, progress: Callable[[float], None] | None = None) -> Recording:
    """A recording in memory. `progress` is called with the fraction done."""
    report = progress or (lambda done: None)
    report(0.0)
    with collector.paused():
        recording = _read(path, report)
    report(1.0)
    return recording


def _read(path: Path, report: Callable[[float], None]) -> Recording:
    document = read_json(path, progress=lambda done: report(done * _PARSED))
    report(_PARSED)
    if not isinstance(document, dict) or not {"workflow", "events", "queuety_version"} & document.keys():
        raise RecordingError(
            f'{path} is JSON, but not a Queuety export: it has no "workflow" and no "events" at its top level. '
            "Make one with: wp queuety workflow export ID"
        )
    try:
        return _Recorder(History(Export(document))).record(report)
    except Damaged as error:
        problem = str(error)
    except RecursionError:
        problem = f"a value is nested more than {values.MAX_DEPTH} levels deep"
    raise RecordingError(f"{path} is not a whole Queuety export: {problem}. Export the run again, and do not edit it.")


class _Recorder:
    def __init__(self, history: History) -> None:
        self._history = history
        self._export = export = history.export
        self._steps = export.definition.steps
        self._recording = Recording()
        self._pruning = Pruning(export.window)
        self._state = rule.State(self._pruning)
        self._texts: dict[str, bytes] = {}  # The state's values as JSON, to tell what an event changed.
        self._ledger = Ledger(export.window, _first_lists(history))
        self._silent = set(filter(history.is_silent, range(len(self._steps))))
        self._passes: dict[int, int] = {}

        reserved = {key: value for key, value in export.reserved.items() if key != "_step_outputs"}
        version = re.match(r"\d+\.\d+", export.version)
        origin = f"Queuety {version[0]}" if version else "Queuety"
        self._final = Outline(export.name, self._steps, (), reserved, self._pruning, origin, history.remarks())
        settings = {key: value for key, value in reserved.items() if not _RUNNING_KEYS.fullmatch(key)}
        self._outline = replace(self._final, reserved=settings)
        # An old export cannot tell the payload from the keys of a first step that it records only in part.
        muddled = export.old and self._steps[0].kind in ("parallel", "workflow", "signal")
        self._auditor = Auditor(self._outline, self._ledger, payload_known=not (history.mid_run or muddled))

    def record(self, report: Callable[[float], None]) -> Recording:
        recording, moves = self._recording, self._history.moves
        frames: dict[int, tuple[int, int]] = {}
        every = len(moves) // 50 + 1
        with recording.atomic():
            self._branch = recording.add_branch()
            self._begin(self._outline if moves else self._final)
            for done, move in enumerate(moves, 1):
                if isinstance(move, Rewind):
                    self._rewind(*frames.get(id(move.to), (0, 0)), move.step)
                else:
                    self._step(move, recording.add_outline(self._final) if done == len(moves) else self._last.outline)
                    frames[id(move)] = (self._branch, self._last.number)
                if done % every == 0:
                    report(_PARSED + (1 - _PARSED) * done / (len(moves) + 1))
            self._end()
        return recording

    # Frames

    def _begin(self, outline: Outline) -> None:
        history, recording = self._history, self._recording
        name, facts = "payload", Facts()
        if history.mid_run:
            name = "earlier steps" if self._export.events else "final state"
        if history.start_inferred:
            facts["inferred"] = history.start_inferred
        written = self._changes(history.start, history.start_position)
        start = first_frame(recording, self._branch, outline, self._pruning, written)
        start = start._replace(name=name, next=self._name(history.first), facts=facts)
        self._append(start, history.first)

    def _step(self, turn: Turn, outline: int) -> None:
        step, state, last = self._steps[turn.index], self._state, self._last
        facts = self._inside(turn)
        facts["merges"] = merges = []
        written: dict[str, Value] = {}
        for event in turn.merges:
            assert event.after is not None
            output = self._output(turn.index, event.output, event.after, event.position)
            written |= output
            # An old parallel step's one event also brings the keys of the branches before it.
            merges.append([key for key in output if key in event.output] if self._export.old else list(output))
            self._ledger.record(turn.index, merges[-1])
        if not turn.merges or turn.after is not turn.merges[-1].after:
            written |= self._changes(turn.after, turn.position)
        if len(written) > 1:  # New keys join the state in this order.
            written = {key: written[key] for key in turn.after if key in written} | written
        pruned = sorted(key for key in self._texts if key not in turn.after)
        for key in pruned:
            del self._texts[key]
        if turn.inferred:
            facts["inferred"] = turn.inferred
        if turn.jumped and turn.next < len(self._steps):
            facts["jump"] = self._steps[turn.next].name
        if step.kind == "repeat":
            facts["passes"] = self._passes.pop(turn.index, 0) + 1
            if turn.jumped:
                self._passes[turn.index] = facts["passes"]
        added, changed = forks.compare(state, written, self._recording)
        completed = turn.error is None
        entry = Entry(
            self._branch,
            last.number + 1,
            step.kind,
            turn.index,
            step.name,
            written,
            added,
            changed,
            pruned,
            0,
            0,
            last.counted + (completed and step.kind in rule.COUNTED_KINDS),
            last.transitions + completed,
            self._name(turn.next),
            {self._steps[index].name: passes for index, passes in self._passes.items()},
            outline,
            last.pruning,
            _NO_READS,
            turn.duration,
            "",
            turn.error,
            facts,
        )
        if findings := self._auditor.audit(entry, state):
            facts["findings"] = findings
        self._append(entry, turn.next)

    def _append(self, entry: Entry, following: int) -> None:
        state = self._state
        state.apply(entry, self._pruning)
        entry.facts["left"] = self._steps_left(following)
        if self._pruning.window is not None:
            entry.facts["step_outputs"] = self._ledger.step_outputs()
        self._last = entry._replace(size=state.size, unpruned_size=state.unpruned_size)
        self._recording.append(self._last)

    def _rewind(self, parent: int, at: int, step: int) -> None:
        head = Head(self._recording, parent, at + 1)
        self._state, self._last, self._auditor.rewound_at = head.state, head.last, at
        self._texts = {key: self._recording.values.text(slot.value) for key, slot in head.state.slots.items()}
        self._passes = {self._outline.places[name]: passes for name, passes in head.last.loops.items()}
        self._branch = self._recording.add_branch(parent, at, f"rewound to {self._name(step) or 'the start'}")

    def _end(self) -> None:
        export, pending = self._export, self._history.pending
        if pending:
            self._inside(pending)
        status = "waiting" if export.status.startswith("waiting") else export.status
        if status == "cancelled":
            self._note("cancelled", {"result": None, "printed": "", "error": None})
        elif status == "waiting" and export.current_step < len(self._steps):
            step = self._steps[export.current_step]
            self._note("waiting", {"step": step.name, "name": step.detail.get("signal", step.name)})
        else:
            self._note("status", {"status": status if status in ("completed", "failed", "paused") else "running"})

    def _inside(self, turn: Turn) -> Facts:
        """Note the attempts and parts of the frame to come."""
        step, facts = self._steps[turn.index], Facts()
        for event in turn.attempts:
            self._note("attempt", {"step": step.name, "error": event.error, "duration": event.duration})
            facts["attempts"] = len(turn.attempts) + 1
        if step.kind not in ("parallel", "for_each"):
            return facts
        labels, items_key = step.detail.get("branches"), step.detail.get("items_key")
        items = labels
        if items_key is not None and (slot := self._state.slots.get(items_key)):
            items = self._recording.values.load(slot.value)
        facts["parts"] = total = max(len(items) if isinstance(items, list) else 0, max(turn.parts, default=-1) + 1)
        body = {"total": total, "labels": labels, "items_key": items_key, "concurrency": 1}
        self._note("parts", {"step": step.name, **body})
        for place, event in turn.parts.items():
            label = labels[place] if labels else f"item {place}"
            output = event.output
            if step.kind == "for_each" and event.kind == "item":
                output = {step.detail["result_key"]: output}
            written = {
                key: self._recording.values.put(encode(key, value, "events", event.position))
                for key, value in output.items()
                if not key.startswith("_")
            }
            part = Part(place, label, written, _NO_READS, event.duration, "", event.error)
            self._note("part", {"step": step.name, **part._asdict()})
            if place == turn.failed_part:
                facts["failed_part"] = label
        return facts

    def _note(self, kind: NoteKind, body: dict[str, Any]) -> None:
        self._recording.add_note(self._branch, self._last.number + 1, kind, body)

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
        known = self._texts.get
        return {
            key: self._store(key, value, position)
            for key, value in state.items()
            if ((text := known(key)) is None or text != _text(value)) and not key.startswith("_")
        }

    def _store(self, key: str, value: Any, position: int | None) -> Value:
        encoded = encode(key, value, *(("workflow", "state") if position is None else ("events", position)))
        self._texts[key] = encoded.text
        return self._recording.values.put(encoded, self._state.last_value(key))

    def _steps_left(self, following: int) -> dict[str, int | None]:
        """If the run goes straight on from the step at that index. A key left out is never pruned."""
        left: dict[str, int | None] = {}
        slots = self._state.slots
        for index, keys in sorted(self._ledger.lists.items(), reverse=True):
            last_reader = max(index + (self._pruning.window or 0), following)
            while last_reader in self._silent:
                last_reader += 1
            for key in keys:
                if key in slots and is_deletable(key, slots[key].value):
                    left[key] = last_reader - following + 1
        return left


def _text(value: Any) -> bytes | None:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return None  # Storing it will say why.


def _first_lists(history: History) -> dict[int, list[str]]:
    """`_step_outputs` before the first event: what the end still lists, and what was seen to go."""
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
