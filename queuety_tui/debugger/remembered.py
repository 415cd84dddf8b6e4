"""A workflow file's breakpoints, in the user's own folder. One a line, so that damage costs only that line."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import get_args

from queuety import QueuetyError
from queuety_tui import folders
from queuety_tui.breakpoints import Breakpoint, When


def load(file: Path) -> tuple[list[Breakpoint], bool]:
    """The breakpoints, and whether all could be read."""
    try:
        lines = _path(file).read_bytes().splitlines()
    except OSError as error:
        return [], isinstance(error, FileNotFoundError | NotADirectoryError)
    points = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case [str(when), str(target), bool(enabled)] if when in get_args(When):
                    points.append(Breakpoint._make((when, target, enabled)))
    return points, len(points) == len(lines)


def store(file: Path, point: Breakpoint, *, wanted: bool) -> None:
    """Add, replace or remove one. The rest are read afresh, since another debugger may have changed them."""
    path = _path(file)
    draft = path.with_suffix(f".{os.getpid()}")
    points = replaced(load(file)[0], point, wanted=wanted)
    try:
        folders.make(path.parent)
        draft.write_text("".join(f"{json.dumps(each)}\n" for each in points), encoding="ascii")
        draft.replace(path)
    except (OSError, QueuetyError):
        with suppress(OSError):
            draft.unlink()
        raise QueuetyError(f"That holds for this session only, since {path} cannot be written.") from None


def replaced(points: list[Breakpoint], point: Breakpoint, *, wanted: bool) -> list[Breakpoint]:
    """The list with this breakpoint in its place or at the end, or without it."""
    by_identity = {each[:2]: each for each in [*points, point]}
    return [each for each in by_identity.values() if wanted or each is not point]


def _path(file: Path) -> Path:
    return folders.folder_for(file) / "breakpoints.jsonl"
