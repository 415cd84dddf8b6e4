"""The pruning rule. No I/O: the runner, forks, the countdown and what-if all come through here.

When a step completes, each key of its output replaces that key in the state. Then every key whose
last writer is not among the `window` most recent steps is removed.

- Steps are counted from 0 as they are executed. A key's `age` is the count of its last writer.
- A key that no step has written (`age` is None) is not pruned. Nor are `_` keys, payload keys and
  keys in `keep`, whoever wrote them last.
- A key is in `slots` or in `gone`, never both. One that an edit deleted is in neither.
- The cost of a step grows with its output and with what it prunes, never with the state.

`State.plan` decides, and changes nothing. `State.apply` carries out a recorded decision, and
decides nothing, which is why a run that another engine pruned replays as it really happened.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import orjson

from queuety.records import Entry, Pruning, Value

COUNTED_KINDS = frozenset({"step", "parallel", "for_each", "signal", "workflow"})

Safety = Literal["reserved", "payload", "kept", "edited", "off"]


class Slot(NamedTuple):
    """A key in the state, and the frame and step that wrote it last."""

    value: Value
    age: int | None
    frame: int
    step: str
    weight: int  # What it adds to the state's JSON: its name, a colon, its value and a comma.


class Gone(NamedTuple):
    """A pruned key as it last was, and the frame and step after which it went."""

    slot: Slot
    frame: int
    step: str


class Plan(NamedTuple):
    """What completing a step would do. The sizes are of the state after it."""

    pruned: list[str]
    size: int
    unpruned_size: int


def check_pruning(window: Any, keep: Any) -> Pruning:
    """A setting from a user's arguments. A window of None is off."""
    if window is not None:
        if isinstance(window, bool) or not isinstance(window, int):
            raise TypeError(f"The window must be an int of 1 or more, not {window!r}.")
        if not 1 <= window < 2**63:
            raise ValueError(f"The window must be an int of 1 or more, within 64 bits, not {window}.")
    names: list[Any] = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [None]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f'keep must be a list of key names, such as ["config"], not {keep!r}.')
    return Pruning(window, frozenset(names))


def safety(key: str, age: int | None, pruning: Pruning, payload: frozenset[str]) -> Safety | None:
    """Why this key is never pruned, or None if it will be."""
    if key.startswith("_"):
        return "reserved"
    if key in payload:
        return "payload"
    if key in pruning.keep:
        return "kept"
    if age is None:
        return "edited"
    return "off" if pruning.window is None else None


def steps_left(age: int, window: int, counted: int) -> int:
    """How many more steps can read a prunable key, once `counted` steps have completed."""
    return age + window - counted + 1


def window_needed(age: int, counted: int) -> int:
    """The smallest window at which a key is still there once `counted` steps have completed."""
    return counted - age


def weigh(key: str, value: Value) -> int:
    return len(orjson.dumps(key)) + value.size + 2


def total_size(weight: int) -> int:
    """The size of a JSON object whose members weigh this much: two braces, and one comma fewer."""
    return weight + 1 if weight else 2


def step_outputs(
    slots: Iterable[tuple[str, Slot]], pruning: Pruning, payload: frozenset[str], counted: int
) -> dict[str, list[str]]:
    """The value of `_step_outputs`: each step in the window, and the prunable keys that it owns."""
    owned: dict[str, list[str]] = {str(age): [] for age in range(max(0, counted - (pruning.window or 0)), counted)}
    for key, slot in slots:
        if safety(key, slot.age, pruning, payload) is None:
            owned[str(slot.age)].append(key)
    return {age: sorted(keys) for age, keys in owned.items()}


