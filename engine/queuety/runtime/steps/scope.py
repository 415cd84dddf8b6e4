"""One workflow while it runs: its branch, its runtime, and the workflows around it and inside it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from queuety.pruning import explain_prune
from queuety.recording import Head
from queuety.records import FrameRecord, LiveKey, SignalSent, StepPath
from queuety.runtime.steps.environment import Runtime


class ChildRun(Protocol):
    """A sub-workflow that is under way, as its parent sees it."""

    scope: Scope
    cause: BaseException | None  # Why its last step failed.

    @property
    def next_step(self) -> str | None:
        """The name of the step that runs next, or None at the end."""

    def is_current(self) -> bool:
        """Whether it stands where the recording says."""

    async def step(self) -> FrameRecord: ...

    async def cancel(self) -> None: ...


class Prune(NamedTuple):
    """Where a key went, and whether the setting that pruned it makes asking for it an error."""

    explanation: str
    strict: bool


class Scope:
    def __init__(self, head: Head, runtime: Runtime, outer: Scope | None = None, step: str = "") -> None:
        self.head = head
        self.state = head.state
        self.blobs = head.recording.values
        self.runtime = runtime
        self.outer = outer
        self.heads: Sequence[Head] = (head, *outer.heads) if outer else (head,)  # From this one outwards.
        self.depth: int = outer.depth + 1 if outer else 0
        self.path: StepPath = (*outer.path, step) if outer else ()  # The steps that lead to this workflow.
        self.read_later: frozenset[str] | None = frozenset()  # By the workflows around this one. None is every key.
        self.child: ChildRun | None = None
        self.refusal: Exception | None = None  # Why the engine cannot go on. Only the outermost scope has one.
        self.final_errors: list[BaseException] = []  # Likewise, the errors of this step that nothing may retry.

    @property
    def outermost(self) -> Scope:
        return self.outer.outermost if self.outer else self

    def why_pruned(self, key: str) -> Prune | None:
        """Where a key went, if this workflow, one inside it or one around it pruned the key."""
        if pruned := self.state.pruned_keys.get(key):
            strict = pruned.inside.strict if pruned.inside else self.state.pruning.strict
            head = self.head
            return Prune(explain_prune(key, pruned, self.state.counted, head.spec, head.last.next), strict)
        if self.outer and key not in self.head.deleted and (prune := self.outer.why_pruned(key)):
            return Prune(f"In the parent workflow, {prune.explanation}", prune.strict)
        return None

    def unpruned_keys(self) -> dict[str, LiveKey]:
        """The state as it would be if nothing had been pruned, here or in the workflows around."""
        around = self.outer.unpruned_keys() if self.outer else {}
        inherited = {key: live_key for key, live_key in around.items() if key not in self.head.deleted}
        pruned = {key: pruned_key.live_key for key, pruned_key in self.state.pruned_keys.items()}
        return inherited | pruned | self.state.live_keys

    def pending_signal(self, name: str) -> SignalSent | None:
        """The oldest signal of that name that no step has used. Signals are sent to the outermost workflow."""
        inner = []  # The outermost frames do not yet show which signals these have used.
        scope = self
        while scope.outer:
            inner.append(scope.head)
            scope = scope.outer
        return scope.head.pending_signal(name, inner)

    def is_engine_error(self, error: BaseException) -> bool:
        """Whether the engine, and not a step, is what could not go on."""
        return error is self.outermost.refusal or self.runtime.abandons(error) or self.head.recording.failed_with(error)
