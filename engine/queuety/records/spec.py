"""A workflow's definition as data, so that a recording can be read and forked without its code."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from queuety.records.frames import STATEMENT, FrameRecord

MAX_NESTING = 100  # How many levels deep sub-workflows may go.
REST_OF_LOOP = "the rest of the loop"  # The name of the step that runs the passes that are not recorded one by one.

StepPath = tuple[str, ...]  # A step's name, after those of the sub-workflows that it is in.


Window = int | Literal["auto"] | None  # As the user gives it. None is off.


class Pruning(NamedTuple):
    """The pruning setting. It is off with neither a `window` nor `auto`. If `strict`, a pruned read fails."""

    window: int | None = None
    keep: frozenset[str] = frozenset()
    strict: bool = True
    auto: bool = False  # Each key goes once no later step can read it. There is then no window.

    @property
    def is_on(self) -> bool:
        return self.auto or self.window is not None

    @property
    def chosen(self) -> Window:
        return "auto" if self.auto else self.window

    def with_window(self, window: Window) -> Pruning:
        if window == "auto":
            return self._replace(window=None, auto=True)
        return self._replace(window=window, auto=False)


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
    """One step. `options` holds the builder's arguments, by their names there.

    They also list the keys that the step `reads` or writes by name, and that its undo handler does, as `undo_reads`.
    Without such a list, it may read any key, and a step may jump to any other.
    """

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

    @property
    def line(self) -> int | None:
        """A statement's first line."""
        return self.options.get("line")

    def is_on_line(self, line: int) -> bool:
        """Whether a statement is on that line. Of a run of definitions only the first line counts."""
        last = self.line if "definitions" in self.options else self.options.get("end_line")
        return self.line is not None and last is not None and self.line <= line <= last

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

    @property
    def is_script(self) -> bool:
        """Whether the steps are the statements of a script, or of one of its functions or loops."""
        return self.steps[0].kind == STATEMENT

    def is_named(self, step: StepSpec, name: str) -> bool:
        """Whether the user means that step: by its name, or a statement by `line:12` or `helpers.py:12`."""
        place, _, number = name.rpartition(":")
        if not (self.is_script and number.isdecimal()):
            return step.name == name
        return place in ("line", os.path.basename(self.sources[0].file)) and step.is_on_line(int(number))

    def step_of(self, record: FrameRecord) -> StepSpec | None:
        """The step that made a frame of this spec. The start and an edit have none."""
        return self.steps[record.index] if record.index is not None and record.index < len(self.steps) else None

    def step_named(self, name: str) -> StepSpec | None:
        return next((step for step in self.steps if self.is_named(step, name)), None)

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

    @cached_property
    def read_on_cancel(self) -> frozenset[str] | None:
        """The keys that undo and cleanup handlers can read, those of sub-workflows too. None is every key."""
        if "_on_cancel" in self.reserved:
            return None
        keys: set[str] = set()
        for step in self.steps:
            inner = step.child.read_on_cancel if step.child else ()
            own = step.options.get("undo_reads") if "undo" in step.options else ()
            if inner is None or own is None or "undo_item" in step.options:
                return None
            keys.update(inner, own)
        return frozenset(keys)

    @cached_property
    def last_readers(self) -> dict[str, int]:
        """The index of the last step that names each key."""
        return {key: index for index, step in enumerate(self.steps) for key in step.options.get("reads", ())}

    @cached_property
    def last_reader_of_all(self) -> int:
        """The index of the last step that may read any key, or -1."""
        return max((index for index, step in enumerate(self.steps) if "reads" not in step.options), default=-1)

    def first_reachable(self, index: int) -> int:
        """The earliest step that the loops can lead back to from this one."""
        for check, target in reversed(self.loops.items()):
            if self.indexes[check] >= index:
                index = min(index, self.indexes[target])
        return index

    def walk(self, within: StepPath = ()) -> Iterator[tuple[StepPath, list[Source]]]:
        """Every step, those of sub-workflows too: the names that lead to it, and its handlers' code."""
        for step in self.steps:
            path = (*within, step.name)
            yield path, [self.sources[index] for index in step.sources]
            if step.child:
                yield from step.child.walk(path)

    def still_waits_for(self, signal: str, index: int) -> bool:
        """Whether the step at that index, a later one or one that a loop goes back to waits for the signal."""
        return any(step.waits_for(signal) for step in self.steps[self.first_reachable(index) :])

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
