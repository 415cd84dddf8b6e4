"""A recording's rows as records: frames, branches, notes and documents, each with a checksum."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from zlib import crc32

import orjson

from queuety.outline import Outline
from queuety.recording.blobs import Blobs
from queuety.recording.database import Database
from queuety.records import Branch, Entry, Failure, Note, NoteKind, Pruning, Reads, Value

# A frame's id is `branch * _BRANCH + number`. One branch is then one range of the table's own key,
# and appending a frame updates no index.
_BRANCH = 2**32
_PAGE = 1000


class Recording:
    """A run's whole history, in memory or, given a path, read from that file."""

    def __init__(self, path: Path | None = None) -> None:
        self.database = Database(path)
        self.values = Blobs(self.database)
        self._outlines: dict[int, Outline] = {}
        self._prunings: dict[int, Pruning] = {}
        self._sequence: int | None = None
        weakref.finalize(self, self.database.close)

    @property
    def path(self) -> Path | None:
        return self.database.path

    def atomic(self) -> AbstractContextManager[None]:
        return self.database.atomic()

    # Frames

    def append(self, entry: Entry) -> None:
        """Commit a frame, together with the values stored since the last commit."""
        sequence = 0
        if entry.branch >= 0:
            if self._sequence is None:
                self._sequence = self._last_sequence()
            self._sequence = sequence = self._sequence + 1
        body = orjson.dumps(entry, default=tuple)
        row = (entry.branch * _BRANCH + entry.number, sequence, body, crc32(body) + sequence)
        self.database.write("INSERT INTO frames VALUES (?, ?, ?, ?)", row)

    def catch_up(self) -> None:
        """Call this before appending, if another process may have appended since we last did."""
        self._sequence = None

    def length(self, branch: int) -> int:
        """How many frames a branch has, the shared ones included."""
        first = branch * _BRANCH
        [(last,)] = self.database.query("SELECT max(id) FROM frames WHERE id >= ? AND id < ?", (first, first + _BRANCH))
        return self.branch(branch).at + 1 if last is None else int(last) - first + 1

    def entries(self, branch: int, start: int, stop: int) -> Iterator[Entry]:
        """Frames `start` up to `stop` of a branch, the shared ones included."""
        for maker, low, high in self._lineage(branch, stop):
            for number in range(max(start, low), high, _PAGE):
                first = maker * _BRANCH + number
                count = min(_PAGE, high - number)
                rows = self.database.query(
                    "SELECT body, checksum - sequence FROM frames WHERE id >= ? AND id < ? ORDER BY id",
                    (first, first + count),
                )
                entries = [_entry(self._checked(*row)) for row in rows]
                if [entry.number for entry in entries] != list(range(number, number + count)):
                    raise self.database.damaged(f"a frame from #{number} on is missing")
                yield from entries

    def entry(self, branch: int, number: int) -> Entry:
        return next(self.entries(branch, number, number + 1))

    def missed_in(self, branch: int, length: int) -> bool:
        """Whether a sub-workflow, or one inside it, asked for a pruned key."""
        return any(
            entry.reads.missed or ("child" in entry.facts and self.missed_in(*entry.facts["child"]))
            for entry in self.entries(branch, 1, length)
        )

    def recorded_order(self) -> list[tuple[int, int]]:
        """The branch and number of every frame outside sub-workflows, as they were recorded."""
        rows = self.database.query("SELECT id FROM frames WHERE id >= 0 ORDER BY sequence")
        return [divmod(frame, _BRANCH) for (frame,) in rows]

    # Branches

    def add_branch(self, parent: int | None = None, at: int = -1, reason: str = "", *, child: bool = False) -> int:
        choice = "min(0, coalesce(min(id), 0)) - 1" if child else "coalesce(max(id), -1) + 1"
        [(branch,)] = self.database.query(f"SELECT {choice} FROM branches")
        body = orjson.dumps((branch, parent, at, reason))
        return self.database.write("INSERT INTO branches VALUES (?, ?, ?)", (branch, body, crc32(body)))

    def branch(self, branch: int) -> Branch:
        return Branch(*self._one("branches", branch))

    def branches(self) -> list[Branch]:
        """Every branch outside sub-workflows, oldest first."""
        rows = self.database.query("SELECT body, checksum FROM branches WHERE id >= 0 ORDER BY id")
        if not rows:
            raise self.database.damaged("it has no branch")
        return [Branch(*self._checked(*row)) for row in rows]

    def newest_branch(self) -> int:
        return self.branches()[-1].id

    # Notes

    def add_note(self, branch: int, number: int, kind: NoteKind, body: dict[str, Any]) -> int:
        text = orjson.dumps(body, default=tuple)
        row = (branch * _BRANCH + number, kind, text, crc32(text))
        return self.database.write("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?)", row)

    def notes(self, branch: int, kind: NoteKind, first: int, last: int, after: int = 0) -> list[Note]:
        """One branch's own notes for frames `first` to `last`, oldest first, from the id `after` on."""
        base = branch * _BRANCH
        rows = self.database.query(
            "SELECT id, frame, body, checksum FROM notes"
            " WHERE kind = ? AND frame BETWEEN ? AND ? AND id > ? ORDER BY id",
            (kind, base + first, base + last, after),
        )
        return [Note(note, frame - base, kind, self._checked(*checked)) for note, frame, *checked in rows]

    def signals(self, branch: int, length: int) -> list[Note]:
        """The signals sent before each of a branch's frames, and those sent to it since the last."""
        notes = []
        for maker, low, high in self._lineage(branch, length + 1):
            notes += self.notes(maker, "signal", low, high - 1)
        return notes

    # Documents

    def add_outline(self, outline: Outline) -> int:
        document = self._add_document(outline.body())
        self._outlines[document] = outline
        return document

    def outline(self, document: int) -> Outline:
        if document not in self._outlines:
            self._outlines[document] = Outline.of(self._one("documents", document))
        return self._outlines[document]

    def add_pruning(self, pruning: Pruning) -> int:
        document = self._add_document((pruning.window, sorted(pruning.keep)))
        self._prunings[document] = pruning
        return document

    def pruning(self, document: int) -> Pruning:
        if document not in self._prunings:
            window, keep = self._one("documents", document)
            self._prunings[document] = Pruning(window, frozenset(keep))
        return self._prunings[document]

    def _add_document(self, document: object) -> int:
        """A document is stored once, however many sub-workflows or branches name it."""
        body = orjson.dumps(document, default=tuple)
        row = (body, crc32(body))
        known = self.database.query("SELECT id FROM documents WHERE length(body) = ? AND body = ?", (len(body), body))
        return int(known[0][0]) if known else self.database.write("INSERT INTO documents VALUES (NULL, ?, ?)", row)

    def _lineage(self, branch: int, stop: int) -> list[tuple[int, int, int]]:
        """Which branch made each stretch of the frames before `stop`: (branch, start, stop), in order."""
        stretches = []
        maker: int | None = branch
        while maker is not None:
            row = self.branch(maker)
            if row.at + 1 < stop:
                stretches.append((maker, row.at + 1, stop))
                stop = row.at + 1
            maker = row.parent
        return stretches[::-1]

    def _last_sequence(self) -> int:
        last = "SELECT sequence FROM frames WHERE id >= b.id * ? AND id < (b.id + 1) * ? ORDER BY id DESC LIMIT 1"
        [(sequence,)] = self.database.query(f"SELECT max(({last})) FROM branches b WHERE b.id >= 0", (_BRANCH, _BRANCH))
        return int(sequence or 0)

    def _one(self, table: str, row: int) -> Any:
        rows = self.database.query(f"SELECT body, checksum FROM {table} WHERE id = ?", (row,))
        if not rows:
            raise self.database.damaged(f"one of its {table} is missing")
        return self._checked(*rows[0])

    def _checked(self, body: object, checksum: object) -> Any:
        if not isinstance(body, bytes) or crc32(body) != checksum:
            raise self.database.damaged("a row fails its checksum")
        return orjson.loads(body)


_WRITTEN, _READS, _ERROR = map(Entry._fields.index, ("written", "reads", "error"))


def _entry(fields: list[Any]) -> Entry:
    fields[_WRITTEN] = {key: Value._make(value) for key, value in fields[_WRITTEN].items()}
    fields[_READS] = Reads._make(fields[_READS])
    fields[_ERROR] = fields[_ERROR] and Failure._make(fields[_ERROR])
    return Entry._make(fields)
