"""A frame as it is recorded, and the pieces that it is made of.

These classes are also the stored form. One that is `array_like` is stored as a list, so a field must keep its place,
and a new one goes at the end with a default. Any other is stored by its fields' names.

`gc=False` keeps these objects out of the cycle collector's sight. A long run makes millions of them,
and none is ever part of a cycle.
"""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from queuety.values import Value

Status = Literal["paused", "running", "waiting", "completed", "failed", "cancelled"]

EffectKind = Literal["file", "program", "database", "network"]
HowWritten = Literal["used", "added", "replaced"]  # The last means that what was there before no longer matters.
# What it takes to have a handle again. `runtime/outside/handles.py` tells them apart.
HandleKind = Literal[
    "",  # It is no handle, or no longer one.
    "code",  # A class or a function that an assignment made.
    "query",  # It is made again, and using it changes nothing.
    "iterator",  # It is made again, with every step that has used it. So is a figure.
    "cursor",  # The same, but it can be kept alive, and a new query starts it afresh.
    "object",  # An open file, a lock or a pool. It can be kept alive if it has not been used since.
    "folder",  # A temporary one, which goes with its process.
    "connection",  # Its state is outside the process.
    "transaction",  # A connection with writes that are not committed.
    "session",  # A database in memory.
    "closed",
    "view",  # It shares a pandas table's memory.
]
Severity = Literal["error", "warning"]

START = "start"  # The kind of frame 0.
STATEMENT = "statement"  # The kind of a script's step.
EDIT = "edit"  # The kind of a frame that a fork adds. Every other kind is a step's.


class Branch(NamedTuple):
    """A line of frames, which shares frames 0 to `at` with its `parent`.

    The first is 0 and forks count up. A sub-workflow's frames are a branch too, with a negative id.
    """

    id: int
    parent: int | None
    at: int
    reason: str


class LiveKey(Struct, frozen=True, array_like=True, gc=False):
    """A key in the state, with the frame and the step that wrote it last."""

    value: Value
    written_at: int | None  # How many counted steps came before that step. None if no step wrote the key.
    frame: int
    step: str
    weight: int = 0  # What it adds to the state's JSON. Formats 1 and 2 do not store it.


class ChildPrune(Struct, frozen=True, array_like=True, gc=False):
    """How a sub-workflow pruned a key: its name and setting, and its steps that wrote and outlasted the key."""

    workflow: str
    window: int  # 0 stands for "auto".
    strict: bool
    writer: str
    pruner: str


class PrunedKey(Struct, frozen=True, gc=False):
    """A pruned key as it last was, with the frame and the step after which it went."""

    live_key: LiveKey
    frame: int
    step: str
    inside: ChildPrune | None = None  # Set if that step is a sub-workflow, whose own window pruned the key.
    is_auto: bool = False  # Whether the setting was "auto".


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


class Reads(Struct, frozen=True, array_like=True, gc=False):
    """The keys that a step asked for: those that were present, pruned, and never written.

    A step that `iterated`, or read the whole state in another way, also read every key that was present.
    Those are not listed, so that a frame's size does not grow with the state.

    An append needs its key as a read does, so it counts as asking. `only_appended` has the keys that the step
    asked for in no other way.
    """

    found: Sequence[str] = ()
    missed: Sequence[str] = ()
    absent: Sequence[str] = ()
    iterated: bool = False
    only_appended: frozenset[str] = frozenset()

    @property
    def asked(self) -> tuple[str, ...]:
        """Every key that the step asked for by name, whether or not it found it."""
        return (*self.found, *self.missed, *self.absent)


NO_READS = Reads()


def merge_reads(all_reads: Iterable[Reads]) -> Reads:
    found: set[str] = set()
    missed: set[str] = set()
    absent: set[str] = set()
    appended: set[str] = set()
    looked_at: set[str] = set()
    iterated = False
    for reads in all_reads:
        found.update(reads.found)
        missed.update(reads.missed)
        absent.update(reads.absent)
        appended.update(reads.only_appended)
        looked_at.update(key for key in reads.asked if key not in reads.only_appended)
        iterated = iterated or reads.iterated
    only_appended = frozenset(() if iterated else appended - looked_at)
    return Reads(sorted(found), sorted(missed), sorted(absent), iterated, only_appended)


class ChildFrames(Struct, frozen=True, array_like=True, gc=False):
    """A sub-workflow's branch, and how many frames it had when its parent's frame was recorded."""

    branch: int
    length: int


class Reused(Struct, frozen=True, array_like=True, gc=False):
    """The frame whose output a step took without running. It is stale if the step's code or input differed."""

    branch: int
    number: int
    is_stale: bool


class Appended(Struct, frozen=True, array_like=True, gc=False):
    """What `queuety.append` did to a list: how many items it added, and how many then fell off."""

    added: int
    fell_off: int
    keep_last: int | None


class Effect(Struct, frozen=True, array_like=True, gc=False):
    """Something that a step did outside its process, which running it again would do again."""

    kind: EffectKind
    what: str  # A path, a program's name, an address, or the variable that holds a connection.
    stamp: str = ""  # How the step left a file.
    how: HowWritten = "added"

    def __str__(self) -> str:
        name = os.path.basename(self.what)
        verbs = {"file": "writes", "program": "runs", "database": "uses the database", "network": "connects to"}
        return f"{verbs[self.kind]} {name}"


class Handle(Struct, frozen=True, array_like=True, gc=False):
    """A step made or changed a live object that no recording can restore."""

    kind: HandleKind
    is_new: bool


