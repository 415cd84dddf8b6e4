"""The connection to a recording's SQLite file: reading, writing, and who owns the file.

While it has an owner the file is in WAL mode, so readers never block the run. Otherwise it is in
rollback mode, which makes it one file that opens from a read-only folder.
"""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from queuety.errors import RecordingError, RecordingExists, ValueGone
from queuety.recording.lock import Lock, beside, check_length
from queuety.recording.schema import APPLICATION_ID, FORMAT_VERSION, JOURNAL_PAGES, PAGE_BYTES, statements_of, upgrade

# A step that copies the recording's folder drops its process's locks. A reader that could write the shared
# memory would then take it for abandoned and empty it, and the owner would die of SIGBUS.
_BESIDE_AN_OWNER = "mode=ro&readonly_shm=1"
# An owner marks the file as WAL first, and makes the shared memory after. Such a reader fails in between.
_OWNER_NOT_READY = ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PROTOCOL")
_READY_SECONDS = 5
NO_HISTORY = "The run keeps no history, only the values that it still needs. Run it with history to see the others."
_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()


class NotARecording(RecordingError):
    """The file is not SQLite at all, so it may be an export."""


def damaged(path: Path | None, what: str) -> RecordingError:
    return RecordingError(f"{path} is damaged or cut short: {what}. Use another copy of it, or record again.")


def in_words(error: Exception, path: Path | None, *, is_on_disk: bool) -> RecordingError:
    """`path` is None for a recording with no file. `is_on_disk` is false while the file is still being made."""
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_NOTADB":
        if path and path.suffix == ".queuety":
            return damaged(path, "it does not begin as a recording does")
        return NotARecording(f"{path} is not a recording.")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")) or str(error).startswith("Could not decode"):
        return damaged(path, str(error))
    if path is None:
        return RecordingError(
            f"Cannot keep the run's history in the temporary folder: {error}. "
            "Free some space there, name another in SQLITE_TMPDIR, or record to a file."
        )
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        safe = "What was recorded is safe. Free some space, then go on with --resume."
        fix = safe if is_on_disk else "Free some space, or choose another path."
        return RecordingError(f"Cannot write {path}: the disk is full or failing ({error}). {fix}")
    if name.startswith(("SQLITE_BUSY", "SQLITE_CONSTRAINT")):
        return RecordingError(f"{path} is in use by another program. End that one first.")
    return RecordingError(
        f"Cannot use {path}: {getattr(error, 'strerror', error)}. Check its own and its folder's permissions."
    )


