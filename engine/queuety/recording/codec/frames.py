"""How a frame is stored."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from queuety.pruning import weigh
from queuety.recording.codec.pieces import (
    StoredFailure,
    StoredList,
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
    Appended,
    ChildFrames,
    ChildPrune,
    Details,
    Edit,
    FrameRecord,
    Imported,
    LiveKey,
    PartCount,
    Retries,
    Reused,
)
from queuety.values import Value


class _LiveKey(StoredList):
    value: StoredValue
    written_at: int | None
    frame: int
    step: str


class _ChildPrune(StoredList):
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
    in_place: Sequence[str] = ()
    cached: dict[str, StoredValue] | None = None
    imported: Imported | None = None  # An import lives in a temporary database, so this is in no file.


class _Frame(StoredList):
    branch: int
    number: int
    kind: str
    index: int | None
    name: str
    written: dict[str, StoredValue]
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
    reads: StoredReads
    duration: float
    printed: str
    error: StoredFailure | None
    details: _Details


class _FrameStart(StoredList):
    branch: int
    number: int
    kind: str
    index: int | None
    name: str
    written: dict[str, StoredValue]


_BACKSLASH = ord("\\")
_EQUALS = ord("=")
_decode_frame = msgspec.json.Decoder(_Frame).decode
_decode_frame_start = msgspec.json.Decoder(_FrameStart).decode


class FrameTexts(Struct, gc=False):
    """The parts of a frame that could hold text: its values but for the shortest, and what it said."""

    number: int
    written: list[tuple[str, Value]]
    said: str = ""  # What it printed, and its error's message.


def decode_texts(body: bytes) -> FrameTexts:
    """Only a frame with an escape or an equals sign in it is decoded whole. A line's end is an escape."""
    frame = _decode_frame(body) if _BACKSLASH in body or _EQUALS in body else _decode_frame_start(body)
    texts = FrameTexts(frame.number, [])
    for key, stored in frame.written.items():
        if stored.blob or len(stored.text) > 3:
            texts.written.append((key, read_value(stored)))
    if isinstance(frame, _Frame):
        texts.said = f"{frame.printed}\n{frame.error.message}" if frame.error else frame.printed
    return texts


def encode_frame(record: FrameRecord) -> bytes:
    stored = _Frame(
        branch=record.branch,
        number=record.number,
        kind=record.kind,
        index=record.index,
        name=record.name,
        written=store_values(record.written),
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
        reads=store_reads(record.reads),
        duration=record.duration,
        printed=record.printed,
        error=store_failure(record.error),
        details=_store_details(record.details),
    )
    return encode(stored)


def decode_frame(body: bytes) -> FrameRecord:
    stored = _decode_frame(body)
    return FrameRecord(
        branch=stored.branch,
        number=stored.number,
        kind=stored.kind,
        index=stored.index,
        name=sys.intern(stored.name),  # An index holds a loop's few names once for each frame.
        written=read_values(stored.written),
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
        reads=read_reads(stored.reads),
        duration=stored.duration,
        printed=stored.printed,
        error=read_failure(stored.error),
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
        in_place=details.in_place,
        imported=details.imported,
    )
    if details.cached:
        stored.cached = store_values(details.cached)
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
            key: _LiveKey(store_value(live.value), live.written_at, live.frame, live.step)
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
        in_place=stored.in_place,
        imported=stored.imported,
    )
    if stored.cached:
        details.cached = read_values(stored.cached)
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
    value = read_value(stored.value)
    return LiveKey(
        value=value, written_at=stored.written_at, frame=stored.frame, step=stored.step, weight=weigh(key, value)
    )
