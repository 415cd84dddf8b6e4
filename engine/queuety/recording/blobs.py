"""A recording's values: storing one, and reading it back as itself or as an inert view."""

from __future__ import annotations

import pickle
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import orjson

from queuety import values, words
from queuety.caching import Cache
from queuety.errors import QueuetyError, RuleError, ValueGone
from queuety.recording.appended import Addition, AppendedLists, Items
from queuety.recording.chunks import Chunks
from queuety.recording.database import NO_HISTORY, Database
from queuety.recording.seals import Seals, seal_of
from queuety.recording.texts import Texts
from queuety.values import Encoded, Form, Purpose, Value, WorkingCopy
from queuety.values.stored import ReadChunk

_PICKLES_BYTES = 16_000_000
_PICKLES_AT_LEAST = 4
_IDLE_CACHE_BYTES = 4_000_000  # What each cache may hold once a run has ended.
GONE = "(not kept)"  # What stands for a value that a run without history has deleted.
_MENTION = re.compile(rb'"\$type":"(?:ref|same)"')


class _Uses(NamedTuple):
    """The other rows that one blob, or one value in a frame, cannot be read without."""

    base: int
    chunks: list[str]
    seals: list[bytes]


class Blobs:
    """Safe to share between threads. What is stored is committed with the next frame or event."""

    def __init__(self, database: Database) -> None:
        self.seals = Seals(database)
        self.restores = database.path is None  # Whether `load` gives objects as themselves, or inert.
        self.bytes_stored = 0  # By this process.
        self._database = database
        self._mutex = threading.RLock()
        self._texts = Texts(database)
        self._chunks = Chunks(database)
        self._lists = AppendedLists(database)
        self._pickles: Cache[int, bytes] = Cache(_PICKLES_BYTES, _PICKLES_AT_LEAST)  # See `values.quick_pickle`.
        self._uses: dict[int, _Uses] = {}  # Of the blobs that the last sweep kept.
        self._rollbacks = database.rollbacks

    # Storing

    def put(self, encoded: Encoded, previous: Value | None = None) -> Value:
        """Store a value, or return `previous` if it has the very same text."""
        text = encoded.text
        form = encoded.form
        if form is Form.JSON and len(text) <= values.INLINE_BYTES:
            return Value(len(text), text.decode())
        with self._mutex:
            self._drop_rolled_back()
            base = previous if previous and previous.form is not Form.APPENDED else None
            if base and (base.size, base.form) == (encoded.size, form) and self.has(base) and self.text(base) == text:
                return base
            self._put_parts(encoded)
            summary, unfolds = encoded.summary, encoded.unfolds
            if summary is None:
                summary, unfolds = values.describe(self._decode(encoded, Purpose.VIEW))
            has_members = unfolds and form is not Form.JSON
            binary_size = encoded.size - len(text)
            if encoded.size <= values.INLINE_BYTES:
                return Value(encoded.size, text.decode(), 0, form, has_members, binary_size)
            # Without history the previous value will go, so nothing can be based on it.
            blob = self._texts.insert(text, base.blob if base and self.keeps_history else 0)
            if encoded.pickled:
                self._pickles.put(blob, encoded.pickled, len(encoded.pickled))
            return Value(encoded.size, summary, blob, form, has_members, binary_size)

    def append(self, previous: Value | None, items: Sequence[Encoded], keep_last: int | None = None) -> Value:
        """Store a list with these items added, and cut to its last so many. It costs only the new items."""
        with self._mutex:
            self._drop_rolled_back()
            base = 0
            if previous and previous.form is Form.APPENDED:
                base = previous.blob
            elif previous:
                items = [*self.items(previous), *items]
            for item in items:
                self._put_parts(item)
            new = [Encoded(item.text, item.size, item.form) for item in items]
            blob, kept = self._lists.extend(base, new, keep_last)
        size = kept.size + max(2, len(kept) + 1)  # With its brackets and commas.
        return Value(size, f"[{words.plural(len(kept), 'item')}]", blob, Form.APPENDED, len(kept) > 0)

    def put_stand_in(self, encoded: Encoded, like: Value, previous: int) -> Value:
        """Store what a shared copy has in place of a value. It has that value's size, and a blob if that had one."""
        with self._mutex:
            self._put_parts(encoded)
            summary, unfolds = values.describe(self._decode(encoded, Purpose.VIEW))
            binary_size = max(0, like.size - len(encoded.text))
            if not like.blob:
                return Value(like.size, encoded.text.decode(), 0, encoded.form, unfolds, binary_size)
            blob = self._texts.insert(encoded.text, previous)
            return Value(like.size, summary, blob, encoded.form, unfolds, binary_size)

    def put_addition(self, base: int, fell_off: int, items: Sequence[Encoded]) -> int:
        """Store a version of an appended list as `additions` gave it, and return its blob."""
        with self._mutex:
            for item in items:
                self._put_parts(item)
            return self._lists.insert(base, fell_off, items)

    def edited(self, value: Value, path: values.Path, member: Any) -> Encoded:
        """A value with the member at that path set, or `REMOVED`. `path` begins with the key. Nothing is restored."""
        parts = self.parts(value)
        for part in parts:
            self._check_seal(part)  # Or storing the edit would put our seal on someone else's object.
        view = values.with_member(self.view(value), path[1:], member)
        return values.encode_edit(path[:1], view, parts)

    # Letting go

    @property
    def keeps_history(self) -> bool:
        return self._database.keeps_history

    def has(self, value: Value) -> bool:
        """Whether the value can still be read, which it always can in a run with history."""
        if self.keeps_history or (value.form is Form.JSON and not value.blob):
            return True
        if value.blob:
            return bool(self._database.query("SELECT 1 FROM blobs WHERE id = ? AND data NOT NULL", (value.blob,)))
        has_chunks = all(map(self._chunks.has, self.chunk_sizes(self.text(value))))
        return has_chunks and all(map(self.seals.has, self._uses_of(0, self.parts(value)).seals))

    @contextmanager
    def sweeping(self, needed: Iterable[Value]) -> Iterator[None]:
        """Make the writes inside one commit, which also deletes every value that is not in `needed` by their end."""
        with self._mutex:
            with self._database.atomic():
                yield
                self._drop_rolled_back()
                self._uses, in_frames = self._mark(needed)
                all_uses = [*self._uses.values(), *in_frames]
                chunks = {digest for uses in all_uses for digest in uses.chunks}
                # Some builds of SQLite would write zeros over all that is deleted.
                self._database.query("PRAGMA secure_delete=FAST")
                self._delete_unmarked_blobs()
                self._chunks.delete_all_but(chunks)
                self.seals.delete_all_but({seal for uses in all_uses for seal in uses.seals})
            self._chunks.release_all_but(chunks)

    def stop_caching_new_chunks(self) -> None:
        self._chunks.caches_new = False

    def shrink_caches(self) -> None:
        """Let go of all but a little of what is cached, since no step is coming to read it."""
        self._chunks.shrink_cache(_IDLE_CACHE_BYTES)
        self._texts.shrink_cache(_IDLE_CACHE_BYTES)
        self._lists.shrink_cache(_IDLE_CACHE_BYTES)
        self._pickles.shrink(_IDLE_CACHE_BYTES)

    def hold_chunks_in_memory(self) -> None:
        self._chunks.stay_in_memory = True

    def prepare_for_file(self) -> None:
        """Complete the database, which is about to be copied to a file."""
        self.seals.sign_all()
        self._chunks.write_out()

    def _mark(self, needed: Iterable[Value]) -> tuple[dict[int, _Uses], list[_Uses]]:
        """What each blob of these values uses, and what those of them use that sit in their frames."""
        by_blob: dict[int, _Uses] = {}
        in_frames = []
        for value in needed:
            if value.blob not in self._uses and not self.has(value):  # A fork can be owed what had gone before it.
                continue
            if not value.blob:
                in_frames.append(self._uses_of(0, self.parts(value)))
            elif value.form is Form.APPENDED:
                for addition in self._lists.additions(value.blob, self._uses.__contains__):
                    self._uses[addition.blob] = self._uses_of(addition.base, addition.items)
            elif value.blob not in self._uses:
                self._uses[value.blob] = self._uses_of(0, () if value.form is Form.JSON else self.parts(value))
            blob = value.blob
            while blob and blob not in by_blob:
                by_blob[blob] = self._uses[blob]
                blob = by_blob[blob].base
        return by_blob, in_frames

    def _uses_of(self, base: int, parts: Iterable[Encoded]) -> _Uses:
        uses = _Uses(base, [], [])
        for part in parts:
            digests = () if part.form is Form.JSON else self.chunk_sizes(part.text)
            uses.chunks.extend(digests)
            if part.form is Form.OBJECTS:
                uses.seals.append(seal_of(part.text, map(self._chunks.read, digests)))
        return uses

    def _delete_unmarked_blobs(self) -> None:
        """The newest row is only emptied. SQLite would give its id to the next value, and an old frame has that id."""
        blobs = [blob for (blob,) in self._database.query("SELECT id FROM blobs ORDER BY id")]
        for blob in blobs:
            if blob not in self._uses:
                change = "UPDATE blobs SET data = NULL" if blob == blobs[-1] else "DELETE FROM blobs"
                self._database.write(f"{change} WHERE id = ?", (blob,), commit=False)
                self._texts.forget(blob)
                self._lists.forget(blob)
                self._pickles.discard(blob)

    # Reading

    def view(self, value: Value) -> Any:
        """An inert view of the value that nobody else holds. Making it imports and runs nothing."""
        return self._read(value, Purpose.VIEW)

    def view_part(self, part: Encoded) -> Any:
        """An inert view of one of this recording's texts, such as an item of an appended list."""
        return self._decode(part, Purpose.VIEW)

    def additions(self, value: Value, is_known: Callable[[int], bool]) -> list[Addition]:
        """How an appended list came to be, since the last of its blobs that the caller knows."""
        with self._mutex:
            return self._lists.additions(value.blob, is_known)

    def chunk(self, digest: str) -> bytes:
        return bytes(self._chunks.read(digest))

    def chunk_sizes(self, text: bytes) -> dict[str, int]:
        """The chunks that a stored text lists. It must not be plain JSON."""
        try:
            return values.chunk_sizes(text)
        except (ValueError, TypeError):
            raise self._database.damaged("a value does not list its chunks") from None

    def load(self, value: Value, key: str = "") -> Any:
        """A copy of the value that nobody else holds. `key` is for messages."""
        if value.form is Form.JSON and not value.blob:
            return self._decode_json(value.text)
        if self.restores and (pickled := self._pickles.get(value.blob)):
            with suppress(Exception):  # The walk below can make more than pickle can, and says what it cannot.
                return pickle.loads(pickled)
        try:
            return self._read(value, Purpose.RESTORE if self.restores else Purpose.LOAD)
        except ValueGone:
            raise ValueGone(f"That value{f' of {key!r}' if key else ''} is gone. {NO_HISTORY}") from None
        except values.CannotRestore as error:
            what = f"The recorded {key!r}" if key else "A recorded value"
            raise RuleError(f"{what} cannot be restored: {error}, or run again from the step that wrote it.") from error

    def as_json(self, value: Value) -> Any:
        """The value as `--json` prints it. Nothing is restored."""
        if not self.has(value):
            return {"$type": "gone"}
        view = self.view(value)
        return view if value.form is Form.JSON and b'"$type"' not in self.text(value) else values.as_json(view)

    def summary(self, value: Value) -> str:
        """One line about the value, which costs nothing however large it is."""
        if value.blob or not self.has(value):
            return value.text if value.blob else GONE
        return values.preview(self.view(value), values.INLINE_BYTES)

    def working_copy(self, key: str, value: Value) -> WorkingCopy:
        copy = WorkingCopy(key, value, partial(self.load, value, key), self.text)
        if copy.pickled and value.blob not in self._pickles:
            self._pickles.put(value.blob, copy.pickled, len(copy.pickled))
        return copy

    def length(self, value: Value, key: str) -> int:
        """How many items a list has. Any other value is refused, as one that cannot be appended to."""
        if value.form is Form.APPENDED:
            return len(self._appended(value))
        items = self.load(value, key)
        if type(items) is not list:
            raise values.not_a_list(key, items)
        return len(items)

    def items(self, value: Value) -> list[Encoded]:
        """The items of a stored list, each encoded by itself."""
        if value.form is Form.APPENDED:
            return self.parts(value)
        return [values.encode((index,), item) for index, item in enumerate(self.load(value))]

    def text(self, value: Value) -> bytes:
        """The stored text of a value that was not appended to. For plain JSON, that is its compact JSON."""
        if not value.blob:
            return value.text.encode()
        with self._mutex:
            self._drop_rolled_back()
            text = self._texts.read(value.blob)
        if value.form is Form.JSON and len(text) != value.size:
            raise self._database.damaged("a value has the wrong size")
        return text

    def equal(self, one: Value, other: Value, holder: Blobs | None = None) -> bool:
        """Whether two stored values are equal. `holder` has the other one, if this recording does not."""
        is_plain = one.form is other.form is Form.JSON
        if is_plain and not one.blob and "{" not in one.text:  # Only a dict can be written in two ways.
            return one.size == other.size and one.text == other.text
        holder = holder or self
        if one == other and (holder is self or not one.blob):
            return True
        if not (self.has(one) and holder.has(other)):  # There is no telling, and a change is the safer guess.
            return False
        if is_plain:
            return one.size == other.size and values.equal_texts(self.text(one), holder.text(other))
        # Items that are not plain JSON take other room when each is stored by itself.
        sizes_tell = (one.form is Form.APPENDED) == (other.form is Form.APPENDED) or Form.JSON in (one.form, other.form)
        sizes_differ = sizes_tell and one.size != other.size and (one.blob or other.blob)
        if sizes_differ and not self._shares_parts(one) and not holder._shares_parts(other):
            return False
        if one.form is Form.APPENDED and other.form is Form.APPENDED:
            ours, theirs = self._appended(one), holder._appended(other)
            pairs = zip(ours, theirs, strict=False)
            return len(ours) == len(theirs) and all(self._equal_items(*pair, holder) for pair in pairs)
        return values.equal(self.view(one), holder.view(other))

    def has_descriptions(self, value: Value) -> bool:
        """Whether some part of a script's variable is only described."""
        return value.form in (Form.DATA, Form.OBJECTS) and b'"$type":"described"' in self.text(value)

    def _shares_parts(self, value: Value) -> bool:
        """Whether it mentions a part twice. It then takes less room than an equal value that has two of them."""
        return value.form in (Form.DATA, Form.OBJECTS) and bool(_MENTION.search(self.text(value)))

    def _equal_items(self, one: Encoded, other: Encoded, holder: Blobs) -> bool:
        return one == other or values.equal(self._decode(one, Purpose.VIEW), holder._decode(other, Purpose.VIEW))

    def _put_parts(self, encoded: Encoded) -> None:
        self.bytes_stored += encoded.size
        if encoded.chunks:
            self._chunks.put(encoded.chunks)
        if encoded.form is Form.OBJECTS:
            digests = self.chunk_sizes(encoded.text)
            self.seals.add(encoded.text, [encoded.chunks.get(each) or self._chunks.read(each) for each in digests])

    def parts(self, value: Value) -> list[Encoded]:
        """What is decoded by itself: each item of an appended list, or else the whole value."""
        if value.form is not Form.APPENDED:
            return [Encoded(self.text(value), value.size, value.form)]
        return self._appended(value).all()

    def _appended(self, value: Value) -> Items:
        with self._mutex:
            self._drop_rolled_back()
            return self._lists.read(value.blob)

    def _read(self, value: Value, purpose: Purpose) -> Any:
        parts = self.parts(value)
        if value.form is not Form.APPENDED:
            return self._decode(parts[0], purpose)
        if all(part.form is Form.JSON for part in parts):
            return self._decode_json(b"[%b]" % b",".join([part.text for part in parts]))
        return [self._decode(part, purpose) for part in parts]

    def _decode(self, encoded: Encoded, purpose: Purpose) -> Any:
        if encoded.form is Form.JSON:
            return self._decode_json(encoded.text)
        try:
            read_chunk = self._chunk_reader(encoded, purpose)
            if purpose is Purpose.RESTORE and encoded.form is Form.OBJECTS:
                self._check_seal(encoded, read_chunk)
            elif purpose is Purpose.RESTORE:  # It has no seal, so whatever its nodes claim, no code may run.
                purpose = Purpose.BUILD
            return values.decode(encoded.text, purpose, read_chunk)
        except (QueuetyError, values.CannotRestore, MemoryError):
            raise
        except ImportError as error:
            raise values.CannotRestore(f"it needs {error.name}, which is not installed. Install that") from error
        except Exception as error:
            if purpose is not Purpose.VIEW and (library := _library_that_raised(error)):
                kind = values.type_name(self._decode(encoded, Purpose.VIEW))  # This raises if the value is damaged.
                problem = f"{library} cannot make this {kind} ({error}). Use the version that stored it"
                raise values.CannotRestore(problem) from error
            raise self._database.damaged(f"a value cannot be built ({error!r})") from None

    def _decode_json(self, text: str | bytes) -> Any:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            raise self._database.damaged("a value is not JSON") from None

    def _chunk_reader(self, encoded: Encoded, purpose: Purpose) -> ReadChunk:
        """A view reads its chunks late or never, so only a value that is built whole takes a place in the cache."""
        if purpose is Purpose.VIEW or encoded.size == len(encoded.text):
            return self._chunks.read
        chunks = {digest: self._chunks.read(digest) for digest in self.chunk_sizes(encoded.text)}
        self._chunks.cache(chunks)
        return chunks.__getitem__

    def _check_seal(self, encoded: Encoded, read_chunk: ReadChunk | None = None) -> None:
        if encoded.form is Form.OBJECTS:
            self.seals.check(encoded.text, map(read_chunk or self._chunks.read, self.chunk_sizes(encoded.text)))

    def _drop_rolled_back(self) -> None:
        """After a rollback SQLite uses the same ids again, for other values."""
        if self._rollbacks != self._database.rollbacks:
            self._rollbacks = self._database.rollbacks
            self._texts.shrink_cache(0)
            self._lists.shrink_cache(0)
            self._pickles.clear()
            self._uses.clear()


def _library_that_raised(error: Exception) -> str | None:
    """The name and the version of the table library inside which the error was raised, if any."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in ("pandas", "polars", "pyarrow"):
            return f"{package} {sys.modules[package].__version__}"
    return None
