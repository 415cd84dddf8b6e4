"""Which of today's steps and branches are the recorded ones.

A name that the user chose, or that only one function has, says which step is meant. An automatic name
such as `step_3` or `pay_2` only says where a step stood, so those are matched by their work.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from queuety.recording import Recording
from queuety.records import FrameRecord, StepSpec, Work, WorkflowSpec
from queuety.runtime.steps.definition import Definition

_NUMBERED = re.compile(r"(.*)_\d+")
_DECIDING = ("items_key", "result_key", "signal", "condition", "expected", "until")
_UNKNOWN = "?"  # In place of the digest of values that the recording says nothing of.


class Item(NamedTuple):
    """A step or a branch, as far as telling it from the others goes."""

    name: str
    is_positional: bool
    kind: str
    shape: str  # Its kind, and the options that say what it works on.
    work: tuple[Work, ...]


def _by_identity(item: Item) -> Hashable:
    return item.shape, *sorted(work.identity for work in item.work)


def _by_code_and_arguments(item: Item) -> Hashable:
    return item.shape, *sorted((work.code, work.arguments) for work in item.work)


def _by_bound_values(item: Item) -> Hashable:
    if not _has_arguments(item):
        return None
    return item.shape, *sorted((work.arguments, work.contents) for work in item.work)


def _by_arguments(item: Item) -> Hashable:
    if not _has_arguments(item):
        return None
    return item.shape, *sorted(work.arguments for work in item.work)


# The ways in which two items can be alike, surest first. Each gives a key that like items share, or None.
_LIKENESSES = (_by_identity, _by_code_and_arguments, _by_bound_values, _by_arguments)


def same_work(then: Work, now: Work) -> bool:
    """Whether a handler is unchanged. A list or a dict that was empty then is one that the run itself fills."""
    if not then.contents:
        now = now._replace(contents="")
    return then == now and then.arguments != _UNKNOWN


class Match:
    """A recorded spec beside today's definition. `steps` gives today's index for each recorded one that has one."""

    def __init__(self, recorded: WorkflowSpec, definition: Definition) -> None:
        self.recorded = recorded
        self.definition = definition
        today = definition.spec
        can_compare = bool(today.stamp) or not definition.is_identified  # A run with no file keeps its own code.
        self.is_same_code = recorded is today or (can_compare and recorded == today)
        self.has_digests = bool(recorded.stamp) and recorded.stamp == today.stamp
        if self.is_same_code:
            self.now = _Items(today, lambda index: today.steps[index].work)
            self.then = self.now
            self.steps = {index: index for index in range(len(today.steps))}
            return
        self.then = _Items(recorded, self._recorded_work)
        self.now = _Items(today, self._todays_work)
        self.steps = self._pair_steps()

    def index_of(self, name: str) -> int | None:
        """Today's likeliest index for a recorded step. With no match, a free step of that name is taken for it."""
        index = self.steps.get(self.recorded.indexes.get(name, -1))
        if index is None and self.definition.indexes.get(name) not in self._taken:
            return self.definition.indexes.get(name)
        return index

    @cached_property
    def _taken(self) -> set[int]:
        return set(self.steps.values())

    def in_its_place(self, recorded: int) -> int | None:
        """Today's index of an unmatched step that stands where this recorded one did, as after a renaming."""
        before = next((index for index in reversed(range(recorded)) if index in self.steps), None)
        place = recorded if before is None else self.steps[before] + recorded - before
        return place if place < len(self.definition.steps) and place not in self._taken else None

    def does_the_same(self, recorded: int, today: int) -> bool:
        """Whether a step has the kind and the options that decide its result, and a sub-workflow the same steps."""
        if self.is_same_code:
            return True
        before, after = self.recorded.steps[recorded], self.definition.spec.steps[today]
        if before.kind != after.kind or any(before.options.get(name) != after.options.get(name) for name in _DECIDING):
            return False
        if "target" in before.options and self.index_of(before.options["target"]) not in (None, self._target(after)):
            return False
        if before.child and (child := self.definition.child(today)):
            inner = Match(before.child, child)
            return len(before.child.steps) == len(child.steps) and all(
                inner.steps.get(index, index) == index and inner.does_the_same(index, index)
                for index in range(len(child.steps))
            )
        return len(before.options.get("branches", ())) == len(after.options.get("branches", ()))

    def _target(self, loop: StepSpec) -> int:
        return self.definition.indexes[loop.options["target"]]

    def is_unchanged(self, recorded: int, today: int) -> bool:
        """Whether a step has the code that it had. A sub-workflow has if all of its steps have."""
        if self.is_same_code:
            return True
        then, now = self.then[recorded], self.now[today]
        before, after = self.recorded.steps[recorded], self.definition.spec.steps[today]
        if then.shape != now.shape or len(then.work) != len(now.work):
            return False
        if before.child and (child := self.definition.child(today)):
            inner = Match(before.child, child)
            return len(before.child.steps) == len(child.steps) and all(
                inner.steps.get(index) == index and inner.is_unchanged(index, index)
                for index in range(len(child.steps))
            )
        same_key = before.options.get("result_key") == after.options.get("result_key")
        return same_key and all(map(same_work, sorted(then.work), sorted(now.work)))

    def branches(self, recorded: int, today: int) -> tuple[list[Item], list[Item], dict[int, int]]:
        """A parallel step's branches then and now, and today's index for each that is known to be there still."""
        then = _branches(self.recorded.steps[recorded], self.then[recorded])
        now = _branches(self.definition.spec.steps[today], self.now[today])
        if self.is_same_code:
            return then, now, {index: index for index in range(len(now))}
        pairs = _pair_by_name(then, now)
        if self._is_same_object(recorded, today):
            pairs = {index: index for index in range(len(now))}
        _pair_by_work(then, now, pairs)
        return then, now, pairs

    def _pair_steps(self) -> dict[int, int]:
        then = [self.then[index] for index in range(len(self.recorded.steps))]
        now = [self.now[index] for index in range(len(self.definition.steps))]
        pairs = _pair_by_name(then, now)
        if len(then) == len(now) and all(self._is_same_object(index, index) for index in range(len(now))):
            return {index: index for index in range(len(now))}
        _pair_by_work(then, now, pairs)
        _pair_by_shared_branch(then, now, pairs)
        return pairs

    def _is_same_object(self, recorded: int, today: int) -> bool:
        """Whether today's step is the very one that was recorded, with at most its functions' bodies swapped."""
        then, step = self.recorded.steps[recorded], self.definition.steps[today]
        if not self.has_digests or then.name != step.name or len(then.work) != len(step.handlers):
            return False
        return all(work in handler.past_work for work, handler in zip(then.work, step.handlers, strict=True))

    def _recorded_work(self, index: int) -> Sequence[Work]:
        step = self.recorded.steps[index]
        if self.has_digests:
            return step.work
        texts = [self.recorded.sources[source].text for source in step.sources]
        if len(texts) < len(step.options.get("branches", ())):  # It is not known whose source is missing.
            return [Work("", _UNKNOWN)] * len(step.options["branches"])
        return [Work(_without_layout(text)) for text in texts]

    def _todays_work(self, index: int) -> Sequence[Work]:
        if self.has_digests:
            return self.definition.spec.steps[index].work
        return [
            Work(_without_layout(source.text), _UNKNOWN if handler.carries_values() else "")
            if (source := handler.source())
            else Work("", _UNKNOWN)
            for handler in self.definition.steps[index].handlers
        ]


