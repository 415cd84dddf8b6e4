"""Ownership of a recording: a lock that dies with its process.

It is the system's lock (`flock` on Unix) on a hidden file beside the recording.
The record locks that SQLite uses would not do: a process loses those when any of its code closes the file,
as a step that backs up the folder would.
"""

import os
import sys
import time
import weakref
from contextlib import suppress
from pathlib import Path

from queuety.errors import RecordingError

# SQLite takes a path of 512 bytes and most systems a name of 255, and both must have room for a journal's suffix.
_PATH_BYTES = 499
_NAME_BYTES = 242

_held: "weakref.WeakSet[Lock]" = weakref.WeakSet()


def beside(recording: Path, purpose: str) -> Path:
    """The name of one of our own temporary files, which no file of the user's is likely to have."""
    real = recording.resolve()
    return real.with_name(f".{real.name}-{purpose}")


def check_length(recording: Path) -> None:
    """Refuse a path that is too long for SQLite or for the system, once the files beside it are counted in."""
    real = os.fsencode(os.path.realpath(recording))
    for what, size, limit in (
        ("full path", len(real), _PATH_BYTES),
        ("name", len(os.path.basename(real)), _NAME_BYTES),
    ):
        if size > limit:
            raise RecordingError(
                f"Cannot use {recording}: its {what} is {size:,} bytes long, and a recording's may be at most {limit}. "
                "Choose a shorter one."
            )


class Lock:
    def __init__(self, recording: Path, patience: float = 0.3) -> None:
        """Take the lock, or raise. A reader holds it for a moment, to see whether there is an owner."""
        check_length(recording)
        self._path = beside(recording, "lock")
        deadline = time.monotonic() + patience
        try:
            while not self._take():
                if time.monotonic() >= deadline:
                    raise RecordingError(f"{recording} is in use by another run or debugger. End that one first.")
                time.sleep(0.005)
        except OSError as error:
            raise RecordingError(
                f"Cannot write {recording}: {error.strerror}. Use a folder that exists and that you can write to."
            ) from None
        _held.add(self)

    @classmethod
    def is_held(cls, recording: Path) -> bool:
        """Whether a live process owns the recording."""
        if not os.access(beside(recording, "lock"), os.W_OK):
            return False
        try:
            cls(recording, patience=0).release()
        except RecordingError:
            return True
        return False

    def _take(self) -> bool:
        self._file = open(self._path, "ab", 0, opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
        with suppress(FileNotFoundError):
            # The last owner may have deleted the file since it was opened here.
            if _try_to_lock(self._file.fileno()) and os.path.samestat(os.fstat(self._file.fileno()), self._path.stat()):
                return True
        self._file.close()
        return False

    def release(self) -> None:
        if not self._file.closed:
            if sys.platform == "win32":  # There, a file cannot be deleted while anyone has it open.
                self._file.close()
            with suppress(OSError):
                self._path.unlink()
            self._file.close()


def _try_to_lock(descriptor: int) -> bool:
    """Take the system's lock on an open file, unless someone holds it."""
    try:
        import fcntl
    except ImportError:  # This is Windows. Elsewhere, importing filelock would cost as much as 200 steps.
        from filelock import lock_descriptor

        return lock_descriptor(descriptor, blocking=False)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _leave_to_parent() -> None:
    """A step's forked workers would otherwise hold the lock after its owner had died."""
    for lock in _held:
        lock._file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
