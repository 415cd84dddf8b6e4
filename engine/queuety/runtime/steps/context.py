"""What a step is given while it runs: the state, storing its output, its progress and its sub-workflow."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from inspect import isawaitable
from time import perf_counter
from typing import Any, TypeVar

from queuety import values
from queuety.errors import PrunedKeyError, RuleError
from queuety.pruning import keys_read_from, setting_of_child
from queuety.recording import Head
from queuety.records import (
    NO_READS,
    Appended,
    ChildBegan,
    Details,
    FrameRecord,
    Reads,
    SignalSent,
    StepEvent,
    WorkflowSpec,
    merge_reads,
)
from queuety.runtime.steps.handlers import Handler
from queuety.runtime.steps.options import NO_OPTIONS, StepOptions, accepts
from queuety.runtime.steps.scope import ChildRun, Scope
from queuety.runtime.steps.state import StateTracker
from queuety.runtime.steps.streams import Chunks, Merged
from queuety.runtime.timeouts.time_limit import TimeLimit
from queuety.values import INLINE_BYTES, NEXT_STEP, Append, Encoded, Form, Value, WorkingCopy
from queuety.values.plain import check_binary_size, check_size

Output = dict[str, Value]
T = TypeVar("T")
E = TypeVar("E", bound=BaseException)
S = TypeVar("S", bound=StepEvent)


class Suspended(BaseException):
    """The step cannot end yet, and leaves no frame. It awaits this signal or, with None, was paused."""

    def __init__(self, signal: str | None) -> None:
        self.signal = signal


class StepContext:
    """One execution of a step, over all its attempts. Its `reads` and `details` go into the frame."""

    __slots__ = (
        "_began",
        "_scope",
        "details",
        "earlier_seconds",
        "jump",
        "last_attempt",
        "limits",
        "name",
        "reads",
        "spec",
        "with_caches",
    )

    def __init__(self, scope: Scope, name: str, spec: Callable[[], int], limits: StepOptions = NO_OPTIONS) -> None:
        self.limits = limits
        self._scope = scope
        self.spec = spec  # Gives the recording's document for today's code.
        self.name = name
        self.reads: Reads = NO_READS
        self.details = Details()
        self.with_caches: dict[str, Encoded] = {}  # The values whose cached properties a handler has filled.
        self.jump: str | None = None  # The `_next_step` that `take_jump` has set aside.
        self.last_attempt = True
        self.earlier_seconds = 0.0  # What the step took before it was last suspended. It counts in the duration.
        self._began = perf_counter()

    def offset(self, moment: float) -> float:
        """The seconds from the start of the step to a reading of `perf_counter`."""
        return round(moment - self._began, 6)

    # The state

    def tracker(self, reader: str | None = None, copies: dict[str, WorkingCopy] | None = None) -> StateTracker:
        """The state for one call of a handler. See `StateTracker` for the arguments."""
        return StateTracker(self._scope, reader, copies, self.with_caches)

    def add_reads(self, reads: Reads) -> None:
        self.reads = reads if self.reads is NO_READS else merge_reads((self.reads, reads))

    def require(self, key: str, what: str) -> Value | None:
        """Read a key on the step kind's own behalf. A pruned one fails the step."""
        tracker = self.tracker()
        found = tracker.has(key)
        self.add_reads(tracker.close())
        if found:
            return tracker.live_keys[key].value
        if prune := self._scope.why_pruned(key):
            raise RuleError(f"{what} is gone. {prune.explanation}")
        return None

    def take_jump(self, result: object) -> object:
        """A handler's result without the name under `_next_step`, which a loop would otherwise encode at each pass."""
        self.jump = None
        if type(result) is not dict or type(result.get(NEXT_STEP)) is not str:
            return result
        rest = result.copy()
        self.jump = rest.pop(NEXT_STEP)
        return rest

    def note_copy(self, tracker: StateTracker, result: object) -> None:
        """Note in the frame if a handler returned a copy of the state, whole or with keys left out."""
        left_out = tracker.left_out(result)
        if left_out:
            self.details.left_out = sorted({*self.details.left_out, *left_out})
        elif left_out is not None:
            self.details.copied = True

    def knows(self, key: str) -> bool:
        """Whether the key is in the state, or would be if nothing had been pruned."""
        return key in self._scope.state.live_keys or self._scope.why_pruned(key) is not None

    def holds(self, key: str, value: Value) -> bool:
        """Whether the key has this value already."""
        live_key = self._scope.state.live_keys.get(key)
        return live_key is not None and self.equal(live_key.value, value)

    def load(self, value: Value, key: str = "") -> Any:
        return self._scope.blobs.load(value, key)

    def equal(self, one: Value, other: Value) -> bool:
        return self._scope.blobs.equal(one, other)

    def store(self, output: Mapping[str, Encoded]) -> Output:
        """Store the values of some keys, each large one against that key's last value."""
        scope = self._scope
        stored = {}
        for key, encoded in output.items():
            previous = scope.state.last_value(key) if encoded.size > INLINE_BYTES else None
            stored[key] = scope.blobs.put(encoded, previous)
        return stored

    def store_caches(self, output: Output) -> None:
        """Keep what has been cached in the values that the step has neither written nor deleted."""
        kept = self.with_caches.keys() - {*output, *self.details.deleted}
        self.details.cached = self.store({key: self.with_caches[key] for key in sorted(kept)}) or None

    def store_item(self, encoded: Encoded) -> Value:
        """Store a value that is no key's."""
        return self._scope.blobs.put(encoded)

    def loop_count(self) -> int:
        """How often this step has sent the run back since its loop was entered."""
        return self._scope.head.last.loops.get(self.name, 0)

    # Calling and waiting

    async def call(
        self,
        handler: Handler,
        tracker: StateTracker,
        gather: Callable[[], Chunks] = Merged,
        arguments: tuple[Any, ...] = (),
    ) -> Any:
        """Call a handler on this thread, with the state and any further arguments. Wait for it if it is async."""
        limit = None if self.limits.timeout is None else self.time_limit(self.name)
        with tracker:
            result = handler.begin((tracker.view(), *arguments), gather, limit)
            if type(result) is not dict and isawaitable(result):
                result = await self.finish(result)
        return result

    def time_limit(self, label: str) -> TimeLimit | None:
        """The limit on one call of the step's handler, or of one of its branches or items."""
        if self.limits.timeout is None:
            return None
        scope = self._scope
        return TimeLimit(self.limits.timeout, label, (scope.head.recording.identity, scope.path, self.name, label))

    async def finish(self, awaitable: Awaitable[T]) -> T:
        """Await something on the run's event loop."""
        return await self._scope.runtime.finish(awaitable)

    async def sleep(self, seconds: float, why: str) -> bool:
        """Wait. False means that the wait was cut short."""
        return await self._scope.runtime.sleep(seconds, why)

    def pending_signal(self, name: str) -> SignalSent | None:
        return self._scope.pending_signal(name)

    def is_engine_error(self, error: BaseException) -> bool:
        return self._scope.is_engine_error(error)

    def can_retry(self, error: BaseException) -> bool:
        """Whether another attempt could follow this error, if any remain."""
        if isinstance(error, RuleError | PrunedKeyError) or self.is_engine_error(error):
            return False
        if any(error is final for final in self._scope.outermost.final_errors):
            return False
        return self.limits.retry_on is None or accepts(self.limits.retry_on, error)

    def make_final(self, error: E) -> E:
        """Keep this step, and the workflows around it, from trying again after this error."""
        self._scope.outermost.final_errors.append(error)
        return error

    # Progress

    @property
    def head(self) -> Head:
        return self._scope.head

    def record(self, event: StepEvent) -> None:
        """Record progress at once, so that neither a retry nor a resume repeats the work."""
        self._scope.head.add_event(event)

    def progress(self, kind: type[S]) -> list[S]:
        """What this step has recorded since the last frame that completed, on this branch."""
        head = self._scope.head
        if head.since < head.length:
            self.details.since = head.since
        return [event for event in head.progress(kind) if event.step == self.name]

    # Sub-workflows. `make` gives the runner for a scope, which the step then keeps until it completes.

    def begin_child(self, spec: WorkflowSpec, make: Callable[[Scope], ChildRun]) -> ChildRun:
        """Begin a sub-workflow, with the state as its payload."""
        scope = self._scope
        recording = scope.head.recording
        payload = {key: live_key.value for key, live_key in scope.state.live_keys.items()}
        with recording.atomic():
            pruning = setting_of_child(spec.declared, self._read_later())
            head = Head.begin(recording, spec, pruning, payload, child=True)
            self.record(ChildBegan(self.name, head.branch, self.spec()))
        scope.child = make(self._scope_of_child(head))
        return scope.child

    def child_under_way(self, make: Callable[[Scope], ChildRun]) -> ChildRun | None:
        """The sub-workflow as an earlier attempt, a pause or a crash left it."""
        scope = self._scope
        if scope.child is None and (begun := self.progress(ChildBegan)):
            head = Head(scope.head.recording, begun[-1].branch)
            scope.child = make(self._scope_of_child(head))
            self.record(ChildBegan(self.name, head.branch, self.spec()))
        return scope.child

    def pauses_in(self, child: ChildRun) -> bool:
        """Whether a debugger wants to stop before the sub-workflow's next step."""
        return self._scope.runtime.pauses_in(child.scope.head, child.scope.depth)

    def _scope_of_child(self, head: Head) -> Scope:
        scope = Scope(head, self._scope.runtime, self._scope, self.name)
        scope.read_later = self._read_later()
        return scope

    def _read_later(self) -> frozenset[str] | None:
        """The keys that can be read after this step, in its workflow and in those around it. None is every key."""
        spec = self._scope.head.recording.spec(self.spec())
        here = keys_read_from(spec, spec.indexes[self.name] + 1)
        around = self._scope.read_later
        return None if here is None or around is None else here | around


