"""What some frames say of the variables and the hidden state, and putting a slot's value back."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from queuety.records import Details, HandleKind
from queuety.runtime.outside.hidden_state import LibrarySettings
from queuety.runtime.outside.live_values import TOGETHER, members_of
from queuety.values import Value


@dataclass
class Recorded:
    """It moves on as it takes each frame's details."""

    values: dict[str, Value] = field(default_factory=dict)
    settings: dict[str, Value] = field(default_factory=dict)
    together: dict[str, Value] = field(default_factory=dict)
    group_of: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, HandleKind] = field(default_factory=dict)

    def take(self, details: Details) -> None:
        for name, value in (details.hidden or {}).items():
            is_group = name.startswith(TOGETHER)
            place = self.together if is_group else self.settings if LibrarySettings.has(name) else self.values
            place.pop(name, None)
            place.update({name: value} if value else {})
            if is_group and value:
                self.group_of |= dict.fromkeys(members_of(name), name)
        self.kinds |= {name: handle.kind for name, handle in (details.handles or {}).items()}

    def group(self, name: str) -> str:
        """The name of the hidden value that restores this one with others, if there is one."""
        group = self.group_of.get(name, "")
        return group if group in self.together else ""

    def source(self, name: str) -> Value | None:
        """The value that a name is restored from."""
        return self.together.get(self.group(name)) or self.values.get(name)


def put_slot(slots: Mapping[str, Any], name: str, value: Any) -> None:
    """A slot that a step added, as by `global`, is not there yet."""
    if name in slots:
        slots[name].put(value)
        return
    module, _, path = name.partition(":")
    *owners, attribute = path.split(".")
    owner = sys.modules.get(module)
    if owner is None:  # A function imported it, and has not been called again.
        __import__(module)
        owner = sys.modules[module]
    for each in owners:
        owner = getattr(owner, each, None)
        owner = getattr(owner, "__func__", owner)  # A class method's defaults are its function's.
    if owner is not None and attribute.isidentifier():
        setattr(owner, attribute, value)
