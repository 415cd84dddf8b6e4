"""How an event is stored: as a JSON object of its fields. Its kind is a column of its row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from queuety.recording.codec.pieces import (
    StoredFailure,
    StoredReads,
    StoredValue,
    encode,
    read_failure,
    read_reads,
    read_value,
    read_values,
    store_failure,
    store_reads,
    store_value,
    store_values,
)
from queuety.records import (
    AttemptFailed,
    Cancelled,
    ChildBegan,
    DelayBegan,
    Event,
    PartEnded,
    PartsBegan,
    PartsReset,
    SecretsStored,
    Shared,
    SignalSent,
    StatusReported,
    Undo,
    Waiting,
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
}
_STORED_NAMES = {"index": "place", "spec": "outline"}
_STORED_ONLY_IF_SET = frozenset({"in_place", "origin", "part", "not_undone"})
# The fields that are not plain JSON: the stored type of each, and the ways there and back.
_FIELD_FORMS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "value": (StoredValue, store_value, read_value),
    "written": (dict[str, StoredValue], store_values, read_values),
    "reads": (StoredReads, store_reads, read_reads),
    "error": (StoredFailure | None, store_failure, read_failure),
}
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def encode_event(event: Event) -> bytes:
    stored = {}
    for name, value in msgspec.structs.asdict(event).items():
        if name in _STORED_ONLY_IF_SET and not value:
            continue
        if name in _FIELD_FORMS:
            _, store, _ = _FIELD_FORMS[name]
            value = store(value)
        stored[_STORED_NAMES.get(name, name)] = value
    del stored["id"]  # It is the row's own.
    return encode(stored)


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
