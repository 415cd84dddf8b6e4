"""Which branch made each of a fork's frames. A fork stores only its own, and shares the rest with its ancestors."""

from bisect import bisect_left
from collections.abc import Callable
from operator import attrgetter

from queuety.caching import Cache
from queuety.records import Branch

Stretch = tuple[int, int, int]  # A branch, and the start and the stop of some frames that it made.

_LINEAGES_KEPT = 16
_FORKED_AT = attrgetter("at")


class Lineages:
    """Remembers the ancestors of the last few branches, since forks of forks can form a long chain."""

    def __init__(self) -> None:
        self._known: Cache[int, list[Branch]] = Cache(_LINEAGES_KEPT)

    def stretches(self, branch: int, start: int, stop: int, read_branch: Callable[[int], Branch]) -> list[Stretch]:
        """A branch's frames from `start` up to `stop`, in order, grouped by the branch that made them."""
        lineage = self._lineage(branch, read_branch)
        stretches = []
        for index in reversed(range(bisect_left(lineage, stop - 1, key=_FORKED_AT))):
            if stop <= start:
                break
            maker = lineage[index]
            stretches.append((maker.id, max(start, maker.at + 1), stop))
            stop = maker.at + 1
        return stretches[::-1]

    def _lineage(self, branch: int, read_branch: Callable[[int], Branch]) -> list[Branch]:
        """The branches whose frames this one shares, in the order of those frames, and then the branch itself."""
        if lineage := self._known.get(branch):
            return lineage
        forks = [read_branch(branch)]
        inherited = None
        while (parent := forks[-1].parent) is not None and not (inherited := self._known.get(parent)):
            forks.append(read_branch(parent))
        lineage = list(inherited or ())
        for fork in reversed(forks):
            del lineage[bisect_left(lineage, fork.at, key=_FORKED_AT) :]
            lineage.append(fork)
        self._known.put(branch, lineage)
        return lineage
