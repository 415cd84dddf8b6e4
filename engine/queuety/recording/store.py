"""A recording's rows as records: frames, branches, events and documents, each with a checksum."""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from queuety.errors import RecordingError
from queuety.recording.blobs import Blobs
from queuety.recording.checks import Nesting, check_branch, check_frame, check_spec
from queuety.recording.codec import (
    EVENT_KINDS,
    E,
    decode_branch,
    decode_event,
    decode_frame,
    decode_pruning,
    decode_spec,
    encode,
    encode_event,
    encode_pruning,
    encode_spec,
)
from queuety.recording.database import Database
from queuety.recording.environment import EnvironmentWatch
from queuety.recording.lineages import Lineages, Stretch
from queuety.recording.lock import Lock
from queuety.recording.origin import SHARED_COPY, WITHOUT_HISTORY, Origin
from queuety.records import (
    Branch,
    ChildBegan,
    ChildFrames,
    Event,
    FrameRecord,
    NoHistory,
    PartEnded,
    Pruning,
    SecretsStored,
    Shared,
    SignalSent,
    WorkflowSpec,
)
from queuety.values import Value

# A frame's id is `branch * _BRANCH + number`. One branch is then one range of the table's own key,
# and appending a frame updates no index.
_BRANCH = 2**32
_PAGE = 100  # Rows to a query. More would live long enough for the cycle collector to keep walking them.

T = TypeVar("T")