class Database:
    """One connection, safe to share between threads. It starts as a reader of `path`, or with no file.

    With no file, it is a private database that spills to a temporary file which has no name. So a long
    history takes little memory, and leaves nothing behind.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.writable = path is None
        self.keeps_history = True
        self.writes = 0
        self.rollbacks = 0
        # Its traceback leads to the recording, which could never be freed if this held on to it.
        self._last_error: weakref.ref[RecordingError] | None = None
        self._file = path.resolve() if path else None  # A step may change the working folder.
        self._mutex = threading.RLock()
        self._lock: Lock | None = None
        self._atomic = False
        self._version = 0
        self.forked = False  # This is a child process's copy, which must leave the file to its parent.
        self._connection: sqlite3.Connection | None = None
        self._is_beside_owner = False
        _databases.add(self)
        if path is None:
            self._connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            self._connection.executescript(
                f"PRAGMA page_size={PAGE_BYTES}; PRAGMA journal_mode=MEMORY; PRAGMA application_id={APPLICATION_ID}"
            )
            self._upgrade(self._connection)
        else:
            try:
                self._inspect(path)
            except BaseException:
                self._disconnect()
                raise

    def __del__(self) -> None:
        """A run has nothing to close, and Python 3.13 warns of a connection that is left open."""
        self._disconnect()

    @property
    def locked(self) -> bool:
        return self._lock is not None

    def query(self, sql: str, arguments: Sequence[object] = ()) -> list[Any]:
        with self._mutex:
            try:
                if self.forked:  # Making room in the cache would write to a temporary file that is the parent's.
                    self._connected().execute("PRAGMA cache_spill=OFF")
                return self._read(sql, arguments)
            except sqlite3.Error as error:
                raise self._explain(error) from None
            except UnicodeDecodeError:  # SQLite's message quotes the damaged bytes.
                raise self.damaged("its tables cannot be read") from None
            finally:
                # An idle reader would keep the owner from leaving WAL mode.
                if not self.writable and os.path.exists(f"{self._file}-wal"):
                    self._disconnect()

    def _read(self, sql: str, arguments: Sequence[object]) -> list[Any]:
        deadline = time.monotonic() + _READY_SECONDS
        while True:
            try:
                return self._connected().execute(sql, arguments).fetchall()
            except sqlite3.OperationalError as error:
                is_early = self._is_beside_owner and getattr(error, "sqlite_errorname", "").startswith(_OWNER_NOT_READY)
                if not is_early or time.monotonic() > deadline:
                    raise
                self._disconnect()
                time.sleep(0.005)

    def has_table(self, name: str) -> bool:
        """A file in an older format lacks some, until it is first written to."""
        return self._version == FORMAT_VERSION or bool(
            self.query("SELECT 1 FROM sqlite_master WHERE name = ?", (name,))
        )

    def write(self, sql: str, arguments: Sequence[object], *, commit: bool = True) -> int:
        """Insert a row and return its id. Without `commit`, it waits for the next write that commits."""
        if self.forked:
            raise RecordingError("A process that a step has forked cannot go on with the run. End it with os._exit().")
        with self._mutex:
            try:
                connection = self._connection or self._connected()
                if self._version < FORMAT_VERSION:
                    self._upgrade(connection)
                commit = commit and not self._atomic
                if not commit and not connection.in_transaction:
                    connection.execute("BEGIN IMMEDIATE")
                row = connection.execute(sql, arguments).lastrowid
                self.writes += 1
                if commit and connection.in_transaction:
                    connection.execute("COMMIT")
                return row or 0
            except sqlite3.Error as error:
                self.rollback()
                raise self._explain(error) from None

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Make the writes inside one commit."""
        with self._mutex:
            outer = self._atomic
            self._atomic = True
            try:
                yield
                if not outer:
                    self._connected().commit()
            except BaseException as error:
                self.rollback()
                if isinstance(error, sqlite3.Error):
                    raise self._explain(error) from None
                raise
            finally:
                self._atomic = outer

    def rollback(self) -> None:
        if self.forked:
            return
        with self._mutex, suppress(sqlite3.Error):
            self.rollbacks += 1
            self._connected().rollback()

    def move_to(self, path: Path, *, lock: bool = True) -> None:
        """Go on in a new file, which appears whole or not at all."""
        check_length(path)
        taken = RecordingExists(f"{path} already exists, and a recording never overwrites a file. Choose another path.")
        if os.path.lexists(path):
            raise taken
        journals = [Path(f"{path}-{suffix}") for suffix in ("wal", "shm", "journal")]
        for journal in journals:
            if path.suffix != ".queuety" and os.path.lexists(journal):
                raise RecordingExists(f"SQLite would take {journal} for a journal of {path}. Record to NAME.queuety.")
        self._lock = Lock(path) if lock else None
        draft = beside(path, "new")
        self.path = path
        try:
            draft.unlink(missing_ok=True)
            os.close(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            with closing(sqlite3.connect(draft)) as copy:
                copy.execute("PRAGMA journal_mode=MEMORY")
                self._connected().backup(copy)
            if os.path.lexists(path):
                raise taken
            # SQLite would apply a journal that a crashed, since deleted recording of this name left behind.
            for journal in journals:
                journal.unlink(missing_ok=True)
            draft.rename(path)
        except (OSError, sqlite3.Error) as error:
            with suppress(OSError):
                draft.unlink()
            self._unlock()
            raise taken if error is taken else self._explain(error) from None
        self._disconnect()
        self._file = path.resolve()
        self._enter_wal()

    def own(self, lock: Lock | None = None) -> None:
        """Become the one writer, with a lock already taken or a new one."""
        if self._file and not self._lock and not self.writable:
            self._lock = lock or Lock(self._file)
            self._enter_wal()

    def borrow(self) -> None:
        """Write under a lock that another process holds on our behalf."""
        self._enter_wal()

    def release(self) -> None:
        """Stop writing. The lock's holder also folds the journal in."""
        if self._file is None or not self.writable or self.forked:
            return
        with self._mutex:
            if self._connection and self._connection.in_transaction:
                self.rollback()
            self.writable = False
            if self._lock:
                try:
                    self._leave_wal()
                finally:
                    self._unlock()
            else:
                self._disconnect()

    def close(self) -> None:
        if not self.forked:
            self.release()
            if self._file:
                self._disconnect()

    def leave_to_parent(self) -> None:
        """Called in a child process. It may still read a value that its step asks for."""
        self.forked = True
        self._mutex = threading.RLock()
        if self._connection:
            import ctypes

            # Closing it could delete the parent's journal, and an ending Python closes whatever it can still reach.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._connection))

    def damaged(self, what: str) -> RecordingError:
        return self.remember(damaged(self.path, what))

    def missing(self, what: str) -> RecordingError:
        """The error for a part of a value that is not there, which is no damage in a run without history."""
        if self.keeps_history:
            return self.damaged(f"{what} is missing")
        return ValueGone(f"This value is gone. {NO_HISTORY}")

    def _inspect(self, path: Path) -> None:
        check_length(path)
        if not path.is_file():
            reason = "it is a folder" if path.is_dir() else "there is no such file"
            raise RecordingError(f"Cannot open {path}: {reason}. Check the path.")
        [(application, version, pages, page_size, mode)] = self.query(
            "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_count,"
            " pragma_page_size, pragma_journal_mode"
        )
        if pages == 0:
            raise NotARecording(f"{path} is empty, so it is not a recording.")
        if application != APPLICATION_ID:
            raise RecordingError(f"{path} is an SQLite file, but not a recording. Recordings end in .queuety.")
        if version > FORMAT_VERSION:
            raise RecordingError(
                f"{path} has the newer format {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade queuety-tui."
            )
        if mode == "wal":
            with suppress(RecordingError):  # It has a live owner, or its folder is read-only.
                self._lock = Lock(path, patience=0)
                self._leave_wal()
                self._unlock()
        elif path.stat().st_size < pages * page_size:
            raise self.damaged("its last page is incomplete")
        if version < 1:
            raise self.damaged("it has no format")
        self._version = version
        self._check_structure()

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        upgrade(connection)
        self._version = FORMAT_VERSION

    def _check_structure(self) -> None:
        """Checksums vouch for the rows that are found. This makes sure that none is silently missing.

        Values are left out: they are most of a large file, and a frame notices one that is gone.
        """
        found = {sql for (sql,) in self.query("SELECT CAST(sql AS BLOB) FROM sqlite_master")}
        if not statements_of(self._version) <= found:
            raise self.damaged("its tables are not those of a recording")
        for table in ("frames", "branches", "notes"):
            if self.query(f"PRAGMA integrity_check({table})") != [("ok",)]:
                raise self.damaged(f"its table of {table} is broken")

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            assert self._file
            # With no journal to read and no way to make one, SQLite needs telling that nothing will change.
            frozen = not os.access(self._file.parent, os.W_OK) and not os.path.exists(f"{self._file}-wal")
            # Beside a live owner we only read: a connection that may write tidies the journal away as it closes.
            self._is_beside_owner = not self.writable and not self._lock and Lock.is_held(self._file)
            mode = _BESIDE_AN_OWNER if self._is_beside_owner else "mode=rw"
            uri = f"{sqlite_uri(self._file)}?{'immutable=1' if frozen else mode}"
            self._connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        return self._connection

    def _disconnect(self) -> None:
        if self._connection and not self.forked:
            self._connection.close()
            self._connection = None

    def _enter_wal(self) -> None:
        with self._mutex:
            self._disconnect()
            self.writable = True
            try:
                self._connected().executescript(
                    f"PRAGMA synchronous=NORMAL; PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint={JOURNAL_PAGES};"
                    "SELECT 1 FROM branches LIMIT 1"
                )
            except sqlite3.Error as error:
                self.writable = False
                self._unlock()
                raise self._explain(error) from None

    def _leave_wal(self) -> None:
        """If this fails, say on a full disk, the journal stays and the next open tries again."""
        deadline = time.monotonic() + 1
        while True:
            try:
                if self._connected().execute("PRAGMA journal_mode=DELETE").fetchall() == [("delete",)]:
                    with suppress(OSError):  # A reader that came in the midst of that has left an empty one.
                        os.unlink(f"{self._file}-wal")
                return
            except sqlite3.Error as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    self._disconnect()
                    return
                time.sleep(0.005)  # SQLite does not wait for a reader here.

    def _unlock(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None

    def _explain(self, error: Exception) -> RecordingError:
        return self.remember(in_words(error, self.path, is_on_disk=self._file is not None))

    def remember(self, error: RecordingError) -> RecordingError:
        """Parallel branches that meet the same fault get the same error, so each is known for ours."""
        last = self._last_error() if self._last_error else None
        if last is not None and last.args == error.args:
            return last
        self._last_error = weakref.ref(error)
        return error

    def has_raised(self, error: BaseException) -> bool:
        """Whether this is our own failure, and not one in a step's own files."""
        return self._last_error is not None and self._last_error() is error


def sqlite_uri(file: Path) -> str:
    """SQLite refuses a host in a URI, so the server of a Windows UNC path goes into the URI's path."""
    uri = file.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def _leave_all_to_parent() -> None:
    for database in _databases:
        database.leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_all_to_parent)
