"""What a viewer shows, and where that comes from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

from queuety.values import ABSENT, Count, Name, RowChanges
from queuety_tui.common.matcher import Matcher
from queuety_tui.session.notices import Notice


@dataclass
class Subject:
    """An inert view, and its earlier self if it changed. A view of `ABSENT` is not there, and `note` says why."""

    title: str
    view: Any
    old: Any = ABSENT
    note: str = ""
    matcher: Matcher = field(default_factory=Matcher)
    topic: str = ""

    def line_up(self, old: Any, new: Any) -> RowChanges | None:
        return self.matcher.rows(self.topic, old, new)

    def counts(self) -> list[Count]:
        return [] if self.old is ABSENT else self.matcher.counts(self.topic, self.old, self.view)


class Source(Protocol):
    """A place in the debugger's state, which a viewer follows from frame to frame."""

    @property
    def moment(self) -> object:
        """Something that changes whenever the subject may have."""

    @property
    def busy(self) -> bool: ...

    @property
    def is_running(self) -> bool: ...

    @property
    def can_edit(self) -> bool: ...

    @property
    def notice(self) -> Notice | None: ...

    def subject(self) -> Subject: ...

    def command(self, key: str) -> None:
        """Do what a key does on the debugger's own screen."""

    def opened(self) -> None: ...

    def closed(self) -> None: ...

    def match_by(self, column: Name | None) -> None: ...
