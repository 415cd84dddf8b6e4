"""Each key's story: who wrote it, who read it, when it went, and who asked for it afterwards."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from queuety.caching import Cache
from queuety.recording import Birth, Life, Timeline

What = Birth | Literal["read", "pruned", "missed", "deleted", "restored"]

_STORIES_KEPT = 256
_ORDER_IN_A_FRAME = {"read": 0, "missed": 0, "restored": 1, "deleted": 2, "pruned": 4}  # Any write is 3.


class KeyEvent(Struct, frozen=True, gc=False):
    frame: int
    step: str
    what: What

    @property
    def present(self) -> bool:
        """Whether the key is in the state after this."""
        return self.what not in ("pruned", "missed", "deleted")


@dataclass
class _Story:
    """A key's events in the frames before `stop`."""

    events: list[KeyEvent] = field(default_factory=list)
    stop: int = 0


class Stories:
    """The stories that were last asked for are kept, and extended as the run grows."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._stories: Cache[str, _Story] = Cache(_STORIES_KEPT)

    def of(self, key: str, stop: int) -> Sequence[KeyEvent]:
        """The key's events in the frames before `stop`, which must never go down."""
        self._timeline.index_to(stop)
        lifetimes = self._timeline.lifetimes
        story = self._stories.get_or_make(key, _Story)
        frames = range(story.stop, stop)
        found = [event for life in lifetimes.lives_from(key, story.stop) for event in self._events(life, frames)]
        found.sort(key=lambda event: (event[0], _ORDER_IN_A_FRAME.get(event[1], 3)))
        story.events += [KeyEvent(frame, lifetimes.names[frame], what) for frame, what in found if frame in frames]
        story.stop = stop
        return story.events

    def _events(self, life: Life, frames: range) -> Iterator[tuple[int, What]]:
        """A life's events in these frames, and perhaps a few others."""
        lifetimes = self._timeline.lifetimes
        gaps = self._timeline.gaps(life)
        yield life.start, life.birth
        for turn, frame in enumerate(gaps):
            yield frame, "restored" if turn % 2 else "pruned"
        if life.is_deleted:
            yield life.stop, "deleted"

        asked = set(life.reads[bisect_left(life.reads, frames.start) :])
        places = lifetimes.iterations_in(max(life.start, frames.start - 1), life.stop)
        iterations = set(lifetimes.iterations[places.start : places.stop])
        for frame in asked | iterations:
            if bisect_left(gaps, frame) % 2:
                if frame in asked:
                    yield frame, "missed"
            elif frame in iterations or frame not in life.appends:
                yield frame, "read"
