"""The stored pieces that frames, events and documents share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from queuety.records import Failure, Reads
from queuety.values import Form, Value
from queuety.values.stored import Original

encode = msgspec.json.Encoder().encode


class StoredList(Struct, array_like=True, gc=False):
    """Stored as a JSON list of its fields, in order."""


class StoredValue(StoredList):
    size: int
    text: str
    blob: int
    form: Form = Form.JSON
    has_members: bool = False
    binary_size: int = 0
    original: tuple[int, Form, str] | None = None


class StoredReads(StoredList):
    found: Sequence[str]
    missed: Sequence[str]
    absent: Sequence[str]
    iterated: bool
    only_appended: frozenset[str] = frozenset()


class StoredFailure(StoredList):
    type: str
    message: str
    traceback: str
    file: str
    line: int
    source: str


def store_value(value: Value) -> StoredValue:
    stored = StoredValue(value.size, value.text, value.blob, value.form, value.has_members, value.binary_size)
    if original := value.original:
        stored.original = (original.number, original.form, original.outline)
    return stored


def read_value(stored: StoredValue) -> Value:
    return Value(
        size=stored.size,
        text=stored.text,
        blob=stored.blob,
        form=stored.form,
        has_members=stored.has_members,
        binary_size=stored.binary_size,
        original=Original(*stored.original) if stored.original else None,
    )


def store_values(values: Mapping[str, Value]) -> dict[str, Any]:
    """Plain JSON needs only the first three fields, which makes a tiny step's frame a seventh smaller."""
    stored: dict[str, Any] = {}
    for key, value in values.items():
        is_plain = value.form is Form.JSON and value.original is None
        stored[key] = (value.size, value.text, value.blob) if is_plain else store_value(value)
    return stored


def read_values(stored: Mapping[str, StoredValue]) -> dict[str, Value]:
    return {key: read_value(value) for key, value in stored.items()}


def store_reads(reads: Reads) -> Any:
    """The last field is left out unless it is set, as it seldom is."""
    stored = (reads.found, reads.missed, reads.absent, reads.iterated)
    return (*stored, sorted(reads.only_appended)) if reads.only_appended else stored


def read_reads(stored: StoredReads) -> Reads:
    return Reads(
        found=stored.found,
        missed=stored.missed,
        absent=stored.absent,
        iterated=stored.iterated,
        only_appended=stored.only_appended,
    )


def store_failure(failure: Failure | None) -> StoredFailure | None:
    return StoredFailure(**failure._asdict()) if failure else None


def read_failure(stored: StoredFailure | None) -> Failure | None:
    return Failure(**msgspec.structs.asdict(stored)) if stored else None
