"""The data flow of a branch: which frame wrote each value that a step read, and what that led to.

A step that iterated over the state read every key. That is noted once, and its links are only made when
they are asked for, so the work stays linear however many keys the state has.

The methods that make a long pass are generators, so that a caller can do them a slice at a time. Each
yields the frame that it has come to, and returns its result. `finish` runs one to its end.
"""

from __future__ import annotations

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from msgspec import Struct

from queuety.recording import Timeline
from queuety.records import FrameRecord, Reads

T = TypeVar("T")
Pass = Generator[int, None, T]

# `whole` is a read of the whole state. A `pruned` read carried no data. A `deleted` one found the key gone.
How = Literal["named", "whole", "pruned", "deleted"]

_SLICE = 500  # Frames between two yields.
_FRAME = attrgetter("frame")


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


class _Write(Struct, gc=False):
    """One value of a key, or its deletion, from the frame that wrote it to the one that replaced it."""

    key: str
    frame: int
    deleted: bool
    stop: int = sys.maxsize
    gaps: tuple[int, ...] = ()  # The frames at which it was pruned and restored, in turn.
    readers: list[int] | None = None  # The frames that asked for it by name.

    def stretches(self) -> Iterator[tuple[int, int]]:
        """Each `(start, stop)` such that the frames after `start`, up to and with `stop`, could read it."""
        bounds = (self.frame, *self.gaps, self.stop)
        return zip(bounds[::2], bounds[1::2], strict=False)

    def is_there_for(self, reader: int) -> bool:
        return any(start < reader <= stop for start, stop in self.stretches())


class _Frame(Struct, frozen=True, gc=False):
    name: str
    step: str | None  # An edit has that of the frame before it, and the payload has none.
    is_edit: bool
    reads: Reads
    writes: Sequence[_Write]
    pruned: Sequence[str]
    restored: Sequence[str]


