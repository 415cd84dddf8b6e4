"""The place of a value inside the state, such as `rows[3].price`."""

import json

from msgspec import Struct

from queuety import words


class Label(Struct, frozen=True):
    """Names a member whose key is neither a string nor an int, by that key's text."""

    text: str


Name = str | int | Label
Path = tuple[Name, ...]


def format_path(path: Path) -> str:
    """The path as text, with brackets and quotes around a name that is no identifier."""
    text = ""
    for name in path:
        if isinstance(name, Label):
            text += f"[{name.text}]"
        elif isinstance(name, str) and name.isidentifier():
            text += f".{name}" if text else name
        else:
            text += f"[{json.dumps(name, ensure_ascii=False)}]"
    return words.storable(text)
