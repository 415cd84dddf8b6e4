"""An export's JSON, checked, with one shape for every version of Queuety.

From 0.20 an event has the state before and after it. Up to 0.19 it has a snapshot of the state
after, and no job. `queuety_version` can be wrong, so the shape is told by the event's own keys.
"""

from typing import Any, Literal

from msgspec import UNSET, Struct

from queuety import values
from queuety.errors import BadValue
from queuety.importers.php.definition import ExportDefinition
from queuety.importers.php.shapes import (
    Damaged,
    Document,
    EventRow,
    JobRow,
    Members,
    PhpError,
    PhpMap,
    Settings,
    as_map,
    public,
    read_as,
    text,
)
from queuety.records import Failure

EventKind = Literal["started", "failed", "branch", "item", "waiting", "completed"]

_KINDS: dict[str, EventKind] = {
    "step_started": "started",
    "step_failed": "failed",
    "step_branch_completed": "branch",
    "step_item_completed": "item",
    "workflow_waiting": "waiting",
    "step_completed": "completed",
    "workflow_resumed": "completed",
}
_STATE = ("workflow", "state")
_LARGEST = 2**53

_EVENT_FIELDS = ("state_after", "output", "state_before", "job_id", "context", "error")
_OLD_EVENT_FIELDS = ("state_snapshot", "step_output", "error_message")


class ExportEvent(Struct, gc=False):
    position: int  # In the export's `events`.
    kind: EventKind
    index: int
    handler: str
    duration: float
    after: Members | None
    output: Members
    before: Members | None = None
    job: int | None = None
    item: int | None = None
    error: Failure | None = None


