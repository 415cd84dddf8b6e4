"""The user's own folder: saved runs, breakpoints and the theme."""

import hashlib
import os
from pathlib import Path

from queuety import QueuetyError
from queuety.recording import state_folder


def runs_folder() -> Path:
    return state_folder() / "runs"


def folder_for(file: Path) -> Path:
    """Where one workflow file's runs and breakpoints are kept."""
    digest = hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:8]
    return runs_folder() / f"{file.stem[:40]}-{digest}"


def check_readable(folder: Path) -> None:
    """Raises `QueuetyError` if the folder may hold saved runs that cannot be listed."""
    try:
        os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        raise QueuetyError(f"Cannot read {folder}: {error.strerror}. Check its permissions.") from None


def make(folder: Path) -> Path:
    """Create a folder under the state folder, which only its owner can enter."""
    try:
        state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise QueuetyError(f"Cannot create {folder}: {error.strerror}. Use --record PATH or --no-record.") from None
    return folder
