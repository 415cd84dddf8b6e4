"""What went wrong with a recording's file, in words that name the cause and the fix."""

from pathlib import Path

from queuety.errors import RecordingError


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