class Flow:
    """The links among a timeline's first `len(flow)` frames. `flow_of` gives the timeline's one `Flow`."""

    def __init__(self) -> None:
        self._frames: list[_Frame] = []
        self._writes: dict[str, list[_Write]] = {}
        self._iterations: dict[str, list[int]] = {}  # The frames that read the whole state, by their step.

    def __len__(self) -> int:
        return len(self._frames)

    def catch_up(self, timeline: Timeline) -> Pass[None]:
        while len(self) < len(timeline):
            for record in timeline.records(len(self), len(self) + _SLICE):
                self.take(record)
            yield len(self)

    def take(self, record: FrameRecord) -> None:
        number = record.number
        for key in record.reads.asked:
            if history := self._writes.get(key):
                write = history[-1]
                write.readers = write.readers or []
                write.readers.append(number)
        if record.reads.iterated:
            self._iterations.setdefault(record.name, []).append(number)
        self._note_gaps(record.restored, number)
        writes = [_Write(key, number, deleted=True) for key in record.deleted if key not in record.written]
        writes += [_Write(key, number, deleted=False) for key in record.written]
        for write in writes:
            history = self._writes.setdefault(write.key, [])
            if history:
                history[-1].stop = number
            history.append(write)
        self._note_gaps(record.pruned, number)
        is_edit = not (record.is_step or record.is_start)
        step = record.name if record.is_step else None
        if is_edit:
            step = self._frames[-1].step
        self._frames.append(_Frame(record.name, step, is_edit, record.reads, writes, record.pruned, record.restored))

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
        write = self._write_at(key, number)
        return write.frame if write else None

    def inputs(self, number: int, timeline: Timeline) -> list[Link]:
        """Where each key that a frame read came from. A key that was never written has no link."""
        links = self.named_inputs(number)
        if self._frames[number].reads.iterated:
            named = {link.key for link in links}
            for key in timeline.at(number - 1).keys():  # noqa: SIM118
                if key not in named and (write := self._write_at(key, number - 1)):
                    links.append(Link(key, write.frame, number, "whole"))
        return links

    def outputs(self, number: int) -> list[str]:
        """The keys that a frame wrote or deleted."""
        return [write.key for write in self._frames[number].writes]

    def readers(self, key: str, number: int, *, once_a_step: bool = False) -> Iterator[Link]:
        """Who asked for the value that a key had after this frame: by name first, then with the whole state.

        With `once_a_step`, a step that read the whole state on many passes is listed for the first alone.
        """
        write = self._write_at(key, number)
        if write is None:
            return
        for reader in write.readers or ():
            yield _named_link(write, reader)
        if write.deleted or not self._iterations:
            return
        named = set(write.readers or ())
        for start, stop in write.stretches():
            for frames in self._iterations.values():
                positions = range(bisect_right(frames, start), bisect_right(frames, stop))
                for position in positions[:1] if once_a_step else positions:
                    if frames[position] not in named:
                        yield Link(key, write.frame, frames[position], "whole")

    def upstream(self, key: str, number: int) -> Pass[Trace]:
        """The frames that fed the value that a key had after this frame, starting with its writer.

        A frame's links are its own outputs that were used, each with its nearest reader in the trace.
        """
        trace = Trace()
        origin = self._write_at(key, number)
        if origin is None:
            return trace
        wanted: dict[tuple[int, str], Link] = {}
        iterations: list[int] = []  # Those in the trace, negated so that the list ascends.
        for frame in range(origin.frame, -1, -1):
            if frame % _SLICE == 0:
                yield frame
            used = [
                link
                for write in self._frames[frame].writes
                if (link := wanted.pop((frame, write.key), None) or _nearest_iteration(write, iterations))
            ]
            if not used and frame != origin.frame:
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
            for write in frame.writes:
                if number in trace.frames:
                    changed[write.key] = number
                    present[write.key] = None
                else:
                    changed.pop(write.key, None)
                    present.pop(write.key, None)
            for key in frame.pruned:
                present.pop(key, None)
            if number == after:
                changed.update(dict.fromkeys(keys, after))
                present.update(dict.fromkeys(keys))
        return trace

    def affected_by(self, key: str, number: int) -> Pass[Trace]:
        """The frames that the value that a key had after this frame went on to feed."""
        write = self._write_at(key, number)
        if write is None:
            return Trace()
        return (yield from self.downstream(keys=[key], after=write.frame))

    def named_inputs(self, number: int) -> list[Link]:
        """The inputs that a frame asked for by name, whose number does not grow with the state."""
        writes = (self._write_at(key, number - 1) for key in self._frames[number].reads.asked)
        return [_named_link(write, number) for write in writes if write]

    def _write_at(self, key: str, number: int) -> _Write | None:
        history = self._writes.get(key, ())
        position = bisect_right(history, number, key=_FRAME)
        return history[position - 1] if position else None

    def _note_gaps(self, keys: Sequence[str], number: int) -> None:
        for key in keys:
            if history := self._writes.get(key):
                history[-1].gaps += (number,)


def _named_link(write: _Write, reader: int) -> Link:
    if write.deleted:
        return Link(write.key, write.frame, reader, "deleted")
    return Link(write.key, write.frame, reader, "named" if write.is_there_for(reader) else "pruned")


def _nearest_iteration(write: _Write, negated: Sequence[int]) -> Link | None:
    """The link to the first of some iterating frames that had this value in its state."""
    if negated and not write.deleted:
        for start, stop in write.stretches():
            position = bisect_left(negated, -start)
            if position and -negated[position - 1] <= stop:
                return Link(write.key, write.frame, -negated[position - 1], "whole")
    return None


_known: WeakKeyDictionary[Timeline, Flow] = WeakKeyDictionary()


def known_flow(timeline: Timeline) -> Flow:
    """The timeline's one `Flow`, as far as it has been worked out."""
    return _known.setdefault(timeline, Flow())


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
