"""The setting to use, the smallest safe window, and smaller ones with the keys that they need kept. No step runs."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from queuety import words
from queuety.analysis.needs import KEEP, ChildNeeds, Needs, keys_across_loops
from queuety.analysis.prediction import WhatIf, what_if
from queuety.pruning import keys_read_from, total_size
from queuety.recording import Lifetimes, Timeline
from queuety.records import Pruning

_NEARLY = 1.1  # A simpler setting is recommended if its peak is within this factor of the smallest.
_OPTIONS_WEIGHED = 32  # Each takes a pass over the run.
_OPTIONS_LISTED = 16  # Each can name every key.


class Option:
    """A safe setting. There can be thousands, so each is worked out when it is looked at."""

    def __init__(
        self, n: int | Literal["auto"], needs: Mapping[str, int], current: Pruning, predict: Callable[[Pruning], WhatIf]
    ) -> None:
        self.n = n
        self._needs = needs
        self._current = current
        self._predict = predict

    @cached_property
    def pruning(self) -> Pruning:
        reach = KEEP - 1 if self.n == "auto" else self.n
        keep = self._current.keep.union(key for key, needed in self._needs.items() if needed > reach)
        return self._current.with_window(self.n)._replace(keep=keep)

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
        prediction = self._predict(self.pruning)
        return prediction.peak_bytes, prediction.final_keys

    def as_dict(self) -> dict[str, Any]:
        return {"n": self.n, "keep": self.keep, "peak_bytes": self.peak_bytes, "final_keys": self.final_keys}

    def __getitem__(self, field: str) -> Any:
        return self.as_dict()[field]

    def __repr__(self) -> str:
        return f"<Option {builder_line(self.pruning)}>"


class ChildAdvice(NamedTuple):
    """For a sub-workflow that prunes. `recommended` is its `current` setting, with the keys that it must keep too."""

    workflow: str
    current: Pruning
    recommended: Pruning
    smallest_safe_n: int

    @property
    def safe(self) -> bool:
        return self.recommended == self.current

    @property
    def verdict(self) -> str:
        subject = f"The sub-workflow {self.workflow}"
        if self.safe:
            return f"{subject} is safe at its window of {self.current.window:,}."
        return f"{subject} prunes too soon. In its definition, use {builder_line(self.recommended)}"

    def as_dict(self) -> dict[str, Any]:
        return {
            "workflow": self.workflow,
            "safe": self.safe,
            "n": self.recommended.window,
            "keep": sorted(self.recommended.keep),
            "smallest_safe_n": self.smallest_safe_n,
        }


@dataclass(frozen=True)
class Advice:
    """`options` ascend to `smallest_safe_n`. Show the `limits` wherever the advice is shown."""

    smallest_safe_n: int
    windows: list[int]  # Those of the options.
    options: list[Option]
    lower_bound: bool
    caveats: list[str]
    unpruned_peak_bytes: int
    floor_bytes: int  # The peak if every key went after its last read.
    unread_keys: list[str]
    children: list[ChildAdvice]
    across_loops: frozenset[str]  # The keys that need a larger window with each pass of a loop.
    auto: Option | None  # None if the last step may read any key, so that "auto" could prune nothing before the end.

    @property
    def verdict(self) -> str:
        return f"The smallest safe window is {'at least ' if self.lower_bound else ''}{self.smallest_safe_n:,}"

    @property
    def limits(self) -> list[str]:
        """What the advice could not see: this run's caveats, and the one that always holds."""
        return [*self.caveats, "Advice holds for this run's input and path, and cannot see what the caller reads."]

    @cached_property
    def recommended(self) -> Option:
        """The best window, or "auto" where that has a smaller peak, or the same one with fewer kept keys."""
        best = self.best_window
        if self.auto and (self.auto.peak_bytes, len(self.auto.keep)) < (best.peak_bytes, len(best.keep)):
            return self.auto
        return best

    @cached_property
    def best_window(self) -> Option:
        """The option with the smallest peak, or one that keeps fewer keys and is nearly as small.

        It keeps the keys that a loop's next pass would put out of the window's reach.
        """
        weighed = _spread(self.options, _OPTIONS_WEIGHED)
        must_keep = self.across_loops & weighed[0].pruning.keep
        weighed = [option for option in weighed if must_keep <= option.pruning.keep]
        smallest = min(option.peak_bytes for option in weighed)
        near = [option for option in weighed if option.peak_bytes <= smallest * _NEARLY]
        return min(near, key=lambda option: len(option.pruning.keep))

    def option_at(self, n: int | Literal["auto"]) -> Option:
        """The safe setting with any window, listed or not."""
        first = self.options[0]
        return Option(n, first._needs, first._current, first._predict)

    def as_dict(self) -> dict[str, Any]:
        listed = _spread(self.options, _OPTIONS_LISTED)
        return {
            "recommended": self.recommended.as_dict(),
            "smallest_safe_n": self.smallest_safe_n,
            "options": [option.as_dict() for option in listed],
            "options_left_out": len(self.options) - len(listed),
            "lower_bound": self.lower_bound,
            "floor_bytes": self.floor_bytes,
            "unread_keys": self.unread_keys,
            "children": [child.as_dict() for child in self.children],
            "caveats": self.limits,
        }

    def __getitem__(self, field: str) -> Any:
        return self.as_dict()[field]


