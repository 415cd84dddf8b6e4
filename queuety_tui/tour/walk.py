"""A learner's way through one lesson, on a real debugger.

The lesson keeps a mark: the frame on which its card stands. The card's own keys move the mark with
them. Any other key is free to move the debugger off it, which is exploring, and `come_back` undoes
that. So a lesson file holds no frame numbers, and nothing that the learner does can strand it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from queuety.recording import Snapshot
from queuety_tui.session.debugger import Debugger
from queuety_tui.tour.content import Card, Lesson

_SAFE = {
    "reserved": "a name that starts with _ is never pruned",
    "payload": "the payload is never pruned",
    "kept": "the keep list is never pruned",
    "edited": "an edit is safe until a step writes it",
    "off": "pruning is off",
    "needed": "a later step can read it",
    "result": "no step reads it, so it is a result",
}


class Reason(NamedTuple):
    """Keys that went or stayed for the same reason, and whether the learner foresaw it."""

    keys: list[str]
    went: bool
    foreseen: bool
    why: str


class Verdict(NamedTuple):
    picked: list[str]
    went: list[str]
    reasons: list[Reason]  # Mistakes first, then what went.

    @property
    def right(self) -> bool:
        return self.picked == self.went


def judge(choices: Sequence[str], picks: frozenset[str], after: Snapshot | None) -> Verdict:
    """`after` is the frame that answered the question, or None if no step could run."""
    went = [key for key in choices if after and after.live_key(key) is None]
    groups: dict[tuple[bool, bool, str], list[str]] = {}
    for key in choices:
        why = _why(key, after) if after else "no step ran"
        has_gone = key in went
        foreseen = has_gone == (key in picks)
        groups.setdefault((has_gone, foreseen, why), []).append(key)
    reasons = [Reason(keys, has_gone, foreseen, why) for (has_gone, foreseen, why), keys in groups.items()]
    reasons.sort(key=lambda reason: (reason.foreseen, not reason.went))
    return Verdict([key for key in choices if key in picks], went, reasons)


def _why(key: str, after: Snapshot) -> str:
    record = after.record
    window = after.pruning.window
    if pruned_key := after.pruned_key(key):
        last = pruned_key.live_key
        if pruned_key.is_auto:
            return f"written by {last.step} (#{last.frame}), and no later step can read it"
        return f"written by {last.step} (#{last.frame}), which left the window of {window}"
    if key in record.deleted:
        return f"deleted by {record.name}"
    if record.error:
        return f"{record.name} failed, and a failed step prunes nothing"
    retention = after.retention(key)
    if not after.pruning.is_on:
        return _SAFE["off"]
    if isinstance(retention, str):
        return _SAFE[retention]
    if after.pruning.auto:
        return _SAFE["needed"]
    if not after.timeline.counts(record):
        return f"{record.name} does not count towards the window"
    if key in record.written and key not in record.added:
        return f"written again by {record.name}, and so renewed"
    return f"written within the window of {window}"


class Position(NamedTuple):
    branch: int
    frame: int
    merged: bool
    slow_motion: bool


class Mark(NamedTuple):
    position: Position
    last: int  # The furthest that the lesson itself has gone on this branch. The learner may have run ahead.
    keys: list[str]


class Walk:
    """Whoever drives this carries out the key that `begin` announces, and calls `settle` after any change."""

    def __init__(self, lesson: Lesson, debugger: Debugger) -> None:
        self.lesson = lesson
        self.debugger = debugger
        self.pressed = 0  # How many of the card's keys have been pressed.
        self.verdict: Verdict | None = None
        self.under_way = False  # The debugger is carrying out the card's key.
        self._mark = self._here(0)
        self._starts = [self._mark]  # The mark at which each card so far began.
        self._picks: frozenset[str] = frozenset()
        self._returning = False

    @property
    def number(self) -> int:
        """The index of the current card."""
        return len(self._starts) - 1

    @property
    def card(self) -> Card:
        return self.lesson.cards[self.number]

    @property
    def on_last_card(self) -> bool:
        return self.number + 1 == len(self.lesson.cards)

    @property
    def exploring(self) -> bool:
        debugger = self.debugger
        away = debugger.playback.moving or debugger.navigation.depth > 0 or self._position() != self._mark.position
        return away and not self.under_way

    @property
    def asking(self) -> bool:
        return self.card.ask and self.verdict is None

    @property
    def wanted(self) -> str | None:
        """The key that the card asks for now."""
        if self.pressed < len(self.card.press):
            return self.card.press[self.pressed]
        return None

    @property
    def choices(self) -> list[str]:
        """The keys that are in the state at the mark, in the order of its rows."""
        return self._mark.keys

    def begin(self, key: str) -> None:
        """Make the key do what it would have done had the learner never explored."""
        debugger = self.debugger
        mark = self._mark
        debugger.breakpoints.use([])
        root = debugger.root
        # Stepping can go over the frames that the learner ran ahead to make, unless the first of them failed.
        is_stepping = key in ("s", "S", "m")
        frames_are_in_the_way = root.last > mark.last and (not is_stepping or root.timeline[mark.last + 1].error)
        if frames_are_in_the_way or root.timeline.status() == "cancelled":
            debugger.navigation.leave_all()
            debugger.fork(mark.last)
            self._mark = mark._replace(position=mark.position._replace(branch=debugger.branch))
            self._restore()
        self.under_way = True

    def answer(self, picks: frozenset[str]) -> None:
        """Take the guess, and let the engine answer."""
        self._picks = picks
        self.begin("s")
        self.debugger.playback.step()

    def next_card(self) -> None:
        self._starts.append(self._mark)
        self.pressed = 0
        self.verdict = None

    def previous_card(self) -> bool:
        """Go back to the start of this card if it is begun, or else of the one before. False if there is none."""
        if not (self.pressed or self.verdict):
            if self.number == 0:
                return False
            self._starts.pop()
        self._mark = self._starts[-1]
        self.pressed = 0
        self.verdict = None
        self.come_back()
        return True

    def come_back(self) -> None:
        """Return to the mark, once any step that is running has ended."""
        self.under_way = False
        self._returning = True
        self.debugger.playback.pause()

    def settle(self) -> None:
        debugger = self.debugger
        if debugger.playback.moving:
            return
        if self._returning:
            self._returning = False
            self._restore()
        elif self.under_way:
            self.under_way = False
            debugger.navigation.leave_all()
            if self.asking:
                debugger.root.move(debugger.root.cursor)
                moved = self._position() != self._mark.position
                self.verdict = judge(self.choices, self._picks, debugger.root.snapshot if moved else None)
            same_branch = debugger.branch == self._mark.position.branch
            self._mark = self._here(self._mark.last if same_branch else 0)
            if self.card.press:
                self.pressed += 1
                if self.wanted is None and not self.on_last_card:
                    self.next_card()

    def _position(self) -> Position:
        debugger = self.debugger
        return Position(debugger.branch, debugger.root.cursor, debugger.root.merged, debugger.navigation.slow_motion)

    def _here(self, last: int) -> Mark:
        root = self.debugger.root
        keys = [*root.snapshot.keys(), *(root.record.pruned if root.merged else ())]
        return Mark(self._position(), max(last, root.cursor), sorted(keys, key=root.timeline.rank.__getitem__))

    def _restore(self) -> None:
        position = self._mark.position
        self.debugger.switch(position.branch, position.frame)
        self.debugger.navigation.set_slow_motion(position.slow_motion, merged=position.merged)