class Matches:
    """Today's definition beside each spec of a recording. Each `Match` is made when it is first needed."""

    def __init__(self, recording: Recording, definition: Definition) -> None:
        self._recording = recording
        self._definition = definition
        self._by_spec: dict[int, Match] = {}

    def of(self, record: FrameRecord) -> Match:
        """The match for the code that made a frame."""
        return self.of_spec(record.spec)

    def of_spec(self, spec: int) -> Match:
        if spec not in self._by_spec:
            self._by_spec[spec] = Match(self._recording.spec(spec), self._definition)
        return self._by_spec[spec]

    def index_of(self, record: FrameRecord) -> int | None:
        """Today's index of the step that a frame completed. It is None if the frame completed no step."""
        if not record.is_step or record.error:
            return None
        return self.of(record).index_of(record.name)


class _Items:
    """A spec's steps as items, each made when it is asked for."""

    def __init__(self, spec: WorkflowSpec, work: Callable[[int], Sequence[Work]]) -> None:
        self._spec = spec
        self._work = work

    def __getitem__(self, index: int) -> Item:
        step = self._spec.steps[index]
        shape = [step.kind, *(step.options.get(name) for name in ("items_key", "signal", "seconds", "condition"))]
        is_positional = not step.is_named and _is_positional(step.name, "step", self._spec.indexes)
        return Item(step.name, is_positional, step.kind, repr(shape), tuple(self._work(index)))


