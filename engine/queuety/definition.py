"""A finished workflow: its steps with their code, checked as a whole and safe from later changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from queuety import words
from queuety.handlers import Handler
from queuety.outline import Outline, Source, StepOutline
from queuety.records import Pruning
from queuety.steps.base import Step
from queuety.steps.repeat import Repeat

MAX_TRANSITIONS = 1_000_000


@dataclass(frozen=True)
class Settings:
    pruning: Pruning = field(default_factory=Pruning)
    max_attempts: int = 1
    backoff: float = 0
    on_cancel: Handler | None = None
    queue: str = "default"
    priority: int = 0
    max_state_bytes: int | None = None
    max_transitions: int = MAX_TRANSITIONS


class Definition:
    def __init__(self, name: str, steps: Sequence[Step], settings: Settings) -> None:
        if not steps:
            raise ValueError(f"The workflow {name!r} has no steps. Add one with .then(handler).")
        self.name = name
        self.steps = steps
        self.settings = settings
        self.places = {step.name: place for place, step in enumerate(steps)}
        # The places that each repeat step's loop covers.
        self.loops: dict[str, range] = {}
        for place, step in enumerate(steps):
            if isinstance(step, Repeat):
                if step.target not in self.places:
                    raise ValueError(f"{step.name} goes back to {self.no_such_step(step.target)}")
                if self.places[step.target] >= place:
                    raise ValueError(f"{step.name} must go back to an earlier step, and {step.target!r} is not one.")
                self.loops[step.name] = range(self.places[step.target], place + 1)

    def no_such_step(self, name: object) -> str:
        """The end of a sentence about an unknown name, with the nearest real ones."""
        nearest = get_close_matches(str(name), self.places, n=3, cutoff=0)
        return f"{name!r}, which is not a step. The nearest names are {words.listing([repr(n) for n in nearest])}."

    @cached_property
    def outline(self) -> Outline:
        sources: dict[Source, int] = {}
        steps = []
        for step in self.steps:
            found = filter(None, (handler.source() for handler in step.handlers))
            places = [sources.setdefault(source, len(sources)) for source in found]
            steps.append(StepOutline(step.name, step.kind, places, step.detail()))
        settings = self.settings
        reserved: dict[str, Any] = {
            "_queue": settings.queue,
            "_priority": settings.priority,
            "_max_attempts": settings.max_attempts,
        }
        if settings.on_cancel:
            reserved["_on_cancel"] = settings.on_cancel.name or "cleanup"
        return Outline(self.name, steps, list(sources), reserved, settings.pruning)
