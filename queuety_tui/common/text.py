"""Users' text on its way to a terminal. All of it goes through `printable`."""

import re

# Controls, and the invisible characters that reorder or break a line.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_SEQUENCES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[78=>DEMc])")


def printable(text: str) -> str:
    """One line in which every character is visible, and none acts on the terminal."""
    return _UNSAFE.sub(_spell, text)


def printable_lines(text: str) -> list[str]:
    """Make printable a text that has lines of its own: a traceback, source code, a message."""
    lines = text.removesuffix("\n").split("\n")
    return [printable(line.removesuffix("\r").expandtabs(4)) for line in lines]


def printable_block(text: str) -> str:
    return "\n".join(printable_lines(text))


def printable_json(text: str) -> str:
    """Make printable a value's text. JSON means the same afterwards, since the unsafe characters become escapes."""
    return _UNSAFE.sub(lambda found: found[0] if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)


def key_name(key: str) -> str:
    """A key as a label. Quotes show one that would otherwise be invisible."""
    label = key if key and key == key.strip() else f'"{key}"'
    return _UNSAFE.sub(_spell, label)


def shortened(text: str, most: int) -> str:
    """Cut a text to that many characters, of which the last is then an ellipsis."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def output_lines(printed: str) -> list[str]:
    """What a step printed, without its colour and cursor codes. A redrawn line shows its last form."""
    lines = _SEQUENCES.sub("", printed).removesuffix("\n").split("\n")
    return [printable(line.rstrip("\r").rpartition("\r")[2].expandtabs()) for line in lines]


def _spell(found: re.Match[str]) -> str:
    code = ord(found[0])
    return _NAMED.get(found[0]) or (f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}")
