"""Continuing over recorded frames, forwards or backwards. No step runs here."""

from collections.abc import Iterator
from typing import NamedTuple

from queuety_tui.common.phrases import Phrase
from queuety_tui.launch.breakpoints import Stops
from queuety_tui.session.stack_level import LiveKeysAt, StackLevel


class Position(NamedTuple):
    """A frame of the last of these levels, and why to stop there, if at all."""

    levels: list[StackLevel]
    number: int
    stop: Phrase | None


class Travel:
    """The positions from a cursor on. A sub-workflow's frames come just before its own frame."""

    def __init__(self, stops: Stops, *, backwards: bool, look_inside: bool) -> None:
        self._stops = stops
        self._backwards = backwards
        self._look_inside = look_inside

    def after(self, levels: list[StackLevel]) -> Iterator[Position]:
        cursor = levels[-1].cursor
        if self._backwards:
            yield from self._inside(levels, cursor)
        yield from self._beyond(levels, cursor)
        while len(levels) > 1:
            number = levels[-1].within
            levels = levels[:-1]
            if not self._backwards and number <= levels[-1].last:
                yield self._at(levels, number)
            yield from self._beyond(levels, number)

    def _beyond(self, levels: list[StackLevel], start: int) -> Iterator[Position]:
        if self._backwards:
            for number in reversed(range(start)):
                yield self._at(levels, number)
                yield from self._inside(levels, number)
        else:
            for number in range(start + 1, levels[-1].last + 1):
                yield from self._inside(levels, number)
                yield self._at(levels, number)

    def _inside(self, levels: list[StackLevel], number: int) -> Iterator[Position]:
        if self._look_inside and (child := levels[-1].child(number)):
            yield from self._beyond([*levels, child], child.last + 1 if self._backwards else -1)

    def _at(self, levels: list[StackLevel], number: int) -> Position:
        timeline = levels[-1].timeline
        return Position(
            levels, number, self._stops.hit(timeline.recording, timeline[number], LiveKeysAt(timeline, number))
        )
