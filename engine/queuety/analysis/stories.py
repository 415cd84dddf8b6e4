"""Each key's story: who wrote it, who read it, when it went, and who asked for it afterwards."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Literal, NamedTuple

from queuety.records import Entry

What = Literal[
    "payload", "earlier", "written", "rewritten", "changed", "read", "pruned", "missed", "edited", "deleted", "restored"
]

_STORIES_KEPT = 256
_FRAME = itemgetter(0)


class Event(NamedTuple):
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

    events: list[Event] = field(default_factory=list)
    own: int = 0
    iterations: int = 0


class Stories:
    """A step that iterated read every key. It is noted once, and woven into a story when that is asked for."""

    def __init__(self) -> None:
        self._events: defaultdict[str, list[Event]] = defaultdict(list)
        self._iterations: list[Event] = []
        self._told: dict[str, _Told] = {}  # Least recently asked for first.

    def take(self, entry: Entry) -> None:
        if entry.reads.iterated:
            self._iterations.append(Event(entry.number, entry.name, "read"))
        else:
            self._note(entry, "read", entry.reads.found)
        self._note(entry, "missed", entry.reads.missed)
        if given := entry.facts.get("findings"):  # All that is known of an export's reads.
            self._note(entry, "missed", [each["key"] for each in given if each["code"] == "pruned-read"])
        if entry.kind == "start":
            self._note(entry, "payload" if entry.is_payload else "earlier", list(entry.written))
        elif entry.kind == "edit":
            self._note(entry, "restored", entry.facts["restored"])
            self._note(entry, "deleted", entry.facts["deleted"])
            self._note(entry, "edited", list(entry.written))
        else:
            self._note(entry, "written", entry.added)
            self._note(entry, "changed", entry.changed)
            if len(entry.written) > len(entry.added) + len(entry.changed):
                self._note(entry, "rewritten", list(entry.written.keys() - {*entry.added, *entry.changed}))
        self._note(entry, "pruned", entry.pruned)

    def of(self, key: str) -> Sequence[Event]:
        own = self._events.get(key, [])
        if not self._iterations:
            return own
        told = self._told[key] = self._told.pop(key, _Told())
        if len(self._told) > _STORIES_KEPT:
            del self._told[next(iter(self._told))]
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

    def _note(self, entry: Entry, what: What, keys: Sequence[str]) -> None:
        if keys:
            event = Event(entry.number, entry.name, what)
            for key in keys:
                self._events[key].append(event)
