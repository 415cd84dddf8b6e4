"""What `queuety diff` and the comparison screen share: naming a run, and putting a difference into words."""

import os
from itertools import takewhile
from operator import eq
from typing import Any

from queuety import QueuetyError, words
from queuety.analysis import Pair
from queuety.recording import Recording, Timeline
from queuety.values import Difference, format_path, preview
from queuety_tui.launch.options import is_workflow_file


def split_branch(argument: str) -> tuple[str, str]:
    """`FILE@BRANCH` as its two parts. The branch is empty if none is named."""
    file, _, branch = argument.rpartition("@")
    if os.path.exists(argument) or not os.path.isfile(file):
        file, branch = argument, ""
    if is_workflow_file(file):
        raise QueuetyError(f"{file} is a workflow file, and diff never runs code. Record it: queuety run --record.")
    return file, branch


def named_branch(recording: Recording, file: str, branch: str) -> Timeline:
    known = {str(each.id): each.id for each in recording.branches()}
    chosen = {"": recording.newest_branch(), "main": 0, **known}.get(branch)
    if chosen is None:
        raise QueuetyError(f"{file} has no branch {branch!r}. It has {words.listing(['main', *list(known)[1:]])}.")
    return Timeline(recording, chosen)


def frame_numbers(pair: Pair) -> str:
    if pair.left is None:
        return f"only in B, #{pair.right}"
    return f"only in A, #{pair.left}" if pair.right is None else f"A #{pair.left}, B #{pair.right}"


def describe(difference: Difference, most: int = 60) -> tuple[str, str, str]:
    """A mark, the path, and the values, each cut to `most` characters. None of it is printable yet."""
    path, kind, old, new = difference
    if kind != "changed":
        return "+" if kind == "added" else "-", format_path(path), _brief(new if kind == "added" else old, 0, most)
    # Two long strings lose their common start, so that the place where they part is in view.
    shared = sum(takewhile(bool, map(eq, old, new))) if isinstance(old, str) and isinstance(new, str) else 0
    start = shared - most // 4 if shared > most // 2 else 0
    return "~", format_path(path), f"{_brief(old, start, most)} → {_brief(new, start, most)}"


def _brief(view: Any, start: int, most: int) -> str:
    return preview(f"…{view[start:]}" if start else view, most)
