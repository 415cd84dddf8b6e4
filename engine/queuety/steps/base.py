"""What a step kind is, and what the runner gives it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, ClassVar

from queuety.errors import RuleError
from queuety.handlers import Handler
from queuety.records import Facts, Kind, Note, NoteKind, Reads, Value
from queuety.values import ENGINE_KEYS, Encoded
from queuety.view import NO_READS, Access, merge_reads

if TYPE_CHECKING:
    from queuety.runner import Runner

Output = dict[str, Value]


class Suspended(BaseException):
    """The step cannot end yet, and leaves no frame: it awaits this signal, or (None) was paused."""

    def __init__(self, signal: str | None) -> None:
        self.signal = signal


class Step(ABC):
    """One step of a definition. It keeps no state of its own, so it serves every pass, fork and run."""

    kind: ClassVar[Kind]
    name: str
    handlers: Sequence[Handler] = ()

    @abstractmethod
    async def run(self, turn: Turn) -> Output:
        """Make one attempt and return its output. Raise to fail: a `RuleError` is not retried."""

    def detail(self) -> dict[str, Any]:
        """What the recording's outline says of this step."""
        return {}


class Turn:
    """One execution of a step, over all its attempts. What it gathers goes into the frame."""

    __slots__ = ("facts", "last_attempt", "name", "reads", "runner")

    def __init__(self, runner: Runner, name: str) -> None:
        self.runner = runner
        self.name = name
        self.reads: Reads = NO_READS
        self.facts: Facts = {}
        self.last_attempt = True

    def saw(self, reads: Reads) -> None:
        self.reads = reads if self.reads is NO_READS else merge_reads((self.reads, reads))

    async def call(self, handler: Handler, access: Access) -> Any:
        """Call a handler on this thread, and wait for it if it is async."""
        result = handler.call(access.view())
        if type(result) is not dict and isawaitable(result):
            result = await self.runner.host.finish(result)
        return result

    def require(self, key: str, what: str) -> Value | None:
        """Read a key on the step kind's own behalf. A pruned one fails the step."""
        access = Access(self.runner.scope)
        found = access.has(key)
        self.saw(access.close())
        if why := None if found else self.runner.scope.why_gone(key):
            raise RuleError(f"{what} is gone. {why}")
        return access.slots[key].value if found else None

    def store(self, output: Mapping[str, Encoded]) -> Output:
        state, blobs = self.runner.scope.state, self.runner.scope.blobs
        return {key: blobs.put(encoded, state.last_value(key)) for key, encoded in output.items()}

    def note(self, kind: NoteKind, body: dict[str, Any]) -> None:
        """Record progress at once, so that neither a retry nor a resume repeats the work."""
        self.runner.head.note(kind, {"step": self.name, **body})

    def progress(self, kind: NoteKind) -> list[Note]:
        """What this step has noted since the last frame that completed, on this branch."""
        head = self.runner.head
        if head.since < head.length:
            self.facts["since"] = head.since
        notes = head.recording.notes(head.branch, kind, head.since, head.length)
        return [note for note in notes if note.body["step"] == self.name]


def check_name(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a string, not {value!r}.")
    if not value:
        raise ValueError(f"{what} must not be empty.")
    return value.encode().decode()


def check_key(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be the name of a key, not {value!r}.")
    if value in ENGINE_KEYS:
        raise ValueError(f"{what} cannot be {value!r}, which is one of the engine's own keys.")
    return value.encode().decode()


def check_int(value: object, what: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{what} must be an int, not {value!r}.")
    if not least <= value < 2**63:
        raise ValueError(f"{what} must be {least} or more, within 64 bits, not {value}.")
    return int(value)


def check_time(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{what} must be a number, not {value!r}.")
    if not 0 <= value < 1e9:
        raise ValueError(f"{what} must be 0 or more, and less than a billion, not {value}.")
    return float(value)
