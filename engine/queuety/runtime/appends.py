"""Storing the appends in a step's output, at a cost that does not depend on the lists' lengths."""

from collections.abc import Mapping

from queuety import values
from queuety.records import Appended, FrameRecord
from queuety.runtime.context import Output, StepContext
from queuety.values import Append, Encoded


def store_appends(context: StepContext, appends: Mapping[str, Append]) -> Output:
    """Each key's list after its append. The frame's details say what came and went."""
    blobs, live_keys = context.head.recording.values, context.head.state.live_keys
    encoded = {key: _encode_items(key, append) for key, append in appends.items()}
    values.check_total(item for items in encoded.values() for item in items)
    output = {}
    appended = {}
    for key, items in encoded.items():
        keep_last = appends[key].keep_last
        previous = live_keys[key].value if key in live_keys else None
        before = blobs.length(previous, key) if previous else 0
        output[key] = blobs.append(previous, items, keep_last)
        fell_off = 0 if keep_last is None else max(0, before + len(items) - keep_last)
        appended[key] = Appended(len(items), fell_off, keep_last)
    context.details.appended = appended
    return output


def append_again(context: StepContext, record: FrameRecord) -> Output:
    """Add the items that a recorded frame appended to the lists as they are now."""
    appends = {}
    for key, how in (record.details.appended or {}).items():
        if key in context.head.state.live_keys:
            items = context.load(record.written[key], key)
            appends[key] = Append(items[max(0, len(items) - how.added) :], how.keep_last)
    return store_appends(context, appends) if appends else {}


def _encode_items(key: str, append: Append) -> list[Encoded]:
    """An error names an item by its place from the end, as in `log[-1]`."""
    return [values.encode((key, place), item) for place, item in enumerate(append.items, -len(append.items))]
