"""A view as text for the clipboard or for a file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson

from queuety import values, words
from queuety.values import format_path

_LINE_CHARACTERS = 1_000_000


def pretty(view: Any) -> str:
    """The view as indented JSON, in which anything that is not plain has its `$type`."""
    return orjson.dumps(values.as_json(view), option=orjson.OPT_INDENT_2).decode()


def as_text(view: Any) -> str:
    """The view as a person would read or paste it."""
    if isinstance(view, str):
        return words.storable(view)
    return values.text_to_edit(view) or "\n".join(_outline(view))


def _outline(view: Any, label: str = "", indent: str = "") -> Iterator[str]:
    """A line for each member, at every depth. Of a column or an array, only the start is given."""
    inside = values.members(view)
    if not inside or isinstance(view, values.Column | values.Array):
        start = f"  {values.preview(list(inside[:20]), 200)}" if isinstance(inside, Sequence) and inside else ""
        yield f"{indent}{label}{values.preview(view, _LINE_CHARACTERS)}{start}"
        return
    yield f"{indent}{label}{values.summary(view)}"
    for name, member in inside.items() if isinstance(inside, Mapping) else enumerate(inside):
        yield from _outline(member, f"{format_path((name,))}: ", f"{indent}  ")
