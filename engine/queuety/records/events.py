"""What happens on a branch between two frames. An event belongs to the frame that was still to come."""

from collections.abc import Sequence

from msgspec import Struct, field

from queuety import words
from queuety.records.frames import Failure, Reads, Status
from queuety.values import Value


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    id: int = 0  # The recording numbers its events in the order that they happened.


class SignalSent(Event, frozen=True):
    name: str
    value: Value
    replaces: bool = False  # Whether it takes the place of the pending signals of its name.


class Cancelled(Event, frozen=True):
    """The run was cancelled. A last event then says how its cleanup handler ended."""

    result: str | None = None
    printed: str = ""
    error: Failure | None = None
    is_undoing: bool = False  # Steps are undone first. Another event follows, before any cleanup handler is called.


class Undo(Event, frozen=True):
    """An undo handler was called for the frame at `branch` and `number`. A second event says how it ended.

    With `not_undone`, no handler was called, and the event only names work that has none.
    """

    name: str  # The step's, after those of the sub-workflows that it is in.
    branch: int
    number: int
    has_ended: bool = False
    result: str | None = None
    printed: str = ""
    error: Failure | None = None
    part: int = 0  # For the undo of one item, that item's `PartEnded.identity`.
    not_undone: Sequence[str] = ()  # The labels of the items or branches that an unfinished step had finished.

    @property
    def has_worked(self) -> bool:
        return self.has_ended and self.error is None and not self.not_undone

    @property
    def left_as_it_is(self) -> str:
        """The sentence that names the work in `not_undone`."""
        was = "was" if len(self.not_undone) == 1 else "were"
        return f"In {self.name}, {words.listing(self.not_undone)} had finished, and {was} not undone."


class StatusReported(Event, frozen=True):
    """Another engine says that its run stands here."""

    status: Status


class Shared(Event, frozen=True):
    """The recording is a masked copy of another, so no run can go on from it. This stands before frame 0."""


class NoHistory(Event, frozen=True):
    """The run deletes each value that it no longer needs. This stands before frame 0."""


class SecretsStored(Event, frozen=True):
    """These secrets are in the recording's values. This stands before frame 0."""

    secrets: Sequence[str]
    blobs: Sequence[int] = ()  # These have been searched, and this note or an earlier one lists their secrets.


class LateChange(Event, frozen=True):
    """Hidden state has changed, and any frame from `first` on may have changed it, since no look was made between."""

    first: int
    is_expected: bool = False  # No look has been made yet, and until the next such event any frame may make one.


class StepEvent(Event, frozen=True):
    """The progress of the step that is under way."""

    step: str


class Waiting(StepEvent, frozen=True):
    """The run has stopped until the signal of this name comes."""

    name: str


class AttemptFailed(StepEvent, frozen=True):
    """An attempt failed, and the step was tried again."""

    error: Failure
    duration: float
    started: float | None = None  # In seconds from the start of the step, where that is known.


class PartsBegan(StepEvent, frozen=True):
    """An attempt at a step's parts began. Branches have `labels`, and items an `items_key`."""

    total: int
    labels: Sequence[str] | None
    items_key: str | None
    concurrency: int
    spec: int | None = field(default=None, name="outline")  # The code that made the attempt. Format 1 does not say.


class PartEnded(StepEvent, frozen=True):
    """A parallel branch or a for-each item ended.

    An item's first written value is its result. A second, under the list's key, is the item as its handler changed it.
    """

    index: int = field(name="place")
    label: str
    written: dict[str, Value]
    reads: Reads
    duration: float
    printed: str
    error: Failure | None
    deleted: Sequence[str] = ()
    started: float | None = None  # In seconds from the start of the step, where that is known.
    appends: dict[str, int | None] = {}  # The written keys that hold only items to append, each with its `keep_last`.
    in_place: Sequence[str] = ()  # The written keys that it neither assigned nor returned.
    inputs: dict[str, Value] = {}  # For a call in a statement, the tables that went in, by variable or by label.
    origin: int = 0  # If this is a copy, carried over to new code or another branch, the id of the first event.

    @property
    def identity(self) -> int:
        """A number that all the events about one call of a handler share."""
        return self.origin or self.id

    @property
    def item_result(self) -> Value:
        """The result of an item that succeeded."""
        return next(value for key, value in self.written.items() if key not in self.in_place)

    @property
    def status(self) -> str:
        return "failed" if self.error else "completed"


class PartsReset(StepEvent, frozen=True):
    """The parts that have ended so far must run again."""


class DelayBegan(StepEvent, frozen=True):
    """A delay began at this time, in seconds since the epoch."""

    time: float
    spec: int | None = field(default=None, name="outline")


class ChildBegan(StepEvent, frozen=True):
    """A sub-workflow was begun or taken up on this branch, by the code that `spec` describes."""

    branch: int
    spec: int | None = field(default=None, name="outline")
