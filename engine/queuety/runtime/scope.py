"""One workflow while it runs: its branch, its runtime, and the workflows around it and inside it."""

from __future__ import annotations

from typing import Protocol

from queuety.pruning import explain_prune
from queuety.recording import Head
from queuety.records import FrameRecord, SignalSent
from queuety.runtime.environment import Runtime


class ChildRun(Protocol):
    """A sub-workflow that is under way, as its parent sees it."""

    scope: Scope
    cause: BaseException | None  # Why its last step failed.

    @property
    def next_step(self) -> str | None:
        """The name of the step that runs next, or None at the end."""

    async def step(self) -> FrameRecord: ...

    async def cancel(self) -> None: ...


class Scope:
    def __init__(self, head: Head, runtime: Runtime, outer: Scope | None = None) -> None:
        self.head = head
        self.state = head.state
        self.blobs = head.recording.values
        self.runtime = runtime
        self.outer = outer
        self.depth: int = outer.depth + 1 if outer else 0
        self.child: ChildRun | None = None
        self.refusal: Exception | None = None  # Why the engine cannot go on. Only the outermost scope has one.

    @property
    def outermost(self) -> Scope:
        return self.outer.outermost if self.outer else self

    def why_pruned(self, key: str) -> str | None:
        """Where a key went, if this workflow or one around it pruned the key."""
        if pruned := self.state.pruned_keys.get(key):
            return explain_prune(key, pruned, self.state.counted)
        why = self.outer.why_pruned(key) if self.outer else None
        return why and f"In the parent workflow, {why}"

    def pending_signal(self, name: str) -> SignalSent | None:
        """The oldest signal of that name that no step has used. Signals are sent to the outermost workflow."""
        used: set[int] = set()  # By sub-workflows under way, which the outermost frames do not show yet.
        scope = self
        while scope.outer:
            used |= scope.head.used_signals
            scope = scope.outer
        return scope.head.pending_signal(name, used)

    def is_engine_error(self, error: BaseException) -> bool:
        """Whether the engine, and not a step, is what could not go on."""
        return error is self.outermost.refusal or self.head.recording.failed_with(error)
