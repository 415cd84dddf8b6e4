"""The boundary of the state: every value in a payload or an output passes through `encode`.

What `decode` gives back behaves as the value would after a round trip through pickle. A value for which that
cannot be done is refused, with its path.
"""

import json
import pickle
from collections.abc import AsyncGenerator, Awaitable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import orjson
from msgspec.structs import replace

from queuety import words
from queuety.errors import BadValue
from queuety.values import families  # noqa: F401
from queuety.values.appending import MISPLACED, Append
from queuety.values.families.code import full_name, pack_pickle
from queuety.values.inert import Opaque, Reference
from queuety.values.packing import Packer, TooDeep, Unstorable, node_text
from queuety.values.paths import Path, format_path
from queuety.values.plain import check_binary_size, check_size, plain_text
from queuety.values.registry import TYPE, Purpose, family_of
from queuety.values.spelling import preview, summary, type_name, unfolds
from queuety.values.stored import MAX_DEPTH, MAX_FILE_BYTES, MAX_OUTPUT_BYTES, Encoded, Form, ReadChunk, Value
from queuety.values.unpacking import Unpacker

ENGINE_KEYS = frozenset(
    {"_steps", "_queue", "_priority", "_max_attempts", "_on_cancel", "_prune_state_after", "_step_outputs"}
)
NEXT_STEP = "_next_step"
INLINE_BYTES = 200  # A longer text is stored apart from its frame, which then holds its summary.

_PREVIEW_CHARACTERS = 120
_MASS_OF_OBJECTS_BYTES = 50_000


def encode(path: Path, value: Any, limit: int = MAX_OUTPUT_BYTES, packer: Packer | None = None) -> Encoded:
    """Check and encode the value at that path in the state. One that is encoded already passes through."""
    text = plain_text(value, limit)
    if text is not None:
        return Encoded(text, len(text), summary=describe(value)[0] if len(text) > INLINE_BYTES else "")
    if type(value) is Encoded:
        return value
    is_live = packer is None  # Any other walk is over a view, or serves only to compare.
    packer = packer or Packer()
    node = _pack(path, value, packer, is_live=is_live)
    sizes = packer.stored_chunks | {digest: len(chunk) for digest, chunk in packer.chunks.items()}
    text = node_text([node, sizes])
    check_size(len(text), limit)
    check_binary_size(sum(sizes.values()))
    form = Form.OBJECTS if packer.runs_code else Form.DATA
    # A container is its own view, as far as its summary goes.
    line, has_members = describe(value) if type(value) in (list, dict, tuple, set) else (None, False)
    encoded = Encoded(text, len(text) + sum(sizes.values()), form, packer.chunks, line, has_members)
    if is_live and form is Form.OBJECTS:
        return replace(encoded, pickled=quick_pickle(value, encoded))
    return encoded


def quick_pickle(value: Any, stored: Encoded | Value) -> bytes:
    """The pickle of a value that is a mass of small objects, which pickle copies ten times faster than our walk.

    It is empty for any other value, and for one that only cloudpickle can take.
    """
    if stored.text_size < _MASS_OF_OBJECTS_BYTES or stored.size > stored.text_size:
        return b""
    try:
        return pickle.dumps(value)
    except Exception:
        return b""


def are_separate(items: Iterable[Any]) -> bool:
    """Whether no two of these values hold the same object, so that each can be stored by itself."""
    packer = Packer(compares=True)
    with suppress(Unstorable, RecursionError):  # Storing such an item will say what is wrong with it.
        for item in items:
            packer.pack_cells([item])
    return not packer.lost_sharing


def encode_edit(path: Path, view: Any, originals: Iterable[Encoded]) -> Encoded:
    """Encode a view that has been changed by hand. It goes on using the chunks of what it was made from."""
    packer = Packer(takes_views=True)
    for original in originals:
        if original.text.startswith(b'[{"$type":"pickle"') and original.form is Form.OBJECTS:
            raise BadValue(f"{format_path(path)} is stored in one piece, so it can only be replaced as a whole.")
        if original.form is not Form.JSON:
            packer.stored_chunks |= chunk_sizes(original.text)
        packer.runs_code = packer.runs_code or original.form is Form.OBJECTS
    return encode(path, view, MAX_FILE_BYTES, packer)


def describe(view: Any) -> tuple[str, bool]:
    """What a frame records of a large value, for the tree to show without reading it: a line, and if it unfolds."""
    if type(view) is str:
        return words.storable(json.dumps(view[:_PREVIEW_CHARACTERS], ensure_ascii=False))[:-1] + '…"', False
    return words.storable(summary(view) or preview(view, _PREVIEW_CHARACTERS)), unfolds(view)


def decode(text: bytes, purpose: Purpose, read_chunk: ReadChunk) -> Any:
    """The value that a tree's text stands for. A tree that is not as `encode` makes them may raise anything."""
    node, sizes = orjson.loads(text)

    def read_listed(digest: str) -> bytes | memoryview:
        if digest not in sizes:
            raise ValueError("a chunk is not among the value's own")
        return read_chunk(digest)

    return Unpacker(purpose, read_listed).unpack(node)


def chunk_sizes(text: bytes) -> dict[str, int]:
    """The chunks of a value that is not plain JSON. Their sizes are the last thing in its text."""
    return dict(orjson.loads(text[text.rindex(b"{") : -1]))


