"""A workflow's definition as data, so that a recording can be read and forked without its code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

MAX_NESTING = 100  # How many levels deep sub-workflows may go.

StepPath = tuple[str, ...]  # A step's name, after those of the sub-workflows that it is in.


class Pruning(NamedTuple):
    """The pruning setting. `window` is None when pruning is off. If `strict`, asking for a pruned key fails."""

    window: int | None = None
    keep: frozenset[str] = frozenset()
    strict: bool = True


class Source(NamedTuple):
    """A handler's own code. The rest of its file, which may hold secrets, is not recorded."""

    file: str
    line: int
    name: str  # Qualified, as in `__qualname__`.
    text: str


class Use(NamedTuple):
    """A digest of some named code, such as a helper or a constant, and the paths of the steps that use it."""

    file: str
    name: str
    digest: str
    steps: Sequence[Sequence[str]]


class Work(NamedTuple):
    """What a handler is, as keyed digests. Each is empty if there is nothing to digest."""

    code: str
    arguments: str = ""  # Its name, and the bound values that cannot change.
    contents: str = ""  # What its bound lists, dicts and objects hold.
    helpers: str = ""  # The user's functions, classes and constants that it names.

    @property
    def identity(self) -> tuple[str, str, str]:
        """What tells one handler from another. Its helpers are left out, since editing one makes no new handler."""
        return self.code, self.arguments, self.contents


class StepSpec(Struct, frozen=True):
    """One step. `options` holds the builder's arguments, by their names there."""

    name: str
    kind: str
    sources: Sequence[int]  # Indexes into `WorkflowSpec.sources`.
    options: dict[str, Any]
    child: WorkflowSpec | None = None  # The workflow that this step runs.
    work: Sequence[Work] = ()  # One for each handler, if the spec has a stamp.
    is_named: bool = False  # Whether the user is known to have chosen the name.

    @property
    def signal(self) -> str | None:
        """The name of the signal that this step waits for."""
        return self.options.get("signal")

    def waits_for(self, signal: str) -> bool:
        """Whether this step, or one in its sub-workflow, waits for the signal."""
        return self.signal == signal or (self.child is not None and signal in self.child.signals())


@dataclass(frozen=True)
class WorkflowSpec:
    name: str
    steps: Sequence[StepSpec]
    sources: Sequence[Source] = ()
    # The engine's keys that do not depend on the frame. `_steps` is derived unless it is given.
    reserved: dict[str, Any] = field(default_factory=dict)
    # The setting in the code, which a fork or an option may have overridden.
    declared: Pruning = field(default_factory=Pruning)
    uses: Sequence[Use] = ()  # Only the debugger records them, to tell later which steps' code has changed.
    stamp: str = ""  # The steps' `work` can be compared with that of another spec only if both have this stamp.

    @cached_property
    def indexes(self) -> dict[str, int]:
        return {step.name: index for index, step in enumerate(self.steps)}

    @cached_property
    def loops(self) -> dict[str, str]:
        """Each loop's check, with the step that it goes back to, in the order of the steps."""
        return {step.name: step.options["target"] for step in self.steps if step.kind == "repeat"}

    @cached_property
    def has_undo(self) -> bool:
        """Whether any step has an undo handler, those of sub-workflows too."""
        return any(
            "undo" in step.options or "undo_item" in step.options or (step.child and step.child.has_undo)
            for step in self.steps
        )

    def walk(self, within: StepPath = ()) -> Iterator[tuple[StepPath, list[Source]]]:
        """Every step, those of sub-workflows too: the names that lead to it, and its handlers' code."""
        for step in self.steps:
            path = (*within, step.name)
            yield path, [self.sources[index] for index in step.sources]
            if step.child:
                yield from step.child.walk(path)

    def still_waits_for(self, signal: str, index: int) -> bool:
        """Whether the step at that index, a later one or one that a loop goes back to waits for the signal."""
        first = index
        for check, target in reversed(self.loops.items()):
            if self.indexes[check] >= first:
                first = min(first, self.indexes[target])
        return any(step.waits_for(signal) for step in self.steps[first:])

    def loops_between(self, writer: str, reader: str | None, steps: int) -> bool:
        """Whether a loop begins after the writer, and no later than the reader. With None, that is the end.

        The reader ran `steps` steps after the writer. If the workflow has fewer between them, a jump made a loop.
        """
        first = self.indexes.get(writer)
        last = len(self.steps) if reader is None else self.indexes.get(reader)
        if first is None or last is None or last <= first:
            return False
        return steps > last - first or any(first < self.indexes[target] <= last for target in self.loops.values())

    def signals(self) -> dict[str, set[str | None]]:
        """Each signal that this workflow or its children wait for, with the result keys of those steps."""
        signals: dict[str, set[str | None]] = {}
        for step in self.steps:
            if step.signal is not None:
                signals.setdefault(step.signal, set()).add(step.options["result_key"])
            if step.child:
                for name, keys in step.child.signals().items():
                    signals.setdefault(name, set()).update(keys)
        return signals
