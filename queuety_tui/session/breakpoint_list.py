"""The user's breakpoints. They are remembered in the user's own folder, one a line, so damage costs only that line."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

from queuety import QueuetyError, words
from queuety_tui.common import folders
from queuety_tui.common.phrases import Action, Phrase
from queuety_tui.launch.breakpoints import Breakpoint, When
from queuety_tui.session.notices import Notices


class BreakpointList:
    """With a workflow `file`, the list is remembered from one debugger to the next."""

    def __init__(self, file: Path | None, notices: Notices) -> None:
        self.points: Sequence[Breakpoint] = ()
        self._file = file
        if file is None:
            return
        self.points, whole = _load(file)
        unseen = [str(point) for point in self.points if point.enabled and point.when != "step"]
        if not whole:
            said = Phrase("Some remembered breakpoints could not be read. {} lists the others.", Action.BREAKPOINTS)
            notices.say(said, "warning")
        elif unseen:
            listed = words.listing(unseen, 2)
            notices.say(Phrase("Remembered: break {}. {} lists them.", listed, Action.BREAKPOINTS))

    def set(self, point: Breakpoint, *, wanted: bool = True) -> None:
        """Add, replace or remove one, and remember that."""
        self.points = _replaced(self.points, point, wanted=wanted)
        if self._file:
            _store(self._file, point, wanted=wanted)

    def use(self, points: Sequence[Breakpoint]) -> None:
        """Use these from now on, without remembering them."""
        self.points = points


def _load(file: Path) -> tuple[list[Breakpoint], bool]:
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


def _store(file: Path, point: Breakpoint, *, wanted: bool) -> None:
    """Add, replace or remove one. The rest are read afresh, since another debugger may have changed them."""
    path = _path(file)
    draft = path.with_suffix(f".{os.getpid()}")
    points = _replaced(_load(file)[0], point, wanted=wanted)
    try:
        folders.make(path.parent)
        draft.write_text("".join(f"{json.dumps(each)}\n" for each in points), encoding="ascii")
        draft.replace(path)
    except (OSError, QueuetyError):
        with suppress(OSError):
            draft.unlink()
        raise QueuetyError(f"That holds for this session only, since {path} cannot be written.") from None


def _replaced(points: Sequence[Breakpoint], point: Breakpoint, *, wanted: bool) -> list[Breakpoint]:
    """The list with this breakpoint in its place or at the end, or without it."""
    by_identity = {(each.when, each.target): each for each in points}
    if wanted:
        by_identity[point.when, point.target] = point
    else:
        by_identity.pop((point.when, point.target), None)
    return list(by_identity.values())


def _path(file: Path) -> Path:
    return folders.folder_for(file) / "breakpoints.jsonl"
