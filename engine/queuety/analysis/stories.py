"""Each key's story: who wrote it, who read it, when it went, and who asked for it afterwards."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from queuety.analysis.histories import extended
from queuety.records import FrameRecord

What = Literal[
    "payload", "earlier", "written", "rewritten", "changed", "read", "pruned", "missed", "edited", "deleted", "restored"
]

_STORIES_KEPT = 256
_FRAME = attrgetter("frame")


class KeyEvent(Struct, frozen=True, gc=False):
    """`written` added the key, `changed` gave it another JSON text, and `rewritten` an equal one.

    `earlier` means that the key was there when an export's events begin, and its writer is unknown.
    """

    frame: int
    step: str
    what: What

    @property
    def present(self) -> bool:
        """Whether the key is in the state after this."""
        return self.what not in ("pruned", "missed", "deleted")


@dataclass
class _Told:
    """A story so far, and how many of the key's own events and of the iterations it has taken in."""

    events: list[KeyEvent] = field(default_factory=list)
    own: int = 0
    iterations: int = 0


class Stories:
    """A step that iterated read every key. It is noted once, and woven into a story when that is asked for."""

    def __init__(self) -> None:
        self._events: dict[str, Sequence[KeyEvent]] = {}
        self._iterations: list[KeyEvent] = []
        self._told: dict[str, _Told] = {}  # Least recently asked for first.

    def take(self, record: FrameRecord) -> None:
        if record.reads.iterated:
            self._iterations.append(KeyEvent(record.number, record.name, "read"))
        elif appended := record.reads.only_appended:
            self._note(record, "read", [key for key in record.reads.found if key not in appended])
        else:
            self._note(record, "read", record.reads.found)
        self._note(record, "missed", record.reads.missed)
        if given := record.imported_findings:  # All that is known of an export's reads.
            self._note(record, "missed", [each.key for each in given if each.code == "pruned-read"])
        if record.is_start:
            self._note(record, "payload" if record.is_payload else "earlier", list(record.written))
        elif record.details.edit:
            self._note(record, "restored", record.restored)
            self._note(record, "deleted", record.deleted)
            self._note(record, "edited", list(record.written))
        else:
            self._note(record, "deleted", record.deleted)
            self._note(record, "written", record.added)
            self._note(record, "changed", record.changed)
            if len(record.written) > len(record.added) + len(record.changed):
                self._note(record, "rewritten", list(record.written.keys() - {*record.added, *record.changed}))
        self._note(record, "pruned", record.pruned)

    def of(self, key: str) -> Sequence[KeyEvent]:
        own = self._events.get(key, ())
        if not self._iterations:
            return own if isinstance(own, list) else list(own)
        told = self._told[key] = self._told.pop(key, _Told())
        if len(self._told) > _STORIES_KEPT:
            oldest = next(iter(self._told))
            del self._told[oldest]
        for event in own[told.own :]:
            self._weave(told, event.frame + 1)
            told.events.append(event)
        told.own = len(own)
        self._weave(told, self._iterations[-1].frame + 1)
        return told.events

    def _weave(self, told: _Told, before: int) -> None:
        """Add the iterations before that frame, if the key was there for them to read."""
        stop = bisect_left(self._iterations, before, told.iterations, key=_FRAME)
        if told.events and told.events[-1].present:
            told.events += self._iterations[told.iterations : stop]
        told.iterations = stop

    def _note(self, record: FrameRecord, what: What, keys: Sequence[str]) -> None:
        if keys:
            event = KeyEvent(record.number, record.name, what)
            for key in keys:
                self._events[key] = extended(self._events.get(key, ()), event)
