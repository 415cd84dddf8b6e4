"""The state at the end of a run, in a few lines."""

from collections.abc import Iterator, Mapping

from rich.cells import cell_len, set_cell_size

from queuety import values, words
from queuety.recording import Recording
from queuety.records import LiveKey
from queuety.values import Value
from queuety_tui.common.masking import Masking
from queuety_tui.common.text import key_name, printable_json

_KEYS_SHOWN = 16
_WIDTH = 80
_WIDEST_KEY = 24
_SIZE_WIDTH = 8
_SMALL_BYTES = 100_000  # A larger value is not decoded for the sake of one line.


def summary_lines(recording: Recording, masking: Masking, live_keys: Mapping[str, LiveKey]) -> Iterator[str]:
    """A line for each of the last keys, with secrets masked."""
    shown = list(live_keys)[-_KEYS_SHOWN:]
    names = {key: key_name(masking.line(key)) for key in shown}
    name_width = min(_WIDEST_KEY, max(map(cell_len, names.values()), default=0))
    room = _WIDTH - name_width - _SIZE_WIDTH - 5
    is_whole = len(shown) == len(live_keys)
    if not is_whole:
        yield f"  ({words.plural(len(live_keys) - len(shown), 'earlier key')})"
    for key in shown:
        value = live_keys[key].value
        text = printable_json(_describe(recording, masking, key, value, room))
        is_whole = is_whole and not value.blob and not text.endswith("…")
        yield f"  {_fit(names[key], name_width)}{words.size(value.size):>{_SIZE_WIDTH}}  {_fit(text, room).rstrip()}"
    if not is_whole:
        yield "Add --state to print all of it."


def _describe(recording: Recording, masking: Masking, key: str, value: Value, room: int) -> str:
    if value.text_size > _SMALL_BYTES:
        return masking.summary(recording, key, value)
    view = masking.view(recording, key, value)
    start = values.preview(view, room)
    summary = values.summary(view)
    names_its_type = isinstance(view, values.Opaque) and start.startswith(f"{values.type_name(view)}(")
    return f"{summary} {start}" if summary and start.endswith("…") and not names_its_type else start


def _fit(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width else f"{set_cell_size(text, width - 1)}…"
