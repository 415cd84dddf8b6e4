"""When continuing stops. The worker asks this of live frames, and the debugger of recorded ones."""

from __future__ import annotations

import ast
import builtins
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from queuety import QueuetyError, words
from queuety.outline import Outline
from queuety.recording import Recording
from queuety.records import Entry
from queuety.rule import Slot

When = Literal["step", "written", "changed", "read", "pruned", "condition"]
# Any other builtin's name is a key unless it is called, since `input`, `id` and `sum` make good keys.
_PASSED_AROUND = {"int", "float", "str", "bool", "list", "dict", "len", "abs"}


class Breakpoint(NamedTuple):
    when: When
    target: str  # A step's name, a key, or a Python expression.
    enabled: bool = True

    def __str__(self) -> str:
        if self.when == "step":
            return f"before {self.target}"
        return f"when {self.target}" if self.when == "condition" else f"when {self.target} is {self.when}"


def before_steps(names: Collection[str], outline: Outline, others: list[Breakpoint]) -> list[Breakpoint]:
    """The other breakpoints, and one before each of these steps, which must exist."""
    known = {path[-1] for path, _ in outline.walk()}
    for name in names:
        if name not in known:
            nearest = words.listing([repr(each) for each in get_close_matches(name, known, cutoff=0)])
            raise QueuetyError(f"There is no step named {name!r} to break before. The nearest are {nearest}.")
    return list({point[:2]: point for point in [*others, *(Breakpoint("step", name) for name in names)]}.values())


class Condition:
    """A Python expression over the state. Making one runs nothing, and raises `QueuetyError` for bad syntax."""

    def __init__(self, expression: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(expression.strip(), mode="eval")
                self._code = compile(tree, "<condition>", "eval", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise QueuetyError(f"That is not a Python expression: {getattr(error, 'msg', error)}.") from None
        self._names: set[str] = set()
        usable, bound, quoted = set(_PASSED_AROUND), {"state"}, set()
        for node in ast.walk(tree):
            match node:
                case ast.Name(name, ast.Load()):
                    self._names.add(name)
                case ast.Name(name) | ast.arg(name):
                    bound.add(name)
                case ast.Call(ast.Name(name)):
                    usable.add(name)
                case ast.Subscript(ast.Name("state"), ast.Constant(str(key))):
                    quoted.add(key)
        self._builtins = {name: value for name, value in vars(builtins).items() if name in usable}
        self.keys = sorted(self._names.difference(bound, self._builtins) | quoted)  # Those that it names.

    def holds(self, state: Mapping[str, Any]) -> bool:
        """One that needs a key which is not in this state does not hold. Any other error is raised."""
        names = {name: state[name] for name in self._names if name in state}
        try:
            return bool(eval(self._code, {**names, "__builtins__": self._builtins, "state": state}))
        except (_NotYet, NameError):
            return False


class Stops:
    """The enabled breakpoints, and the two stops that need none: a failure and a pruned read."""

    def __init__(self, breakpoints: Iterable[Breakpoint]) -> None:
        self._breakpoints = [each for each in breakpoints if each.enabled]
        self._conditions: dict[str, Condition] = {}

    def hit(self, recording: Recording, entry: Entry, slots: Mapping[str, Slot]) -> str | None:
        """Why to stop at this frame, in a sentence. Empty means that the frame says so itself."""
        if entry.error or entry.reads.missed or ("child" in entry.facts and recording.missed_in(*entry.facts["child"])):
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
            case "written" | "changed" if entry.kind == "start" and entry.branch < 0:
                return False  # A sub-workflow is handed its parent's keys, and no step wrote them here.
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
                    self._conditions[target] = Condition(target)
                return self._conditions[target].holds(_Values(recording, slots))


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
