"""The pruning rule. It does no I/O, and the runner, forks, the countdown and what-if all come through it.

When a step completes, each key of its output replaces that key in the state. Then every key whose
last writer is not among the `window` most recent steps is removed.

- Steps are counted from 0 as they are executed. A key is `written_at` the count of its last writer.
- A key that no step has written is not pruned. Nor are `_` keys, payload keys and keys in `keep`,
  whoever wrote them last.
- A key that a sub-workflow pruned leaves its parent at once too, unless the parent never prunes that key.
- A step that only fills a value's cached properties replaces the value, and does not become its writer.
- Under "auto" there is no window. A key goes once some step has asked for its value by name, and no step that
  can still run may read it. A value that no step has asked for is a result, and stays.
- A key is live or pruned, never both. A deleted key is neither.
- The cost of a step grows with its output and with what it prunes, never with the state.

`RunState.plan` decides, and changes nothing. `RunState.apply` carries out a recorded decision, and
decides nothing, which is why a run that another engine pruned replays as it really happened.
"""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, Self

import orjson
from msgspec import Struct
from msgspec.structs import replace

from queuety import words
from queuety.errors import RecordingError
from queuety.records import EDIT, FrameRecord, LiveKey, PrunedKey, Pruning, Reads, WorkflowSpec
from queuety.values import Value

Safety = Literal["reserved", "payload", "kept", "edited", "off"]
# Why "auto" has not pruned a key, where there is no counting the steps that it has left.
Reprieve = Literal["needed", "result"]


class Plan(Struct, frozen=True, gc=False):
    """What completing a step would do. The sizes are of the state after it."""

    pruned: Sequence[str]
    size: int
    unpruned_size: int


def check_pruning(window: object, keep: object, strict: object = True) -> Pruning:
    """The setting that a user's arguments describe. A window of None is off."""
    if window is None:
        setting = Pruning()
    elif isinstance(window, str) and window == "auto":
        setting = Pruning(auto=True)
    elif isinstance(window, bool) or not isinstance(window, int):
        raise TypeError(f'The window must be an int of 1 or more, or "auto", not {window!r}.')
    elif not 1 <= window < 2**63:
        raise ValueError(f"The window must be an int of 1 or more, within 64 bits, not {window}.")
    else:
        setting = Pruning(int(window))
    if not isinstance(strict, bool):
        raise TypeError(f"strict must be True or False, not {strict!r}.")
    if isinstance(keep, Iterable) and not isinstance(keep, str):
        names = list(keep)
        if all(isinstance(name, str) for name in names):
            return setting._replace(keep=frozenset(map(str.__str__, names)), strict=strict)
    raise TypeError(f'keep must be a list of key names, such as ["config"], not {keep!r}.')


def describe_pruning(pruning: Pruning) -> str:
    """The setting in a few words, such as `keep last 2 + config`."""
    if not pruning.is_on:
        return "pruning off"
    kept = f" + {words.listing(sorted(pruning.keep), 3)}" if pruning.keep else ""
    return f"prune auto{kept}" if pruning.auto else f"keep last {pruning.window}{kept}"


def explain_prune(key: str, pruned: PrunedKey, counted: int, spec: WorkflowSpec, reader: str | None) -> str:
    """Why the step `reader`, which runs after `counted` others, cannot read this key, and the fix."""
    if inside := pruned.inside:
        return (
            f"{key!r} was written by {inside.writer} and pruned after {inside.pruner}, in the sub-workflow "
            f"{inside.workflow} (#{pruned.frame}), whose window is {inside.window or 'auto'}. Add keep=[{key!r}] to "
            "prune_state_after, in that workflow or in this one."
        )
    last = pruned.live_key
    needed = window_needed(last.written_at or 0, counted)
    said = f"{key!r} was written by {last.step} (#{last.frame}) and pruned after {pruned.step} (#{pruned.frame})."
    if spec.is_script:
        return f"{said} No later line names it, so --prune auto freed it. Add --keep {key}"
    if pruned.is_auto:
        return f"{said} No later step was known to read it. Add keep=[{key!r}] to prune_state_after."
    if spec.loops_between(last.step, reader, needed):
        return (
            f"{said} Add keep=[{key!r}] to prune_state_after. The smallest window that keeps it until here is "
            f"{needed}, but it was written before a loop, and each further pass needs a wider one."
        )
    return (
        f"{said} The smallest window that keeps it until here is {needed}: "
        f"use prune_state_after({needed}), or add keep=[{key!r}]."
    )


