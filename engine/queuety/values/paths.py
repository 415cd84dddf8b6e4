"""The place of a value inside the state, such as `rows[3].price`."""

import json

from queuety import words

Path = tuple[str | int, ...]


def format_path(path: Path) -> str:
    """`rows[3].price`, with brackets and quotes around a name that is no identifier."""
    text = ""
    for part in path:
        if isinstance(part, str) and part.isidentifier():
            text += f".{part}" if text else part
        else:
            text += f"[{json.dumps(part, ensure_ascii=False)}]"
    return words.storable(text)
