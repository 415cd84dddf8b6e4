"""The smallest safe window, and the smaller ones with the keys that they need kept. No step runs."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from queuety import words
from queuety.analysis.lifetimes import Lifetimes, lifetimes_of
from queuety.analysis.prediction import predict
from queuety.pruning import safety, total_size, window_needed
from queuety.recording import Timeline
from queuety.records import Pruning


class Option:
    """A safe setting. There can be thousands, so each is worked out when it is looked at."""

    def __init__(self, n: int, needs: Mapping[str, int], current: Pruning, run: tuple[Lifetimes, int]) -> None:
        self.n = n
        self._needs = needs
        self._current = current
        self._run = run

    @cached_property
    def pruning(self) -> Pruning:
        keep = self._current.keep.union(key for key, needed in self._needs.items() if needed > self.n)
        return Pruning(self.n, keep, self._current.strict)

    @property
    def keep(self) -> list[str]:
        """The whole list, with the keys that the run kept already."""
        return sorted(self.pruning.keep)

    @property
    def peak_bytes(self) -> int:
        return self._outcome[0]

    @property
    def final_keys(self) -> list[str]:
        return list(self._outcome[1])

    @cached_property
    def _outcome(self) -> tuple[int, list[str]]:
        prediction = predict(*self._run, self.pruning)
        return prediction.peak_bytes, prediction.final_keys

    def as_dict(self) -> dict[str, Any]:
        return {"n": self.n, "keep": self.keep, "peak_bytes": self.peak_bytes, "final_keys": self.final_keys}

    def __getitem__(self, field: str) -> Any:
        return self.as_dict()[field]

    def __repr__(self) -> str:
        return f"<Option {builder_line(self.pruning)}>"


@dataclass(frozen=True)
class Advice:
    """`options` ascend to `smallest_safe_n`. Show the `caveats` wherever the advice is shown."""

    smallest_safe_n: int
    options: list[Option]
    lower_bound: bool
    caveats: list[str]
    unpruned_peak_bytes: int

    @property
    def verdict(self) -> str:
        return f"The smallest safe window is {'at least ' if self.lower_bound else ''}{self.smallest_safe_n:,}"

    def option_at(self, n: int) -> Option:
        """The safe setting with any window, listed or not."""
        first = self.options[0]
        return Option(n, first._needs, first._current, first._run)

    def as_dict(self) -> dict[str, Any]:
        options = [option.as_dict() for option in self.options]
        return {"smallest_safe_n": self.smallest_safe_n, "options": options, "lower_bound": self.lower_bound}

    def __getitem__(self, field: str) -> Any:
        return self.as_dict()[field]


def advise(timeline: Timeline) -> Advice | None:
    """Advice for the recorded input and path. A run whose reads are unknown gets none."""
    recording = timeline.recording
    last = timeline[-1]
    if not recording.origin.reads_known:
        return None
    lifetimes = lifetimes_of(timeline)
    current = recording.pruning(last.pruning)
    needs: dict[str, int] = {}
    iterators: dict[str, None] = {}
    for key, needed, iterator in _demands(lifetimes, Pruning(1, current.keep)):
        needs[key] = max(needed, needs.get(key, 1))
        if iterator is not None:
            iterators[iterator] = None
    lower_bound = lifetimes.missed or any(map(recording.missed_in, lifetimes.children.values()))
    caveats = []
    if lower_bound and not lifetimes.missed:
        caveats.append("A sub-workflow read a key that it had pruned itself. Change its own setting, then check again.")
    elif lower_bound:
        caveats.append(
            "This is a lower bound: a step asked for a pruned key, and with that key it may read others. "
            "Apply the advice, then check again."
        )
    if iterators:
        caveats.append(
            f"{words.listing(iterators, 3)} iterated the state, which reads every key and holds the window up. "
            "Ask for keys by name to allow a smaller one."
        )
    if blind := _iterated_after_a_prune(lifetimes):
        caveats.append(
            f"{blind} iterated the state after a prune, so it may have wanted a key that had gone, and no finding "
            "can tell. Ask for keys by name, or check with pruning off."
        )
    if last.next is not None:
        caveats.append("The run has not completed, so the steps still to come may need a larger window.")
    windows = sorted({1, *needs.values()})
    options = [Option(n, needs, current, (lifetimes, len(timeline))) for n in windows]
    return Advice(windows[-1], options, lower_bound, caveats, total_size(max(lifetimes.weights)))


def builder_line(pruning: Pruning) -> str:
    """The line to paste into a workflow's definition."""
    if pruning.window is None:
        return "# Pruning is off: leave out .prune_state_after(...)"
    keep = f", keep=[{', '.join(map(_literal, sorted(pruning.keep)))}]" if pruning.keep else ""
    strict = "" if pruning.strict else ", strict=False"
    return f".prune_state_after({pruning.window}{keep}{strict})"


def _literal(key: str) -> str:
    """Python source for a key: in double quotes, unless it has characters that only `repr` escapes rightly."""
    return json.dumps(key, ensure_ascii=False) if key.isprintable() else repr(key)


def _demands(lifetimes: Lifetimes, pruning: Pruning) -> Iterator[tuple[str, int, str | None]]:
    """For each prunable value that was read: its key, the window that it needs, and the step if it only iterated."""
    for life in lifetimes.lives:
        asked = life.reads[-1] if life.reads else 0
        iterated = max((last for _, last in lifetimes.iterations_over(life)), default=0) if lifetimes.iterations else 0
        frame = max(asked, iterated)
        if (
            frame
            and life.written_at is not None
            and safety(life.key, life.written_at, pruning, lifetimes.payload) is None
        ):
            needed = window_needed(life.written_at, lifetimes.counted[frame - 1])
            yield life.key, needed, lifetimes.names[frame] if iterated > asked and needed > 1 else None


def _iterated_after_a_prune(lifetimes: Lifetimes) -> str | None:
    """The first step that did."""
    first_prune = min((life.gaps[0] for life in lifetimes.lives if life.gaps), default=len(lifetimes))
    return next((lifetimes.names[frame] for frame in lifetimes.iterations if frame > first_prune), None)