def safety(key: str, written_at: int | None, pruning: Pruning, payload: frozenset[str]) -> Safety | None:
    """Why this key is never pruned, or None if it will be."""
    if key.startswith("_"):
        return "reserved"
    if key in payload:
        return "payload"
    if key in pruning.keep:
        return "kept"
    if written_at is None:
        return "edited"
    return None if pruning.is_on else "off"


def leaves_with_child(key: str, pruning: Pruning, payload: frozenset[str]) -> bool:
    """Whether a key that a sub-workflow pruned is pruned in its parent, which has this setting and payload."""
    return safety(key, 0, pruning, payload) in (None, "off")


def keys_read_from(spec: WorkflowSpec, index: int) -> frozenset[str] | None:
    """The keys that the step at this index can read, and all that can run after it. None is every key."""
    first = spec.first_reachable(index)
    if first <= spec.last_reader_of_all:
        return None
    return frozenset(key for key, last_reader in spec.last_readers.items() if last_reader >= first)


def setting_of_child(declared: Pruning, read_later: frozenset[str] | None) -> Pruning:
    """A sub-workflow's setting. Under "auto" it spares the keys that the workflows around it can read after it."""
    if not declared.auto:
        return declared
    if read_later is None:
        return declared.with_window(None)
    return declared._replace(keep=declared.keep | read_later)


def auto_steps_left(key: str, spec: WorkflowSpec, following: str | None) -> Reprieve | int:
    """How many more steps can read a key under "auto", when the step `following` runs next."""
    if following is None:
        return "result"
    index = spec.indexes[following]
    last_reader = spec.last_readers.get(key, -1)
    if spec.first_reachable(index) > max(last_reader, spec.last_reader_of_all):
        return "result"
    is_in_a_loop = any(spec.indexes[check] >= index for check in spec.loops)
    return "needed" if is_in_a_loop or last_reader <= spec.last_reader_of_all else last_reader - index + 1


def steps_left(written_at: int, window: int, counted: int) -> int:
    """How many more steps can read a prunable key, once `counted` steps have completed."""
    return written_at + window - counted + 1


def window_needed(written_at: int, counted: int) -> int:
    """The smallest window at which a key is still there once `counted` steps have completed."""
    return counted - written_at


def weigh(key: str, value: Value) -> int:
    return len(orjson.dumps(key)) + value.size + 2


def total_size(weight: int) -> int:
    """The size of a JSON object whose members weigh this much: two braces, and one comma fewer."""
    return weight + 1 if weight else 2


def step_outputs(
    live_keys: Iterable[tuple[str, LiveKey]], pruning: Pruning, payload: frozenset[str], counted: int
) -> dict[str, list[str]]:
    """The value of `_step_outputs`: each step in the window, and the prunable keys that it owns."""
    owned: dict[str, list[str]] = {
        str(written_at): [] for written_at in range(max(0, counted - (pruning.window or 0)), counted)
    }
    for key, live_key in live_keys:
        if safety(key, live_key.written_at, pruning, payload) is None:
            owned.setdefault(str(live_key.written_at), []).append(key)
    return {written_at: sorted(keys) for written_at, keys in owned.items()}


