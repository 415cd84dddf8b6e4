"""Copies of the head from along a long run, so that a branch made near one need not replay every frame."""

from queuety.recording import Head, Recording

_FRAMES_APART = 10_000
_KEPT = 8


class Milestones:
    """The older copies are thinned out, so that all of them take only a few times the memory of one."""

    def __init__(self) -> None:
        self._heads: list[Head] = []

    def note(self, head: Head) -> None:
        """Call this whenever the head has moved on by a frame."""
        if head.length % _FRAMES_APART == 0:
            self._heads = [kept for kept in self._heads if kept.recording is head.recording]
            if len(self._heads) == _KEPT:
                del self._heads[: _KEPT // 2 : 2]  # Every other one of the older half.
            self._heads.append(head.copy())

    def head(self, recording: Recording, branch: int) -> Head:
        """Return the head of a branch, replayed from the last milestone that it shares."""
        length = recording.length(branch)
        shared = [kept for kept in self._heads if _leads_to(kept, recording, branch, length)]
        head = max(shared, key=lambda kept: kept.length).copy() if shared else Head(recording, branch, 1)
        head.branch = branch
        while head.length < length:
            next_milestone = (head.length // _FRAMES_APART + 1) * _FRAMES_APART
            head.catch_up(min(length, next_milestone))
            self.note(head)
        return head


def _leads_to(head: Head, recording: Recording, branch: int, length: int) -> bool:
    if head.recording is not recording or head.length >= length:
        return False
    return recording.record(branch, head.length - 1).branch == head.last.branch
