"""Storing the appends in a step's output, at a cost that does not depend on the lists' lengths."""

from collections.abc import Mapping
from typing import Any

from queuety import values
from queuety.records import Appended, FrameRecord
from queuety.runtime.context import Output, StepContext
from queuety.values import Append, Encoded, Form, Value
from queuety.values.plain import check_binary_size, check_size


def store_appends(context: StepContext, appends: Mapping[str, Append]) -> Output:
    """Each key's list after its append. The frame's details say what came and went."""
    blobs = context.head.recording.values
    live_keys = context.head.state.live_keys
    encoded = _encode_items(appends)
    output: Output = {}
    appended = {}
    for key, items in encoded.items():
        keep_last = appends[key].keep_last
        previous = live_keys[key].value if key in live_keys else None
        before = blobs.length(previous, key) if previous else 0
        if whole := _list_with_shared_parts(context, key, previous, appends[key]):
            output |= context.store(values.encode_all({key: whole}))
        else:
            output[key] = blobs.append(previous, items, keep_last)
        fell_off = 0 if keep_last is None else max(0, before + len(items) - keep_last)
        appended[key] = Appended(len(items), fell_off, keep_last)
    context.details.appended = appended
    return output


def append_again(context: StepContext, record: FrameRecord) -> Output:
    """Add the items that a recorded frame appended to the lists as they are now. A pruned one is left out."""
    appends = {}
    for key, how in (record.details.appended or {}).items():
        is_pruned = context.knows(key) and key not in context.head.state.live_keys
        if not is_pruned:
            items = context.load(record.written[key], key)
            appends[key] = Append(items[max(0, len(items) - how.added) :], how.keep_last)
    return store_appends(context, appends) if appends else {}


def _list_with_shared_parts(context: StepContext, key: str, previous: Value | None, append: Append) -> list[Any]:
    """The whole new list, if two of its items hold one object, which storing them one by one would make two."""
    is_stored_whole = previous is not None and previous.form in (Form.DATA, Form.OBJECTS)
    if not is_stored_whole and (len(append.items) < 2 or values.are_separate(append.items)):
        return []
    whole = append.onto(key, context.load(previous, key) if previous else [])
    return [] if values.are_separate(whole) else whole


def _encode_items(appends: Mapping[str, Append]) -> dict[str, list[Encoded]]:
    """Stop as soon as they are too large together. An error names an item by its place from the end: `log[-1]`."""
    encoded: dict[str, list[Encoded]] = {}
    text = binary = 0
    for key, append in appends.items():
        encoded[key] = []
        for place, item in enumerate(append.items, -len(append.items)):
            one = values.encode((key, place), item)
            encoded[key].append(one)
            text += one.text_size
            binary += one.size - one.text_size
            check_size(text, values.MAX_OUTPUT_BYTES)
            check_binary_size(binary)
    return encoded
