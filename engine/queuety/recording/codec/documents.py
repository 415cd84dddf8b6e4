"""How branches, pruning settings and specs are stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from queuety.recording.codec.pieces import StoredList, encode
from queuety.records import Branch, Pruning, Source, StepSpec, Use, Work, WorkflowSpec


class _Branch(StoredList):
    id: int
    parent: int | None
    at: int
    reason: str


class _Pruning(StoredList):
    window: int | None
    keep: list[str]
    strict: bool = True


class _Source(StoredList):
    file: str
    line: int
    name: str
    text: str


class _Use(StoredList):
    file: str
    name: str
    digest: str
    steps: Sequence[Sequence[str]]


class _Work(StoredList):
    code: str
    arguments: str
    contents: str
    helpers: str


class _Step(StoredList):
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
    return encode(_Branch(**branch._asdict()))


def decode_branch(body: bytes) -> Branch:
    return Branch(**msgspec.structs.asdict(msgspec.json.decode(body, type=_Branch)))


def encode_pruning(pruning: Pruning) -> bytes:
    return encode(_store_pruning(pruning))


def decode_pruning(body: bytes) -> Pruning:
    return _read_pruning(msgspec.json.decode(body, type=_Pruning))


def encode_spec(spec: WorkflowSpec) -> bytes:
    return encode(_store_spec(spec))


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
