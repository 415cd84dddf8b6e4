"""Pairing the equal keys of two sequences, in order wherever that can be done. The time is near linear."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import compress, count, islice, pairwise, repeat
from operator import ne
from typing import Any

UNMATCHED = -1
_MYERS_BUDGET_PER_KEY = 4  # The search for the fewest edits gives up after this many steps a key, to stay near linear.
_MYERS_BUDGET = 40_000  # It may take this many steps besides, which are shared among the gaps of one match.
_MYERS_BUDGET_AT_LEAST = 400
_RUN = 12  # So many keys in a row seldom come twice, even where each of them often does.

Keys = Sequence[Hashable]
Pairs = list[tuple[int, int]]
Search = Callable[[Keys, Keys, int], Pairs]


def match(old: Keys, new: Keys) -> list[int]:
    """For each new key, the position of the old key that it is, or `UNMATCHED`. A key that moved is found too."""
    start, end = common_ends(old, new, ne)
    inner = _match_middle(old[start : len(old) - end], new[start : len(new) - end])
    return [*range(start), *_shifted(inner, start), *range(len(old) - end, len(old))]


def match_unique(old: Keys, new: Keys) -> list[int] | None:
    """For each new key, the position of the equal old one. None means that one side has a key twice."""
    places = dict(zip(old, count()))
    if len(places) < len(old):
        return None
    sources = list(map(places.pop, new, repeat(UNMATCHED)))  # A key that comes again finds no place.
    return None if UNMATCHED in sources and len(set(new)) < len(new) else sources


def common_ends(old: Sequence[Any], new: Sequence[Any], differ: Callable[[Any, Any], Any]) -> tuple[int, int]:
    """How many items the two share at the start, and how many more at the end."""
    shortest = min(len(old), len(new))
    start = next(compress(count(), map(differ, old, new)), shortest)
    end = next(compress(count(), map(differ, reversed(old), reversed(new))), shortest)
    return start, min(end, shortest - start)


def runs(keys: Keys) -> list[int]:
    """A hash of the short run of keys that starts at each position, but for the last few."""
    return list(map(hash, zip(*(islice(keys, start, None) for start in range(_RUN)), strict=False)))


def has_moves(sources: Sequence[int]) -> bool:
    matched = [source for source in sources if source != UNMATCHED]
    return matched != sorted(matched)


def in_order(sources: Sequence[int]) -> list[int]:
    """The most new positions whose sources are in their old order. The other matched ones have moved."""
    matched = [position for position, source in enumerate(sources) if source != UNMATCHED]
    if not has_moves(sources):
        return matched
    lowest_ends: list[int] = []  # Of the rising runs of each length.
    lengths = []
    for position in matched:
        source = sources[position]
        if not lowest_ends or source > lowest_ends[-1]:
            lengths.append(len(lowest_ends))
            lowest_ends.append(source)
        else:
            lengths.append(bisect_left(lowest_ends, source))
            lowest_ends[lengths[-1]] = source
    longest = []
    wanted = len(lowest_ends) - 1
    for position, length in zip(reversed(matched), reversed(lengths), strict=True):
        if length == wanted:
            longest.append(position)
            wanted -= 1
    return longest[::-1]


def moved(sources: Sequence[int]) -> list[int]:
    """The matched new positions that `in_order` leaves out."""
    if not has_moves(sources):
        return []
    others = list(sources)
    for position in in_order(sources):
        others[position] = UNMATCHED
    return [position for position, source in enumerate(others) if source != UNMATCHED]


def gaps(sources: Sequence[int], old_count: int) -> Iterator[tuple[range, range]]:
    """The old and the new positions that lie between two neighbouring matches, where both sides have some."""
    last_old = last_new = -1
    for position in [*in_order(sources), len(sources)]:
        source = sources[position] if position < len(sources) else old_count
        if position > last_new + 1 and source > last_old + 1:
            yield range(last_old + 1, source), range(last_new + 1, position)
        last_old = source
        last_new = position


def unmatched_old(sources: Iterable[int], old_count: int) -> list[int]:
    is_left = bytearray(b"\1" * (old_count + 1))  # The last place takes every `UNMATCHED`.
    for source in sources:
        is_left[source] = 0
    return list(compress(range(old_count), is_left))


def unmatched_new(sources: Sequence[int]) -> list[int]:
    return [position for position, source in enumerate(sources) if source == UNMATCHED]


def count_paired(sources: Sequence[int]) -> int:
    return len(sources) - sources.count(UNMATCHED)


def are_distinct(keys: Keys) -> bool:
    """Whether nearly all of the keys differ."""
    return len(set(keys)) >= 0.9 * len(keys)


def _shifted(sources: list[int], by: int) -> list[int]:
    return [source if source == UNMATCHED else source + by for source in sources] if by else sources


def _match_middle(old: Keys, new: Keys) -> list[int]:
    """Match what lies between the common ends. The simple cases come first, since they are also the usual ones."""
    if len(new) < len(old) and (sources := _embed(new, old)) is not None:  # A filter, which needs no hashing.
        return sources
    if (sources := match_unique(old, new)) is not None:
        return sources
    if (sources := _without_moves(old, new)) is not None:
        return sources
    sources = _match_singles(old, new)
    _fill_gaps(sources, old, new, _match_repeated, _MYERS_BUDGET)
    _match_leftovers(sources, old, new)
    return sources


def _match_leftovers(sources: list[int], old: Keys, new: Keys) -> None:
    """Add the matches of the keys that have moved, each with the first equal key that is left."""
    news = unmatched_new(sources)
    if not news:
        return
    wanted = {new[position] for position in news}
    waiting: dict[Hashable, list[int]] = {}
    for position in reversed(unmatched_old(sources, len(old))):
        if old[position] in wanted:
            waiting.setdefault(old[position], []).append(position)
    for position in news:
        if places := waiting.get(new[position]):
            sources[position] = places.pop()


def _fill_gaps(sources: list[int], old: Keys, new: Keys, find: Search, budget: int) -> None:
    """Add the matches that `find` makes among the keys that are left between each two neighbouring matches."""
    taken = set(sources)
    found = list(gaps(sources, len(old)))
    for old_gap, new_gap in found:
        olds = [position for position in old_gap if position not in taken]
        news = [position for position in new_gap if sources[position] == UNMATCHED]
        if olds and news:
            share = max(budget // len(found), _MYERS_BUDGET_AT_LEAST)
            for i, j in find([old[i] for i in olds], [new[j] for j in news], share):
                sources[news[j]] = olds[i]


def _match_repeated(old: Keys, new: Keys, budget: int) -> Pairs:
    """Where there are too many edits to find the fewest, runs that each side has once cut the work into pieces."""
    pairs = _fewest_edits(old, new, budget)
    if pairs or min(len(old), len(new)) < _RUN:
        return pairs
    anchors = _match_singles(runs(old), runs(new))
    sources = [UNMATCHED] * len(new)
    for position in in_order(anchors):
        if old[anchors[position]] == new[position]:
            sources[position] = anchors[position]
    if max(sources) != UNMATCHED:
        _fill_gaps(sources, old, new, _fewest_edits, budget)
    return [(source, position) for position, source in enumerate(sources) if source != UNMATCHED]


def _without_moves(old: Keys, new: Keys) -> list[int] | None:
    """The matches where, of the keys that both have, some were only dropped or only inserted."""
    olds = list(compress(count(), map(set(new).__contains__, old)))
    news = list(compress(count(), map(set(old).__contains__, new)))
    before = [old[position] for position in olds]
    after = [new[position] for position in news]
    were_dropped = len(before) >= len(after)
    found = _embed(after, before) if were_dropped else _embed(before, after)
    if found is None:
        return None
    sources = [UNMATCHED] * len(new)
    for shorter, longer in enumerate(found):
        if were_dropped:
            sources[news[shorter]] = olds[longer]
        else:
            sources[news[longer]] = olds[shorter]
    return sources


def _embed(shorter: Keys, longer: Keys) -> list[int] | None:
    """Where each key of the shorter list stands in the longer one, if they are all there in that order."""
    found = []
    position = -1
    try:
        for key in shorter:
            position = longer.index(key, position + 1)
            found.append(position)
    except ValueError:
        return None
    return found


def _match_singles(old: Keys, new: Keys) -> list[int]:
    """The matches of the keys that each side has once."""
    in_old = Counter(old)
    in_new = Counter(new)
    places = {key: position for position, key in enumerate(old) if in_old[key] == 1 and in_new[key] == 1}
    return list(map(places.get, new, repeat(UNMATCHED)))


def _fewest_edits(old: Keys, new: Keys, budget: int) -> Pairs:
    """The matches that leave the fewest insertions and removals, by Myers' method. It gives up on too many."""
    steps = 0
    passed = 0
    rounds: list[dict[int, int]] = [{1: 0}]  # How far into `old` each diagonal gets, with each number of edits.
    while steps < budget + _MYERS_BUDGET_PER_KEY * passed:
        edits = len(rounds) - 1
        reached = {}
        for diagonal in range(-edits, edits + 1, 2):
            i = start = _edit_onto(diagonal, rounds[-1])[1]
            while i < len(old) and i - diagonal < len(new) and old[i] == new[i - diagonal]:
                i += 1
            steps += 1 + i - start
            reached[diagonal] = i
            if i == len(old) and i - diagonal == len(new):
                return _trace_back([*rounds, reached], diagonal)
        rounds.append(reached)
        passed = min(2 * max(reached.values()), len(old) + len(new))
    return []


def _edit_onto(diagonal: int, reached: dict[int, int]) -> tuple[int, int]:
    """The diagonal from which one edit gets furthest on this one, and how far that is."""
    by_insertion = reached.get(diagonal + 1, -1)
    by_removal = reached.get(diagonal - 1, -2) + 1
    return (diagonal + 1, by_insertion) if by_insertion >= by_removal else (diagonal - 1, by_removal)


def _trace_back(rounds: list[dict[int, int]], diagonal: int) -> Pairs:
    pairs: Pairs = []
    for reached, earlier in pairwise(reversed(rounds)):
        came_from, start = _edit_onto(diagonal, earlier)
        pairs += [(i, i - diagonal) for i in range(start, reached[diagonal])]
        diagonal = came_from
    return pairs
