"""Which looks at hidden state can wait, so that looking takes about a tenth of a workflow's time at most.

Once that time is used up, two kinds are put off: at a costly slot that has been looked at many times, and at the slots
that a step does not name. A whole look makes up for them, at the latest when the run stops. A `LateChange` says which
frames may have made a change that it finds, and no re-run begins among those.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from queuety.recording import Head
from queuety.records import LateChange
from queuety.runtime.outside.observations import Known

_MANY_LOOKS = 10
_COSTLY_SECONDS = 0.0002
_FREE_SECONDS = 0.25  # Looking may take this long before it is held to a tenth of the run's time.


class PutOffLooks:
    """`known` says how long each slot takes to look at."""

    def __init__(self, known: Mapping[str, Known]) -> None:
        self.names: set[str] = set()  # The costly slots that steps have named since the last whole look.
        self._known = known
        self._looks: Counter[str] = Counter()  # How often each slot has been looked at.
        self._quiet: Counter[str] = Counter()  # How many of the latest looks have found it the same.
        self._seconds_left = _FREE_SECONDS
        self._first_frames: dict[Head, int] = {}  # Each workflow's first frame since the last whole look.
        self._expects_change = False  # Whether one of the `names` keeps changing.

    @property
    def is_behind(self) -> bool:
        return bool(self._first_frames)

    def note_step(self, seconds: float) -> None:
        self._seconds_left += seconds / 10

    def note_stop(self) -> None:
        """Whoever steps on from here may edit a value next, which needs a frame that has been looked after."""
        self._seconds_left = max(self._seconds_left, _FREE_SECONDS)

    def note_look(self, names: Iterable[str], changed: Iterable[str]) -> None:
        for name in names:
            self._looks[name] += 1
            self._quiet[name] += 1
        for name in changed:
            del self._quiet[name]

    def is_whole_look_due(self, *, can_repeat: bool) -> bool:
        """`can_repeat` is whether the step that has just run could run again unasked, after a late change."""
        return self._seconds_left > 0 or (self._expects_change and not can_repeat)

    def put_off(self, named: set[str], heads: Sequence[Head], *, can_repeat: bool) -> None:
        """Add to `names` those of a step's slots that can wait. `heads` are those of the workflows under way."""
        costly = set(filter(self._is_costly, named))
        quiet = {name for name in costly if self._quiet[name] >= _MANY_LOOKS}
        # Only a look sees a connection being used.
        changing = {name for name in costly - quiet if can_repeat and not self._known[name].has_handles}
        self.names |= quiet | changing
        for head in heads:
            is_new = head not in self._first_frames
            first = self._first_frames.setdefault(head, head.length)
            if (changing and not self._expects_change) or (is_new and self._expects_change):
                head.add_event(LateChange(first, is_expected=True))  # It stands, should the process be killed.
        self._expects_change |= bool(changing)

    def note_whole_look(self, seconds: float, *, found_late_change: bool) -> None:
        if found_late_change or self._expects_change:
            for head, first in self._first_frames.items():
                head.add_event(LateChange(first))
        self.names = set()
        self._first_frames = {}
        self._expects_change = False
        self._seconds_left -= seconds

    def _is_costly(self, name: str) -> bool:
        known = self._known.get(name)
        if known is None or self._looks[name] < _MANY_LOOKS:
            return False
        return known.seconds * max(1, len(known.group)) > _COSTLY_SECONDS
