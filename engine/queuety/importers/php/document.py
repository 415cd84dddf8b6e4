"""An export's JSON, checked, with one shape for every version of Queuety.

From 0.20 an event has the state before and after it. Up to 0.19 it has a snapshot of the state
after, and no job. `queuety_version` can be wrong, so the shape is told by the event's own keys.
"""

from dataclasses import dataclass
from typing import Any, Literal

from queuety import values
from queuety.errors import BadValue
from queuety.importers.php.definition import ExportDefinition
from queuety.importers.php.shapes import (
    INT,
    LIST,
    MAP,
    NULL,
    OBJECT,
    OPTIONAL,
    TEXT,
    Damaged,
    Members,
    Shape,
    as_map,
    expect,
    public,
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

_EXPORT = Shape(workflow=OBJECT, events=LIST, logs=LIST, jobs=LIST, queuety_version=TEXT + OPTIONAL)
_WORKFLOW = Shape(name=TEXT, status=TEXT, state=OBJECT, current_step=INT, error_message=TEXT + OPTIONAL)
_SETTINGS = Shape(_steps=LIST, _prune_state_after=INT + OPTIONAL, _step_outputs=MAP + OPTIONAL)
_COMMON = {"event": TEXT, "step_index": INT, "handler": TEXT, "duration_ms": INT + NULL}
_EVENT = Shape(
    **_COMMON,
    state_after=MAP + NULL,
    output=MAP + NULL,
    state_before=MAP + NULL,
    job_id=INT + NULL,
    context=MAP + NULL,
    error=MAP + NULL,
)
_OLD_EVENT = Shape(**_COMMON, state_snapshot=MAP + NULL, step_output=MAP + NULL, error_message=TEXT + NULL)
_ERROR = Shape(**{"class": TEXT + OPTIONAL, "message": TEXT + OPTIONAL, "trace": TEXT + OPTIONAL})
_LOG = Shape(event=TEXT, job_id=INT + NULL, step_index=INT + NULL, context=MAP + OPTIONAL)
_JOB = Shape(id=INT, payload=MAP + NULL)


@dataclass(slots=True)
class ExportEvent:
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
    def __init__(self, document: Any) -> None:
        workflow, events, logs, jobs, version = _EXPORT.read(document)
        name, self.status, state, self.current_step, error = _WORKFLOW.read(workflow, "workflow")
        steps, self.window, listed = _SETTINGS.read(state, *_STATE)
        self.name, self.error, self.version = text(name), text(error), text(version)
        self.state = public(state)
        for key in state.keys() - self.state.keys():
            encode(key, state[key], *_STATE)
        self.reserved = {key: value for key, value in state.items() if key not in self.state}
        self.step_outputs = _step_outputs(listed)
        self.definition = ExportDefinition(steps, *_STATE, "_steps")
        if not steps:
            raise Damaged((*_STATE, "_steps"), "is empty")
        if not 0 <= self.current_step <= len(steps):
            raise self._no_such_step(self.current_step, "workflow", "current_step")

        self.old = any(isinstance(event, dict) and "state_snapshot" in event for event in events[:2])
        self.replayed = False
        self.events = [event for position, row in enumerate(events) if (event := self._event(row, position))]
        self._logs = [_LOG.read(log, "logs", position) for position, log in enumerate(logs)]
        self._jobs = dict(_JOB.read(job, "jobs", position) for position, job in enumerate(jobs))
        if self.old:
            self._find_jobs()

    def has_lost_its_start(self) -> bool:
        """Whether steps ran before the first event: the run is a fork, or old events were deleted."""
        logged = {log[0] for log in self._logs}
        if "workflow_forked" in logged and "workflow_started" not in logged:
            return True
        if self.old or self.replayed:
            return False
        return min(self._jobs, default=_LARGEST) < min((event.job for event in self.events if event.job), default=0)

    def rewinds(self) -> dict[int, list[int | None]]:
        """The steps that the run was rewound to, by how many of `events` came first. Old logs omit the step."""
        first_events = {event.job: count for count, event in reversed(list(enumerate(self.events)))}
        rewinds: dict[int, list[int | None]] = {}
        pending: list[int | None] = []
        seen = set()
        for position, (event, job, _, context) in enumerate(self._logs):
            if event == "workflow_rewound":
                step = as_map(context).get("rewound_to_step")
                expect(step, INT + NULL, "logs", position, "context", "rewound_to_step")
                pending.append(step)
            elif event == "started" and (job is None or job not in seen):
                # Where the job does not place it, `history` still sees the index go back.
                if pending and job is not None and job in first_events:
                    rewinds[first_events[job]] = pending
                pending = []
                seen.add(job)
        return rewinds | {len(self.events): pending}

    def _event(self, row: Any, position: int) -> ExportEvent | None:
        before = job = context = error = message = None
        if self.old:
            name, index, handler, took, after, output, message = _OLD_EVENT.read(row, "events", position)
        else:
            name, index, handler, took, after, output, before, job, context, error = _EVENT.read(
                row, "events", position
            )
        kind = _KINDS.get(name)
        if kind is None:
            self.replayed |= name == "workflow_replayed"
            return None
        if not 0 <= index < len(self.definition.steps):
            raise self._no_such_step(index, "events", position, "step_index")
        if after is not None:
            after = as_map(after)
        elif kind == "completed" or kind == "branch":
            expect(after, MAP, "events", position, "state_snapshot" if self.old else "state_after")
        duration = took / 1000 if took and 0 < took < _LARGEST else 0.0
        event = ExportEvent(position, kind, index, handler, duration, after, as_map(output), None, job)
        if kind == "waiting":
            event.before, event.output = after, {}
        elif before is not None:
            event.before = as_map(before)
        if context:
            event.item = _item_index(context)
        if kind == "failed":
            php_class, reason, trace = map(text, _ERROR.read(as_map(error), "events", position, "error"))
            event.error = Failure(php_class, reason or text(message) or "The step failed.", trace)
        return event

    def _find_jobs(self) -> None:
        """Old events name no job, but each start has a log row that does. The oldest rows may be gone."""
        starts = [event for event in self.events if event.kind == "started"]
        rows = [(job, index) for event, job, index, _ in self._logs if event == "started"]
        for event, (job, index) in zip(reversed(starts), reversed(rows), strict=False):
            if index != event.index:
                break
            event.job = job
            payload = as_map(self._jobs.get(job))
            event.item = _item_index(payload.get("__for_each") or payload.get("__fan_out"))
        latest: dict[str, ExportEvent] = {}
        for event in self.events:
            if event.kind == "started":
                latest[event.handler] = event
            elif start := latest.get(event.handler):
                event.job, event.item = start.job, start.item

    def _no_such_step(self, index: int, *place: str | int) -> Damaged:
        return Damaged(place, f"is {index}, but the definition has steps 0 to {len(self.definition.steps) - 1}")


def encode(key: str, value: Any, *place: str | int) -> values.Encoded:
    """A member of the object at that place, held to what a recording can store."""
    try:
        values.encode((key,), key)
        return values.encode((key,), value, values.MAX_FILE_BYTES)
    except BadValue as error:
        # The rest of the message is advice for a Python handler.
        raise Damaged(place, f"holds a value that cannot be shown: {str(error).rpartition('. ')[0]}") from None


def _step_outputs(listed: Any) -> dict[int, list[str]]:
    outputs = {}
    for index, keys in as_map(listed).items():
        place = (*_STATE, "_step_outputs", index)
        expect(keys, LIST, *place)
        if not (index.isascii() and index.isdigit() and len(index) < 10):
            raise Damaged(place, "is not under a step's index")
        outputs[int(index)] = list(map(str, keys))
    return outputs


def _item_index(context: Any) -> int | None:
    """A handler can put anything in its event's context, so a wrong type is no damage."""
    index = context.get("item_index") if isinstance(context, dict) else None
    return index if type(index) is int and 0 <= index < _LARGEST else None
