"""What a recording holds. Everything here is plain data: producers make it, and the rest reads it."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypedDict

Kind = Literal["start", "step", "parallel", "for_each", "repeat", "delay", "signal", "workflow", "edit"]
Status = Literal["paused", "running", "waiting", "completed", "failed", "cancelled"]


class Value(NamedTuple):
    """A stored value. A small one is its JSON `text`; a large one is a `blob`, and `text` previews it."""

    size: int
    text: str
    blob: int = 0


class Pruning(NamedTuple):
    """The pruning setting. `window` is None when pruning is off."""

    window: int | None = None
    keep: frozenset[str] = frozenset()


class Failure(NamedTuple):
    """An error as text, with the user's line that raised it where there is one."""

    type: str
    message: str
    traceback: str = ""
    file: str = ""
    line: int = 0
    source: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.type, self.message)))


class Reads(NamedTuple):
    """The keys that a step asked for: present, pruned, and never written.

    A step that `iterated` read every key present too. Those are not listed, so that a frame's
    size does not grow with the state.
    """

    found: Sequence[str] = ()
    missed: Sequence[str] = ()
    absent: Sequence[str] = ()
    iterated: bool = False


class Facts(TypedDict, total=False):
    """What only some frames have."""

    jump: str  # The step that `_next_step` or a repeat check went to.
    passes: int  # Of a repeat check: the passes of its loop so far.
    attempts: int  # How many attempts there were, if more than one.
    backoff: float  # The seconds spent waiting between them.
    since: int  # The failed frame at which this step's parts began, if not this one.
    parts: int  # How many branches or items there are.
    failed_part: str  # The label of the branch or item whose error is the frame's.
    child: Sequence[int]  # A sub-workflow's branch, and how many frames it had by now.
    signals: list[int]  # The notes of the signals that were used up.
    copied: bool  # The step returned a copy of the whole state.
    skipped: bool  # The delay was cut short.
    # Of an edit:
    reason: str
    deleted: list[str]
    restored: list[str]
    slots: dict[str, Sequence[Any]]  # Each key whose `Slot` it replaced, as (value, age, frame, step).
    # Of a run that another engine pruned, where our rule cannot derive them:
    step_outputs: Any  # Its `_step_outputs`.
    merges: list[list[str]]  # The keys that it listed there, each time that it pruned in this frame.
    left: dict[str, int | None]  # Each key's steps left; None for never pruned.
    findings: list[dict[str, Any]]  # Each with code, severity, key and message.
    inferred: str  # What in this frame was inferred, and from what.


class Entry(NamedTuple):
    """One frame as it is stored: what changed, and where the run stands after it."""

    branch: int
    number: int
    kind: Kind
    place: int | None  # In the definition.
    name: str
    written: dict[str, Value]
    added: Sequence[str]
    changed: Sequence[str]
    pruned: Sequence[str]
    size: int
    unpruned_size: int
    counted: int  # Steps so far that count towards the window.
    transitions: int
    next: str | None  # None at the end of the workflow.
    loops: dict[str, int]  # Jumps back so far, by repeat step.
    outline: int  # Documents: see `Recording.outline` and `Recording.pruning`.
    pruning: int
    reads: Reads
    duration: float
    printed: str
    error: Failure | None
    facts: Facts

    @property
    def is_payload(self) -> bool:
        """Frame 0 is, but for an export whose events begin mid-run: that one is named for what it holds."""
        return self.kind == "start" and self.name == "payload"


class Branch(NamedTuple):
    """A line of frames, which shares frames 0 to `at` with its `parent`.

    The first is 0 and forks count up. A sub-workflow's frames are a branch too, with a negative id.
    """

    id: int
    parent: int | None
    at: int
    reason: str


NoteKind = Literal["signal", "waiting", "cancelled", "attempt", "parts", "part", "reset", "child", "status"]


class Note(NamedTuple):
    """Something that happened on a branch while frame `number` was still to come.

    | kind | body |
    |---|---|
    | signal | name, value |
    | waiting | step, name |
    | cancelled | result, printed, error: all of the cleanup handler |
    | attempt | step, error, duration: an attempt that failed and was retried |
    | parts | step, total, labels (of branches) or items_key, concurrency |
    | part | step, and the fields of a `Part` |
    | reset | step: its parts so far must run again |
    | child | step, branch, outline: that of the code that began or took up the sub-workflow |
    | status | status: where another engine says that its run stands |
    """

    id: int
    number: int
    kind: NoteKind
    body: dict[str, Any]


class Part(NamedTuple):
    """A parallel branch or a for-each item that ended. An item's result is its only written value."""

    place: int
    label: str
    written: dict[str, Value]
    reads: Reads
    duration: float
    printed: str
    error: Failure | None

    @property
    def status(self) -> str:
        return "failed" if self.error else "completed"

    @classmethod
    def of(cls, body: dict[str, Any]) -> "Part":
        written = {key: Value(*value) for key, value in body["written"].items()}
        error = Failure(*body["error"]) if body["error"] else None
        reads = Reads(*body["reads"])
        return cls(body["place"], body["label"], written, reads, body["duration"], body["printed"], error)
