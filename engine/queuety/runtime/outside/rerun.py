"""The plan for going on from a recorded frame, in the one shape that scripts and workflows share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from queuety import words
from queuety.recording import Timeline
from queuety.records import Effect
from queuety.runtime.code.module import fingerprint
from queuety.runtime.outside.effects import stamp_of

ARGUMENTS = "the arguments"  # Frame 0 lists them as a file that it read.
QUICK_SECONDS = 0.5  # Nobody is asked about repeating less work than this.


class Repeated(NamedTuple):
    """An outside effect that would happen again, with the frame and the line or the step that had it."""

    number: int
    line: int
    effect: Effect
    step: str = ""  # A workflow's step has its name, and no line.

    def __str__(self) -> str:
        return f"{self.step or f'line {self.line}'} {self.effect}"


class Remade(NamedTuple):
    """A kept statement that runs again first, and what it is run to make."""

    line: int
    purpose: str
    seconds: float


@dataclass
class Rerun:
    at: int  # The last frame that is kept.
    asked: int  # The same, had nothing forced it further back.
    reason: str = ""  # Why it does not begin where the user asked, or at the end.
    line: int = 0  # Of the first statement that runs.
    again: dict[int, Remade] = field(default_factory=dict)  # By frame.
    set_up: set[int] = field(default_factory=set)  # The kept frames that run too, and that nobody need hear of.
    alive: set[str] = field(default_factory=set)  # The names whose handles the process keeps.
    keeps_modules: bool = False
    effects: list[Repeated] = field(default_factory=list)
    has_nothing_to_run: bool = False
    step: str = ""  # In a workflow, the first step that runs.

    @property
    def place(self) -> str:
        """Where it goes on."""
        return self.step or f"line {self.line}"

    @property
    def unasked_effects(self) -> list[Repeated]:
        """Those of steps that run again only because of what they leave behind, and that do more than read."""
        return [each for each in self.effects if each.number <= self.asked and each.effect.how != "used"]

    @property
    def is_surprising(self) -> bool:
        """Whether it repeats work or an outside effect, beyond that of the one step that was asked for."""
        repeats_work = self.at < self.asked or sum(each.seconds for each in self.again.values()) > QUICK_SECONDS
        return repeats_work or any(each.number != self.asked + 1 and each.effect.how != "used" for each in self.effects)

    def explain(self) -> list[str]:
        sentences = [f"The run goes on from {self.place}: {self.reason}."] if self.reason else []
        lines: dict[str, list[str]] = {}
        for _, (line, purpose, _) in sorted(self.again.items()):
            lines.setdefault(purpose, []).append(str(line))
        for purpose, numbers in lines.items():
            which = f"Lines {words.listing(numbers)} run" if len(numbers) > 1 else f"Line {numbers[0]} runs"
            sentences.append(f"{which} again first, to make {purpose}, which cannot be restored.")
        return sentences

    def refusal(self, allowed_by: str) -> str:
        """Why a command that cannot ask will not carry this out. `allowed_by` is the option that allows it."""
        repeated = words.listing(dict.fromkeys(map(str, self.unasked_effects)), 4)
        return (
            f"{' '.join(self.explain())} That would repeat an outside effect: {repeated}. To allow it, add {allowed_by}"
        )


def stamp_of_arguments(arguments: Sequence[str]) -> str:
    return fingerprint(os.fsencode("\0".join(arguments))) if arguments else ""


def changed_inputs(timeline: Timeline) -> dict[int, str]:
    """The first indexed frame to read each file that has changed since, with the reason in words.

    What the run itself has left in a file is no change to its input.
    """
    stamp_now = cache(stamp_of)
    reads = timeline.first_reads.items()
    changed = [(path, number) for (path, stamp), number in reads if path != ARGUMENTS and stamp_now(path) != stamp]
    if not changed:
        return {}
    recording = timeline.recording
    everywhere = (recording.record(*place) for place in recording.recorded_order())
    left = {(effect.what, effect.stamp) for record in everywhere for effect in record.details.effects}
    stamps = {(path, number): stamp for (path, stamp), number in reads}

    def is_as_it_was(path: str, number: int) -> bool:
        """Whether it is a folder that has gained only the run's own files."""
        return path.endswith(os.sep) and stamp_of(path, without={file for file, _ in left}) == stamps[path, number]

    return {
        number: f"{os.path.basename(path.rstrip(os.sep))} changed"
        for path, number in reversed(changed)
        if (path, stamp_now(path)) not in left and not is_as_it_was(path, number)
    }
