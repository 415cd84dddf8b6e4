"""Phrases that the screen and the plain output share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from queuety import words
from queuety.recording import Recording, Timeline
from queuety.records import REST_OF_LOOP, STATEMENT, FrameRecord, StepSpec, WorkflowSpec
from queuety_tui.common.kind_views import view_of


class Nouns(NamedTuple):
    """What the parts of a run are called. A workflow has keys and steps, and a script has variables and lines."""

    key: str
    step: str
    state: str
    run: str


def nouns_for(spec: WorkflowSpec) -> Nouns:
    if spec.is_script:
        return Nouns(key="variable", step="line", state="variables", run="script")
    return Nouns(key="key", step="step", state="state", run="workflow")


def branch_name(branch: int) -> str:
    return f"branch {branch}" if branch else "main"


def location(file: str, line: int | None) -> str:
    """Spell a place in the code as `pipeline.py:12`."""
    return f"{file.rpartition('/')[2]}:{line}"


def step_name(step: StepSpec) -> str:
    """What a sentence calls a step. A statement goes by its line."""
    return step.name if step.line is None or step.name == REST_OF_LOOP else f"line {step.line}"


def frame_name(recording: Recording, record: FrameRecord) -> str:
    """A frame's name on screen. Only pruning treats the payload apart, so without it the first frame is "start"."""
    return "start" if record.is_payload and not recording.pruning(record.pruning).is_on else record.name


def line_name(recording: Recording, record: FrameRecord) -> str:
    """What a sentence calls a frame: its step's name, or its statement's line."""
    step = recording.spec(record.spec).step_of(record)
    return step_name(step) if step and record.kind == STATEMENT else frame_name(recording, record)


def line_of(recording: Recording, record: FrameRecord) -> int | None:
    """The line of the statement that made a frame. A workflow's step, the start and an edit have none."""
    step = recording.spec(record.spec).step_of(record)
    return step.line if step else None


def passes_in(timeline: Timeline, record: FrameRecord) -> str:
    """How many passes a script's loop made, as `2`, or as `3+` if the later ones were not recorded. Else empty."""
    child = timeline.child(record) if record.kind == STATEMENT else None
    steps = timeline.recording.spec(child[-1].spec).steps if child else ()  # Its header may call a function first.
    if child is None or steps[-1].name != REST_OF_LOOP:
        return ""
    names = [each.name for each in child.records()]
    return f"{names.count(steps[0].name):,}{'+' if REST_OF_LOOP in names else ''}"


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a question to add to a message, with a space before it, if one of the known names is close."""
    near = get_close_matches(name, known, n=1, cutoff=cutoff)
    return f" Did you mean {near[0]}?" if near else ""


def other_result(recording: Recording, record: FrameRecord) -> str:
    """Say so if a step that ran again gave another result, though nothing that is known of it had changed."""
    if record.branch <= 0:  # Only a fork can differ, and analysis is slow to import.
        return ""
    from queuety.analysis import branch_with_other_result

    other = branch_with_other_result(recording, record)
    return "" if other is None else f"the same code and input as on {branch_name(other)}, but another result"


def remark(record: FrameRecord) -> str:
    """What is particular about a frame, in a few words: its jump, its pass, its parts, its attempts."""
    details = record.details
    said = []
    if details.passes is not None and details.jump is not None:
        said.append(f"pass {details.passes:,}")
    elif details.passes is not None:
        said.append(f"done in {words.plural(details.passes, 'pass', 'passes')}")
    if details.jump is not None:
        said.append(f"→ {details.jump}")
    if details.parts is not None:
        said.append(words.plural(details.parts, *view_of(record.kind).part_nouns))
    if details.child:
        said.append(words.plural(details.child.length - 1, *view_of(record.kind).child_nouns))
    if details.raised:
        said.append(f"raised {details.raised}")
    if details.chunks:
        said.append(f"streamed {words.plural(details.chunks, 'chunk')}")
    if details.attempts:
        said.append(words.plural(details.attempts, "attempt"))
    if details.reused:
        said.insert(0, "reused, stale" if details.reused.is_stale else "reused")
    if details.skipped:
        said.append("cut short")
    if record.inferred:
        said.append("inferred")
    return f"({', '.join(said)})" if said else ""
