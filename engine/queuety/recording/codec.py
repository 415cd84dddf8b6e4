"""The stored form of every record, which is JSON.

Frames, events and their pieces are stored as `queuety.records` declares them, so a field there must keep its place
and its stored name. Only a workflow's spec has another shape here. Reading checks every type, and raises `ValueError`
for a row that does not fit.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from queuety.records import (
    AttemptFailed,
    Branch,
    Cancelled,
    ChildBegan,
    DelayBegan,
    Event,
    FrameRecord,
    LateChange,
    NoHistory,
    PartEnded,
    PartsBegan,
    PartsReset,
    Pruning,
    SecretsStored,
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

E = TypeVar("E", bound=Event)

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
    SecretsStored: "secrets",
    NoHistory: "no history",
    LateChange: "late change",
}

encode = msgspec.json.Encoder().encode
decode_frame = msgspec.json.Decoder(FrameRecord).decode
decode_branch = msgspec.json.Decoder(Branch).decode
decode_pruning = msgspec.json.Decoder(Pruning).decode


class _StoredStep(Struct, array_like=True):
    name: str
    kind: str
    sources: Sequence[int]
    options: dict[str, Any]  # Among them are a sub-workflow's spec, as "child", and also "work" and "named".


class _StoredSpec(Struct, omit_defaults=True):
    name: str
    steps: list[_StoredStep]
    sources: Sequence[Source]
    reserved: dict[str, Any]
    declared: Pruning
    uses: Sequence[Use]
    stamp: str = ""


def encode_event(event: Event) -> bytes:
    return encode(replace(event, id=0))  # Its id and its kind are columns of its row.


def decode_event(kind: type[E], row_id: int, body: bytes) -> E:
    return replace(msgspec.json.decode(body, type=kind), id=row_id)


def encode_pruning(pruning: Pruning) -> bytes:
    return encode(_in_order(pruning))


def encode_spec(spec: WorkflowSpec) -> bytes:
    return encode(_store_spec(spec))


def decode_spec(body: bytes) -> WorkflowSpec:
    return _read_spec(msgspec.json.decode(body, type=_StoredSpec))


def _in_order(pruning: Pruning) -> Any:
    """Equal documents must have equal texts, so that each is stored once."""
    fields = (pruning.window, sorted(pruning.keep), pruning.strict)
    return (*fields, True) if pruning.auto else fields


def _store_spec(spec: WorkflowSpec) -> _StoredSpec:
    steps = [_store_step(step) for step in spec.steps]
    return _StoredSpec(spec.name, steps, spec.sources, spec.reserved, _in_order(spec.declared), spec.uses, spec.stamp)


def _read_spec(stored: _StoredSpec) -> WorkflowSpec:
    steps = [_read_step(step) for step in stored.steps]
    return WorkflowSpec(stored.name, steps, stored.sources, stored.reserved, stored.declared, stored.uses, stored.stamp)


def _store_step(step: StepSpec) -> _StoredStep:
    options = dict(step.options)
    if step.child:
        options["child"] = _store_spec(step.child)
    if step.work:
        options["work"] = step.work
    if step.is_named:
        options["named"] = True
    return _StoredStep(step.name, step.kind, step.sources, options)


def _read_step(stored: _StoredStep) -> StepSpec:
    options = stored.options
    child = _read_spec(msgspec.convert(options.pop("child"), _StoredSpec)) if "child" in options else None
    work = msgspec.convert(options.pop("work", []), tuple[Work, ...])
    is_named = msgspec.convert(options.pop("named", False), bool)
    return StepSpec(stored.name, stored.kind, stored.sources, options, child, work, is_named)
