"""When continuing stops. The worker asks this of live frames, and the debugger of recorded ones."""

from __future__ import annotations

import ast
import builtins
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from queuety import QueuetyError, words
from queuety.recording import Recording
from queuety.records import FrameRecord, LiveKey, WorkflowSpec
from queuety_tui.common.phrases import Action, Phrase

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


def before_steps(names: Collection[str], spec: WorkflowSpec, others: Sequence[Breakpoint]) -> list[Breakpoint]:
    """The other breakpoints, and one before each of these steps, which must exist."""
    known = {path[-1] for path, _ in spec.walk()}
    for name in names:
        if name not in known:
            nearest = words.listing([repr(each) for each in get_close_matches(name, known, cutoff=0)])
            raise QueuetyError(f"There is no step named {name!r} to break before. The nearest are {nearest}.")
    points = {(point.when, point.target): point for point in others}
    for name in names:
        points["step", name] = Breakpoint("step", name)
    return list(points.values())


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
        usable = set(_PASSED_AROUND)
        bound = {"state"}
        quoted = set()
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

    def hit(self, recording: Recording, record: FrameRecord, live_keys: Mapping[str, LiveKey]) -> Phrase | None:
        """Why to stop at this frame, in a sentence. Empty means that the frame says so itself."""
        if record.error or record.reads.missed or recording.missed_in(record.details.child):
            return Phrase()
        if any(finding.severity == "error" for finding in record.imported_findings):
            return Phrase()
        for point in self._breakpoints:
            try:
                if self._matches(point, recording, record, live_keys):
                    return Phrase("Stopped {}.", point)
            except (Exception, SystemExit) as error:
                problem = f"The condition {point.target} raised {type(error).__name__}: {error}."
                return Phrase("{} {} lists the breakpoints.", problem, Action.BREAKPOINTS)
        return None

    def _matches(
        self, point: Breakpoint, recording: Recording, record: FrameRecord, live_keys: Mapping[str, LiveKey]
    ) -> bool:
        target = point.target
        match point.when:
            case "written" | "changed" if record.is_start and record.branch < 0:
                return False  # A sub-workflow is handed its parent's keys, and no step wrote them here.
            case "step":
                return record.next == target
            case "written":
                return target in record.written
            case "changed":
                return target in record.changed or target in record.added
            case "pruned":
                return target in record.pruned
            case "read":
                was_there = target in record.pruned or (target in live_keys and target not in record.added)
                return (
                    target in record.reads.found
                    or target in record.reads.absent
                    or (record.reads.iterated and was_there)
                )
            case "condition":
                if target not in self._conditions:
                    self._conditions[target] = Condition(target)
                return self._conditions[target].holds(_Values(recording, live_keys))


class _NotYet(KeyError):
    """The condition names a key that is not in this state, so it does not hold here."""


class _Values(Mapping[str, Any]):
    """Copies of the state's values, so that a condition can neither change one nor count as a read."""

    def __init__(self, recording: Recording, live_keys: Mapping[str, LiveKey]) -> None:
        self._recording = recording
        self._live_keys = live_keys

    def __getitem__(self, key: str) -> Any:
        if key not in self._live_keys:
            raise _NotYet(key)
        return self._recording.values.load(self._live_keys[key].value)

    def __contains__(self, key: object) -> bool:
        return key in self._live_keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._live_keys)

    def __len__(self) -> int:
        return len(self._live_keys)