class State:
    """The keys of a run at one frame. It holds references to values, never the values."""

    def __init__(self, pruning: Pruning) -> None:
        self.pruning = pruning
        self.slots: dict[str, Slot] = {}
        self.gone: dict[str, Gone] = {}
        self.payload: frozenset[str] = frozenset()
        self.counted = 0
        self._owned: dict[int, set[str]] = {}  # Prunable keys by age.
        self._weight = 0
        self._gone_weight = 0

    @classmethod
    def holding(
        cls,
        pruning: Pruning,
        payload: frozenset[str],
        counted: int,
        slots: Mapping[str, Slot],
        gone: Mapping[str, Gone],
    ) -> "State":
        """A state that is already known, so that its frames need no replay."""
        state = cls(pruning)
        state.payload, state.counted, state.gone = payload, counted, dict(gone)
        state._gone_weight = sum(each.slot.weight for each in gone.values())
        for key, slot in slots.items():
            state._put(key, slot)
        return state

    @property
    def size(self) -> int:
        return total_size(self._weight)

    @property
    def unpruned_size(self) -> int:
        return total_size(self._weight + self._gone_weight)

    def last_value(self, key: str) -> Value | None:
        """The key's value now, or when it was pruned."""
        if slot := self.slots.get(key):
            return slot.value
        gone = self.gone.get(key)
        return gone.slot.value if gone else None

    def plan(self, written: Mapping[str, Value]) -> Plan:
        """What the next counted step would prune if this were its output."""
        slots = self.slots
        weight, gone_weight = self._weight, self._gone_weight
        for key, value in written.items():
            weight += weigh(key, value)
            if key in slots:
                weight -= slots[key].weight
            elif key in self.gone:
                gone_weight -= self.gone[key].slot.weight
        unpruned = total_size(weight + gone_weight)
        pruned = []
        if self.pruning.window is not None:
            for key in self._owned.get(self.counted - self.pruning.window, ()):
                if key not in written:
                    pruned.append(key)
                    weight -= slots[key].weight
            pruned.sort()
        return Plan(pruned, total_size(weight), unpruned)

    def apply(self, entry: Entry, pruning: Pruning) -> None:
        """Move on to a recorded frame. `pruning` is the setting that the frame names."""
        if entry.kind == "edit":
            self._apply_edit(entry, pruning)
        else:
            self._merge(entry)
            self._prune(entry.pruned, entry)
        self.counted = entry.counted

    def simulate(self, entry: Entry) -> None:
        """Move on by a recorded frame's output or edit, but prune by this state's own setting."""
        pruned: Sequence[str] = ()
        if entry.kind == "edit":
            self.edit(entry.facts["deleted"], entry.written, entry.number)
        else:
            if entry.counted > self.counted:
                pruned = self.plan(entry.written).pruned
            self._merge(entry)
            self._prune(pruned, entry)
        self.counted = entry.counted

    def edit(self, delete: Iterable[str], values: Mapping[str, Value], frame: int) -> None:
        """An edited key keeps its owner and age. One that an edit brings in has none."""
        for key in delete:
            self._remove(key)
        for key, value in values.items():
            old = self.slots.get(key)
            owner = (old.age, old.frame, old.step) if old else (None, frame, "edit")
            self._put(key, Slot(value, *owner, weigh(key, value)))

    def _merge(self, entry: Entry) -> None:
        age = None
        if entry.kind == "start":
            self.payload = frozenset(entry.written)
        else:
            age = entry.counted - 1
        for key, value in entry.written.items():
            self._put(key, Slot(value, age, entry.number, entry.name, weigh(key, value)))

    def _prune(self, keys: Iterable[str], entry: Entry) -> None:
        for key in keys:
            slot = self.slots[key]
            self._remove(key)
            self.gone[key] = Gone(slot, entry.number, entry.name)
            self._gone_weight += slot.weight

    def _apply_edit(self, entry: Entry, pruning: Pruning) -> None:
        for key in entry.facts["deleted"]:
            self._remove(key)
        for key, (stored, age, frame, step) in entry.facts["slots"].items():
            value = Value(*stored)
            self._put(key, Slot(value, age, frame, step, weigh(key, value)))
        self._prune(entry.pruned, entry)
        if pruning != self.pruning:
            self.pruning = pruning
            self._owned.clear()
            for key, slot in self.slots.items():
                self._own(key, slot.age)

    def _put(self, key: str, slot: Slot) -> None:
        self._forget(key)
        self.slots[key] = slot
        self._weight += slot.weight
        self._own(key, slot.age)

    def _own(self, key: str, age: int | None) -> None:
        if age is not None and safety(key, age, self.pruning, self.payload) is None:
            self._owned.setdefault(age, set()).add(key)

    def _remove(self, key: str) -> None:
        self._forget(key)
        self.slots.pop(key, None)

    def _forget(self, key: str) -> None:
        """Take a key out of the books, but leave its place in `slots`, which is the state's key order."""
        if slot := self.slots.get(key):
            self._weight -= slot.weight
            if slot.age is not None and (owned := self._owned.get(slot.age)):
                owned.discard(key)
                if not owned:
                    del self._owned[slot.age]
        elif gone := self.gone.pop(key, None):
            self._gone_weight -= gone.slot.weight
