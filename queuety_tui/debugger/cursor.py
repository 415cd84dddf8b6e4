"""Where the user is: a branch, the sub-workflows entered from it, and a frame of the innermost."""

from itertools import pairwise

from queuety.records import Status
from queuety_tui.debugger.level import Level


class Cursor:
    def __init__(self) -> None:
        self.levels: list[Level] = []  # The run, then each sub-workflow that has been entered.

    @property
    def level(self) -> Level:
        return self.levels[-1]

    @property
    def root(self) -> Level:
        return self.levels[0]

    @property
    def branch(self) -> int:
        return self.root.timeline.branch

    @property
    def at_live_end(self) -> bool:
        return self.level.at_end and self.is_live(self.level)

    def is_live(self, level: Level) -> bool:
        """Whether a level is where the run goes on: the outermost, or a sub-workflow under way."""
        depth = self.levels.index(level)
        if depth == 0:
            return True
        parent = self.levels[depth - 1]
        return level.within > parent.last and self.is_live(parent)

    def under_way(self) -> list[Level]:
        """The sub-workflows that have begun and not ended, outermost first."""
        chain = [self.root]
        while child := chain[-1].child(chain[-1].last + 1):
            chain.append(child)
        return chain[1:]

    def follow(self) -> bool:
        """Pick up frames that another process has recorded. The cursor follows only if it is at the end."""
        grew = False
        for level in self.levels:
            following = level.at_end
            if level.timeline.refresh():
                grew = True
                if following:
                    level.move(level.last)
            level.upcoming.refresh()
        for parent, level in pairwise(self.levels if grew else ()):
            if level.within == parent.last and parent.upcoming.child == level.timeline.branch:
                level.within += 1  # Its step failed, so it is still under way.
        return grew

    def status(self) -> Status:
        """Where the run stands. A failure is over once a sub-workflow on show has gone on from it."""
        status = self.root.timeline.status()
        return "paused" if status == "failed" and not self.level.timeline[-1].error else status

    def enter_under_way(self, depth: int | None = None) -> None:
        """Go to the live end, inside the sub-workflows that are under way, as far as that depth."""
        self.root.move(self.root.last)
        for child in self.under_way()[len(self.levels) - 1 : depth]:
            child.move(child.last)
            self.levels.append(child)

    def _pop(self) -> None:
        child = self.levels.pop()
        self.level.move(child.within)
