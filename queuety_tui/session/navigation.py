"""Where the user is: a branch, the sub-workflows entered from it, and a frame of the innermost. No step runs here."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

from queuety.recording import Recording, Timeline, branch_off, enclose, fork
from queuety.records import Pruning, Status
from queuety_tui.common.jobs import Job
from queuety_tui.session.stack_level import StackLevel

_FRAMES_PER_BATCH = 200
_FRAMES_INDEXED_PER_REDRAW = 5000  # About 70 ms. With fewer, redrawing takes as long as indexing.


class Navigation:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.levels: list[StackLevel] = []  # The run, then each sub-workflow that has been entered.
        self.slow_motion = False  # Whether a step is shown in two beats: its merge, then its prune.
        self.open(recording)

    # Where the cursor is

    @property
    def level(self) -> StackLevel:
        return self.levels[-1]

    @property
    def root(self) -> StackLevel:
        return self.levels[0]

    @property
    def branch(self) -> int:
        return self.root.timeline.branch

    @property
    def depth(self) -> int:
        """How many sub-workflows have been entered."""
        return len(self.levels) - 1

    @property
    def trail(self) -> str:
        """The workflow's name and those of the sub-workflows entered, as in `orders › billing`."""
        return " › ".join([self.root.spec.name, *(level.title for level in self.levels[1:])])

    @property
    def is_script(self) -> bool:
        return self.root.spec.is_script

    @property
    def at_live_end(self) -> bool:
        return self.level.at_end and self.is_live(self.level)

    @property
    def just_ended(self) -> bool:
        """Whether the cursor is on a sub-workflow's last frame, and nothing has run since."""
        ended = [(parent, level) for parent, level in pairwise(self.levels) if not self.is_live(level)]
        return bool(ended) and self.level.at_end and all(level.within == parent.last for parent, level in ended)

    def is_live(self, level: StackLevel) -> bool:
        """Whether a level is where the run goes on: the outermost, or a sub-workflow under way."""
        depth = self.levels.index(level)
        if depth == 0:
            return True
        parent = self.levels[depth - 1]
        return level.within > parent.last and self.is_live(parent)

    def under_way(self) -> list[StackLevel]:
        """The sub-workflows that have begun and not ended, outermost first."""
        chain = [self.root]
        while child := chain[-1].child(chain[-1].last + 1):
            chain.append(child)
        return chain[1:]

    def status(self) -> Status:
        """Where the run stands. A failure is over once a sub-workflow on show has gone on from it."""
        status = self.root.timeline.status()
        return "paused" if status == "failed" and not self.level.timeline[-1].error else status

    def analyse(self) -> Job:
        """Index and analyse the frames of the level on show, and then those of the run."""
        for level in (self.level, self.root):
            while level.behind:
                while level.is_ahead:  # The state comes first, and the findings afterwards.
                    level.timeline.index_to(level.timeline.indexed + _FRAMES_INDEXED_PER_REDRAW)
                    yield f"Finding the keys: {level.timeline.indexed / len(level.timeline):.0%}"
                level.catch_up(_FRAMES_PER_BATCH)
                yield f"Reading the steps: {level.analysis.analysed / len(level.timeline):.0%}"

    # Moving it

    def open(self, recording: Recording) -> None:
        """Show another recording, at frame 0 of its newest branch."""
        self.recording = recording
        self.show_branch(recording.newest_branch(), 0)

    def show_branch(self, branch: int, number: int | None = None) -> None:
        """Show a branch, at its end unless a frame is given."""
        self.levels = [StackLevel(Timeline(self.recording, branch))]
        self.root.move(self.root.last if number is None else number)
        self.root.catch_up(_FRAMES_PER_BATCH)

    def forward(self) -> bool:
        """Move on by one beat. False means that the cursor is at the live end, where nothing more is recorded."""
        level = self.level
        if level.merged:
            level.move(level.cursor)
        elif child := self._followed_into(level.cursor + 1):
            self.enter(child)
        elif level.cursor < level.last:
            level.move(level.cursor + 1, merged=self.slow_motion)
        elif not self.is_live(level):
            self.leave()
        else:
            return False
        return True

    def back(self) -> bool:
        """Move back by one beat. False means that the cursor is on the run's first frame."""
        level = self.level
        if self.slow_motion and not level.merged and level.prunes_after_merging():
            level.move(level.cursor, merged=True)
        elif child := self._followed_into(level.cursor):
            self.enter(child)
            child.move(child.last)
        elif level.cursor > 0:
            level.move(level.cursor - 1)
        elif self.depth:
            self.leave()
            self.level.move(level.within - 1)
        else:
            return False
        return True

    def _followed_into(self, number: int) -> StackLevel | None:
        """The recorded inside of that frame, if stepping goes through it unasked, as it does through a loop."""
        level = self.level
        step = level.step_after(number - 1) if number else None
        is_failure = level.timeline[min(number, level.last)].error is not None
        if step is None or "enters" not in step.options or (is_failure and number >= level.last):
            return None
        return level.child(number)

    def set_slow_motion(self, on: bool, *, merged: bool = False) -> None:
        self.slow_motion = on
        self.level.move(self.level.cursor, merged=merged)

    def jump(self, levels: Sequence[StackLevel], number: int) -> None:
        """Go to a frame of the last of these levels."""
        self.levels = list(levels)
        self.level.move(number)

    def enter(self, child: StackLevel) -> None:
        self.levels.append(child)

    def leave(self) -> None:
        """Go out of a sub-workflow, to the frame that holds it."""
        child = self.levels.pop()
        self.level.move(child.within)

    def leave_all(self) -> None:
        del self.levels[1:]

    def enter_under_way(self, depth: int | None = None) -> None:
        """Go to the live end, inside the sub-workflows that are under way, as far as that depth."""
        self.root.move(self.root.last)
        for child in self.under_way()[self.depth : depth]:
            child.move(child.last)
            self.levels.append(child)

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
        if grew:
            for parent, level in pairwise(self.levels):
                if level.within == parent.last and parent.upcoming.child == level.timeline.branch:
                    level.within += 1  # Its step failed, so it is still under way.
        return grew

    def fork(self, at: int, assign: Mapping[str, Any], delete: Collection[str], pruning: Pruning | None) -> int:
        """Fork the level on show and those around it. Returns the new outermost branch."""
        recording = self.recording
        levels = self.levels
        recording.catch_up()
        with recording.atomic():
            branch = self.level.timeline.branch
            if assign or delete or pruning:
                branch = fork(recording, branch, at, assign=assign, delete=delete, pruning=pruning).branch
            else:
                branch = branch_off(recording, branch, at)
            if parents := [(outer.timeline.branch, inner.within - 1, inner.name) for outer, inner in pairwise(levels)]:
                branch = enclose(recording, branch, parents)
        return branch