def _is_positional(name: str, unnamed: str, names: Collection[str]) -> bool:
    numbered = _NUMBERED.fullmatch(name)
    return f"{name}_2" in names or bool(numbered and (numbered[1] == unnamed or numbered[1] in names))


def _branches(step: StepSpec, item: Item) -> list[Item]:
    labels = step.options["branches"]
    repeated = {numbered[1] for label in labels if (numbered := _NUMBERED.fullmatch(label))}
    return [
        Item(label, label in repeated or _is_positional(label, "branch", labels), "branch", "", (work,))
        for label, work in zip(labels, item.work, strict=True)
    ]


def _has_arguments(item: Item) -> bool:
    return bool(item.work) and all(work.arguments for work in item.work)


def _without_layout(text: str) -> str:
    return "\n".join(line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#"))


def _pair_by_name(then: Sequence[Item], now: Sequence[Item]) -> dict[int, int]:
    names = {item.name: index for index, item in enumerate(now) if not item.is_positional}
    return {index: names[item.name] for index, item in enumerate(then) if not item.is_positional and item.name in names}


def _pair_by_work(then: Sequence[Item], now: Sequence[Item], pairs: dict[int, int]) -> None:
    """Pair the items that are alike, where no other could be meant. Those that do the very same pair in order."""
    named = dict(pairs)
    taken = set(pairs.values())
    for likeness in _LIKENESSES:
        groups = _grouped(now, set(named.values()), likeness)
        for key, olds in _grouped(then, named, likeness).items():
            news = groups.get(key, [])
            if key is None or len(olds) != len(news) or not (_all_same(then, olds) and _all_same(now, news)):
                continue
            for old, new in zip(olds, news, strict=True):
                if old not in pairs and new not in taken and (then[old].is_positional or now[new].is_positional):
                    pairs[old] = new
                    taken.add(new)


def _pair_by_shared_branch(then: Sequence[Item], now: Sequence[Item], pairs: dict[int, int]) -> None:
    """Pair the parallel steps whose branches have been added to, removed or edited, but not all."""
    taken = set(pairs.values())
    olds = {index: _codes(item) for index, item in enumerate(then) if index not in pairs and item.kind == "parallel"}
    news = {index: _codes(item) for index, item in enumerate(now) if index not in taken and item.kind == "parallel"}
    for old, codes in olds.items():
        sharing = _sharing(codes, news)
        if len(sharing) == 1 and _sharing(news[sharing[0]], olds) == [old]:
            pairs[old] = sharing[0]


def _codes(item: Item) -> set[Hashable]:
    return {work.identity for work in item.work}


def _sharing(codes: set[Hashable], groups: Mapping[int, set[Hashable]]) -> list[int]:
    return [index for index, others in groups.items() if codes & others]


def _grouped(
    items: Sequence[Item], skip: Collection[int], key: Callable[[Item], Hashable]
) -> dict[Hashable, list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for index, item in enumerate(items):
        if index not in skip and all(work.arguments != _UNKNOWN for work in item.work):
            groups.setdefault(key(item), []).append(index)
    return groups


def _all_same(items: Sequence[Item], indexes: Sequence[int]) -> bool:
    return len({items[index].work for index in indexes}) == 1
