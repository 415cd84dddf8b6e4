"""The runs that the debugger saves in the user's state folder: a folder for each workflow file."""

from __future__ import annotations

import os
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from queuety import QueuetyError
from queuety.recording import Lock, Recording, Timeline
from queuety_tui.common import folders

_WORKFLOW = "workflow-file"  # Holds the path of the file whose runs are beside it.
_PARTS = ("", "-wal", "-shm", "-journal")


class _Contents(NamedTuple):
    summary: str
    workflow: str | None = None
    has_steps: bool = False


@dataclass(frozen=True)
class SavedRun:
    path: Path
    file: Path  # The workflow file, which may be gone.
    modified: float
    size: int

    @property
    def summary(self) -> str:
        """Where its newest branch stands: `orders: failed at #7 price`. It is users' text."""
        return self._contents.summary

    @property
    def workflow(self) -> str | None:
        """The workflow's name, or None if the recording cannot be read."""
        return self._contents.workflow

    @property
    def has_steps(self) -> bool:
        """Whether it can be read, and holds more than a payload."""
        return self._contents.has_steps

    @property
    def in_use(self) -> bool:
        return Lock.is_held(self.path)

    @cached_property
    def _contents(self) -> _Contents:
        try:
            recording = Recording(self.path)
            with closing(recording):
                return _read(recording)
        except (QueuetyError, OSError):
            return _Contents(f"{self.file.stem}: cannot be read")


def new_path(file: Path) -> Path:
    """Where to record a new run of this workflow file."""
    folder = folders.make(folders.folder_for(file))
    with suppress(OSError):  # Taking the lock reports a folder that cannot be written.
        (folder / _WORKFLOW).write_bytes(os.fsencode(file.resolve()))
    stamp = time.strftime("%Y%m%d-%H%M%S")
    paths = (folder / f"{stamp}{f'-{number}' if number > 1 else ''}.queuety" for number in count(1))
    return next(path for path in paths if not os.path.exists(path) and not Lock.is_held(path))


def recent(limit: int | None = None, file: Path | None = None) -> list[SavedRun]:
    """The saved runs, of one workflow file or of all, newest first. None is opened until it is asked about."""
    runs = []
    for folder in [folders.folder_for(file)] if file else _entries(folders.runs_folder()):
        workflow = _workflow_file(folder)
        for path in _entries(folder):
            if path.suffix == ".queuety" and (parts := _stats(path)):
                modified = max(part.st_mtime for part in parts)
                runs.append(SavedRun(path, workflow, modified, sum(part.st_size for part in parts)))
    return sorted(runs, key=lambda run: (run.modified, run.path.stem), reverse=True)[:limit]


def delete(path: Path) -> None:
    """Delete a recording and its journal. Raises `QueuetyError` if it is in use."""
    lock = Lock(path)
    try:
        for suffix in _PARTS:
            Path(f"{path}{suffix}").unlink(missing_ok=True)
    except OSError as error:
        raise QueuetyError(f"Cannot delete {path}: {error.strerror}. Check its folder's permissions.") from None
    finally:
        lock.release()


def when(modified: float) -> str:
    """Spell a time as `today 14:05`, `yesterday 09:30` or `2026-03-01 17:42`."""
    moment = datetime.fromtimestamp(modified)
    day = {0: "today", 1: "yesterday"}.get((datetime.now().date() - moment.date()).days, moment.date().isoformat())
    return f"{day} {moment:%H:%M}"


def _entries(folder: Path) -> list[Path]:
    """A folder that cannot be read has none. `folders.check_readable` is for those who must know."""
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _workflow_file(folder: Path) -> Path:
    try:
        return Path(os.fsdecode((folder / _WORKFLOW).read_bytes()))
    except OSError:
        return Path(f"{folder.name.rpartition('-')[0]}.py")


def _stats(path: Path) -> list[os.stat_result]:
    """Stat a recording and its journal, either of which another process may be deleting."""
    found = []
    for part in (path, Path(f"{path}-wal")):
        with suppress(OSError):
            found.append(part.stat())
    return found


def _read(recording: Recording) -> _Contents:
    branches = recording.branches()
    timeline = Timeline(recording, branches[-1].id)
    last = timeline[-1]
    status = timeline.status()
    standing = f"{status} {'at' if status == 'failed' else 'after'} #{last.number} {last.name}"
    if status == "paused" and last.number == 0:
        standing = "not begun"
    forks = f", {len(branches):,} branches" if len(branches) > 1 else ""
    name = recording.spec(last.spec).name
    return _Contents(f"{name}: {standing}{forks}", name, len(branches) > 1 or last.number > 0)
