"""The one pass over a branch's frames: its findings, its keys' stories, and when each step ran and for how long.

It reads the frames' own facts, and decodes no value.
"""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

from queuety.analysis.findings import Finding, Findings
from queuety.analysis.stories import KeyEvent, Stories
from queuety.recording import Timeline
from queuety.records import FrameRecord, Severity

_LARGEST = 12

SLOW_SECONDS = 0.1  # Nothing quicker is called slow, however quick the other steps are.


class Analysis:
    """Findings and stories over the first `analysed` frames. Advance it as the timeline grows."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.analysed = 0
        self.runs = StepRuns()
        self.about_data: Sequence[Finding] = []  # These take time, so whoever wants them finds them and puts them here.
        self._findings = Findings(timeline.recording)
        self._stories = Stories(timeline)
        self._largest: dict[str, int] = {}
        self._large = 0  # What a value must exceed to be among them.

    def advance(self, stop: int) -> None:
        """Analyse the frames before `stop`."""
        if stop <= self.analysed:
            return
        for record in self.timeline.records(self.analysed, stop):
            self._findings.take(record)
            self.runs.take(record)
            self._weigh(record)
            self.analysed += 1

    def complete(self) -> Self:
        self.advance(len(self.timeline))
        return self

    @property
    def findings(self) -> list[Finding]:
        """Each finding once, at its first frame. An `unbounded` one goes again if its key stops growing."""
        return sorted([*self._findings.all(), *self.about_data], key=lambda finding: finding.frame)

    def findings_at(self, number: int) -> list[Finding]:
        """What happened in this frame, with this frame's number and words even if it happened before."""
        return [*self._findings.at(number), *(finding for finding in self.about_data if finding.frame == number)]

    def severity_at(self, number: int) -> Severity | None:
        is_warned_of = any(finding.frame == number for finding in self.about_data)
        return self._findings.severity_at(number) or ("warning" if is_warned_of else None)

    def story(self, key: str) -> Sequence[KeyEvent]:
        """The key's events in frame order, and within a frame the read first. Do not change the result."""
        return self._stories.of(key, self.analysed)

    @property
    def largest_keys(self) -> list[tuple[str, int]]:
        """The few keys that have held the largest values, with those sizes, largest first."""
        return sorted(self._largest.items(), key=lambda item: -item[1])

    def _weigh(self, record: FrameRecord) -> None:
        largest = self._largest
        for key, value in record.written.items():
            if value.size > largest.get(key, self._large):
                largest[key] = value.size
                if len(largest) > _LARGEST:
                    self._large = largest.pop(min(largest, key=largest.__getitem__))


class Pace:
    """How long the steps have taken so far. A delay is meant to take long, so it is left out."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._count = 0

    def take(self, record: FrameRecord) -> None:
        if _is_work(record):
            self._seconds += record.duration
            self._count += 1

    def is_slow(self, record: FrameRecord) -> bool:
        """Whether a frame that has been taken in lasted at least twice as long as the others did on average."""
        if record.duration < SLOW_SECONDS or not _is_work(record):
            return False
        return record.duration >= 2 * (self._seconds - record.duration) / max(1, self._count - 1)


class StepRuns:
    """The clock counts only the time inside steps, so neither a pause nor a wait for a signal moves it."""

    def __init__(self) -> None:
        self.pace = Pace()
        self.seconds: dict[str, float] = {}  # Each step's time over all of its frames.
        self.jumps: dict[tuple[str, str], int] = {}  # The first frame at which one step jumped to another.
        self.nested: list[tuple[int, int]] = []  # Each frame that has attempts, parts or child frames, and how many.
        self._frames: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        self._clock = array("d", [0.0])

    def __len__(self) -> int:
        return len(self._clock) - 1

    def take(self, record: FrameRecord) -> None:
        self._clock.append(self._clock[-1])
        if not record.is_step:
            return
        self.pace.take(record)
        self._frames[record.name].append(record.number)
        if record.is_timed:
            self._clock[-1] += record.duration
            self.seconds[record.name] = self.seconds.get(record.name, 0.0) + record.duration
        details = record.details
        if details.jump is not None:
            self.jumps.setdefault((record.name, details.jump), record.number)
        count = (details.attempts or 0) + (details.parts or 0)
        if details.child:
            count += details.child.length - 1
        if count:
            self.nested.append((record.number, count))

    @property
    def total(self) -> float:
        return self._clock[-1]

    def start(self, number: int) -> float:
        """The clock when a frame's step began, which is also when the frame before it ended."""
        return self._clock[number]

    def frames(self, step: str) -> Sequence[int]:
        return self._frames.get(step, ())

    def count(self, step: str, number: int) -> int:
        """How often a step had run by that frame."""
        return bisect_right(self.frames(step), number)

    def nearest(self, step: str, number: int) -> int | None:
        """A step's last frame up to this one, or else its first."""
        frames = self.frames(step)
        return frames[max(0, self.count(step, number) - 1)] if frames else None


def _is_work(record: FrameRecord) -> bool:
    return record.is_timed and record.kind not in ("delay", "repeat")
