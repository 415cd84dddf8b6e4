"""The plan for going on from a recorded frame, in the one shape that scripts and workflows share."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import NamedTuple

from queuety import words
from queuety.recording import Recording, Timeline
from queuety.records import Details, Effect, FrameRecord
from queuety.runtime.code.module import fingerprint
from queuety.runtime.outside.effects import (
    MISSING,
    files_listed,
    is_listing,
    stamp_of,
    stamp_of_listing,
    where_it_is_now,
)

_ARGUMENTS = "the arguments"  # Frame 0 lists them as a file that it read.
QUICK_SECONDS = 0.5  # Nobody is asked about repeating less work than this.


class Repeated(NamedTuple):
    """An outside effect that would happen again, with the frame and the line or the step that had it."""

    number: int
    line: int
    effect: Effect
    step: str = ""  # A workflow's step has its name, and no line.

    @property
    def only_replaces_a_file(self) -> bool:
        return (self.effect.kind, self.effect.how) == ("file", "replaced")

    @property
    def has_been_wiped_out(self) -> bool:
        """Whether a workflow's step wrote to a file that has since been deleted, or emptied by opening it again."""
        path = where_it_is_now(self.effect.what) or self.effect.what
        return bool(self.step) and self.effect.kind == "file" and not (os.path.exists(path) and os.path.getsize(path))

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
    overwrites_from: int = sys.maxsize  # From this frame, a workflow's first change, replacing a file is as asked.

    @property
    def place(self) -> str:
        """Where it goes on."""
        return self.step or f"line {self.line}"

    @property
    def unasked_effects(self) -> list[Repeated]:
        """Those of steps that run again only because of what they leave behind, and that do more than read."""
        effects = [each for each in self.effects if each.number <= self.asked and each.effect.how != "used"]
        effects = [each for each in effects if not each.has_been_wiped_out]
        return [each for each in effects if each.number < self.overwrites_from or not each.only_replaces_a_file]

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


def effects_in_words(effects: Iterable[Repeated]) -> list[str]:
    """A sentence that names the outside effects which happen again, if there are any."""
    repeated = words.listing(dict.fromkeys(map(str, effects)), 4)
    return [f"These outside effects happen again: {repeated}."] if repeated else []


def first_details(arguments: Sequence[str], payload_files: Mapping[str, str]) -> Details:
    """What frame 0 records of a run's inputs: its arguments, and the files that its payload was read from."""
    return Details(files_read={_ARGUMENTS: _stamp_of_arguments(arguments), **payload_files})


def had_other_arguments(first: FrameRecord, arguments: Sequence[str]) -> bool:
    """Whether a run began with arguments other than these. The library and earlier versions record none."""
    return (first.details.files_read or {}).get(_ARGUMENTS) not in (None, _stamp_of_arguments(arguments))


def _stamp_of_arguments(arguments: Sequence[str]) -> str:
    return fingerprint(os.fsencode("\0".join(arguments))) if arguments else ""


def changed_inputs(timeline: Timeline) -> dict[int, str]:
    """The first indexed step to read each file that has changed since, with the reason in words."""
    changed = changed_files(timeline.first_reads, timeline.recording)
    return {timeline.first_reads[read]: f"{name} changed" for read, name in reversed(changed.items())}


def changed_payload_files(first: FrameRecord, recording: Recording) -> list[str]:
    """The names of the files that a run's payload was read from, and that have changed since."""
    reads = (read for read in (first.details.files_read or {}).items() if os.path.isabs(read[0]))
    return list(changed_files(reads, recording).values())


def changed_files(reads: Iterable[tuple[str, str]], recording: Recording) -> dict[tuple[str, str], str]:
    """Of these paths, each with a stamp, those that have another now. Each is given with its name.

    What the run itself has left in a file is no change to its input.
    """
    today = ((path, stamp, where_it_is_now(path)) for path, stamp in reads)
    changed = [(path, stamp, now) for path, stamp, now in today if now and stamp_of(now) != stamp]
    if not changed:
        return {}
    everywhere = (recording.record(*place) for place in recording.recorded_order())
    left = {(effect.what, effect.stamp) for record in everywhere for effect in record.details.effects}
    own = {where_it_is_now(file) or file for file, _ in left}
    return {
        (path, stamp): os.path.basename(path.rstrip(os.sep))
        for path, stamp, now in changed
        if (path, stamp_of(now)) not in left and not _differs_only_in(own, now, stamp)
    }


def _differs_only_in(own: set[str], path: str, stamp: str) -> bool:
    """Whether a path is a listing that had this stamp before the run added its own files, or took them away."""
    if not is_listing(path) or stamp_of(path) == MISSING:
        return False
    files = files_listed(path)
    here = (file for file in own if fnmatch(file, path) or os.path.dirname(file) + os.sep == path)
    taken = {file for file in here if not os.path.exists(file)}
    return stamp in map(stamp_of_listing, (files - own, files | taken, (files - own) | taken))
