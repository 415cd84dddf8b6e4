"""Whether a step keeps making a key larger, judged from sizes and previews alone."""

from array import array
from itertools import pairwise

from msgspec.structs import replace

from queuety.values import Value

_PASSES = 8  # A key that grows on fewer passes than this is not reported.
_TREND_PASSES = 16  # A key that also shrinks now and then takes longer to judge.
_STEADY = 0.4  # The slowest quarter's rise, as a share of the fastest's, below which growth is levelling off.
_IDLE_PASSES = 3  # A list that gains nothing on a pass or two is still growing.
_DIGIT_BYTES = 8  # What longer numbers can add to a sliding list in one pass.


class Growth:
    """One step's writes of one key. A sliding list grows until it is full, so the verdict can be taken back."""

    __slots__ = ("_has_shrunk", "_idle", "_totals", "_writes", "first", "last", "passes")

    def __init__(self, value: Value) -> None:
        self.first = _as_it_was(value)
        self.last = self.first
        self.passes = 1  # Writes from `first` on, each larger than the one before.
        self._writes = 1
        self._idle = 0
        self._has_shrunk = False
        self._totals = array("q", [0, value.size])  # The running sum of the sizes written.

    @property
    def unbounded(self) -> bool:
        return self._rises_every_pass or self._rises_on_the_whole

    @property
    def rise(self) -> tuple[int, int]:
        """The size at which the growth began, and the passes since."""
        if self._rises_every_pass:
            return self.first.size, self.passes
        return self._totals[1], len(self._totals) - 1

    @property
    def _rises_every_pass(self) -> bool:
        # A short rise late in a long run is chance, or an inner loop that starts afresh each time.
        return self.passes >= _PASSES and self.passes * 2 > self._writes

    @property
    def _rises_on_the_whole(self) -> bool:
        """Whether each quarter of the writes is steadily larger, on average, than the one before."""
        count = len(self._totals) - 1
        if not self._has_shrunk or count < _TREND_PASSES:
            return False
        bounds = [count * quarter // 4 for quarter in range(5)]
        means = [(self._totals[stop] - self._totals[start]) / (stop - start) for start, stop in pairwise(bounds)]
        rises = [later - earlier for earlier, later in pairwise(means)]
        return min(rises) > max(1, _STEADY * max(rises))

    def write(self, value: Value, changed: bool) -> bool:
        """Take the step's next write, and say whether it made the key larger."""
        value = _as_it_was(value)
        self._totals.append(self._totals[-1] + value.size)
        if value.size < self.last.size:
            self._has_shrunk = True
        if not changed or value == self.last:
            self._idle += 1
            if self._idle > _IDLE_PASSES:
                self._start_again(value)
            self.last = value
            return False
        grew = _larger(self.last, value)
        if grew:
            self.passes += 1
        else:
            self._start_again(value)
        self.last = value
        self._idle = 0
        self._writes += 1
        return grew

    def _start_again(self, value: Value) -> None:
        self.first = value
        self.passes = 1


def _as_it_was(value: Value) -> Value:
    """A shared copy's value with the shape that it had, so that the copy gives the same findings."""
    original = value.original
    return value if original is None else replace(value, text=original.outline, form=original.form)


def _larger(old: Value, new: Value) -> bool:
    """Whether there is more in the value, and not just longer numbers."""
    if new.size <= old.size or new.is_text:
        return new.size > old.size
    if not new.blob:
        return new.length_without_digits > old.length_without_digits
    as_many_items = new.text == old.text and not new.text.startswith("{")
    return not as_many_items or new.size - old.size > _DIGIT_BYTES
