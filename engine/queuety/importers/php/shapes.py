"""The fields of an export that we use, with their types. A wrong one is reported with its path."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from queuety import values, words
from queuety.errors import RecordingError

T = TypeVar("T")
Members = dict[str, Any]
PhpMap = Members | list[Any]  # PHP writes an empty map, or one keyed 0 to n-1, as a list.

_PHP_NOTICE = re.compile(r"(?:PHP |<b>)?(?:Notice|Warning|Deprecated|Fatal error|Strict Standards)(?:</b>)?: ")
_NOTICE_REACH = 80
_SUPPORTED = (
    "Give a recording, which dispatch(record=PATH) or --record writes, or a Queuety export. "
    "The debugger, run and check also take a workflow file (.py)."
)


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


def read_document(path: Path, progress: Callable[[float], None]) -> Document:
    """Parse and check the file. `progress` is called with the fraction parsed, if parsing is slow."""
    # msgspec skips the fields that we do not use, which makes it several times quicker than `read_json`.
    # But it takes only plain UTF-8, and it cannot explain a refusal.
    with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
        if path.is_file() and path.stat().st_size <= values.MAX_FILE_BYTES:
            return msgspec.json.decode(path.read_bytes(), type=Document)
    return _read_any_json(path, progress)


def _read_any_json(path: Path, progress: Callable[[float], None]) -> Document:
    try:
        parsed = values.read_json(path, progress=progress)
    except RecordingError as error:
        if isinstance(error.__cause__, json.JSONDecodeError) and (notice := _php_notice(error.__cause__)):
            raise RecordingError(f"{path} {notice}") from None
        if isinstance(error.__cause__, json.JSONDecodeError) and _is_json_lines(error.__cause__):
            raise RecordingError(f"{path} seems to be JSON lines, with one document a line. {_SUPPORTED}") from None
        raise
    if isinstance(parsed, dict) and "nbformat" in parsed:
        raise RecordingError(f"{path} seems to be a Jupyter notebook. {_SUPPORTED}")
    if not isinstance(parsed, dict) or not {"workflow", "events", "queuety_version"} & parsed.keys():
        raise RecordingError(
            f'{path} is JSON, but not a Queuety export: it has no "workflow" and no "events" at its top level. '
            "Make one with: wp queuety workflow export ID"
        )
    return read_as(Document, parsed)


def _is_json_lines(error: json.JSONDecodeError) -> bool:
    """Whether the first line is a whole document, and the next begins another."""
    text, at = error.doc, error.pos
    return error.msg == "Extra data" and error.colno == 1 and text[at] in "{[" and "\n" not in text[:at].strip()


def _php_notice(error: json.JSONDecodeError) -> str | None:
    """What to say if PHP printed a notice into the export, where the JSON goes wrong."""
    text = error.doc
    at = error.pos
    notice = _PHP_NOTICE.search(text, at, at + _NOTICE_REACH)  # PHP may put a time or a <br /> first.
    if notice is None or '"' in text[at : notice.start()]:
        return None
    side = "after" if error.msg == "Extra data" else "before"
    line = text[notice.start() : notice.start() + _NOTICE_REACH].partition("\n")[0].rstrip()
    return (
        f"has a PHP notice {side} the JSON, at line {error.lineno:,}, column {error.colno:,}: {line!r}. "
        "Delete those lines, or export again with PHP's display_errors off."
    )