def encode_all(mapping: Mapping[Any, Any], limit: int = MAX_OUTPUT_BYTES) -> dict[str, Encoded]:
    """Check and encode a payload or an output."""
    encoded = {}
    total = 0
    for key, value in mapping.items():
        if type(key) is not str or not key.isascii():
            key = _plain_key(key)
        if key in ENGINE_KEYS:
            raise BadValue(f"{key!r} is one of the engine's own keys. Give yours another name.")
        encoded[key] = one = encode((key,), value, limit)
        total += one.size
        if total > limit:
            check_total(encoded.values(), limit)
    return encoded


def encode_input(mapping: object, what: str) -> dict[str, Encoded]:
    """Check and encode a payload, or the values of an edit."""
    if mapping is None:
        return {}
    if not isinstance(mapping, Mapping):
        raise BadValue(f"{what} must be a mapping of key names to values, not of type {type(mapping).__name__}.")
    if NEXT_STEP in mapping:
        raise BadValue(f"{NEXT_STEP!r} is for a step's output, where it makes a jump. It is never stored.")
    return encode_all(mapping, MAX_FILE_BYTES)


def encode_signal(signal: str, data: object, result_key: str | None) -> dict[str, Encoded]:
    """Check and encode the output that a signal's data makes."""
    if result_key is not None:
        return encode_all({result_key: data})
    if data is not None and not isinstance(data, dict):
        raise BadValue(
            f"The data of the signal {signal!r} is of type {type(data).__name__}. Send a mapping, "
            "or give wait_for_signal a result_key to store it under."
        )
    return encode_all(data or {})


def check_total(output: Iterable[Encoded | Value], limit: int = MAX_OUTPUT_BYTES) -> None:
    """Refuse values that are too large together."""
    text = binary = 0
    for value in output:
        if value.form is not Form.APPENDED:  # Only its new items are written, and those have been checked.
            text += value.text_size
            binary += value.size - value.text_size
    check_size(text, limit)
    check_binary_size(binary)


def _pack(path: Path, value: Any, packer: Packer, *, is_live: bool) -> Any:
    try:
        node = packer.pack(value)
        if packer.lost_sharing and is_live:
            return pack_pickle(value, full_name(type(value)), packer) | {"view": node}
        return node
    except (TooDeep, RecursionError) as error:
        inside = error.path[:3] if isinstance(error, TooDeep) else []
        too_deep = f"{format_path((*path, *inside))}… is nested more than {MAX_DEPTH} levels deep. Flatten it."
    except Unstorable as error:
        raise BadValue(_refusal((*path, *error.path), error)) from None
    if packer.runs_code:  # A long chain of objects, which pickle may still manage. Its fields are then not shown.
        packer.chunks.clear()
        with suppress(Exception):
            return pack_pickle(value, full_name(type(value)), packer)
    raise BadValue(too_deep)


def _refusal(path: Path, error: Unstorable) -> str:
    value = error.value
    if isinstance(value, Append):
        return f"{format_path(path)} {MISPLACED}"
    if isinstance(value, Opaque):
        return (
            f"{format_path(path)} is the inert view of a recorded {value.type}, which cannot be stored. "
            "To get the object itself, use queuety.load(path, trust=True)."
        )
    advice = (
        "Keep connections, files, locks and clients outside the state: make them at the top level of your script, "
        "or bind them to the handler with functools.partial."
    )
    if hasattr(type(value), "__next__") and not hasattr(value, "fileno") and not hasattr(value, "fetchall"):
        advice = "Store list(value) instead."
    elif type(value).__name__ == "DuckDBPyRelation":
        advice = "It is a query that has not run. Call .df() or .arrow() on it, and store the rows."
    elif isinstance(value, Awaitable):
        advice = "Await it, and store its result."
    elif isinstance(value, AsyncGenerator):
        advice = "Store [item async for item in value] instead."
    kind = type(value).__name__
    article = "an" if kind.lower().startswith(("a", "e", "i", "o")) else "a"
    return f"{format_path(path)} is {article} {kind}, which cannot be stored ({error.cause}). {advice}"


def _plain_key(key: object) -> str:
    if not isinstance(key, str):
        raise BadValue(
            f"The key {key!r} is of type {type(key).__name__}, and the state's own keys are strings. "
            "Convert it with str(key)."
        )
    try:
        return str.encode(key).decode()
    except UnicodeEncodeError:
        raise BadValue(f'The key {key!r} has a lone surrogate. Use key.encode(errors="replace").decode().') from None


class _JsonPacker(Packer):
    """Every value is written out where it stands, with no numbers that point elsewhere."""

    keeps_sharing = False

    def remember(self, value: Any, *, is_object: bool = False) -> None:
        pass

    def _pack_other(self, value: Any) -> Any:
        if type(value) is Reference:
            return {TYPE: "reference", "to": type_name(value.target)}
        family = family_of(type(value))
        assert family, "A view holds only values of known families."
        return family.as_json(value, self)


def as_json(view: Any) -> Any:
    """A dict of the user's that has a `$type` key is written as a `dict` with `entries`, so it is never mistaken."""
    return _JsonPacker().pack(view)
