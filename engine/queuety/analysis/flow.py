"""The data flow of a branch: which frame wrote each value that a step read, and what that led to.

A step that iterated over the state read every key. That is noted once, and its links are only made when
they are asked for, so the work stays linear however many keys the state has.

The methods that make a long pass are generators, so that a caller can do them a slice at a time. Each
yields the frame that it has come to, and returns its result. `finish` runs one to its end.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from msgspec import Struct

from queuety.recording import Life, Timeline
from queuety.records import FrameRecord, Reads

T = TypeVar("T")
Pass = Generator[int, None, T]

# `whole` is a read of the whole state. A `pruned` read carried no data. A `deleted` one found the key gone.
How = Literal["named", "whole", "pruned", "deleted"]

_SLICE = 500  # Frames between two yields.


class Link(NamedTuple):
    """The frame `reader` asked for a key that the frame `writer` had last written or deleted."""

    key: str
    writer: int
    reader: int
    how: How

    @property
    def broken(self) -> bool:
        return self.how == "pruned"


@dataclass
class Trace:
    """The frames that a value came from or went to, each with the links by which it was reached.

    A pruned read carried no data, so it is listed in `broken` and is not followed.
    """

    frames: dict[int, list[Link]] = field(default_factory=dict)  # Nearest first.
    broken: list[Link] = field(default_factory=list)


class _Frame(Struct, frozen=True, gc=False):
    name: str
    step: str | None  # An edit has that of the frame before it, and the payload has none.
    is_edit: bool
    reads: Reads
    outputs: Sequence[str]  # The keys that it wrote or deleted.
    pruned: Sequence[str]
    restored: Sequence[str]


class Flow:
    """The links among a timeline's first `len(flow)` frames. `flow_of` gives the timeline's one `Flow`."""

    def __init__(self, timeline: Timeline) -> None:
        self._lifetimes = timeline.lifetimes
        self._gaps = timeline.gaps
        self._frames: list[_Frame] = []
        self._iterations: dict[str, list[int]] = {}  # The frames that read the whole state, by their step.

    def __len__(self) -> int:
        return len(self._frames)

    def catch_up(self, timeline: Timeline) -> Pass[None]:
        while len(self) < len(timeline):
            timeline.index_to(len(self) + _SLICE)
            for record in timeline.records(len(self), len(self) + _SLICE):
                self._take(record)
            yield len(self)

    def _take(self, record: FrameRecord) -> None:
        if record.reads.iterated:
            self._iterations.setdefault(record.name, []).append(record.number)
        outputs = list(dict.fromkeys([*record.deleted, *record.written]))
        is_edit = not (record.is_step or record.is_start)
        step = record.name if record.is_step else None
        if is_edit:
            step = self._frames[-1].step
        self._frames.append(_Frame(record.name, step, is_edit, record.reads, outputs, record.pruned, record.restored))

    def name(self, number: int) -> str:
        return self._frames[number].name

    def step(self, number: int) -> str | None:
        """The step that a frame ran, or that it follows if it is an edit. None means the payload."""
        return self._frames[number].step

    def is_edit(self, number: int) -> bool:
        return self._frames[number].is_edit

    def is_append(self, link: Link) -> bool:
        """Whether the link's reader only appended to the key, and did not look at its items."""
        return link.key in self._frames[link.reader].reads.only_appended

    def writer(self, key: str, number: int) -> int | None:
        """The last frame up to this one that wrote or deleted the key, even if it has since been pruned."""
        life = self._lifetimes.last_life(key, number)
        if life is None:
            return None
        return life.start if number < life.stop else life.stop

    def inputs(self, number: int, timeline: Timeline) -> list[Link]:
        """Where each key that a frame read came from. A key that was never written has no link."""
        links = self.named_inputs(number)
        if self._frames[number].reads.iterated:
            named = {link.key for link in links}
            for key in timeline.at(number - 1).keys():  # noqa: SIM118
                if key not in named and (life := self._lifetimes.life_at(key, number - 1)):
                    links.append(Link(key, life.start, number, "whole"))
        return links

    def outputs(self, number: int) -> list[str]:
        """The keys that a frame wrote or deleted."""
        return list(self._frames[number].outputs)

    def readers(self, key: str, number: int, *, once_a_step: bool = False) -> Iterator[Link]:
        """Who asked for the value that a key had after this frame: by name first, then with the whole state.

        With `once_a_step`, a step that read the whole state on many passes is listed for the first alone.
        """
        life = self._lifetimes.last_life(key, number)
        if life is None:
            return
        named = [reader for reader in (life.reads if number < life.stop else life.reads_after) if reader < len(self)]
        for reader in named:
            yield self._named_link(life, reader)
        if number >= life.stop or not self._iterations:
            return
        already_named = set(named)
        for start, stop in self._stretches(life):
            for frames in self._iterations.values():
                positions = range(bisect_right(frames, start), bisect_right(frames, stop))
                for position in positions[:1] if once_a_step else positions:
                    if frames[position] not in already_named:
                        yield Link(key, life.start, frames[position], "whole")

    def upstream(self, key: str, number: int) -> Pass[Trace]:
        """The frames that fed the value that a key had after this frame, starting with its writer.

        A frame's links are its own outputs that were used, each with its nearest reader in the trace.
        """
        trace = Trace()
        origin = self.writer(key, number)
        if origin is None:
            return trace
        wanted: dict[tuple[int, str], Link] = {}
        iterations: list[int] = []  # Those in the trace, negated so that the list ascends.
        for frame in range(origin, -1, -1):
            if frame % _SLICE == 0:
                yield frame
            used = [
                link
                for output in self._frames[frame].outputs
                if (link := wanted.pop((frame, output), None) or self._nearest_iteration(output, frame, iterations))
            ]
            if not used and frame != origin:
                continue
            trace.frames[frame] = used
            for link in self.named_inputs(frame):
                if link.broken:
                    trace.broken.append(link)
                else:
                    wanted[link.writer, link.key] = link
            if self._frames[frame].reads.iterated:
                iterations.append(-frame)
        return trace

    def downstream(self, *, frames: Collection[int] = (), keys: Collection[str] = (), after: int = 0) -> Pass[Trace]:
        """The frames that a change can reach: to what `frames` write, and to `keys` as they are `after` a frame.

        The keys count as present, so that this also answers for an edit that adds or restores one. A frame's
        links are its reads of what changed, and a read of the whole state has one link, for any such key.
        The given frames are in the trace too. Only data is followed: a reached step may also jump elsewhere.
        """
        trace = Trace()
        given = set(frames)
        changed: dict[str, int] = {}  # Each key that may differ, with the frame that wrote it.
        present: dict[str, None] = {}  # Those of them that have not been pruned.
        first = min(given, default=len(self))
        if keys:
            first = min(first, after)
        for number in range(first, len(self)):
            if number % _SLICE == 0:
                yield number
            frame = self._frames[number]
            links = []
            for key in frame.reads.asked:
                if key in present:
                    links.append(Link(key, changed[key], number, "named"))
                elif key in changed:
                    trace.broken.append(Link(key, changed[key], number, "pruned"))
            if frame.reads.iterated and present and not links:
                key = next(reversed(present))
                links.append(Link(key, changed[key], number, "whole"))
            if links or number in given:
                trace.frames[number] = links
            present.update((key, None) for key in frame.restored if key in changed)
            for key in frame.outputs:
                if number in trace.frames:
                    changed[key] = number
                    present[key] = None
                else:
                    changed.pop(key, None)
                    present.pop(key, None)
            for key in frame.pruned:
                present.pop(key, None)
            if number == after:
                changed.update(dict.fromkeys(keys, after))
                present.update(dict.fromkeys(keys))
        return trace

    def affected_by(self, key: str, number: int) -> Pass[Trace]:
        """The frames that the value that a key had after this frame went on to feed."""
        writer = self.writer(key, number)
        if writer is None:
            return Trace()
        return (yield from self.downstream(keys=[key], after=writer))

    def named_inputs(self, number: int) -> list[Link]:
        """The inputs that a frame asked for by name, whose number does not grow with the state."""
        lives = (self._lifetimes.last_life(key, number - 1) for key in self._frames[number].reads.asked)
        return [self._named_link(life, number) for life in lives if life]

    def _stretches(self, life: Life) -> Iterator[tuple[int, int]]:
        """Each `(start, stop)` such that the frames after `start`, up to and with `stop`, could read the value."""
        bounds = (life.start, *self._gaps(life), life.stop)
        return zip(bounds[::2], bounds[1::2], strict=False)

    def _named_link(self, life: Life, reader: int) -> Link:
        if reader > life.stop:
            return Link(life.key, life.stop, reader, "deleted")
        was_there = any(start < reader <= stop for start, stop in self._stretches(life))
        return Link(life.key, life.start, reader, "named" if was_there else "pruned")

    def _nearest_iteration(self, key: str, writer: int, negated: Sequence[int]) -> Link | None:
        """The link to the first of some iterating frames that had in its state what a frame wrote to the key."""
        life = self._lifetimes.life_at(key, writer) if negated else None
        for start, stop in self._stretches(life) if life else ():
            position = bisect_left(negated, -start)
            if position and -negated[position - 1] <= stop:
                return Link(key, writer, -negated[position - 1], "whole")
        return None


_known: WeakKeyDictionary[Timeline, Flow] = WeakKeyDictionary()


def known_flow(timeline: Timeline) -> Flow:
    """The timeline's one `Flow`, as far as it has been worked out."""
    if timeline not in _known:
        _known[timeline] = Flow(timeline)
    return _known[timeline]


def flow_of(timeline: Timeline) -> Pass[Flow]:
    """The timeline's one `Flow`, over all of its frames. No frame is read twice."""
    flow = known_flow(timeline)
    yield from flow.catch_up(timeline)
    return flow


def finish(work: Pass[T]) -> T:
    """Do a whole pass now, and return its result."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: T = end.value
            return result