def advise(timeline: Timeline) -> Advice | None:
    """Advice for the recorded input and path. A script gets none, nor does a run whose reads are unknown."""
    recording = timeline.recording
    last = timeline[-1]
    if not recording.origin.reads_known or recording.spec(last.spec).is_script:
        return None
    lifetimes = timeline.whole_lifetimes()
    current = recording.pruning(last.pruning)
    needs = Needs(recording, lifetimes, current, recording.spec(last.spec))
    windows = sorted({1, *needs.windows.values()} - {KEEP})
    caveats = list(_caveats(lifetimes, needs))
    across_loops = keys_across_loops(lifetimes, recording.spec(last.spec), needs.windows.keys() - current.keep)
    if across_loops:
        caveats.append(
            f"More passes of a loop need a larger window, unless you keep {words.listing(sorted(across_loops), 5)}."
        )
    if last.next is not None:
        caveats.append("The run has not completed, so the steps still to come may need a larger window.")
    missed = lifetimes.missed or needs.missed_inside
    predict = partial(what_if, timeline, length=len(timeline))
    spec = recording.spec(last.spec)
    can_auto_help = keys_read_from(spec, len(spec.steps) - 1) is not None and len(spec.last_readers) > 0
    return Advice(
        smallest_safe_n=windows[-1],
        windows=windows,
        options=[Option(n, needs.windows, current, predict) for n in windows],
        lower_bound=missed or lifetimes.blind_read is not None or bool(needs.unseen_inside),
        caveats=caveats,
        unpruned_peak_bytes=total_size(max(lifetimes.weights)),
        floor_bytes=_floor(lifetimes),
        unread_keys=sorted(lifetimes.by_key.keys() - needs.read),
        children=[_child_advice(name, pruning, child) for (name, pruning), child in reversed(needs.children.items())],
        across_loops=frozenset(across_loops),
        auto=Option("auto", needs.windows, current, predict) if can_auto_help else None,
    )


def builder_line(pruning: Pruning) -> str:
    """The line to paste into a workflow's definition."""
    if not pruning.is_on:
        return "# Pruning is off: leave out .prune_state_after(...)"
    keep = f", keep=[{', '.join(map(_literal, sorted(pruning.keep)))}]" if pruning.keep else ""
    strict = "" if pruning.strict else ", strict=False"
    return f".prune_state_after({json.dumps(pruning.chosen)}{keep}{strict})"


def _literal(key: str) -> str:
    """Python source for a key: in double quotes, unless it has characters that only `repr` escapes rightly."""
    return json.dumps(key, ensure_ascii=False) if key.isprintable() else repr(key)


def _spread(options: list[Option], most: int) -> list[Option]:
    """All of the options or, if they are too many, this many at even steps from the first to the last."""
    if len(options) <= most:
        return options
    return [options[index * (len(options) - 1) // (most - 1)] for index in range(most)]


def _child_advice(name: str, current: Pruning, needs: ChildNeeds) -> ChildAdvice:
    window = needs.window if needs.keep else min(needs.window, current.window or needs.window)
    return ChildAdvice(name, current, current._replace(keep=current.keep | needs.keep), window)


def _floor(lifetimes: Lifetimes) -> int:
    changes = [0] * (len(lifetimes) + 1)
    for life in lifetimes.lives:
        last_read = lifetimes.last_read(life)
        if last_read or not life.pruned_by_child:
            changes[life.start] += life.weight
            changes[last_read or life.start + 1] -= life.weight
    return total_size(max(accumulate(changes)))


def _caveats(lifetimes: Lifetimes, needs: Needs) -> Iterator[str]:
    if lifetimes.missed or needs.missed_inside:
        yield (
            "This is a lower bound: a step asked for a pruned key, and with that key it may read others. "
            "Apply the advice, then check again."
        )
    if unseen := needs.never_ran:
        yield (
            f"The run jumped over {words.listing(unseen, 5)}. A step that never ran is unseen, and may need a larger "
            "window. Check again with an input that takes that path."
        )
    blind = [f"{step} (in {workflow})" for step, workflow in needs.unseen_inside]
    if lifetimes.blind_read is not None:
        blind.insert(0, lifetimes.names[lifetimes.blind_read])
    if blind:
        yield (
            f"{words.listing(dict.fromkeys(blind), 3)} read the whole state after a prune, and may do otherwise with "
            "the keys that had gone. Apply the advice, then check again."
        )
    if lifetimes.iterations and any(needed > 1 for needed in needs.windows.values()):
        steps = dict.fromkeys(lifetimes.names[frame] for frame in lifetimes.iterations)
        yield (
            f"{words.listing(steps, 3)} read the whole state, which counts as reading every key. "
            "Ask for keys by name to allow a smaller window."
        )
