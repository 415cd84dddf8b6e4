"""What a viewer shows, and where that comes from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from queuety.comparing import ABSENT, Count, RowChanges
from queuety.records import Appended
from queuety.values import Name
from queuety_tui.common.members import Matcher, Removed
from queuety_tui.common.positions import Occurrence
from queuety_tui.session.notices import Notice


@dataclass
class Subject:
    """An inert view, and its earlier self if it changed. A view of `ABSENT` is not there, and `note` says why.

    Each is read when it is first asked for, which takes a while if the subject `is_slow`.
    """

    title: str
    read: Callable[[], Any]
    read_old: Callable[[], Any] | None = None
    note: str = ""
    matcher: Matcher = field(default_factory=Matcher)
    topic: str = ""
    is_slow: bool = False
    counted: Callable[[list[Count]], None] = lambda counts: None  # It is told what a comparison has found.
    appended: Appended | None = None  # What `queuety.append` did, if that is how the list changed.
    rows: Sequence[int] | None = None  # A finding's rows, on which a table opens.
    column: str = ""  # And the name of its column.

    @classmethod
    def of(cls, title: str, view: Any, old: Any = ABSENT, note: str = "") -> Subject:
        return cls(title, lambda: view, None if old is ABSENT else lambda: old, note)

    @property
    def view(self) -> Any:
        return self.read()

    @property
    def old(self) -> Any:
        return self.read_old() if self.read_old else ABSENT

    @property
    def has_changed(self) -> bool:
        return self.read_old is not None

    def line_up(self, old: Any, new: Any) -> RowChanges | None:
        return self.matcher.rows(self.topic, old, new)

    def counts(self) -> list[Count]:
        if not self.has_changed:
            return []
        counts = self.matcher.counts(self.topic, self.old, self.view)
        self.counted(counts)
        return counts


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

    def edit(self, inside: tuple[Name | Removed, ...], at: Occurrence | None) -> None:
        """Open the editor on a path inside the subject, at a match if there is one."""

    def opened(self) -> None: ...

    def closed(self) -> None: ...

    def match_by(self, column: Name | None) -> None: ...
