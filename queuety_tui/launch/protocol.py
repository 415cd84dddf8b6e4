"""What the debugger and its worker say to each other. Frames are not sent: they are in the recording."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from queuety.records import StepPath
from queuety.runtime import Rerun
from queuety_tui.common.phrases import Phrase
from queuety_tui.launch.breakpoints import Breakpoint
from queuety_tui.launch.options import Launch

# "finish" lets the script go on after its dispatch(), and "load" runs no step.
Goal = Literal["step", "continue", "cancel", "finish", "load"]

# Commands


class Load(Struct, frozen=True):
    """Run the file as far as its `dispatch()`. With `first`, also open that call's run, in `recording` if it is new."""

    launch: Launch
    recording: Path
    first: bool
    terminal: tuple[int, int] | None  # Spare descriptors, to read and to write.
    piped: bool  # Whether standard input has data for the script.
    # After a restart, the recording and the branch of each dispatch that had ended. They do not run again.
    earlier: tuple[tuple[Path, int], ...] = ()
    own_records: frozenset[Path] = frozenset()  # The `record=` paths of the dispatches that were followed before.


class Execute(Struct, frozen=True):
    """Execute steps from the live end of a branch."""

    # What the user has asked for.
    goal: Goal
    until: str | None = None  # A step to stop before, besides the breakpoints.
    enters: bool = False  # Whether a "step" stops inside the next sub-workflow, loop or function.
    reuses: bool = True  # Whether the steps that the user's plan reuses are reused.
    keep_finished: bool = False
    pdb: bool = False
    profile: bool = False
    from_change: bool = False  # Whether to go back to the first change that the worker finds.
    agreed: Rerun | None = None  # The worker's plan that the user has been shown.

    # Where the debugger stands, which it fills in as it sends the command.
    recording: Path = Path()
    branch: int = 0
    depth: int = 0  # How far inside sub-workflows the user is: a "step" at that depth or above.
    under_way: tuple[int, ...] = ()  # The branches of the sub-workflows that have begun.
    breakpoints: tuple[Breakpoint, ...] = ()
    instead: str | None = None
    # The steps that take a recorded output, each with the spec that names it so. None stands for today's code.
    reuse: dict[StepPath, int | None] = {}
    # Whether to begin again with the script's payload, on a new branch.
    from_start: Literal["yes", "if the payload is new"] | None = None


class Swap(Struct, frozen=True):
    """Put these saved files' function bodies in place of the old. It is sent only to an idle worker."""

    files: dict[str, bytes]


class Request(Struct, frozen=True):
    what: Literal["pause", "skip", "quit", "terminal granted", "terminal refused"]


class Release(Struct, frozen=True):
    """Close the recording, since the debugger is going on with another. It is also the answer to `Returning`."""


WorkerCommand = Load | Execute | Swap | Release | Request

# Events


class Sources(Struct, frozen=True):
    """Local files that the worker has loaded, as they were then."""

    files: dict[str, bytes]


class Swapped(Struct, frozen=True):
    """The answer to `Swap`."""

    refusal: str | None  # Why only a restart can take the files in.
    code_changed: bool = False  # False if only comments and layout did.


class Ready(Struct, frozen=True):
    dispatched: bool  # False if the script had ended, so that there is no rest of it to run.
    last_step: str
    own_record: Path | None  # Where the script itself asked for a recording.
    warning: str
    resumed: tuple[Path, int] | None  # The recording and the branch, if the script has called a run's `resume()`.


class Returning(Struct, frozen=True):
    """The run is going back to the script, which may reopen it. The worker waits until the debugger has let go."""


class NextDispatch(Struct, frozen=True):
    """The script has come to another `dispatch()` or `resume()`, and waits for a `Load` that says where to record."""


class HotFunction(Struct, frozen=True):
    """One of the user's functions in a profile. Its `own` seconds leave out their other functions."""

    name: str
    file: str
    line: int
    calls: int
    own: float
    total: float


class Stopped(Struct, frozen=True):
    """The worker is idle again."""

    reason: Literal[
        "done", "breakpoint", "refused", "no such step", "finished work", "plan", "restart", "abandoned"
    ] = "done"
    message: Phrase | str = ""
    instead: str | None = None
    can_keep: bool = False  # Whether the finished work that it stopped for can be kept.
    remarks: tuple[str, ...] = ()
    profile: tuple[HotFunction, ...] | None = None
    rerun: Rerun | None = None  # How the run has gone back or, if it stopped for a "plan", how it would.


class Ending(Struct, frozen=True):
    """The script has ended, or never reached its workflow. `problem` is empty if all went well."""

    problem: str


class PrintedOutput(Struct, frozen=True):
    """Printed text, for the frame with this number. -1 is the script's own."""

    frame: int
    data: bytes


class Sleeping(Struct, frozen=True):
    seconds: float  # 0 when the wait is over.
    why: str


class Terminal(Struct, frozen=True):
    wanted: bool  # False gives it back.


class Exited(Struct, frozen=True):
    """Made by the debugger's side, when the process is gone."""

    status: int
    last_words: str  # What was still in its output pipe, such as where it crashed.


WorkerEvent = (
    Sources
    | Swapped
    | Ready
    | Returning
    | NextDispatch
    | Stopped
    | Ending
    | PrintedOutput
    | Sleeping
    | Terminal
    | Exited
)
