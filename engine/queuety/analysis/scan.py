"""The one pass over a branch's frames. It reads their metadata, and decodes no value."""

from collections.abc import Sequence
from typing import Self

from queuety.analysis.findings import Finding, Findings
from queuety.analysis.step_runs import StepRuns
from queuety.analysis.stories import KeyEvent, Stories
from queuety.recording import Timeline
from queuety.records import FrameRecord, Severity

_LARGEST = 12


class Analysis:
    """Findings and stories over the first `analysed` frames. Advance it as the timeline grows."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.analysed = 0
        self.runs = StepRuns()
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
        return self._findings.all()

    def findings_at(self, number: int) -> list[Finding]:
        """What happened in this frame, with this frame's number and words even if it happened before."""
        return self._findings.at(number)

    def severity_at(self, number: int) -> Severity | None:
        return self._findings.severity_at(number)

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