class RunState:
    """The keys of a run at one frame. It holds references to values, never the values."""

    def __init__(self, pruning: Pruning) -> None:
        self.pruning = pruning
        self.live_keys: dict[str, LiveKey] = {}
        self.pruned_keys: dict[str, PrunedKey] = {}
        self.payload: frozenset[str] = frozenset()
        self.counted = 0
        self._owned: dict[int, set[str]] = {}  # Prunable keys by when they were written.
        self._asked: set[str] = set()  # The keys whose last value a step has asked for by name.
        self._weight = 0
        self._pruned_weight = 0

    def copy(self) -> Self:
        state = copy.copy(self)
        state.live_keys = dict(self.live_keys)
        state.pruned_keys = dict(self.pruned_keys)
        state._owned = {written_at: set(keys) for written_at, keys in self._owned.items()}
        state._asked = set(self._asked)
        return state

    @property
    def size(self) -> int:
        return total_size(self._weight)

    @property
    def unpruned_size(self) -> int:
        return total_size(self._weight + self._pruned_weight)

    def last_value(self, key: str) -> Value | None:
        """The key's value now, or when it was pruned."""
        if live_key := self.live_keys.get(key):
            return live_key.value
        pruned_key = self.pruned_keys.get(key)
        return pruned_key.live_key.value if pruned_key else None

    def plan(
        self,
        written: Mapping[str, Value],
        pruned: Sequence[str] | None = None,
        *,
        deleted: Collection[str] = (),
        child_pruned: Iterable[str] | None = None,
        cached: Mapping[str, Value] | None = None,
        unreadable: Sequence[str] = (),
    ) -> Plan:
        """What the next counted step would prune if this were its output, or what pruning these keys would leave.

        Under "auto", pass what `unreadable_after` gives for that step.
        """
        live_keys = self.live_keys
        weight = self._weight
        pruned_weight = self._pruned_weight
        replaced = {**cached, **written} if cached else written
        for key, value in replaced.items():
            weight += weigh(key, value)
        for key in (*replaced, *deleted):
            if key in live_keys:
                weight -= live_keys[key].weight
            elif key in self.pruned_keys:
                pruned_weight -= self.pruned_keys[key].live_key.weight
        unpruned_size = total_size(weight + pruned_weight)
        if pruned is None:
            pruned = unreadable or self._leaving_the_window(written, deleted)
            if child_pruned:
                leaving = [key for key in child_pruned if leaves_with_child(key, self.pruning, self.payload)]
                pruned = sorted([*pruned, *leaving])
        for key in pruned:
            weight -= weigh(key, replaced[key]) if key in replaced else live_keys[key].weight
        return Plan(pruned, total_size(weight), unpruned_size)

    def unreadable_after(
        self, reads: Reads, replaced: Iterable[str], spec: WorkflowSpec, following: str | None
    ) -> Sequence[str]:
        """The keys that "auto" prunes after a step with these reads, which wrote or deleted the `replaced` keys."""
        if not self.pruning.auto or spec.is_script:  # A script's recorder frees its variables by a rule of its own.
            return ()
        first = len(spec.steps) if following is None else spec.first_reachable(spec.indexes[following])
        if first <= spec.last_reader_of_all:
            return ()
        live_keys = self.live_keys
        asked = (live_keys.keys() & self._asked) | (live_keys.keys() & {*reads.found, *reads.missed})
        return sorted(
            key
            for key in asked.difference(replaced)
            if spec.last_readers.get(key, -1) < first
            and safety(key, live_keys[key].written_at, self.pruning, self.payload) is None
        )

    def apply(self, record: FrameRecord, pruning: Pruning) -> None:
        """Move on to a recorded frame. `pruning` is the setting that the frame names."""
        if record.details.edited is not None:
            self._apply_edit(record, record.details.edited, pruning)
        else:
            self._merge(record)
            self._prune(record.pruned, record)
        self.counted = record.counted

    def simulate(self, record: FrameRecord, spec: WorkflowSpec) -> Sequence[str]:
        """Move on by a recorded frame's output or edit, but prune by this state's own setting. Returns what went."""
        pruned: Sequence[str] = ()
        if record.is_edit:
            self.edit(record.deleted, record.written, record.number)
        else:
            if record.is_step and not record.error:
                pruned = self.unreadable_after(record.reads, [*record.written, *record.deleted], spec, record.next)
            if record.counted > self.counted:
                pruned = self.plan(
                    record.written, deleted=record.deleted, child_pruned=record.details.child_pruned, unreadable=pruned
                ).pruned
            self._merge(record)
            self._prune(pruned, record)
        self.counted = record.counted
        return pruned

    def edit(self, delete: Iterable[str], values: Mapping[str, Value], frame: int) -> None:
        """Delete and set keys by hand. An edited key keeps its owner, and one that the edit brings in has none."""
        for key in delete:
            self._remove(key)
        for key, value in values.items():
            if old := self.live_keys.get(key):
                self._put(key, LiveKey(value, old.written_at, old.frame, old.step, weigh(key, value)))
            else:
                self._put(key, LiveKey(value, None, frame, EDIT, weigh(key, value)))

    def _leaving_the_window(self, written: Mapping[str, Value], deleted: Collection[str]) -> list[str]:
        if self.pruning.window is None:
            return []
        oldest = self._owned.get(self.counted - self.pruning.window)
        return sorted(oldest.difference(written, deleted)) if oldest else []

    def _merge(self, record: FrameRecord) -> None:
        written_at = None
        if record.is_start:
            self.payload = frozenset(record.written)
        else:
            written_at = record.counted - 1
        if record.error is None:
            self._asked.update(record.reads.found, record.reads.missed)
            self._asked.difference_update(record.written, record.deleted)
        for key in record.deleted:
            self._remove(key)
        for key, value in record.written.items():
            self._put(key, LiveKey(value, written_at, record.number, record.name, weigh(key, value)))
        if cached := record.details.cached:
            self.edit((), {key: value for key, value in cached.items() if key in self.live_keys}, record.number)

    def _prune(self, keys: Iterable[str], record: FrameRecord) -> None:
        child_pruned = record.details.child_pruned
        for key in keys:
            live_key = self.live_keys.get(key)
            if live_key is None:
                raise RecordingError(f"The recording is damaged: step #{record.number} prunes {key!r}, which is gone.")
            self._remove(key)
            inside = child_pruned.get(key) if child_pruned else None
            self.pruned_keys[key] = PrunedKey(live_key, record.number, record.name, inside, self.pruning.auto)
            self._pruned_weight += live_key.weight

    def _apply_edit(self, record: FrameRecord, edited: Mapping[str, LiveKey], pruning: Pruning) -> None:
        for key in record.deleted:
            self._remove(key)
        for key, live_key in edited.items():
            self._put(key, replace(live_key, weight=weigh(key, live_key.value)))
        if pruning != self.pruning:
            self.pruning = pruning
            self._owned.clear()
            for key, live_key in self.live_keys.items():
                self._own(key, live_key.written_at)
        self._prune(record.pruned, record)

    def _put(self, key: str, live_key: LiveKey) -> None:
        if key in self.live_keys or key in self.pruned_keys:
            self._forget(key)
        self.live_keys[key] = live_key
        self._weight += live_key.weight
        self._own(key, live_key.written_at)

    def _own(self, key: str, written_at: int | None) -> None:
        if written_at is not None and safety(key, written_at, self.pruning, self.payload) is None:
            self._owned.setdefault(written_at, set()).add(key)

    def _remove(self, key: str) -> None:
        self._forget(key)
        self.live_keys.pop(key, None)

    def _forget(self, key: str) -> None:
        """Drop a key's weight and owner. It keeps its place in `live_keys`, which gives the state's key order."""
        if live_key := self.live_keys.get(key):
            self._weight -= live_key.weight
            if live_key.written_at is not None and (owned := self._owned.get(live_key.written_at)):
                owned.discard(key)
                if not owned:
                    del self._owned[live_key.written_at]
        elif pruned_key := self.pruned_keys.pop(key, None):
            self._pruned_weight -= pruned_key.live_key.weight