def store_appends(context: StepContext, appends: Mapping[str, Append]) -> Output:
    """Each key's list after its append. The frame's details say what came and went."""
    blobs = context.head.recording.values
    live_keys = context.head.state.live_keys
    encoded = _encode_items(appends)
    output: Output = {}
    appended = {}
    for key, items in encoded.items():
        keep_last = appends[key].keep_last
        previous = live_keys[key].value if key in live_keys else None
        before = blobs.length(previous, key) if previous else 0
        if whole := _list_with_shared_parts(context, key, previous, appends[key]):
            output |= context.store(values.encode_all({key: whole}))
        else:
            output[key] = blobs.append(previous, items, keep_last)
        fell_off = 0 if keep_last is None else max(0, before + len(items) - keep_last)
        appended[key] = Appended(len(items), fell_off, keep_last)
    context.details.appended = appended
    return output


def append_again(context: StepContext, record: FrameRecord) -> Output:
    """Add the items that a recorded frame appended to the lists as they are now. A pruned one is left out."""
    appends = {}
    for key, how in (record.details.appended or {}).items():
        is_pruned = context.knows(key) and key not in context.head.state.live_keys
        if not is_pruned:
            items = context.load(record.written[key], key)
            appends[key] = Append(items[max(0, len(items) - how.added) :], how.keep_last)
    return store_appends(context, appends) if appends else {}


def _list_with_shared_parts(context: StepContext, key: str, previous: Value | None, append: Append) -> list[Any]:
    """The whole new list, if two of its items hold one object, which storing them one by one would make two."""
    is_stored_whole = previous is not None and previous.form in (Form.DATA, Form.OBJECTS)
    if not is_stored_whole and (len(append.items) < 2 or values.are_separate(append.items)):
        return []
    whole = append.onto(key, context.load(previous, key) if previous else [])
    return [] if values.are_separate(whole) else whole


def _encode_items(appends: Mapping[str, Append]) -> dict[str, list[Encoded]]:
    """Stop as soon as they are too large together. An error names an item by its place from the end: `log[-1]`."""
    encoded: dict[str, list[Encoded]] = {}
    text = binary = 0
    for key, append in appends.items():
        encoded[key] = []
        for place, item in enumerate(append.items, -len(append.items)):
            one = values.encode((key, place), item)
            encoded[key].append(one)
            text += one.text_size
            binary += one.size - one.text_size
            check_size(text, values.MAX_OUTPUT_BYTES)
            check_binary_size(binary)
    return encoded
