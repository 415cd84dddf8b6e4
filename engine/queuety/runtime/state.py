"""The state as one call of a handler sees it: its own mutable mapping, which records what it does."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from queuety import values, words
from queuety.errors import BadValue, MissingKeyError, PrunedKeyError, PrunedKeyWarning, RuleError
from queuety.records import NO_READS, LiveKey, Reads
from queuety.runtime.scope import Scope
from queuety.values import Encoded


class StateTracker:
    """One handler's reads and writes. A value is decoded when it is first asked for.

    `reader` names a handler that may not change the state. Such handlers can share their `copies`.
    """

    __slots__ = ("_asked", "_view", "assigned", "copies", "iterated", "live_keys", "reader", "scope")

    def __init__(self, scope: Scope, reader: str | None = None, copies: dict[str, Any] | None = None) -> None:
        self.scope = scope
        self.reader = reader
        self.live_keys: Mapping[str, LiveKey] = scope.state.live_keys
        self.copies: dict[str, Any] = {} if copies is None else copies
        self.assigned: dict[Any, Any] = {}
        self.iterated = False
        self._asked: set[str] = set()
        self._view: weakref.ref[StateView] | None = None

    def view(self) -> StateView:
        view = StateView(self)
        self._view = weakref.ref(view)
        return view

    def close(self) -> Reads:
        """End the call, and say what it read."""
        if self._view and self._view() is not None:
            self.live_keys = dict(self.live_keys)  # The handler kept its view, which must not see later steps.
        if not self._asked:
            return Reads(iterated=True) if self.iterated else NO_READS
        found, missed, absent = [], [], []
        for key in sorted(self._asked):
            if key in self.live_keys:
                found.append(key)
            elif self.scope.why_pruned(key):
                missed.append(key)
            else:
                absent.append(words.storable(key))
        return Reads(found, missed, absent, self.iterated)

    def has(self, key: object) -> bool:
        if key in self.assigned:
            return True
        if isinstance(key, str) and not (self.iterated and key in self.live_keys):
            self._asked.add(str.__str__(key))
        return key in self.live_keys

    def value(self, key: str) -> Any:
        """The value of a key that `has` found."""
        if key in self.assigned:
            return self.assigned[key]
        if key in self.copies:
            return self.copies[key]
        return self.copies.setdefault(str.__str__(key), self.scope.blobs.load(self.live_keys[key].value))

    def missing(self, key: Any) -> MissingKeyError:
        if why := self.scope.why_pruned(key):
            return PrunedKeyError(key, why)
        present = words.listing([repr(name) for name in self.live_keys]) or "no keys"
        return MissingKeyError(key, f"{key!r} is not in the state, which has {present}.")

    def output(self, result: object) -> dict[str, Encoded]:
        """The keys that the handler changed in place, assigned or returned."""
        if result is None or (isinstance(result, StateView) and result._tracker is self):
            written = self.assigned
        elif type(result) is dict or isinstance(result, Mapping):
            written = {**self.assigned, **result} if self.assigned else result  # type: ignore[assignment]
        else:
            raise BadValue(
                f"The step returned a value of type {type(result).__name__}, not a mapping or None. "
                'Return {"name": value}, or wrap the function in queuety.step(fn, output="name").'
            )
        output = values.encode_all(written)
        if self.copies and (changed := self._changed_in_place(output)):
            output = changed | output
            values.check_size(sum(len(encoded.text) for encoded in output.values()))
        return output

    def copied_all(self, result: object) -> bool:
        """Whether the handler returned something like `{**state, ...}`."""
        return self.iterated and isinstance(result, dict) and all(key in result for key in self.live_keys)

    def check_unchanged(self) -> None:
        for key in self._changed_in_place({}):
            raise self.refusal(key)

    def refusal(self, key: object) -> RuleError:
        return RuleError(f"{self.reader} may not change the state, but it changed {key!r}. Work on a copy.")

    def _changed_in_place(self, replaced: Mapping[str, Encoded]) -> dict[str, Encoded]:
        changed = {}
        blobs = self.scope.blobs
        for key, copy in self.copies.items():
            if isinstance(copy, dict | list) and key not in replaced:
                stored = self.live_keys[key].value
                try:
                    encoded = values.encode((key,), copy, max(stored.size, values.MAX_OUTPUT_BYTES))
                except BadValue:
                    if self.reader:
                        raise self.refusal(key) from None
                    raise
                if len(encoded.text) == stored.size and encoded.text == blobs.text(stored):
                    blobs.give_back(stored, encoded.copy)
                else:
                    changed[key] = encoded
        return changed


class StateView(MutableMapping[str, Any]):
    """The `state` that a handler is given. `dict(state)` makes a plain dict of it."""

    __slots__ = ("__weakref__", "_tracker")

    def __init__(self, tracker: StateTracker) -> None:
        self._tracker = tracker

    def __getitem__(self, key: str) -> Any:
        if self._tracker.has(key):
            return self._tracker.value(key)
        raise self._tracker.missing(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self._tracker.value(key) if self._finds(key) else default

    def __contains__(self, key: object) -> bool:
        return self._finds(key)

    def setdefault(self, key: str, default: Any = None) -> Any:
        if not self._finds(key):
            self[key] = default
        return self._tracker.value(key)

    def __setitem__(self, key: str, value: Any) -> None:
        if self._tracker.reader:
            raise self._tracker.refusal(key)
        self._tracker.assigned[key] = value

    def __delitem__(self, key: str) -> None:
        raise RuleError(f"A step cannot delete {key!r}: only pruning removes keys. Set it to None instead.")

    def __iter__(self) -> Iterator[str]:
        self._tracker.iterated = True
        return iter(self._keys())

    def __len__(self) -> int:
        live_keys = self._tracker.live_keys
        return len(live_keys) + sum(key not in live_keys for key in self._tracker.assigned)

    def copy(self) -> dict[str, Any]:
        return dict(self)

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**other, **self}

    def __ior__(self, other: Mapping[str, Any]) -> StateView:
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Copying or pickling the state, say for a process pool, gives a plain dict."""
        return dict, (self.copy(),)

    def __repr__(self) -> str:
        """Looking at the state, in a log line or in pdb, is not a read."""
        return repr({key: self._tracker.value(key) for key in self._keys()})

    def _keys(self) -> list[str]:
        live_keys = self._tracker.live_keys
        return [*live_keys, *(key for key in self._tracker.assigned if key not in live_keys)]

    def _finds(self, key: Any) -> bool:
        if self._tracker.has(key):
            return True
        scope = self._tracker.scope
        if scope.runtime.warns and (why := scope.why_pruned(key)):
            warnings.warn(why, PrunedKeyWarning, stacklevel=3)
        return False
