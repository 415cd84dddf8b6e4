"""A finished workflow: what each kind of step must provide, and the steps checked as a whole."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from queuety import words
from queuety.records import Pruning, Source, StepPath, StepSpec, WorkflowSpec
from queuety.runtime.code.identity import Identifier
from queuety.runtime.steps.context import Output, StepContext
from queuety.runtime.steps.handlers import Handler
from queuety.runtime.steps.options import NO_OPTIONS, Backoff, StepOptions

MAX_TRANSITIONS = 1_000_000


class Step(ABC):
    """One step of a definition. It keeps no state of its own, so it serves every pass, fork and run."""

    kind: ClassVar[str]
    counts: ClassVar[bool] = True  # Whether it moves the window.
    name: str
    handlers: Sequence[Handler] = ()
    limits: StepOptions = NO_OPTIONS
    undo_item: Handler | None = None  # What undoes one finished item.
    is_named = False  # Whether the user chose the name.
    caches = False  # Whether it takes an earlier output that had the same code and input.
    goes_back_to: str | None = None  # The first step of the loop that this step ends.

    @abstractmethod
    async def run(self, context: StepContext) -> Output:
        """Make one attempt and return its output. Raise to fail. A `RuleError` is not retried."""

    async def cancel(self, context: StepContext) -> BaseException | None:
        """Clean up whatever the step has under way, and return the error if that failed."""
        return None

    def options(self) -> dict[str, Any]:
        """The builder's arguments, as the recording keeps them."""
        return {}

    def reads(self) -> set[str] | None:
        """The keys that it can read or write. None means that it may read any, or jump."""
        return None

    def child_spec(self) -> WorkflowSpec | None:
        """The workflow that this step runs."""
        return None

    def all_handlers(self) -> Sequence[Handler]:
        """Its own handlers, and those of the steps inside it."""
        return self.handlers


@dataclass(frozen=True)
class Settings:
    pruning: Pruning = field(default_factory=Pruning)
    max_attempts: int = 1
    backoff: Backoff = 0
    on_cancel: Handler | None = None
    queue: str = "default"
    priority: int = 0
    max_state_bytes: int | None = None
    max_transitions: int = MAX_TRANSITIONS


def union_of(all_reads: Iterable[Iterable[str] | None]) -> set[str] | None:
    """All the keys that any of these can read. None is every key."""
    keys: set[str] = set()
    for reads in all_reads:
        if reads is None:
            return None
        keys.update(reads)
    return keys


class RunsWorkflow(Step):
    """A step that runs another workflow."""

    definition: Definition


class Definition:
    def __init__(self, name: str, steps: Sequence[Step], settings: Settings) -> None:
        if not steps:
            raise ValueError(f"The workflow {name!r} has no steps. Add one with .then(handler).")
        self.name = name
        self.steps = steps
        self.settings = settings
        self.is_identified = False
        # Under a command, the data files that the top level read for each step, with their stamps.
        self.top_level_files: dict[StepPath, dict[str, str]] = {}
        self.indexes = {step.name: index for index, step in enumerate(steps)}
        # The indexes that each loop covers, by the name of its last step.
        self.loops: dict[str, range] = {}
        for index, step in enumerate(steps):
            if (target := step.goes_back_to) is not None:
                if target not in self.indexes:
                    raise ValueError(f"{step.name} goes back to {self.no_such_step(target)}")
                if self.indexes[target] >= index:
                    raise ValueError(f"{step.name} must go back to an earlier step, and {target!r} is not one.")
                self.loops[step.name] = range(self.indexes[target], index + 1)

    def no_such_step(self, name: object) -> str:
        """The end of a sentence about an unknown name, with the nearest real ones."""
        from difflib import get_close_matches  # Only an error needs it.

        nearest = get_close_matches(str(name), self.indexes, n=3, cutoff=0)
        return f"{name!r}, which is not a step. The nearest names are {words.listing([repr(n) for n in nearest])}."

    def child(self, index: int) -> Definition | None:
        """The workflow that a step runs."""
        step = self.steps[index]
        return step.definition if isinstance(step, RunsWorkflow) else None

    def targets(self) -> list[Any]:
        """What the user gave as each handler, those of sub-workflows too."""
        return [handler.target for step in self.steps for handler in step.all_handlers()]

    def path_of(self, name: str) -> StepPath:
        """The step that the user means. One in a sub-workflow is written `child/step`."""
        return (name,) if name in self.indexes else tuple(name.split("/"))

    def identify(self, identifier: Identifier | None = None) -> None:
        """Add to the spec what each handler is. Only a run that other code may take up needs this."""
        if self.is_identified:
            return
        self.is_identified = True
        identifier = identifier or Identifier()
        for step in self.steps:
            if isinstance(step, RunsWorkflow):
                step.definition.identify(identifier)
        self.spec = self._describe(identifier)

    def take_top_level_files(self, files: Mapping[StepPath, dict[str, str]]) -> None:
        self.top_level_files = dict(files)
        for step in self.steps:
            if isinstance(step, RunsWorkflow):
                inner = {path[1:]: stamps for path, stamps in files.items() if path[:1] == (step.name,)}
                step.definition.take_top_level_files(inner)

    @cached_property
    def spec(self) -> WorkflowSpec:
        return self._describe(None)

    def _describe(self, identifier: Identifier | None) -> WorkflowSpec:
        sources: dict[Source, int] = {}
        steps = []
        for step in self.steps:
            indexes = []
            work = []
            for handler in step.handlers:
                if source := handler.source():
                    indexes.append(sources.setdefault(source, len(sources)))
                if identifier and identifier.stamp:
                    work.append(handler.work(identifier))
            options = step.options() | step.limits.as_recorded()
            if (reads := step.reads()) is not None:
                options["reads"] = sorted(reads)
            is_named = identifier is not None and step.is_named
            steps.append(StepSpec(step.name, step.kind, indexes, options, step.child_spec(), tuple(work), is_named))
        settings = self.settings
        reserved: dict[str, Any] = {
            "_queue": settings.queue,
            "_priority": settings.priority,
            "_max_attempts": settings.max_attempts,
        }
        if settings.on_cancel:
            reserved["_on_cancel"] = settings.on_cancel.name or "cleanup"
        stamp = identifier.stamp if identifier else ""
        return WorkflowSpec(self.name, steps, list(sources), reserved, settings.pruning, stamp=stamp)