class Recording:
    """A run's whole history, with no file yet or, given a path, read from that file."""

    def __init__(self, path: Path | None = None) -> None:
        self._database = Database(path)
        self.values = Blobs(self._database)
        self.origin = Origin()
        # A command sets this, to search the values of each frame and part for secrets before any reader can see them.
        self.before_writing: Callable[[dict[str, Value]], None] | None = None
        # A command sets this too, to put its process's memory in each step's frame. It gives 0 to leave that out.
        self.measure_memory: Callable[[], int] | None = None
        self._environment = EnvironmentWatch(self._database, self.values)
        self._specs: dict[int, WorkflowSpec] = {}
        self._prunings: dict[int, Pruning] = {}
        self._sequence: int | None = None
        self._lineages = Lineages()
        self._nesting = Nesting()
        self._rollbacks = 0
        self._ownership = threading.RLock()
        weakref.finalize(self, self._database.close)
        if path and self.events(0, NoHistory, 0, 0):
            self._database.keeps_history = False
            self.origin = WITHOUT_HISTORY
        if path and self.events(0, Shared, 0, 0):
            self.origin = SHARED_COPY

    @property
    def path(self) -> Path | None:
        return self._database.path

    @property
    def writes(self) -> int:
        """How many rows have been written through this object. It tells cheaply that there is something new."""
        return self._database.writes

    @property
    def identity(self) -> Hashable:
        """It is equal for every opening of one recording."""
        return os.path.realpath(self.path) if self.path else self

    @property
    def keeps_history(self) -> bool:
        return self._database.keeps_history

    def keep_no_history(self, *, in_memory: bool = False) -> None:
        """Have the run delete each value that it no longer needs. Call this before anything is stored.

        With `in_memory`, its tables and arrays stay in memory until it is given a file, which is far quicker.
        """
        if in_memory:
            self.values.hold_chunks_in_memory()
        self.add_event(0, 0, NoHistory())
        self._database.keeps_history = False

    def atomic(self) -> AbstractContextManager[None]:
        return self._database.atomic()

    def rollback(self) -> None:
        """Drop what has been stored since the last commit."""
        with self._ownership:
            self._database.rollback()

    def failed_with(self, error: BaseException) -> bool:
        """Whether this error is no step's failure: it is about this recording, or this is a forked process."""
        return self._database.has_raised(error) or self._database.forked

    @property
    def is_forked(self) -> bool:
        """Whether this is a process that the recording's own has forked."""
        return self._database.forked

    # Ownership

    @property
    def writable(self) -> bool:
        return self._database.writable

    @property
    def locked(self) -> bool:
        """Whether this process holds the file's lock."""
        return self._database.locked

    def move_to(self, path: Path, *, lock: bool = True) -> None:
        """Go on in a new file. Without `lock`, another process holds the lock on our behalf."""
        self.values.prepare_for_file()
        self._database.move_to(path, lock=lock)

    def own(self, lock: Lock | None = None) -> None:
        """Become the one writer, with a lock already taken or a new one."""
        if self.origin is SHARED_COPY:
            raise RecordingError(
                f"{self.path} is a shared copy, so it is read-only: its secrets are masked and its objects are inert. "
                "Go on with the recording that it was made from."
            )
        with self._ownership:
            self._database.own(lock)

    @contextmanager
    def briefly_owned(self) -> Iterator[None]:
        """Write from another thread, whether or not the run has let go of the file."""
        with self._ownership:
            was_writable = self.writable
            self.own()
            try:
                yield
            finally:
                if not was_writable:
                    self.release()

    def check_trust(self, *, trust: bool) -> None:
        """Refuse a recording that holds objects which this user did not store, unless it has been given `trust`."""
        seals = self.values.seals
        seals.trusts_all = seals.trusts_all or trust
        seals.check_all()

    def allow_restoring(self, *, trust: bool) -> None:
        """After that check, load objects as themselves from now on, which runs their code."""
        self.check_trust(trust=trust)
        self.values.restores = True

    def borrow(self) -> None:
        """Write under a lock that another process holds on our behalf."""
        self._database.borrow()

    def release(self) -> None:
        """Stop writing, and let another owner take the file."""
        with self._ownership:
            self._database.release()

    def close(self) -> None:
        self._database.close()

    # Frames

    def append(self, record: FrameRecord) -> None:
        """Commit a frame, together with the values stored since the last commit."""
        self._note_secrets(record.written)
        sequence = 0
        if record.branch >= 0:
            if self._sequence is None:
                self._sequence = self._last_sequence()
            self._sequence += 1
            sequence = self._sequence
        body = encode(record)
        # Python's sqlite3 looks for an adapter for bytes, and not for a bytearray.
        row = (record.branch * _BRANCH + record.number, sequence, bytearray(body), crc32(body) + sequence)
        self._database.write("INSERT INTO frames VALUES (?, ?, ?, ?)", row)

    def _note_secrets(self, written: dict[str, Value]) -> None:
        if self.origin is not SHARED_COPY and (secrets := self._environment.new_secrets_in(written)):
            self.add_event(0, 0, SecretsStored(secrets))
        if self.before_writing:
            self.before_writing(written)

    def catch_up(self) -> None:
        """Call this before appending, if another process may have appended since we last did."""
        if self.path:
            self._sequence = None

    def length(self, branch: int) -> int:
        """How many frames a branch has, the shared ones included."""
        first = branch * _BRANCH
        [(last,)] = self._database.query(
            "SELECT max(id) FROM frames WHERE id >= ? AND id < ?", (first, first + _BRANCH)
        )
        return self.branch(branch).at + 1 if last is None else int(last) - first + 1

    def records(self, branch: int, start: int, stop: int) -> Iterator[FrameRecord]:
        """Frames `start` up to `stop` of a branch, the shared ones included."""
        before = None
        for maker, numbers, rows in self._pages(branch, start, stop):
            records = [self._decoded(decode_frame, *row) for row in rows]
            if [record.number for record in records] != list(numbers):
                raise self._database.damaged(f"a step from #{numbers.start} on is missing")
            for record in records:
                if fault := check_frame(record, before, self.spec(record.spec), maker):
                    raise self._database.damaged(f"step #{record.number} {fault}")
                if child := record.details.child:
                    self._note_child(branch, child.branch)
                before = record
            yield from records

    def unchecked_pages(self, branch: int, start: int, stop: int) -> Iterator[list[FrameRecord]]:
        """Yield frames a page at a time. It passes over a damaged one, and does not check that they fit together."""
        for _, _, rows in self._pages(branch, start, stop):
            records = []
            for body, checksum in rows:
                try:
                    records.append(self._decoded(decode_frame, body, checksum))
                except RecordingError:
                    continue
            yield records

    def _pages(self, branch: int, start: int, stop: int) -> Iterator[tuple[int, range, list[Any]]]:
        """The branch that made some frames, their numbers, and the body and the checksum of each."""
        for maker, low, high in self._stretches(branch, start, stop):
            for number in range(low, high, _PAGE):
                numbers = range(number, min(number + _PAGE, high))
                first = maker * _BRANCH + number
                rows = self._database.query(
                    "SELECT body, checksum - sequence FROM frames WHERE id >= ? AND id < ? ORDER BY id",
                    (first, first + len(numbers)),
                )
                yield maker, numbers, rows

    def record(self, branch: int, number: int) -> FrameRecord:
        return next(self.records(branch, number, number + 1))

    def missed_in(self, child: ChildFrames | None) -> bool:
        """Whether a sub-workflow, or one inside it, asked for a pruned key."""
        if child is None:
            return False
        records = self.records(child.branch, 1, child.length)
        return any(record.reads.missed or self.missed_in(record.details.child) for record in records)

    def check_sub_workflows(self) -> None:
        """Read every sub-workflow's frames, and raise `RecordingError` if they are damaged."""
        for branch in self.branches_outside(0, self.newest_branch()):
            deque(self.records(branch.id, branch.at + 1, self.length(branch.id)), maxlen=0)

    def _note_child(self, branch: int, child: int) -> None:
        if fault := self._nesting.note(branch, child):
            raise self._database.damaged(fault)

    def recorded_order(self) -> list[tuple[int, int]]:
        """The branch and number of every frame outside sub-workflows, as they were recorded."""
        rows = self._database.query("SELECT id FROM frames WHERE id >= 0 ORDER BY sequence")
        return [divmod(frame, _BRANCH) for (frame,) in rows]

    # Branches

    def add_branch(self, parent: int | None = None, at: int = -1, reason: str = "", *, child: bool = False) -> int:
        choice = "min(0, coalesce(min(id), 0)) - 1" if child else "coalesce(max(id), -1) + 1"
        [(branch,)] = self._database.query(f"SELECT {choice} FROM branches")
        body = encode(Branch(branch, parent, at, reason))
        return self._database.write("INSERT INTO branches VALUES (?, ?, ?)", (branch, body, crc32(body)))

    def drop_if_unused(self, branch: int) -> bool:
        """Remove the newest fork if nothing has been recorded on it. Any other writer must have closed the file."""
        fork = self.branch(branch)
        first = branch * _BRANCH
        has_events = self._database.query(
            "SELECT 1 FROM notes WHERE frame >= ? AND frame < ?", (first, first + _BRANCH)
        )
        if fork.parent is None or branch != self.newest_branch() or self.length(branch) > fork.at + 1 or has_events:
            return False
        self._database.write("DELETE FROM branches WHERE id = ?", (branch,))
        self._lineages = Lineages()
        return True

    def branch(self, branch: int) -> Branch:
        return self._checked(self._one("branches", branch, decode_branch), branch)

    def branches(self) -> list[Branch]:
        """Every branch outside sub-workflows, oldest first."""
        rows = self._database.query("SELECT id, body, checksum FROM branches WHERE id >= 0 ORDER BY id")
        if not rows:
            raise self._database.damaged("it has no branch")
        return [self._checked(self._decoded(decode_branch, body, checksum), row) for row, body, checksum in rows]

    def branches_outside(self, lowest: int, highest: int) -> list[Branch]:
        """Every branch, those of sub-workflows too, but for the ones with ids from `lowest` to `highest`."""
        rows = self._database.query("SELECT id, body, checksum FROM branches WHERE id < ? OR id > ?", (lowest, highest))
        return [self._checked(self._decoded(decode_branch, body, checksum), row) for row, body, checksum in rows]

    def newest_branch(self) -> int:
        return self.branches()[-1].id

    def _checked(self, branch: Branch, row: int) -> Branch:
        if fault := check_branch(branch, row):
            raise self._database.damaged(f"a branch {fault}")
        return branch

    # Events

    def add_event(self, branch: int, number: int, event: Event) -> None:
        """Commit an event that happened while that frame was still to come."""
        if isinstance(event, PartEnded):
            self._note_secrets(event.written)
        elif isinstance(event, SignalSent):
            self._note_secrets({event.name: event.value})
        body = encode_event(event)
        row = (branch * _BRANCH + number, EVENT_KINDS[type(event)], body, crc32(body))
        self._database.write("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?)", row)

    def events(self, branch: int, kind: type[E], first: int, last: int, after: int = 0) -> list[E]:
        """One branch's own events for frames `first` to `last`, oldest first, with ids above `after`."""
        base = branch * _BRANCH
        if first == last:  # Only then can SQLite skip the earlier ids.
            return self._events(branch, kind, "frame = ? AND id > ? ORDER BY id", base + first, after)
        condition = "frame BETWEEN ? AND ? AND id > ? ORDER BY id"
        return self._events(branch, kind, condition, base + first, base + last, after)

    def last_event(self, branch: int, kind: type[E], number: int) -> E | None:
        """The newest of one branch's own events of this kind for one frame."""
        events = self._events(branch, kind, "frame = ? ORDER BY id DESC LIMIT 1", branch * _BRANCH + number)
        return events[0] if events else None

    def _events(self, branch: int, kind: type[E], condition: str, *arguments: int) -> list[E]:
        rows = self._database.query(
            f"SELECT id, body, checksum FROM notes WHERE kind = ? AND {condition}", (EVENT_KINDS[kind], *arguments)
        )
        return [self._event(branch, kind, *row) for row in rows]

    def _event(self, branch: int, kind: type[E], row_id: int, body: object, checksum: object) -> E:
        event = self._decoded(partial(decode_event, kind, row_id), body, checksum)
        if isinstance(event, ChildBegan):
            self._note_child(branch, event.branch)
        return event

    def all_events(self, after: int = 0) -> Iterator[tuple[int, int, Event]]:
        """Every branch's events with ids above `after`, oldest first, each with its branch and its frame."""
        by_name = {name: kind for kind, name in EVENT_KINDS.items()}
        while rows := self._database.query(
            "SELECT id, frame, kind, body, checksum FROM notes WHERE id > ? ORDER BY id LIMIT ?", (after, _PAGE)
        ):
            after = rows[-1][0]
            for row_id, frame, name, body, checksum in rows:
                if not isinstance(frame, int):
                    raise self._database.damaged("an event belongs to no step")
                if name in by_name:
                    branch, number = divmod(frame, _BRANCH)
                    yield branch, number, self._event(branch, by_name[name], row_id, body, checksum)

    def signals(self, branch: int, first: int, last: int, after: int = 0) -> list[SignalSent]:
        """The signals sent before each of these frames of a branch, the shared ones included, as `events` has it."""
        signals = []
        for maker, low, high in self._stretches(branch, first, last + 1):
            signals += self.events(maker, SignalSent, low, high - 1, after)
        return signals

    # Documents

    def add_spec(self, spec: WorkflowSpec) -> int:
        document = self._add_document(encode_spec(spec))
        self._specs[document] = spec
        return document

    def spec(self, document: int) -> WorkflowSpec:
        if document not in self._specs:
            spec = self._one("documents", document, decode_spec)
            if fault := check_spec(spec):
                raise self._database.damaged(f"a workflow {fault}")
            self._specs[document] = spec
        return self._specs[document]

    def add_pruning(self, pruning: Pruning) -> int:
        document = self._add_document(encode_pruning(pruning))
        self._prunings[document] = pruning
        return document

    def pruning(self, document: int) -> Pruning:
        if document not in self._prunings:
            self._prunings[document] = self._one("documents", document, decode_pruning)
        return self._prunings[document]

    def _add_document(self, body: bytes) -> int:
        """A document is stored once, however many sub-workflows or branches name it."""
        row = (body, crc32(body))
        known = self._database.query("SELECT id FROM documents WHERE length(body) = ? AND body = ?", (len(body), body))
        return int(known[0][0]) if known else self._database.write("INSERT INTO documents VALUES (NULL, ?, ?)", row)

    def _stretches(self, branch: int, start: int, stop: int) -> list[Stretch]:
        if self._rollbacks != self._database.rollbacks:  # An id that was rolled back is used again.
            self._rollbacks = self._database.rollbacks
            self._lineages = Lineages()
            self._nesting = Nesting()
        return self._lineages.stretches(branch, start, stop, self.branch)

    def _last_sequence(self) -> int:
        last = "SELECT sequence FROM frames WHERE id >= b.id * ? AND id < (b.id + 1) * ? ORDER BY id DESC LIMIT 1"
        [(sequence,)] = self._database.query(
            f"SELECT max(({last})) FROM branches b WHERE b.id >= 0", (_BRANCH, _BRANCH)
        )
        return int(sequence or 0)

    def _one(self, table: str, row: int, decode: Callable[[bytes], T]) -> T:
        rows = self._database.query(f"SELECT body, checksum FROM {table} WHERE id = ?", (row,))
        if not rows:
            raise self._database.damaged(f"one of its {table} is missing")
        return self._decoded(decode, *rows[0])

    def _decoded(self, decode: Callable[[bytes], T], body: object, checksum: object) -> T:
        if not isinstance(body, bytes) or crc32(body) != checksum:
            raise self._database.damaged("a row fails its checksum")
        try:
            return decode(body)
        except (ValueError, RecursionError) as error:
            raise self._database.damaged(f"a row is not as the format has it ({error})") from None
