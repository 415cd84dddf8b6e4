"""A workflow's definition as data, so that a recording can be read and forked without its code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from queuety.records import Kind, Pruning


class Source(NamedTuple):
    """A handler's own code. The rest of its file, which may hold secrets, is not recorded."""

    file: str
    line: int
    name: str  # Qualified, as in `__qualname__`.
    text: str


class Use(NamedTuple):
    """A digest of some named code, such as a helper or a constant, and the steps that use it.

    A step is given as a path: its name, after those of the sub-workflows that it is in.
    """

    file: str
    name: str
    digest: str
    steps: Sequence[Sequence[str]]


class StepOutline(NamedTuple):
    """One step. `detail` holds the builder's arguments, by their names there."""

    name: str
    kind: Kind
    sources: Sequence[int]  # Places in `Outline.sources`.
    detail: dict[str, Any]


@dataclass(frozen=True)
class Outline:
    name: str
    steps: Sequence[StepOutline]
    sources: Sequence[Source] = ()
    # The engine's keys that do not depend on the frame. `_steps` is derived unless it is given.
    reserved: dict[str, Any] = field(default_factory=dict)
    # The setting in the code, which a fork or an option may have overridden.
    declared: Pruning = field(default_factory=Pruning)
    # What wrote the run, if not this engine. Such a run is read-only, and its reads are unknown.
    origin: str | None = None
    remarks: Sequence[str] = ()
    uses: Sequence[Use] = ()  # Only the debugger records them, to tell later which steps' code has changed.

    @cached_property
    def places(self) -> dict[str, int]:
        return {step.name: place for place, step in enumerate(self.steps)}

    def child(self, place: int) -> Outline:
        """The outline of the sub-workflow at that place."""
        return Outline.of(self.steps[place].detail["child"])

    def walk(self, within: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[Source]]]:
        """Every step, those of sub-workflows too: the names that lead to it, and its handlers' code."""
        for place, step in enumerate(self.steps):
            yield (*within, step.name), [self.sources[each] for each in step.sources]
            if "child" in step.detail:
                yield from self.child(place).walk((*within, step.name))

    def body(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "steps": [tuple(step) for step in self.steps],
            "sources": self.sources,
            "reserved": self.reserved,
            "declared": (self.declared.window, sorted(self.declared.keep)),
            "origin": self.origin,
            "remarks": self.remarks,
            "uses": self.uses,
        }

    @classmethod
    def of(cls, body: dict[str, Any]) -> Outline:
        window, keep = body["declared"]
        return cls(
            body["name"],
            list(map(StepOutline._make, body["steps"])),
            list(map(Source._make, body["sources"])),
            body["reserved"],
            Pruning(window, frozenset(keep)),
            body["origin"],
            body["remarks"],
            list(map(Use._make, body["uses"])),
        )
