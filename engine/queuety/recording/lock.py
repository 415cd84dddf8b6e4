"""Ownership of a recording: a lock that dies with its process.

It is an exclusive transaction on an empty SQLite file beside the recording. That works on every
system, excludes a second owner in the same process, and is not inherited by a step's forked workers.
"""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from queuety.errors import RecordingError


class Lock:
    def __init__(self, recording: Path, patience: float = 0.3) -> None:
        """Take the lock, or raise. A reader holds it for a moment when it folds a journal in."""
        self._path = Path(f"{recording.resolve()}-lock")
        try:
            while not self._take(patience):
                pass
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                raise RecordingError(f"{recording} is in use by another run or debugger. End that one first.") from None
            reason = getattr(error, "strerror", error)
            raise RecordingError(
                f"Cannot write {recording}: {reason}. Use a folder that exists and that you can write to."
            ) from None

    @classmethod
    def is_held(cls, recording: Path) -> bool:
        """Whether a live process owns the recording."""
        if not os.access(f"{recording.resolve()}-lock", os.W_OK):
            return False
        try:
            cls(recording, patience=0).release()
        except RecordingError:
            return True
        return False

    def _take(self, patience: float) -> bool:
        # An existing file is not opened here: closing it would drop this process's own lock on it.
        with suppress(FileExistsError):
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        identity = self._identity()
        self._connection = sqlite3.connect(self._path, timeout=patience, isolation_level=None, check_same_thread=False)
        try:
            self._connection.execute("PRAGMA journal_mode=OFF")
            self._connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error:
            self._connection.close()
            raise
        if identity is not None and identity == self._identity():
            return True
        self._connection.close()  # The last owner deleted the file while we waited for it.
        return False

    def _identity(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except FileNotFoundError:
            return None

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self._connection.close()
