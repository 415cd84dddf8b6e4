"""The stored form of every record. This file is the format: nothing else knows how a row is spelled.

The classes here fix the order and the names in the file, so those in `queuety.records` can change freely.
Reading checks every type, and raises `ValueError` for a row that does not fit.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from queuety.pruning import weigh
from queuety.records import (
    Appended,
    AttemptFailed,
    Branch,
    Cancelled,
    ChildBegan,
    ChildFrames,
    ChildPrune,
    DelayBegan,
    Details,
    Edit,
    Event,
    Failure,
    FrameRecord,
    Imported,
    LiveKey,
    PartCount,
    PartEnded,
    PartsBegan,
    PartsReset,
    Pruning,
    Reads,
    Retries,
    Reused,
    Shared,
    SignalSent,
    Source,
    StatusReported,
    StepSpec,
    Undo,
    Use,
    Waiting,
    Work,
    WorkflowSpec,
)
from queuety.values import Form, Value
from queuety.values.stored import Original

E = TypeVar("E", bound=Event)

_encode = msgspec.json.Encoder().encode


class _List(Struct, array_like=True, gc=False):
    """Stored as a JSON list of its fields, in order."""


# The pieces that frames and events share


class _Value(_List, omit_defaults=True):
    size: int
    text: str
    blob: int
    form: Form = Form.JSON
    has_members: bool = False
    binary_size: int = 0
    original: tuple[int, Form, str] | None = None


class _Reads(_List):
    found: Sequence[str]
    missed: Sequence[str]
    absent: Sequence[str]
    iterated: bool


class _Failure(_List):
    type: str
    message: str
    traceback: str
    file: str
    line: int
    source: str


def _store_value(value: Value) -> _Value:
    stored = _Value(value.size, value.text, value.blob, value.form, value.has_members, value.binary_size)
    if original := value.original:
        stored.original = (original.number, original.form, original.outline)
    return stored


def _read_value(stored: _Value) -> Value:
    return Value(
        size=stored.size,
        text=stored.text,
        blob=stored.blob,
        form=stored.form,
        has_members=stored.has_members,
        binary_size=stored.binary_size,
        original=Original(*stored.original) if stored.original else None,
    )


def _store_values(values: Mapping[str, Value]) -> dict[str, _Value]:
    return {key: _store_value(value) for key, value in values.items()}


def _read_values(stored: Mapping[str, _Value]) -> dict[str, Value]:
    return {key: _read_value(value) for key, value in stored.items()}


def _store_reads(reads: Reads) -> _Reads:
    return _Reads(reads.found, reads.missed, reads.absent, reads.iterated)


def _read_reads(stored: _Reads) -> Reads:
    return Reads(found=stored.found, missed=stored.missed, absent=stored.absent, iterated=stored.iterated)


def _store_failure(failure: Failure | None) -> _Failure | None:
    return _Failure(**failure._asdict()) if failure else None


def _read_failure(stored: _Failure | None) -> Failure | None:
    return Failure(**msgspec.structs.asdict(stored)) if stored else None


# Frames


class _LiveKey(_List):
    value: _Value
    written_at: int | None
    frame: int
    step: str


class _ChildPrune(_List):
    workflow: str
    window: int
    strict: bool
    writer: str
    pruner: str


class _Details(Struct, omit_defaults=True, gc=False):
    """Stored as a JSON object of the fields that are set."""

    jump: str | None = None
    passes: int | None = None
    since: int | None = None
    signals: Sequence[int] = ()
    deleted: Sequence[str] = ()
    copied: bool = False
    skipped: bool = False
    attempts: int | None = None
    backoff: float = 0.0
    parts: int | None = None
    failed_part: str | None = None
    child: tuple[int, int] | None = None
    reason: str = ""
    restored: Sequence[str] = ()
    slots: dict[str, _LiveKey] | None = None
    left_out: Sequence[str] = ()
    child_pruned: dict[str, _ChildPrune] | None = None
    reused: tuple[int, int, bool] | None = None
    appended: dict[str, tuple[int, int, int | None]] | None = None
    chunks: int = 0
    imported: Imported | None = None  # An import lives in a temporary database, so this is in no file.


class _Frame(_List):
    branch: int
    number: int
    kind: str
    index: int | None
    name: str
    written: dict[str, _Value]
    added: Sequence[str]
    changed: Sequence[str]
    pruned: Sequence[str]
    size: int
    unpruned_size: int
    counted: int
    transitions: int
    next: str | None
    loops: dict[str, int]
    spec: int
    pruning: int
    reads: _Reads
    duration: float
    printed: str
    error: _Failure | None
    details: _Details


class _FrameStart(_List):
    branch: int
    number: int
    kind: str
    index: int | None
    name: str
    written: dict[str, _Value]


_decode_frame = msgspec.json.Decoder(_Frame).decode
_decode_frame_start = msgspec.json.Decoder(_FrameStart).decode


def decode_written_texts(body: bytes) -> list[tuple[str, Value]]:
    """Return the values of a frame that could hold text, which is all but numbers, booleans and None."""
    texts = []
    for key, stored in _decode_frame_start(body).written.items():
        if stored.blob or stored.text.startswith(("[", "{", '"')):
            texts.append((key, _read_value(stored)))
    return texts


def encode_frame(record: FrameRecord) -> bytes:
    stored = _Frame(
        branch=record.branch,
        number=record.number,
        kind=record.kind,
        index=record.index,
        name=record.name,
        written=_store_values(record.written),
        added=record.added,
        changed=record.changed,
        pruned=record.pruned,
        size=record.size,
        unpruned_size=record.unpruned_size,
        counted=record.counted,
        transitions=record.transitions,
        next=record.next,
        loops=record.loops,
        spec=record.spec,
        pruning=record.pruning,
        reads=_store_reads(record.reads),
        duration=record.duration,
        printed=record.printed,
        error=_store_failure(record.error),
        details=_store_details(record.details),
    )
    return _encode(stored)


def decode_frame(body: bytes) -> FrameRecord:
    stored = _decode_frame(body)
    return FrameRecord(
        branch=stored.branch,
        number=stored.number,
        kind=stored.kind,
        index=stored.index,
        name=stored.name,
        written=_read_values(stored.written),
        added=stored.added,
        changed=stored.changed,
        pruned=stored.pruned,
        size=stored.size,
        unpruned_size=stored.unpruned_size,
        counted=stored.counted,
        transitions=stored.transitions,
        next=stored.next,
        loops=stored.loops,
        spec=stored.spec,
        pruning=stored.pruning,
        reads=_read_reads(stored.reads),
        duration=stored.duration,
        printed=stored.printed,
        error=_read_failure(stored.error),
        details=_read_details(stored.details),
    )


def _store_details(details: Details) -> _Details:
    stored = _Details(
        jump=details.jump,
        passes=details.passes,
        since=details.since,
        signals=details.signals,
        deleted=details.deleted,
        copied=details.copied,
        left_out=details.left_out,
        skipped=details.skipped,
        chunks=details.chunks,
        imported=details.imported,
    )
    if appended := details.appended:
        stored.appended = {key: (how.added, how.fell_off, how.keep_last) for key, how in appended.items()}
    if retries := details.retries:
        stored.attempts = retries.attempts
        stored.backoff = retries.backoff
    if parts := details.parts:
        stored.parts = parts.total
        stored.failed_part = parts.failed
    if child := details.child:
        stored.child = (child.branch, child.length)
    if reused := details.reused:
        stored.reused = (reused.branch, reused.number, reused.is_stale)
    if pruned := details.child_pruned:
        stored.child_pruned = {key: _ChildPrune(**msgspec.structs.asdict(how)) for key, how in pruned.items()}
    if edit := details.edit:
        stored.reason = edit.reason
        stored.restored = edit.restored
        stored.slots = {
            key: _LiveKey(_store_value(live.value), live.written_at, live.frame, live.step)
            for key, live in edit.live_keys.items()
        }
    return stored


def _read_details(stored: _Details) -> Details:
    details = Details(
        jump=stored.jump,
        passes=stored.passes,
        since=stored.since,
        signals=stored.signals,
        deleted=stored.deleted,
        copied=stored.copied,
        left_out=stored.left_out,
        skipped=stored.skipped,
        chunks=stored.chunks,
        imported=stored.imported,
    )
    if appended := stored.appended:
        details.appended = {key: Appended(*how) for key, how in appended.items()}
    if stored.attempts is not None:
        details.retries = Retries(attempts=stored.attempts, backoff=stored.backoff)
    if stored.parts is not None:
        details.parts = PartCount(total=stored.parts, failed=stored.failed_part)
    if stored.child is not None:
        branch, length = stored.child
        details.child = ChildFrames(branch=branch, length=length)
    if stored.reused is not None:
        branch, number, is_stale = stored.reused
        details.reused = Reused(branch=branch, number=number, is_stale=is_stale)
    if pruned := stored.child_pruned:
        details.child_pruned = {key: ChildPrune(**msgspec.structs.asdict(how)) for key, how in pruned.items()}
    if stored.slots is not None:
        live_keys = {key: _read_live_key(key, live) for key, live in stored.slots.items()}
        details.edit = Edit(reason=stored.reason, restored=stored.restored, live_keys=live_keys)
    return details


def _read_live_key(key: str, stored: _LiveKey) -> LiveKey:
    value = _read_value(stored.value)
    return LiveKey(
        value=value, written_at=stored.written_at, frame=stored.frame, step=stored.step, weight=weigh(key, value)
    )


# Events. Each is a JSON object of its fields, and its kind is a column of its row.

EVENT_KINDS: dict[type[Event], str] = {
    SignalSent: "signal",
    Cancelled: "cancelled",
    StatusReported: "status",
    Waiting: "waiting",
    AttemptFailed: "attempt",
    PartsBegan: "parts",
    PartEnded: "part",
    PartsReset: "reset",
    ChildBegan: "child",
    Shared: "shared",
    DelayBegan: "delay",
    Undo: "undo",
}
_STORED_NAMES = {"index": "place", "spec": "outline"}
# The fields that are not plain JSON: the stored type of each, and the ways there and back.
_FIELD_FORMS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "value": (_Value, _store_value, _read_value),
    "written": (dict[str, _Value], _store_values, _read_values),
    "reads": (_Reads, _store_reads, _read_reads),
    "error": (_Failure | None, _store_failure, _read_failure),
}
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def encode_event(event: Event) -> bytes:
    stored = {}
    for name, value in msgspec.structs.asdict(event).items():
        if name in _FIELD_FORMS:
            _, store, _ = _FIELD_FORMS[name]
            value = store(value)
        stored[_STORED_NAMES.get(name, name)] = value
    del stored["id"]  # It is the row's own.
    return _encode(stored)


def decode_event(kind: type[E], row_id: int, body: bytes) -> E:
    stored = _decode_object(body)
    fields: dict[str, Any] = {"id": row_id}
    for name in kind.__struct_fields__:
        stored_name = _STORED_NAMES.get(name, name)
        if stored_name not in stored:
            continue
        fields[name] = stored[stored_name]
        if name in _FIELD_FORMS:
            stored_type, _, read = _FIELD_FORMS[name]
            fields[name] = read(msgspec.convert(fields[name], stored_type))
    return msgspec.convert(fields, kind)


# Branches and documents


class _Branch(_List):
    id: int
    parent: int | None
    at: int
    reason: str


class _Pruning(_List):
    window: int | None
    keep: list[str]
    strict: bool = True


class _Source(_List):
    file: str
    line: int
    name: str
    text: str


class _Use(_List):
    file: str
    name: str
    digest: str
    steps: Sequence[Sequence[str]]


class _Work(_List):
    code: str
    arguments: str
    contents: str
    helpers: str


class _Step(_List):
    name: str
    kind: str
    sources: Sequence[int]
    options: dict[str, Any]  # Among them are a sub-workflow's spec, as "child", and also "work" and "named".


class _Spec(Struct, omit_defaults=True):
    name: str
    steps: list[_Step]
    sources: list[_Source]
    reserved: dict[str, Any]
    declared: _Pruning
    uses: list[_Use]
    stamp: str = ""


def encode_branch(branch: Branch) -> bytes:
    return _encode(_Branch(**branch._asdict()))


def decode_branch(body: bytes) -> Branch:
    return Branch(**msgspec.structs.asdict(msgspec.json.decode(body, type=_Branch)))


def encode_pruning(pruning: Pruning) -> bytes:
    return _encode(_store_pruning(pruning))


def decode_pruning(body: bytes) -> Pruning:
    return _read_pruning(msgspec.json.decode(body, type=_Pruning))


def encode_spec(spec: WorkflowSpec) -> bytes:
    return _encode(_store_spec(spec))


def decode_spec(body: bytes) -> WorkflowSpec:
    return _read_spec(msgspec.json.decode(body, type=_Spec))


def _store_pruning(pruning: Pruning) -> _Pruning:
    return _Pruning(pruning.window, sorted(pruning.keep), pruning.strict)


def _read_pruning(stored: _Pruning) -> Pruning:
    return Pruning(window=stored.window, keep=frozenset(stored.keep), strict=stored.strict)


def _store_spec(spec: WorkflowSpec) -> _Spec:
    return _Spec(
        name=spec.name,
        steps=[_store_step(step) for step in spec.steps],
        sources=[_Source(**source._asdict()) for source in spec.sources],
        reserved=spec.reserved,
        declared=_store_pruning(spec.declared),
        uses=[_Use(**use._asdict()) for use in spec.uses],
        stamp=spec.stamp,
    )


def _read_spec(stored: _Spec) -> WorkflowSpec:
    return WorkflowSpec(
        name=stored.name,
        steps=[_read_step(step) for step in stored.steps],
        sources=[Source(**msgspec.structs.asdict(source)) for source in stored.sources],
        reserved=stored.reserved,
        declared=_read_pruning(stored.declared),
        uses=[Use(**msgspec.structs.asdict(use)) for use in stored.uses],
        stamp=stored.stamp,
    )


def _store_step(step: StepSpec) -> _Step:
    options = step.options
    if step.child:
        options = {**options, "child": _store_spec(step.child)}
    if step.work:
        options = {**options, "work": [_Work(**work._asdict()) for work in step.work]}
    if step.is_named:
        options = {**options, "named": True}
    return _Step(step.name, step.kind, step.sources, options)


def _read_step(stored: _Step) -> StepSpec:
    child = None
    if "child" in stored.options:
        child = _read_spec(msgspec.convert(stored.options.pop("child"), _Spec))
    work = msgspec.convert(stored.options.pop("work", []), list[_Work])
    is_named = msgspec.convert(stored.options.pop("named", False), bool)
    return StepSpec(
        name=stored.name,
        kind=stored.kind,
        sources=stored.sources,
        options=stored.options,
        child=child,
        work=tuple(Work(**msgspec.structs.asdict(each)) for each in work),
        is_named=is_named,
    )
