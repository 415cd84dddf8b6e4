"""When continuing stops. The worker asks this of live frames, and the debugger of recorded ones."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType
from typing import Any, Literal, NamedTuple

from queuety.recording import Recording
from queuety.records import Entry
from queuety.rule import Slot

When = Literal["step", "written", "changed", "read", "pruned", "condition"]


class Breakpoint(NamedTuple):
    when: When
    target: str  # A step's name, a key, or a Python expression.
    enabled: bool = True

    def __str__(self) -> str:
        if self.when == "step":
            return f"before {self.target}"
        return f"when {self.target}" if self.when == "condition" else f"when {self.target} is {self.when}"


def compile_condition(expression: str) -> CodeType:
    """Raises `SyntaxError`. Nothing is run."""
    return compile(expression.strip(), "<condition>", "eval", dont_inherit=True)


class Stops:
    """The enabled breakpoints, and the two stops that need none: a failure and a pruned read."""

    def __init__(self, breakpoints: Iterable[Breakpoint]) -> None:
        self._breakpoints = [each for each in breakpoints if each.enabled]
        self._conditions: dict[str, CodeType] = {}

    def hit(self, recording: Recording, entry: Entry, slots: Mapping[str, Slot]) -> str | None:
        """Why to stop at this frame, in a sentence. Empty means that the frame says so itself."""
        if entry.error or entry.reads.missed or ("child" in entry.facts and _missed_inside(recording, entry)):
            return ""
        if any(finding["severity"] == "error" for finding in entry.facts.get("findings", ())):
            return ""
        for point in self._breakpoints:
            try:
                if self._matches(point, recording, entry, slots):
                    return f"Stopped {point}."
            except (Exception, SystemExit) as error:
                return f"The condition {point.target} raised {type(error).__name__}: {error}. L lists the breakpoints."
        return None

    def _matches(self, point: Breakpoint, recording: Recording, entry: Entry, slots: Mapping[str, Slot]) -> bool:
        target = point.target
        match point.when:
            case "step":
                return entry.next == target
            case "written":
                return target in entry.written
            case "changed":
                return target in entry.changed or target in entry.added
            case "pruned":
                return target in entry.pruned
            case "read":
                was_there = target in entry.pruned or (target in slots and target not in entry.added)
                return (
                    target in entry.reads.found or target in entry.reads.absent or (entry.reads.iterated and was_there)
                )
            case "condition":
                if target not in self._conditions:
                    self._conditions[target] = compile_condition(target)
                return _holds(self._conditions[target], _Values(recording, slots))


class _NotYet(KeyError):
    """The condition names a key that is not in this state, so it does not hold here."""


class _Values(Mapping[str, Any]):
    """Copies of the state's values, so that a condition can neither change one nor count as a read."""

    def __init__(self, recording: Recording, slots: Mapping[str, Slot]) -> None:
        self._recording = recording
        self._slots = slots

    def __getitem__(self, key: str) -> Any:
        if key not in self._slots:
            raise _NotYet(key)
        return self._recording.values.load(self._slots[key].value)

    def __contains__(self, key: object) -> bool:
        return key in self._slots

    def __iter__(self) -> Iterator[str]:
        return iter(self._slots)

    def __len__(self) -> int:
        return len(self._slots)


def _holds(code: CodeType, state: _Values) -> bool:
    names = {name: state[name] for name in _names(code) if name in state}
    try:
        return bool(eval(code, {"__builtins__": builtins, **names, "state": state}))
    except (_NotYet, NameError):
        return False


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _missed_inside(recording: Recording, entry: Entry) -> bool:
    """Whether any step of this frame's sub-workflow read a pruned key."""
    branch, length = entry.facts["child"]
    return any(
        inner.reads.missed or ("child" in inner.facts and _missed_inside(recording, inner))
        for inner in recording.entries(branch, 1, length)
    )