class ImportedFinding(Struct, frozen=True, gc=False):
    code: str
    severity: Severity
    key: str
    message: str


class Imported(Struct, gc=False):
    """What an importer knows of a frame that another engine made, where our rule cannot derive it."""

    steps_left: dict[str, int] = {}  # A key that is left out is never pruned.
    engine_keys: dict[str, Any] = {}  # Those of the engine's own keys that change from frame to frame.
    findings: Sequence[ImportedFinding] = ()
    inferred: str = ""  # What in this frame was inferred, and from what.


class Details(Struct, kw_only=True, omit_defaults=True, gc=False):
    """What only some frames have. A step fills it in while it runs."""

    jump: str | None = None  # The step that `_next_step` or a loop's check went to.
    passes: int | None = None  # The passes so far of the loop that this frame checks.
    since: int | None = None  # The failed frame at which this step's work began, if not this one.
    signals: Sequence[int] = ()  # The events of the signals that were used up.
    deleted: Sequence[str] = ()  # By the step, or by the edit.
    in_place: Sequence[str] = ()  # The step changed these keys' values, but neither assigned nor returned them.
    copied: bool = False  # The step returned a copy of the whole state.
    left_out: Sequence[str] = ()  # The step returned a copy of the state without these keys, which stay.
    child_pruned: dict[str, ChildPrune] | None = None  # The written keys that the sub-workflow had pruned.
    skipped: bool = False  # The step's wait was cut short.
    appended: dict[str, Appended] | None = None
    # The values in which the step only filled cached properties. Each replaces its key's value, and renews nothing.
    cached: dict[str, Value] | None = None
    chunks: int = 0  # How many its generators yielded. They are among what it printed.
    attempts: int | None = None  # How often the step was tried, if that was more than once.
    backoff: float = 0.0  # The seconds spent waiting between those attempts.
    parts: int | None = None  # How many branches or items the step has.
    failed_part: str | None = None  # The label of the part whose error is the frame's.
    child: ChildFrames | None = None
    reused: Reused | None = None
    memory: int = 0  # The bytes that the process held as the step ended, where a command measured that.
    imported: Imported | None = None  # An import lives in a temporary database, so this is in no file.

    # What a re-run must know, besides the state.
    files_read: dict[str, str] | None = None  # Each data file's path, with its stamp.
    effects: Sequence[Effect] = ()
    hidden: dict[str, Value | None] | None = None  # The hidden state that changed, by name. None means that it went.
    handles: dict[str, Handle] | None = None  # By the variable or the slot that holds each.
    imported_code: dict[str, dict[str, str]] | None = None  # For each own module first imported, each name's digest.
    depends: dict[str, str] | None = None  # For a cached step, a digest of each live function and value it used.
    raised: str = ""  # The type of an error that a statement raised, and that the script then handled.

    # Only a frame that a fork added has these three.
    reason: str = ""
    restored: Sequence[str] = ()  # The pruned keys that a new setting brought back.
    # Each key that it set or gave another owner, as that key now stands.
    edited: dict[str, LiveKey] | None = field(default=None, name="slots")


class FrameRecord(Struct, frozen=True, kw_only=True, array_like=True, gc=False):
    """One frame: what changed, and where the run stands after it."""

    branch: int
    number: int
    kind: str
    index: int | None  # The step's place in the workflow. The start and an edit have none.
    name: str
    written: dict[str, Value]
    added: Sequence[str]
    changed: Sequence[str]
    pruned: Sequence[str]
    size: int
    unpruned_size: int
    counted: int  # How many steps so far count towards the window.
    transitions: int
    next: str | None  # None at the end of the workflow.
    loops: dict[str, int]  # How often each loop that is under way has gone back, by the name of its check.
    spec: int  # The ids of two documents, which `Recording.spec` and `Recording.pruning` read.
    pruning: int
    reads: Reads
    duration: float
    printed: str
    error: Failure | None
    details: Details

    @property
    def is_edit(self) -> bool:
        return self.details.edited is not None

    @property
    def is_start(self) -> bool:
        return self.number == 0

    @property
    def is_step(self) -> bool:
        return self.index is not None

    @property
    def is_timed(self) -> bool:
        """Whether `duration` is how long the step took. A run stops to wait for a signal, so that wait is not timed."""
        return self.is_step and self.kind != "signal"

    @property
    def is_payload(self) -> bool:
        """Whether this frame holds the payload. An import that begins mid-run starts with a later state."""
        return self.is_start and self.name == "payload"

    @property
    def deleted(self) -> Sequence[str]:
        return self.details.deleted

    @property
    def restored(self) -> Sequence[str]:
        return self.details.restored

    @property
    def marks(self) -> dict[str, Sequence[str]]:
        """The keys that came into the state, changed in it and left it, under the marks `+`, `~` and `-`."""
        return {"+": [*self.added, *self.restored], "~": self.changed, "-": [*self.pruned, *self.deleted]}

    @property
    def keys_affected(self) -> set[str]:
        """Every key that stands otherwise in the state after this frame than before it, or has been written again."""
        details = self.details
        return {*self.written, *self.pruned, *details.deleted, *(details.edited or ()), *(details.cached or ())}

    @property
    def imported_findings(self) -> Sequence[ImportedFinding]:
        return self.details.imported.findings if self.details.imported else ()

    @property
    def inferred(self) -> str:
        return self.details.imported.inferred if self.details.imported else ""
