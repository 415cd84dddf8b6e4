"""The user's own folder: kept runs, breakpoints and the theme."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from queuety import QueuetyError


def state_folder() -> Path:
    return platformdirs.user_state_path("queuety")


def runs_folder() -> Path:
    return state_folder() / "runs"


def folder_for(file: Path) -> Path:
    """Where one workflow file's runs and breakpoints are kept."""
    digest = hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:8]
    return runs_folder() / f"{file.stem[:40]}-{digest}"


def make(folder: Path) -> Path:
    """Create a folder under the state folder, which only its owner can enter."""
    try:
        state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise QueuetyError(f"Cannot create {folder}: {error.strerror}. Use --record PATH or --no-record.") from None
    return folder


def digest_key() -> bytes:
    """A secret for digests of the user's code, so that a short constant cannot be guessed from a recording."""
    try:
        return (state_folder() / "key").read_bytes()[:32]
    except OSError:
        return b""


def make_digest_key() -> None:
    with suppress(OSError, QueuetyError), (make(state_folder()) / "key").open("xb") as file:
        file.write(os.urandom(32))
