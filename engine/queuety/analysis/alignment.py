"""Which frame of one run is which frame of another. They are lined up by their steps' names, and no value is read."""

from __future__ import annotations

from collections.abc import Container, Generator, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from queuety.recording import Timeline
from queuety.records import FrameRecord

_LOOP_CHECK = "loop check"
_SLICE = 200  # Frames between two reports of progress.
_EDITS_SEARCHED = 20  # How many new statements an old one is compared with.
_LEAST_LIKENESS = 0.6

_Names = Sequence[Hashable]
_Places = Sequence[int]


class Pair(NamedTuple):
    """One step, and its frame's number on each side: None where that side did not run it."""

    name: str
    left: int | None
    right: int | None


def line_up(ours: Timeline, theirs: Timeline, *, is_script: bool) -> Generator[float, None, list[Pair]]:
    """Return every frame of both sides, lined up. Meanwhile it yields the fraction that is done."""
    total = len(ours) + len(theirs)
    left: list[tuple[str, str]] = []
    right: list[tuple[str, str]] = []
    for labels, side in ((left, ours), (right, theirs)):
        for record in side.records():
            labels.append(_label(record))
            if record.number % _SLICE == 0:
                yield (len(left) + len(right)) / total
    matched = []
    pairs = []
    for match in matches(left, right, {label for label in left if label[1] == _LOOP_CHECK}):
        matched.append(match)
        yield 1.0
    if is_script:
        matched += _edited_statements(left, right, matched)
    for i, j in align(left, right, matched):
        if i is not None:
            name, _ = left[i]
        else:
            assert j is not None
            name, _ = right[j]
        pairs.append(Pair(name, i, j))
        yield 1.0
    return pairs


def _label(record: FrameRecord) -> tuple[str, str]:
    """What frames are lined up by. The name is not enough, since a step may be named "edit" or "payload" too."""
    if not record.is_step:
        return record.name, record.kind
    return record.name, "step" if record.details.passes is None else _LOOP_CHECK


def _edited_statements(
    left: Sequence[tuple[str, str]], right: Sequence[tuple[str, str]], matched: Iterable[tuple[int, int]]
) -> list[tuple[int, int]]:
    """Between the statements that are the same, pair each edited one with its old self, keeping their order."""
    pairs = []
    ends = [(-1, -1), *sorted(matched), (len(left), len(right))]
    for (i, j), (next_i, next_j) in pairwise(ends):
        for old in range(i + 1, next_i):
            candidates = range(j + 1, min(next_j, j + 1 + _EDITS_SEARCHED))
            likeness, new = max(((_likeness(left[old], right[each]), -each) for each in candidates), default=(0, 0))
            if likeness >= _LEAST_LIKENESS:
                j = -new
                pairs.append((old, j))
    return pairs


def _likeness(old: tuple[str, str], new: tuple[str, str]) -> float:
    """How alike two statements' labels are. Assigning to the same target is enough to be taken for an edit."""
    (old_text, old_kind), (new_text, new_kind) = old, new
    if old_kind != "step" or new_kind != "step":
        return 0
    target, equals, _ = old_text.partition(" = ")
    bonus = _LEAST_LIKENESS if equals and new_text.startswith(target + equals) else 0
    return bonus + SequenceMatcher(None, old_text, new_text).ratio()


def align(left: _Names, right: _Names, matched: Iterable[tuple[int, int]]) -> Iterator[tuple[int | None, int | None]]:
    """Every index of both sides, in order: paired where they are matched, else with None."""
    i = j = 0
    for match in [*sorted(matched), None]:
        stop_i, stop_j = match or (len(left), len(right))
        yield from ((index, None) for index in range(i, stop_i))
        yield from ((None, index) for index in range(j, stop_j))
        if match:
            yield match
        i = stop_i + 1
        j = stop_j + 1


def matches(left: _Names, right: _Names, checks: Container[Hashable]) -> Iterator[tuple[int, int]]:
    """The indexes that belong together, as they are found. `checks` end loops' passes."""
    stretches: list[tuple[_Places, _Places]] = [(range(len(left)), range(len(right)))]
    while stretches:
        ours, theirs = stretches.pop()
        shared = {left[i] for i in ours} & {right[j] for j in theirs}
        if not shared:
            continue
        ours = [i for i in ours if left[i] in shared]
        theirs = [j for j in theirs if right[j] in shared]
        same = 0
        for i, j in zip(ours, theirs, strict=False):
            if left[i] != right[j]:
                break
            yield i, j
            same += 1
        if same:
            stretches.append((ours[same:], theirs[same:]))
            continue
        cuts = _best_cuts([left[i] for i in ours], [right[j] for j in theirs], checks)
        yield from ((ours[i], theirs[j]) for i, j in cuts[1:-1])
        stretches += [(ours[i + 1 : next_i], theirs[j + 1 : next_j]) for (i, j), (next_i, next_j) in pairwise(cuts)]


def _best_cuts(left: _Names, right: _Names, checks: Container[Hashable]) -> list[tuple[int, int]]:
    """Both ends, and between them the occurrences of one name.

    That is the outermost loop's check (the rarest, then the latest), or else what leaves room for the most matches.
    """
    ours = _indexes(left)
    theirs = _indexes(right)

    def cuts(name: Hashable) -> list[tuple[int, int]]:
        return [(-1, -1), *zip(ours[name], theirs[name], strict=False), (len(left), len(right))]

    def merit(name: Hashable) -> tuple[int, int]:
        room = [min(next_i - i, next_j - j) for (i, j), (next_i, next_j) in pairwise(cuts(name))]
        return sum(room), -max(room)  # Of equals, the most even cut leaves the least work.

    if loops := [name for name in ours if name in checks]:
        return cuts(min(loops, key=lambda name: (len(ours[name]) + len(theirs[name]), -ours[name][-1])))
    return cuts(max(ours, key=merit))


def _indexes(names: _Names) -> dict[Hashable, list[int]]:
    indexes: dict[Hashable, list[int]] = {}
    for index, name in enumerate(names):
        indexes.setdefault(name, []).append(index)
    return indexes
