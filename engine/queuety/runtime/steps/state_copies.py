"""What it takes for the state, and for a copy of it, to pass as a dict without hiding a pruned key."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from queuety.errors import RuleError

_EXPLANATION = "the workflow's state, which this library cannot read directly. Pass it dict(state)"


class _Unreadable:
    def __repr__(self) -> NoReturn:
        raise RuleError(f"This is {_EXPLANATION}.")


_Unreadable.__name__ = _Unreadable.__qualname__ = _EXPLANATION  # An encoder names the type that it refuses.

# The state's values are loaded on demand, so the dict underneath it does not hold them. C code that reads that
# dict directly finds these entries, which no encoder or converter accepts, and so cannot take the state for empty.
TRIPWIRES: dict[Any, Any] = {_EXPLANATION: _Unreadable(), _Unreadable(): None}


class StateCopy(dict[str, Any]):
    """A copy of the state. It reports each key that it lacks to `on_missing`, which objects to a pruned one."""

    __slots__ = ("_on_missing",)

    def __init__(self, *contents: Any, on_missing: Callable[[Any], None] = lambda key: None) -> None:
        super().__init__(*contents)
        self._on_missing = on_missing

    keys: Any = Mapping.keys  # So that `key in copy.keys()` asks the copy.

    def __missing__(self, key: str) -> NoReturn:
        self._on_missing(key)
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        self._ask(key)
        return super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._ask(key)
        return super().get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        self._ask(key)
        return super().setdefault(key, default)

    def pop(self, key: str, *default: Any) -> Any:
        self._ask(key)
        return super().pop(key, *default)

    def __delitem__(self, key: str) -> None:
        self._ask(key)
        super().__delitem__(key)

    def copy(self) -> StateCopy:
        return self._holding(self)

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> StateCopy:
        return self._holding(copy.deepcopy(dict(self), memo))

    def __or__(self, other: Any) -> Any:
        return self._holding({**self, **other})

    def __ror__(self, other: Any) -> Any:
        return self._holding({**other, **self})

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _holding(self, contents: dict[str, Any]) -> StateCopy:
        return StateCopy(contents, on_missing=self._on_missing)

    def _ask(self, key: object) -> None:
        if not super().__contains__(key):
            self._on_missing(key)
