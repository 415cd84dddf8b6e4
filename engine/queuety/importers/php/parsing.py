"""An export's file as a checked `Document`, or a refusal that says what is wrong with it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from queuety import values
from queuety.errors import RecordingError
from queuety.importers.php.shapes import Document, read_as

_PHP_NOTICE = re.compile(r"(?:PHP |<b>)?(?:Notice|Warning|Deprecated|Fatal error|Strict Standards)(?:</b>)?: ")
_NOTICE_REACH = 80
_SUPPORTED = (
    "Give a recording, which dispatch(record=PATH) or --record writes, or a Queuety export. "
    "The debugger, run and check also take a workflow file (.py)."
)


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
