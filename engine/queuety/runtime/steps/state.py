"""The state as one call of a handler sees it: its own dict, which records what it does."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from types import TracebackType
from typing import Any, Self

from queuety import values, words
from queuety.errors import BadValue, MissingKeyError, PrunedKeyError, PrunedKeyWarning, RuleError
from queuety.records import NO_READS, LiveKey, Reads
from queuety.runtime.steps.scope import Scope
from queuety.runtime.steps.state_copies import TRIPWIRES, StateCopy
from queuety.values import Append, Encoded, WorkingCopy

_NO_DEFAULT: Any = object()


class StateTracker:
    """One handler's reads and writes. A value is decoded when it is first asked for.

    `reader` names a handler that may not change the state. Such handlers can share their `copies`.
    A value whose cached properties the handler has filled is put in `with_caches`, since that is no write.
    The handler is called inside `with tracker:`, which fails it for a pruned key even if it caught the error.
    """

    __slots__ = (
        "_asked",
        "_closed",
        "_only_appended",
        "_refused",
        "_view",
        "appends",
        "assigned",
        "copies",
        "deleted",
        "in_place",
        "iterated",
        "live_keys",
        "reader",
        "scope",
        "with_caches",
    )

    def __init__(
        self,
        scope: Scope,
        reader: str | None = None,
        copies: dict[str, WorkingCopy] | None = None,
        with_caches: dict[str, Encoded] | None = None,
    ) -> None:
        self.scope = scope
        self.reader = reader
        self.live_keys: Mapping[str, LiveKey] = scope.state.live_keys
        self.copies: dict[str, WorkingCopy] = {} if copies is None else copies
        self.with_caches = with_caches
        self.assigned: dict[Any, Any] = {}
        self.appends: dict[str, Append] | None = None  # Those that `output` has set aside.
        self.deleted: set[str] = set()
        self.in_place: Sequence[str] = ()  # The keys of the output that were neither assigned nor returned.
        self.iterated = False
        self._closed = False
        self._refused: PrunedKeyError | None = None
        self._asked: set[str] = set()
        self._only_appended = NO_READS.only_appended
        self._view: weakref.ref[StateView] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._refused is None or error is self._refused:
            return
        if error is None or isinstance(error, Exception | SystemExit):  # An interrupt stays an interrupt.
            raise self._refused from None

    def view(self) -> StateView:
        view = dict.__new__(StateView)
        dict.update(view, TRIPWIRES)
        view._tracker = self
        self._view = weakref.ref(view)
        return view

    def close(self) -> Reads:
        """End the call, and say what it read."""
        self._closed = True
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
        return Reads(found, missed, absent, self.iterated, self._only_appended)

    def release_copies(self) -> None:
        """Let go of the values that the handler was given, unless it has kept its view of them."""
        if self._view is None or self._view() is None:
            self.copies.clear()

    def adopt(self, reads: Reads) -> None:
        """Take on what the handler read in another process."""
        self._asked.update(reads.found, reads.missed, reads.absent)
        self.iterated = reads.iterated

    def has(self, key: object) -> bool:
        if key in self.assigned:
            return True
        if key in self.deleted:
            return False
        if isinstance(key, str) and not (self.iterated and key in self.live_keys):
            self._asked.add(str.__str__(key))
        return key in self.live_keys

    def value(self, key: str) -> Any:
        """The value of a key that `has` found."""
        if key in self.assigned:
            return self.assigned[key]
        if key not in self.copies:
            name = str.__str__(key)
            # Of two threads that share their copies, the first to get here wins.
            self.copies.setdefault(name, self.scope.blobs.working_copy(name, self.live_keys[key].value))
        return self.copies[key].value

    def keys(self) -> list[str]:
        """Every key, which is a read of the whole state."""
        self.iterated = True
        kept = [key for key in self.live_keys if key not in self.deleted]
        return kept + [key for key in self.assigned if key not in self.live_keys]

    def count(self) -> int:
        """How many keys there are, which is a read of the whole state too."""
        self.iterated = True
        added = sum(key not in self.live_keys for key in self.assigned)
        removed = sum(key in self.live_keys for key in self.deleted)
        return len(self.live_keys) + added - removed

    def assign(self, key: str, value: Any) -> None:
        if self.reader:
            raise self.refusal(key)
        self.assigned[key] = self._appended_now(key, value) if type(value) is Append else value
        self.deleted.discard(key)
        self.scope.runtime.key_assigned(key, value)

    def delete(self, key: str) -> None:
        """Remove a key that `has` found."""
        if self.reader:
            raise self.refusal(key)
        self.assigned.pop(key, None)
        self.copies.pop(key, None)
        if key in self.live_keys or self.scope.why_pruned(key):
            self.deleted.add(str.__str__(key))

    def report_missing(self, key: Any) -> None:
        """The handler asked for a key and did not find it. If it was pruned, fail or warn as the setting says."""
        if self._closed or self.has(key) or key in self.deleted:
            return
        prune = self.scope.why_pruned(key)
        if prune is None:
            return
        if prune.strict:
            error = PrunedKeyError(key, prune.explanation)
            self._refused = self._refused or error
            raise error
        if self.scope.runtime.warns or _warning_may_be_an_error():
            warnings.warn(prune.explanation, PrunedKeyWarning, stacklevel=4)

    def missing(self, key: Any) -> MissingKeyError:
        if key not in self.deleted and (prune := self.scope.why_pruned(key)):
            return PrunedKeyError(key, prune.explanation)
        present = words.listing([repr(name) for name in self.live_keys if name not in self.deleted]) or "no keys"
        return MissingKeyError(key, f"{key!r} is not in the state, which has {present}.")

    def output(self, result: object) -> dict[str, Encoded]:
        """The keys that the handler changed in place, assigned or returned. Its appends go to `appends`."""
        if result is None or (isinstance(result, StateView) and result._tracker is self):
            written = self.assigned
        elif type(result) is dict or isinstance(result, Mapping):
            written = {**self.assigned, **result} if self.assigned else result  # type: ignore[assignment]
        else:
            raise BadValue(
                f"The step returned a value of type {type(result).__name__}, not a mapping or None. "
                'Return {"name": value}, or wrap the function in queuety.step(fn, output="name").'
            )
        if Append in map(type, written.values()):
            written = self._set_appends_aside(written)
        output = values.encode_all(written)
        if self.copies and (changed := self._changed_in_place(output)):
            self.in_place = sorted(changed)
            output = changed | output
            values.check_total(output.values())
        return output

    def left_out(self, result: object) -> list[str] | None:
        """If the handler returned a copy of the state, such as `{**state, ...}`, the keys that the copy lacks."""
        if not self.iterated or not isinstance(result, dict) or isinstance(result, StateView):
            return None
        returned = result.keys()
        lacking = sorted(key for key in self.live_keys if key not in returned and key not in self.deleted)
        carried = sum(key in returned and result[key] is copy.value for key, copy in self.copies.items())
        # A plain dict is taken for a copy if it hands back at least as many of the state's values as it lacks.
        is_copy = isinstance(result, StateCopy) or carried >= len(lacking)
        return lacking if is_copy else None

    def check_unchanged(self) -> None:
        if changed := list(self._changed_in_place({})):
            raise self.refusal(changed[0])

    def refusal(self, key: object) -> RuleError:
        return RuleError(f"{self.reader} may not change the state, but it changed {key!r}. Work on a copy.")

    def _set_appends_aside(self, written: Mapping[str, Any]) -> dict[str, Any]:
        """An append needs its key as a read does, though it looks at none of the items."""
        appends = {key: value for key, value in written.items() if type(value) is Append}
        rest = {key: value for key, value in written.items() if key not in appends}
        self.appends = {}
        keys = values.encode_all(dict.fromkeys(appends))  # This checks the keys' names.
        if not self.iterated:
            self._only_appended = frozenset(keys).difference(self._asked, self.assigned)
        for key in keys:
            self.report_missing(key)
            if key in self.assigned or key in self.deleted or (key in self.copies and self.copies[key].change()):
                rest[key] = self._appended_now(key, appends[key])
            else:
                self.appends[key] = appends[key]
        return rest

    def _appended_now(self, key: str, append: Append) -> list[Any]:
        """The whole list, for a handler that also works on the key by hand."""
        self.report_missing(key)
        return append.onto(key, self.value(key) if self.has(key) else [])

    def _changed_in_place(self, replaced: Mapping[str, Encoded]) -> dict[str, Encoded]:
        changed = {}
        for key, copy in self.copies.items():
            if key in replaced or (self.appends and key in self.appends):
                continue
            try:
                encoded = copy.change()
            except BadValue:
                if self.reader:
                    raise self.refusal(key) from None
                raise
            if encoded is not None:
                changed[key] = encoded
            elif copy.with_caches and self.with_caches is not None:
                self.with_caches[key] = copy.with_caches
        return changed


def _warning_may_be_an_error() -> bool:
    return any(action == "error" and issubclass(PrunedKeyWarning, kind) for action, _, kind, _, _ in warnings.filters)


class StateView(dict[str, Any]):
    """The `state` that a handler is given. `dict(state)` makes a plain dict of it.

    It is a dict so that libraries take it for one, but every method goes to the tracker.
    """

    __slots__ = ("__weakref__", "_tracker")
    _tracker: StateTracker

    def __new__(cls, *contents: Any, **named: Any) -> Any:
        """A library that rebuilds a dict with `type(state)(...)` gets a plain one."""
        return dict(*contents, **named)

    # These are written in terms of the methods below, where a dict's own would go to the dict underneath.
    keys: Any = MutableMapping.keys
    values: Any = MutableMapping.values
    items: Any = MutableMapping.items
    update: Any = MutableMapping.update
    __eq__: Any = MutableMapping.__eq__

    def __getitem__(self, key: str) -> Any:
        if self._finds(key):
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
        self._tracker.assign(key, value)

    def __delitem__(self, key: str) -> None:
        if not self._finds(key):
            raise self._tracker.missing(key)
        self._tracker.delete(key)

    def pop(self, key: str, default: Any = _NO_DEFAULT) -> Any:
        if self._finds(key):
            value = self._tracker.value(key)
            self._tracker.delete(key)
            return value
        if default is _NO_DEFAULT:
            raise self._tracker.missing(key)
        return default

    def popitem(self) -> tuple[str, Any]:
        keys = self._tracker.keys()
        if not keys:
            raise KeyError("popitem(): the state is empty")
        return keys[-1], self.pop(keys[-1])

    def clear(self) -> None:
        for key in self:
            self._tracker.delete(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._tracker.keys())

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._tracker.keys())

    def __len__(self) -> int:
        return self._tracker.count()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def copy(self) -> StateCopy:
        return StateCopy(self, on_missing=self._tracker.report_missing)

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> StateCopy:
        return self.copy().__deepcopy__(memo)

    def __or__(self, other: Any) -> Any:
        return self.copy() | other

    def __ror__(self, other: Any) -> Any:
        return self.copy().__ror__(other)

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickling the state, say for a process pool, gives a plain dict."""
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _finds(self, key: Any) -> bool:
        if self._tracker.has(key):
            return True
        self._tracker.report_missing(key)
        return False
