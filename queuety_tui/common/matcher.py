"""Lining up lists and tables for the screen, so that the tree and the viewers agree and share the work."""

from typing import Any

from queuety import comparing
from queuety.caching import Cache
from queuety.comparing import Grid, RowChanges
from queuety.values import Name
from queuety_tui.common.conversations import Conversation, is_conversation

_REMEMBERED = 3
_FEW_ITEMS = 100  # A shorter list is lined up afresh each time.


class Matcher:
    """A topic is what the views belong to, such as a top-level key. The user can choose a key column for each."""

    def __init__(self) -> None:
        self.chosen: dict[str, Name | None] = {}
        # Each entry holds its views, so that no id is used again.
        self._recent: Cache[tuple[int, int, Name | None], RowChanges] = Cache(_REMEMBERED)
        self._grids: Cache[int, tuple[Any, Grid | None]] = Cache(_REMEMBERED)
        self._conversations: Cache[int, tuple[Any, Conversation]] = Cache(_REMEMBERED)

    def rows(self, topic: str, old: Any, new: Any) -> RowChanges | None:
        key = self.chosen.get(topic)
        identity = (id(old), id(new), key)
        rows = self._recent.get(identity) or comparing.row_changes(old, new, key, self.grid)
        if rows and not (type(new) is list and len(old) + len(new) < _FEW_ITEMS):
            self._recent.put(identity, rows)
        return rows

    def grid(self, view: Any) -> Grid | None:
        """Finding the columns of a million records takes a while, so the last few answers are kept."""
        if type(view) is list and len(view) < _FEW_ITEMS:
            return comparing.grid_of(view)
        return self._grids.get_or_make(id(view), lambda: (view, comparing.grid_of(view)))[1]

    def conversation(self, view: Any) -> Conversation | None:
        """None means that the view is no conversation. A row is drawn often, so the last few answers are kept."""
        if not is_conversation(view):
            return None
        return self._conversations.get_or_make(id(view), lambda: (view, Conversation(view)))[1]

    def counts(self, topic: str, old: Any, new: Any) -> list[comparing.Count]:
        if rows := self.rows(topic, old, new):
            return rows.counts
        return comparing.count_changes(old, new, comparing.Rules(key=self.chosen.get(topic)))
