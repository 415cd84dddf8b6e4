"""When continuing stops. The worker asks this of live frames, and the debugger of recorded ones."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Literal, NamedTuple

from queuety import QueuetyError, words
from queuety.recording import Recording
from queuety.records import FrameRecord, LiveKey, WorkflowSpec
from queuety_tui.common.phrases import Phrase

When = Literal["step", "written", "changed", "read", "pruned", "condition"]


class Breakpoint(NamedTuple):
    when: When
    target: str  # A step's name, a key, or a Python expression.
    enabled: bool = True

    def __str__(self) -> str:
        if self.when == "step":
            return f"before {self.target}"
        return f"when {self.target}" if self.when == "condition" else f"when {self.target} is {self.when}"


def before_steps(names: Collection[str], spec: WorkflowSpec, others: Sequence[Breakpoint]) -> list[Breakpoint]:
    """The other breakpoints, and one before each of these steps, which must exist."""
    known = {path[-1] for path, _ in spec.walk()}
    if spec.is_script:  # The line may be inside a function or another file, which the spec knows nothing of.
        names = [re.sub(r"^line:", lambda _: f"{spec.name}:", name) for name in names]
        known |= {name for name in names if re.fullmatch(r".+\.\w+:\d+", name)}
    for name in names:
        if name not in known:
            nearest = words.listing([repr(each) for each in get_close_matches(name, known, cutoff=0)])
            raise QueuetyError(f"There is no step named {name!r} to break before. The nearest are {nearest}.")
    points = {(point.when, point.target): point for point in others}
    for name in names:
        points["step", name] = Breakpoint("step", name)
    return list(points.values())


def conditions_in(breakpoints: Iterable[Breakpoint]) -> list[str]:
    """The enabled conditions. They are the user's code, so `asking` checks them, in another process."""
    return [point.target for point in breakpoints if point.enabled and point.when == "condition"]


class Stops:
    """The enabled breakpoints other than conditions, and the two stops that need none: a failure and a pruned read."""

    def __init__(self, breakpoints: Iterable[Breakpoint]) -> None:
        self._breakpoints = [each for each in breakpoints if each.enabled]

    def hit(self, recording: Recording, record: FrameRecord, live_keys: Mapping[str, LiveKey]) -> Phrase | None:
        """Why to stop at this frame, in a sentence. Empty means that the frame says so itself."""
        if record.error or record.reads.missed or recording.missed_in(record.details.child):
            return Phrase()
        if any(finding.severity == "error" for finding in record.imported_findings):
            return Phrase()
        for point in self._breakpoints:
            if self._matches(point, recording, record, live_keys):
                return Phrase("Stopped {}.", point)
        return None

    def _matches(
        self, point: Breakpoint, recording: Recording, record: FrameRecord, live_keys: Mapping[str, LiveKey]
    ) -> bool:
        target = point.target
        match point.when:
            case "written" | "changed" if record.is_start and record.branch < 0:
                return False  # A sub-workflow is handed its parent's keys, and no step wrote them here.
            case "step":
                spec = recording.spec(record.spec)
                return record.next is not None and spec.is_named(spec.steps[spec.indexes[record.next]], target)
            case "written":
                return target in record.written
            case "changed":
                return target in record.changed or target in record.added
            case "pruned":
                return target in record.pruned
            case "read":
                was_there = target in record.pruned or (target in live_keys and target not in record.added)
                return (
                    target in record.reads.found
                    or target in record.reads.absent
                    or (record.reads.iterated and was_there)
                )
            case "condition":
                return False
