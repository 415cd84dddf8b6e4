"""The keys that no window is safe for, because their need grows with the passes of a loop."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterator

from queuety.recording import Lifetimes
from queuety.records import WorkflowSpec


def keys_across_loops(lifetimes: Lifetimes, spec: WorkflowSpec, keys: Collection[str]) -> set[str]:
    """Those of the keys that were written outside a loop, and were still to be read when it ran.

    A key that the loop's first pass writes again is renewed by the loop, and is not one of them.
    """
    found: set[str] = set()
    for body in _bodies(lifetimes, spec):
        frames = [number for number, name in enumerate(lifetimes.names) if name in body]
        for life in lifetimes.lives:
            if life.key in keys and life.key not in found and _writer(lifetimes, life.written_at) not in body:
                entered = bisect_right(frames, life.start)
                first_pass = frames[entered : entered + len(body)]
                if first_pass and first_pass[0] <= lifetimes.last_read(life) and life.stop not in first_pass:
                    found.add(life.key)
    return found


def _writer(lifetimes: Lifetimes, written_at: int | None) -> str | None:
    """The step from which a value's age counts. An edit does not renew a key, so it is not the writer."""
    return None if written_at is None else lifetimes.names[lifetimes.counted_frames[written_at]]


def _bodies(lifetimes: Lifetimes, spec: WorkflowSpec) -> Iterator[set[str]]:
    """The names of each loop's steps, whether it is declared or a step jumped back."""
    for last, first in spec.loops.items() | lifetimes.jumps:
        if first in spec.indexes and last in spec.indexes and spec.indexes[first] <= spec.indexes[last]:
            yield {step.name for step in spec.steps[spec.indexes[first] : spec.indexes[last] + 1]}
