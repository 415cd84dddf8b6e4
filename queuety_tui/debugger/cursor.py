"""Where the user is: a branch, the sub-workflows entered from it, and a frame of the innermost."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

from queuety import forks
from queuety.recording import Recording, Timeline
from queuety.records import Pruning, Status
from queuety_tui.debugger.level import Level


class Cursor:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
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

    @property
    def just_ended(self) -> bool:
        """Whether the cursor is on a sub-workflow's last frame, and nothing has run since."""
        ended = [(parent, level) for parent, level in pairwise(self.levels) if not self.is_live(level)]
        return bool(ended) and self.level.at_end and all(level.within == parent.last for parent, level in ended)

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

    def _stand_on(self, branch: int, number: int | None) -> None:
        old = self.root.timeline if self.levels else None
        if old is not None and (old.recording, old.branch) == (self.recording, self.recording.branch(branch).parent):
            self.levels = [Level(old.of_fork(branch))]
        else:
            self.levels = [Level(Timeline(self.recording, branch))]
        self.root.move(self.root.last if number is None else number)
        self.root.catch_up(200)

    def _branch_at(self, at: int, assign: Mapping[str, Any], delete: Collection[str], pruning: Pruning | None) -> int:
        """Fork the level on show and those around it. Returns the new outermost branch."""
        recording, levels = self.recording, self.levels
        recording.catch_up()
        with recording.atomic():
            branch = self.level.timeline.branch
            if assign or delete or pruning:
                branch = forks.fork(recording, branch, at, assign=assign, delete=delete, pruning=pruning).branch
            else:
                branch = forks.branch_off(recording, branch, at)
            if parents := [(outer.timeline.branch, inner.within - 1, inner.name) for outer, inner in pairwise(levels)]:
                branch = forks.enclose(recording, branch, parents)
        return branch
