"""What `LiveValues` is told of a step, what it finds, and what it remembers of each name."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple

from queuety.records import Details, Effect, Handle, HandleKind
from queuety.runtime.outside.hidden_state import is_slot
from queuety.values import Value

_TABLE_LIBRARIES = ("pandas", "polars", "pyarrow")


class Mention(NamedTuple):
    """What a step's code names."""

    loaded: Collection[str] = ()
    bound: Collection[str] = ()
    mutated: Collection[str] = ()  # The loaded names whose objects it may change.
    attributes: Collection[str] = ()
    strings: Collection[str] = ()


@dataclass
class Findings:
    """What one look found, or several. Variables and slots stand side by side."""

    written: dict[str, Value] = field(default_factory=dict)
    in_place: set[str] = field(default_factory=set)  # The written names that kept their objects.
    cached: dict[str, Value] = field(default_factory=dict)  # Those in which a library only changed its scratch data.
    deleted: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    together: dict[str, Value | None] = field(default_factory=dict)
    handles: dict[str, Handle] = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)
    texts: list[object] = field(default_factory=list)  # The strings and paths that the step used.
    names: set[str] = field(default_factory=set)  # Every name in the code that it reached.

    def add(self, later: Findings) -> None:
        assigned = self.written.keys() - self.in_place
        self.read |= later.read - self.written.keys()
        self.written = {name: value for name, value in self.written.items() if name not in later.deleted}
        self.written |= later.written | {name: value for name, value in later.cached.items() if name in self.written}
        self.in_place = (self.in_place - later.written.keys()) | (later.in_place - assigned)
        self.cached = {name: value for name, value in (self.cached | later.cached).items() if name not in self.written}
        self.deleted = (self.deleted - later.written.keys()) | later.deleted
        self.together |= later.together
        for name, handle in later.handles.items():
            was_new = name in self.handles and self.handles[name].is_new
            self.handles[name] = Handle(handle.kind, handle.is_new or was_new)

    def note_hidden(self, details: Details) -> None:
        """Put the slots, the groups and the handles in a frame's details."""
        slots: dict[str, Value | None] = dict.fromkeys(filter(is_slot, self.deleted))
        slots |= {name: value for name, value in (self.cached | self.written).items() if is_slot(name)}
        details.hidden = {**(details.hidden or {}), **slots, **self.together} or None
        details.handles = self.handles or None


@dataclass
class Known:
    """A name as it last was."""

    value: Value
    identity: int
    kind: HandleKind = ""
    group: frozenset[str] = frozenset()  # The names that it shares objects with, itself included.
    together: str = ""  # The name of the hidden value that restores it, if its own value does not.
    seconds: float = 0.0  # How long it takes to look at.
    is_table: bool = False
    has_handles: bool = False
    is_exact: bool = True
    is_withheld: bool = False  # Its value is only a digest, since it may hold a secret and no step has changed it.
    pickle_digest: int = 0
    settled_digest: int = 0  # Of its text without what merely using it changes.

    @classmethod
    def of(cls, value: Any, stored: Value) -> Known:
        return cls(stored, id(value), is_table=is_table(value))


def is_table(value: Any) -> bool:
    """Whether it is a table of pandas, polars or Arrow, or a list of records."""
    kind = type(value)
    if kind is list:
        item: type = type(value[0]) if value else object
        return issubclass(item, dict) or is_dataclass(item) or hasattr(item, "_fields")
    return kind.__name__ in ("DataFrame", "Series", "Table") and kind.__module__.startswith(_TABLE_LIBRARIES)