class Export:
    def __init__(self, document: Document) -> None:
        workflow = document.workflow
        state = workflow.state
        settings = read_as(Settings, state, *_STATE)
        steps = settings.steps
        self.name = text(workflow.name)
        self.status = workflow.status
        self.current_step = workflow.current_step
        self.error = text(workflow.error_message)
        self.version = text(document.queuety_version)
        self.window = settings.window
        self.state = public(state)
        for key in state.keys() - self.state.keys():
            encode(key, state[key], *_STATE)
        self.reserved = {key: value for key, value in state.items() if key not in self.state}
        self.step_outputs = _step_outputs(settings.step_outputs)
        self.definition = ExportDefinition(steps, *_STATE, "_steps")
        if not steps:
            raise Damaged((*_STATE, "_steps"), "is empty")
        if not 0 <= self.current_step <= len(steps):
            raise self._no_such_step(self.current_step, "workflow", "current_step")

        self.old = any(row.state_snapshot is not UNSET for row in document.events[:2])
        self.replayed = any(row.event == "workflow_replayed" for row in document.events)
        self.events: list[ExportEvent] = []
        for position, row in enumerate(document.events):
            if row.event in _KINDS:
                self.events.append(self._event(row, position))
        self._logs = document.logs
        self._first_job = min((job.id for job in document.jobs), default=_LARGEST)
        if self.old:
            self._find_jobs(document.jobs)

    def has_lost_its_start(self) -> bool:
        """Whether steps ran before the first event: the run is a fork, or old events were deleted."""
        logged = {log.event for log in self._logs}
        if "workflow_forked" in logged and "workflow_started" not in logged:
            return True
        if self.old or self.replayed:
            return False
        return self._first_job < min((event.job for event in self.events if event.job), default=0)

    def rewinds(self) -> dict[int, list[int | None]]:
        """The steps that the run was rewound to, by how many of `events` came first. Old logs omit the step."""
        first_events: dict[int | None, int] = {}
        for count, event in enumerate(self.events):
            first_events.setdefault(event.job, count)
        rewinds: dict[int, list[int | None]] = {}
        pending: list[int | None] = []
        seen = set()
        for position, log in enumerate(self._logs):
            job = log.job_id
            if log.event == "workflow_rewound":
                step = as_map(log.context).get("rewound_to_step")
                if step is not None:
                    read_as(int, step, "logs", position, "context", "rewound_to_step")
                pending.append(step)
            elif log.event == "started" and (job is None or job not in seen):
                # If no event has this job, `history` still sees the index go back.
                if pending and job is not None and job in first_events:
                    rewinds[first_events[job]] = pending
                pending = []
                seen.add(job)
        return rewinds | {len(self.events): pending}

    def _event(self, row: EventRow, position: int) -> ExportEvent:
        for name in _OLD_EVENT_FIELDS if self.old else _EVENT_FIELDS:
            if getattr(row, name) is UNSET:
                raise Damaged(("events", position, name), "is missing")
        if not 0 <= row.step_index < len(self.definition.steps):
            raise self._no_such_step(row.step_index, "events", position, "step_index")

        kind = _KINDS[row.event]
        duration = 0.0
        if row.duration_ms and 0 < row.duration_ms < _LARGEST:
            duration = row.duration_ms / 1000
        after = row.state_snapshot if self.old else row.state_after
        output = row.step_output if self.old else row.output
        event = ExportEvent(position, kind, row.step_index, row.handler, duration, None, as_map(output or None))
        if after is not None and after is not UNSET:
            event.after = as_map(after)
        elif kind in ("completed", "branch"):
            name = "state_snapshot" if self.old else "state_after"
            raise Damaged(("events", position, name), "is null, where Queuety writes an object")
        if not self.old:
            event.job = None if row.job_id is UNSET else row.job_id
            event.item = _item_index(row.context)
            if row.state_before is not None and row.state_before is not UNSET:
                event.before = as_map(row.state_before)
        if kind == "waiting":
            event.before = event.after
            event.output = {}
        elif kind == "failed":
            event.error = self._failure(row, position)
        return event

    def _failure(self, row: EventRow, position: int) -> Failure:
        if self.old:
            error = PhpError(message=row.error_message or None)
        else:
            error = read_as(PhpError, as_map(row.error or None), "events", position, "error")
        return Failure(text(error.php_class), text(error.message) or "The step failed.", text(error.trace))

    def _find_jobs(self, jobs: list[JobRow]) -> None:
        """Old events name no job, but each start has a log row that does. The oldest rows may be gone."""
        payloads: dict[int | None, PhpMap | None] = {job.id: job.payload for job in jobs}
        starts = [event for event in self.events if event.kind == "started"]
        logs = [log for log in self._logs if log.event == "started"]
        for event, log in zip(reversed(starts), reversed(logs), strict=False):
            if log.step_index != event.index:
                break
            event.job = log.job_id
            payload = as_map(payloads.get(log.job_id))
            event.item = _item_index(payload.get("__for_each") or payload.get("__fan_out"))
        latest: dict[str, ExportEvent] = {}
        for event in self.events:
            if event.kind == "started":
                latest[event.handler] = event
            elif start := latest.get(event.handler):
                event.job = start.job
                event.item = start.item

    def _no_such_step(self, index: int, *path: str | int) -> Damaged:
        return Damaged(path, f"is {index}, but the definition has steps 0 to {len(self.definition.steps) - 1}")


def encode(key: str, value: Any, *path: str | int) -> values.Encoded:
    """Encode a member of the object at that path, or refuse it if a recording cannot store it."""
    try:
        encoded = values.encode((key,), value, values.MAX_FILE_BYTES)
    except BadValue as error:
        # The rest of the message is advice for a Python handler.
        raise Damaged(path, f"holds a value that cannot be shown: {str(error).rpartition('. ')[0]}") from None
    if encoded.form is not values.Form.JSON or values.plain_text(key) is None:
        what = "an int beyond 64 bits, a lone surrogate or an infinite number"
        raise Damaged((*path, key), f"holds a value that PHP cannot have written: {what}")
    return encoded


def _step_outputs(listed: PhpMap | None) -> dict[int, list[str]]:
    outputs = {}
    for index, keys in as_map(listed).items():
        path = (*_STATE, "_step_outputs", index)
        read_as(list, keys, *path)
        if not (index.isascii() and index.isdigit() and len(index) < 10):
            raise Damaged(path, "is not under a step's index")
        outputs[int(index)] = list(map(str, keys))
    return outputs


def _item_index(context: Any) -> int | None:
    """A handler can put anything in its event's context, so a wrong type is no damage."""
    index = context.get("item_index") if isinstance(context, dict) else None
    return index if type(index) is int and 0 <= index < _LARGEST else None
