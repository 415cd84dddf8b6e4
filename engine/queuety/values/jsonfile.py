"""JSON that people saved or typed. Every refusal names the text, the place and the fix."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from queuety import words
from queuety.errors import RecordingError
from queuety.values.stored import MAX_DEPTH, MAX_FILE_BYTES

# What is left of a number, a word or an escape when a file ends inside it.
_UNFINISHED = re.compile(r"\s*[-+.\w\\]{0,12}\s*")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_EXCERPT = 40
_OBJECTS_A_REPORT = 5000


def read_json(path: Path, *, unique_keys: bool = False, progress: Callable[[float], None] | None = None) -> Any:
    """The file's JSON. The error for bad syntax has the parser's own as its `__cause__`.

    `progress` is called with about the fraction parsed. It also lets other threads run meanwhile.
    """
    total = seen = 0

    def fetch() -> bytes:
        nonlocal total
        data = _read(path)
        total = data.count(b"{") if progress else 0
        return data

    def count(members: dict[str, Any]) -> dict[str, Any]:
        nonlocal seen
        seen += 1
        if not seen % _OBJECTS_A_REPORT and progress:
            progress(seen / total)
        return members

    return _parse(fetch, str(path), unique_keys, count if progress else None)


def parse_json(data: bytes | str, name: str, *, unique_keys: bool = False) -> Any:
    """`name` is what messages call the text. `unique_keys` refuses an object that has a key twice."""
    return _parse(lambda: data, name, unique_keys)


def parse_typed(text: str, name: str) -> Any:
    """Parse JSON that someone is typing. An error calls it unfinished or mistyped, and not damaged."""
    return _parse(lambda: text, name, unique_keys=True, typed=True)


def _parse(
    fetch: Callable[[], bytes | str],
    name: str,
    unique_keys: bool,
    each: Callable[[Any], Any] | None = None,
    *,
    typed: bool = False,
) -> Any:
    """Parse what `fetch` gives. Only `json.loads` then holds the bytes, which takes a quarter off the peak."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                raise RecordingError(f"{name} has the key {key!r} twice in one object. Remove or rename one.")
            members[key] = value
        return members

    def constant(word: str) -> NoReturn:
        raise RecordingError(f"{name} holds {word}, which JSON does not allow. Write null or a number there.")

    def finite(text: str) -> float:
        if math.isinf(number := float(text)):
            raise RecordingError(
                f"{name} holds {text[:_EXCERPT]}, which is too large for a float. Write it as a string."
            )
        return number

    try:
        if unique_keys:
            return json.loads(fetch(), object_pairs_hook=unique, parse_constant=constant, parse_float=finite)
        return json.loads(fetch(), object_hook=each, parse_constant=constant)
    except json.JSONDecodeError as error:
        problem = _explain_typed(error) if typed else _explain(error)
        raise RecordingError(f"{name} {problem}") from error
    except UnicodeDecodeError as error:
        if error.end >= len(error.object):
            problem = f"is cut short: it ends inside a character, at byte {error.start:,}. Use a whole copy."
        else:
            problem = f"is not {error.encoding.upper()} text, at byte {error.start:,}. Save it as UTF-8 JSON."
    except RecursionError:
        problem = f"is nested more than {MAX_DEPTH} levels deep. Flatten it."
    except ValueError:  # Python refuses to convert thousands of digits.
        problem = "holds an int with thousands of digits. Write it as a string."
    raise RecordingError(f"{name} {problem}")


def _read(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            limit = words.size(MAX_FILE_BYTES)
            raise RecordingError(f"{path} is {size:,} bytes, over the limit of {limit}. Use a smaller file.")
        return path.read_bytes()
    except OSError as error:
        raise RecordingError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def _explain_typed(error: json.JSONDecodeError) -> str:
    text, at = error.doc, error.pos
    if not text.strip():
        return 'is empty. Type JSON, such as 3, "text", true or {"a": [1, 2]}.'
    place = f"line {error.lineno:,}, column {error.colno:,}" if "\n" in text else f"column {error.colno:,}"
    rest = text[at : at + _EXCERPT].partition("\n")[0].rstrip()
    word = re.split(r"\W", rest)[0]
    if error.msg.startswith("Unterminated string") or (error.msg.startswith("Invalid control") and text[at] == "\n"):
        return f'has a string without its closing ", at {place}. A line break inside one is written \\n.'
    if not text[at:].strip() or any(whole.startswith(text[at:]) for whole in ("true", "false", "null", "-", ".")):
        return "is not finished yet."
    if word in _PYTHON_WORDS:
        return f"has {word} at {place}. JSON spells it {_PYTHON_WORDS[word]}."
    if "trailing comma" in error.msg or (rest[:1] in ("]", "}") and text[:at].rstrip().endswith(",")):
        return f"has a comma too many, near {place}. Delete the last one before the bracket."
    if error.msg.startswith(("Expecting value", "Expecting property")) and (word or rest[:1] == "'"):
        return f"has {word or rest} at {place}. A string or a key needs double quotes."
    if error.msg == "Extra data":
        return f"goes on after the JSON ends, at {place}: {rest}. Delete the rest, or put it all in double quotes."
    return f"is not valid JSON, at {place}: {error.msg.removesuffix(' at').lower()}, near {rest}"


def _explain(error: json.JSONDecodeError) -> str:
    text, at = error.doc, error.pos
    if not text or text.isspace():
        return "is empty, so it is not JSON. Check the command that wrote it."
    place = f"line {error.lineno:,}, column {error.colno:,}"
    found = repr(text[at : at + _EXCERPT].partition("\n")[0].rstrip())
    if error.msg == "Extra data":
        return f"goes on after the JSON ends, at {place}: {found}. Delete the rest."
    if not text[:at].strip() and text[at] != '"':
        return f"does not start as JSON does, at {place}: {found}. Delete any text before the JSON, or check the path."
    if error.msg.startswith("Unterminated string") or _UNFINISHED.fullmatch(text, at):
        return f"is cut short: the JSON breaks off at {place}. Use a whole copy."
    return f"is not valid JSON, at {place}: {error.msg.removesuffix(' at').lower()}, near {found}. Correct it there."
