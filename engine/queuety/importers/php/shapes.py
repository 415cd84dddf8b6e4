"""The fields of an export that we use, with their types. A wrong one is reported with its path."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from queuety import values, words

T = TypeVar("T")
Members = dict[str, Any]
PhpMap = Members | list[Any]  # PHP writes an empty map, or one keyed 0 to n-1, as a list.


# An export can have 100,000 rows of each kind. They form no cycles, so `gc=False` spares the collector them.
class EventRow(Struct, gc=False):
    event: str
    step_index: int
    handler: str
    duration_ms: int | None
    # Queuety writes these from 0.20.
    state_after: PhpMap | UnsetType | None = UNSET
    output: PhpMap | UnsetType | None = UNSET
    state_before: PhpMap | UnsetType | None = UNSET
    job_id: int | UnsetType | None = UNSET
    context: PhpMap | UnsetType | None = UNSET
    error: PhpMap | UnsetType | None = UNSET
    # It wrote these up to 0.19.
    state_snapshot: PhpMap | UnsetType | None = UNSET
    step_output: PhpMap | UnsetType | None = UNSET
    error_message: str | UnsetType | None = UNSET


class LogRow(Struct, gc=False):
    event: str
    job_id: int | None
    step_index: int | None
    context: PhpMap | None = None


class JobRow(Struct, gc=False):
    id: int
    payload: PhpMap | None


class WorkflowRow(Struct):
    name: str
    status: str
    state: Members
    current_step: int
    error_message: str | None = None


class Document(Struct):
    workflow: WorkflowRow
    events: list[EventRow]
    logs: list[LogRow]
    jobs: list[JobRow]
    queuety_version: str | None = None


class Settings(Struct):
    """The keys that Queuety keeps for itself in a workflow's state."""

    steps: list[Any] = field(name="_steps")
    window: int | None = field(name="_prune_state_after", default=None)
    step_outputs: PhpMap | None = field(name="_step_outputs", default=None)


class PhpError(Struct):
    php_class: str | None = field(name="class", default=None)
    message: str | None = None
    trace: str | None = None


class Damaged(Exception):
    """What is wrong with an export, and where."""

    def __init__(self, path: values.Path, problem: str) -> None:
        super().__init__(f"{values.format_path(path) or 'the JSON'} {problem}")


_TYPE_NAMES = {
    "object": "an object",
    "array": "a list",
    "str": "a string",
    "int": "a whole number",
    "float": "a decimal number",
    "bool": "true or false",
    "null": "null",
}


def read_as(shape: type[T], value: Any, *path: str | int) -> T:
    """Check and convert the value at that path in the export."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise _in_plain_words(error, path) from None
    except UnicodeEncodeError:
        raise Damaged(path, "holds a field whose name is not valid Unicode") from None


def _in_plain_words(error: msgspec.ValidationError, path: values.Path) -> Damaged:
    """Reword a message such as "Expected `int | null`, got `str` - at `$.events[3].job_id`"."""
    problem, _, location = str(error).partition(" - at ")
    for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", location):
        path = (*path, name or int(index))
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", problem):
        return Damaged((*path, missing[1]), "is missing")
    if wrong := re.fullmatch(r"Expected `(\w+).*`, got `(\w+)`", problem):
        return Damaged(path, f"is {_TYPE_NAMES[wrong[2]]}, where Queuety writes {_TYPE_NAMES[wrong[1]]}")
    return Damaged(path, f"cannot be read ({problem})")


def as_map(value: PhpMap | None) -> Members:
    if isinstance(value, dict):
        return value
    if not value:
        return {}
    return {str(index): item for index, item in enumerate(value)}


def public(members: Members) -> Members:
    return {key: value for key, value in members.items() if not key.startswith("_")}


def text(value: str | None) -> str:
    return words.storable(value) if value else ""
