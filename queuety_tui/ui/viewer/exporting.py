"""A view as text, on the clipboard or in a file."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson
from textual.app import App

from queuety import QueuetyError, values, words
from queuety.secrets import has_mask
from queuety.values import format_path
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.common.text import printable
from queuety_tui.session.notices import Tone
from queuety_tui.ui.dialogs.dialog import Answer, Prompt

_CLIPBOARD_BYTES = 1_000_000  # Terminals drop or choke on more.


def pretty(view: Any) -> str:
    """The view as indented JSON, in which anything that is not plain has its `$type`."""
    return orjson.dumps(values.as_json(view), option=orjson.OPT_INDENT_2).decode()


def as_text(view: Any) -> str:
    """The view as a person would read or paste it."""
    if isinstance(view, str):
        return words.storable(view)
    if text := values.text_to_edit(view):
        return text
    return pretty(view) if has_mask(view) else "\n".join(_outline(view))


def _outline(view: Any, label: str = "", indent: str = "") -> Iterator[str]:
    """A line for each member, at every depth. Of a column or an array, only the start is given."""
    inside = values.members(view)
    if not inside or isinstance(view, values.Column | values.Array):
        start = f"  {values.preview(list(inside[:20]), 200)}" if isinstance(inside, Sequence) and inside else ""
        yield f"{indent}{label}{values.preview(view, _CLIPBOARD_BYTES)}{start}"
        return
    yield f"{indent}{label}{values.summary(view)}"
    for name, member in inside.items() if isinstance(inside, Mapping) else enumerate(inside):
        yield from _outline(member, f"{format_path((name,))}: ", f"{indent}  ")


def copy(app: App[Any], name: str, view: Any) -> Phrase:
    """Put the view on the clipboard, and return what to tell the user."""
    # A preview stops at the limit, where writing out a large value could take a minute.
    is_large = values.unfolds(view) and len(values.preview(view, _CLIPBOARD_BYTES)) >= _CLIPBOARD_BYTES
    if is_large or len(text := as_text(view)) > _CLIPBOARD_BYTES:
        limit = words.size(_CLIPBOARD_BYTES)
        raise Refusal("That is over {}, too much for a terminal's clipboard. `W` writes it to a file.", limit)
    app.copy_to_clipboard(text)
    return Phrase("Copied {}. If your terminal has no clipboard, `W` writes it to a file.", name)


def save_value(app: App[Any], name: str, view: Any, say: Callable[[Phrase, Tone], object]) -> None:
    def chosen(file: Path) -> None:
        try:
            say(write(file, [f"{pretty(view)}\n".encode()]), "good")
        except QueuetyError as error:
            say(Phrase.of(error), "warning")

    ask_for_file(app, name, "JSON", chosen)


def ask_for_file(app: App[Any], name: str, form: str, chosen: Callable[[Path], object]) -> None:
    def read(text: str) -> Answer[Path]:
        file = Path(os.path.expanduser(text.strip()))
        if os.path.lexists(file):
            raise QueuetyError("That exists already. Choose another name.")
        return Answer(file, str(file.absolute()))

    def answered(answer: Answer[Path] | None) -> None:
        if answer:
            chosen(answer.value)

    stem = next(iter(re.findall(r"\w+", printable(name))), "value")[:40]
    app.push_screen(
        Prompt("Save", f"Write {printable(name)[:100]} as {form} to:", read, "Save", f"{stem}.{form.lower()}"), answered
    )


def write(path: Path, parts: Iterable[bytes]) -> Phrase:
    """Write a new file, and return what to tell the user. It is private, like the recording that it comes from."""
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            try:
                file.writelines(parts)
                file.flush()
            except BaseException:  # Part of a table would pass for the whole.
                path.unlink()
                raise
    except (OSError, ValueError) as error:
        raise Refusal("Cannot write that file: {}. `W` tries another.", error) from None
    return Phrase("Wrote {}", path.absolute())
