"""Lesson files. Reading one runs no code, and every refusal names the file, the place and the fix."""

from __future__ import annotations

import difflib
import re
import textwrap
import tomllib
from pathlib import Path
from typing import Any, Literal, NamedTuple

from queuety import QueuetyError, words
from queuety_tui.common.samples import samples
from queuety_tui.launch.options import Launch
from queuety_tui.launch.script import syntax_error

TOUR = Path(__file__).with_name("lessons")
# The keys that a card may ask for, and how its prompt ends: "Press s to step".
KEYS = {
    "s": "step",
    "S": "step back",
    "c": "continue",
    "C": "continue backwards",
    "m": "turn slow motion",
    "<": "go to the start",
    ">": "go to the latest step",
    "P": "go to the prune",
    "K": "keep the key",
    "a": "see the advice",
    "v": "see the chart",
    "=": "compare side by side",
}
_TYPES = {str: "text in quotes", bool: "true or false", list: "a list of cards, each under a line [[card]]"}


class Card(NamedTuple):
    """Something to read, and then keys to press, a guess to make, or neither."""

    paragraphs: tuple[str, ...]
    press: tuple[str, ...] = ()
    ask: bool = False
    show: str | None = None  # A key to select and unfold.


class Lesson(NamedTuple):
    name: str
    title: str
    summary: str
    launch: Launch
    source: str | None  # The workflow file's text, where the lesson holds it.
    cards: tuple[Card, ...]


def read_lessons(path: Path = TOUR) -> list[Lesson]:
    """One file's lesson, or a folder's in the order of their names, with 2 before 10."""
    try:
        files = [path]
        if path.is_dir():
            files = [file for file in path.iterdir() if file.suffix.lower() == ".toml" and file.name[0] != "."]
        texts = {file: file.read_bytes() for file in sorted(files, key=_natural)}
    except OSError as error:
        raise QueuetyError(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from None
    if not texts:
        raise QueuetyError(f"{path} holds no lesson. A lesson is a file whose name ends in .toml.")
    return [_lesson(file, data) for file, data in texts.items()]


def _natural(file: Path) -> list[str | int]:
    """A key to sort by. The split puts each run of digits at an odd index."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", file.stem.lower()))]


def _lesson(file: Path, data: bytes) -> Lesson:
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise QueuetyError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise QueuetyError(f"{file} is not valid TOML: {error}. Correct it there.") from None
    fields = {"title": str, "summary": str, "sample": str, "workflow": str, "prune": object, "card": list}
    _check(str(file), document, fields, needed=("title", "card"))
    name = re.sub(r"^\d+[-_ ]+(?=.)", "", file.stem)
    if ("sample" in document) == ("workflow" in document):
        raise QueuetyError(f"{file} needs either sample = \"NAME\" or workflow = '''CODE''', above its first card.")
    source = _source(file, document["workflow"]) if "workflow" in document else None
    program = Path("lesson.py") if source else _sample(file, document["sample"])
    return Lesson(
        name,
        " ".join(document["title"].split()),
        " ".join(document.get("summary", "").split()),
        Launch(program, window=_window(file, document.get("prune"))),
        source,
        tuple(_card(f"{file}, card {number}", card) for number, card in enumerate(document["card"], 1)),
    )


def _check(where: str, table: Any, fields: dict[str, type], *, needed: tuple[str, ...]) -> None:
    if not isinstance(table, dict):
        raise QueuetyError(f"{where} is not a table. Begin each card with a line [[card]].")
    for name, value in table.items():
        if name not in fields:
            near = difflib.get_close_matches(name.lower(), fields, n=1)
            fix = f"Did you mean {near[0]}?" if near else f"The fields here are {words.listing(fields)}."
            raise QueuetyError(f"{where} has an unknown field, {name!r}. {fix}")
        if not isinstance(value, fields[name]):
            raise QueuetyError(f"{where}: {name} must be {_TYPES[fields[name]]}.")
        if value == [] or (isinstance(value, str) and not value.strip()):
            raise QueuetyError(f"{where}: {name} is empty. Fill it in.")
    for name in needed:
        if name not in table:
            raise QueuetyError(f"{where} has no {name}. Add one, as {_TYPES[fields[name]]}.")


def _card(where: str, table: Any) -> Card:
    _check(where, table, {"text": str, "press": str, "ask": bool, "show": str}, needed=("text",))
    press = tuple("".join(table.get("press", "").split()))
    for key in press:
        if key not in KEYS:
            raise QueuetyError(f"{where}: press has {key!r}. Use these keys, with spaces between: {' '.join(KEYS)}")
    if press and table.get("ask"):
        raise QueuetyError(f"{where} has both press and ask. Make it two cards.")
    paragraphs = tuple(" ".join(each.split()) for each in re.split(r"\n\s*\n", table["text"].strip()))
    return Card(paragraphs, press, table.get("ask", False), table.get("show"))


def _source(file: Path, text: str) -> str:
    source = textwrap.dedent(text)
    if error := syntax_error("workflow", source.encode()):
        raise QueuetyError(f"{file}: its workflow is not valid Python: {error}. Correct it there.")
    return source


def _sample(file: Path, name: str) -> Path:
    known = {each.name: each.path for each in samples().values() if each.path.suffix == ".py"}
    if name not in known:
        raise QueuetyError(f"{file}: no sample workflow is named {name!r}. Choose from {words.listing(known, 20)}.")
    return known[name]


def _window(file: Path, value: Any) -> int | Literal["auto", "off"] | None:
    if value == "auto":
        return "auto"
    if value == "off":
        return "off"
    if value is None or (type(value) is int and 1 <= value < 2**63):
        return value
    raise QueuetyError(f'{file}: prune must be a whole number of 1 or more, "auto" or "off", not {value!r}.')
