"""Lining up two runs' steps by name, so that an extra step or pass shifts nothing after it.

A text diff is quadratic on a loop's few names, and may pair pass 1 with pass 2. Here the common start
is matched, and then one name, its first occurrence with its first and so on. That cuts the rest
into short stretches, which are treated alike.
"""

from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise

_Names = Sequence[Hashable]
_Places = Sequence[int]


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
