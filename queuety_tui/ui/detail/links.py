"""The tables that the calls of a chain gave: comparing each with the one that went in, and opening it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from textual.widget import Widget

from queuety.analysis import Derivation, link_made
from queuety.comparing import Count
from queuety.records import PartEnded
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.decoded_values import ChangedValue, DecodedValues
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.widgets.background import Background

_KEY = "table"  # A link's table is no variable's, so no name makes it a secret.
_LARGE_BYTES = 2_000_000


class Links:
    """`changed` is called when a comparison that `counts` had to put off is ready."""

    def __init__(self, owner: Widget, debugger: Debugger, changed: Callable[[], object]) -> None:
        self._owner = owner
        self._debugger = debugger
        self._decoded = DecodedValues(debugger.masking)
        self._begun: set[ChangedValue] = set()  # One that fails stays here, and is not tried again.
        self._changed = changed
        self._comparing = Background(owner, lambda: None, lambda error: None)

    @property
    def busy(self) -> bool:
        return bool(self._comparing.progress)

    def counts(self, table: Derivation) -> list[Count] | None:
        """How a link's table differs from the one that went in. None means that this is not known yet."""
        assert table.old
        change = ChangedValue(self._debugger.recording, _KEY, table.old.value, table.new.value)
        if self._decoded.known_counts(change) is None and not self.busy and change not in self._begun:
            self._begun.add(change)
            compare = partial(self._decoded.count_changes, change)
            self._comparing.run("Comparing", compare, partial(self._compared, change))
        return self._decoded.known_counts(change)

    def _compared(self, change: ChangedValue, counts: list[Count]) -> None:
        self._begun.discard(change)
        self._changed()

    def open(self, part: PartEnded) -> None:
        from queuety_tui.ui.viewer.opening import open_subject  # The first frame needs no viewer.

        recording = self._debugger.recording
        table = link_made(recording.values, part)
        if table is None:
            return
        masked = self._debugger.masking.text
        read = cache(partial(self._decoded.view, recording, _KEY, table.new.value))
        subject = Subject(masked(part.label), read, matcher=self._decoded.matcher, topic=_KEY)
        subject.is_slow = table.new.value.text_size > _LARGE_BYTES
        if table.old:
            subject.read_old = cache(partial(self._decoded.view, recording, _KEY, table.old.value))
            subject.note = f"from {masked(table.old.name)}"
        open_subject(self._owner.screen, subject)

    def stop(self) -> None:
        self._comparing.stop()
