"""The values of a shared copy. Each is masked or dropped, and stored afresh."""

from __future__ import annotations

from collections.abc import Collection

from msgspec.structs import replace

from queuety import values
from queuety.recording import Blobs
from queuety.secrets import Secrecy, Secrets, mask_view, may_hold_secret, secrecy_of
from queuety.sharing.packing import InertPacker
from queuety.sharing.tally import Tally
from queuety.values import Encoded, Form, Value
from queuety.values.families.stand_ins import MASK, Dropped
from queuety.values.stored import OPENINGS, Original


class ValueCopier:
    def __init__(self, source: Blobs, target: Blobs, secrets: Secrets, drop: Collection[str], tally: Tally) -> None:
        self._source = source
        self._target = target
        self._secrets = secrets
        self._drop = drop
        self._tally = tally
        self._copies: dict[tuple[str, Value], Value] = {}
        self._lists: dict[str, dict[int, int]] = {}  # For each key, the copy's blob of each appended version.
        self._previous: dict[str, Value] = {}  # The last of each key's copies that a delta can be made against.

    def copy(self, key: str, value: Value) -> Value:
        if (key, value) not in self._copies:
            if key in self._drop:
                self._tally.dropped[key] += 1
                copied = self._stand_in(key, self._dropped(value), value)
            else:
                self._tally.kept_keys.add(self._secrets.mask(key, is_name=True))
                copied = self._list(key, value) if value.form is Form.APPENDED else self._whole(key, value)
            self._copies[key, value] = copied
        return self._copies[key, value]

    def copy_signal(self, name: str, value: Value, result_keys: Collection[str | None]) -> Value:
        """A signal's data becomes the value of a step's result key or, with none, is merged into the state."""
        keys = [key for key in result_keys if key is not None]
        if dropped := [key for key in keys if key in self._drop]:
            return self.copy(dropped[0], value)
        view = self._source.view(value)
        if type(view) is not dict or view.keys().isdisjoint(self._drop):
            return self.copy(max([*keys, name], key=secrecy_of), value)
        kept = {key: Dropped(0) if key in self._drop else member for key, member in view.items()}
        masked = mask_view(kept, secrecy_of(name), self._secrets)
        return self._stand_in(name, self._packer(self._part(value), follows=False).encode(masked), value)

    def _whole(self, key: str, value: Value) -> Value:
        part = self._part(value)
        encoded = self._masked(key, part)
        if encoded is not part or value.original:
            return self._stand_in(key, encoded, value)
        copied = self._target.put(encoded, self._previous.get(key))
        self._previous[key] = copied
        return copied

    def _list(self, key: str, value: Value) -> Value:
        """Only the new items of each version are copied, as only they were stored."""
        blobs = self._lists.setdefault(key, {0: 0})
        for addition in self._source.additions(value, blobs.__contains__):
            items = [self._masked(key, item, is_item=True) for item in addition.items]
            blobs[addition.blob] = self._target.put_addition(blobs[addition.base], addition.fell_off, items)
        return replace(value, blob=blobs[value.blob])

    def _masked(self, key: str, part: Encoded, *, is_item: bool = False) -> Encoded:
        """The part itself, if it is plain JSON with nothing to mask."""
        secrecy = secrecy_of(key)
        view = self._source.view_part(part)
        self._tally.kept_types.add("list" if is_item else self._secrets.mask(values.type_name(view)))
        is_plain = part.form is Form.JSON
        if is_plain and not self._needs_a_look(part.text, secrecy):
            return part
        masked = mask_view(view, secrecy, self._secrets)
        if is_plain and masked is view:
            return part
        packer = self._packer(part, follows=masked is view and part.form is Form.DATA)
        encoded = packer.encode(masked)
        if is_plain or packer.has_masks or MASK.encode() in encoded.text:
            self._tally.masked_keys.add(self._secrets.mask(key, is_name=True))
        return encoded

    def _needs_a_look(self, text: bytes, secrecy: Secrecy) -> bool:
        return bool(secrecy) or may_hold_secret(text) or self._secrets.are_in(text)

    def _dropped(self, value: Value) -> Encoded:
        return self._packer(Encoded(b"", value.size), follows=False).encode(Dropped(len(self._copies) + 1))

    def _stand_in(self, key: str, encoded: Encoded, value: Value) -> Value:
        previous = self._previous.get(key)
        copied = self._target.put_stand_in(encoded, value, previous.blob if previous else 0)
        self._previous[key] = copied
        return replace(copied, original=value.original or Original(len(self._copies), value.form, _outline(value)))

    def _part(self, value: Value) -> Encoded:
        return Encoded(self._source.text(value), value.size, value.form, summary=value.text)

    def _packer(self, part: Encoded, *, follows: bool) -> InertPacker:
        return InertPacker(part, self._source, self._secrets, self._tally, follows=follows)


def _outline(value: Value) -> str:
    """All that `analysis.growth` reads of a value's text: how it opens, its length or its count of items."""
    if value.blob and value.unfolds:
        return value.text  # It names a type, and counts what is in it.
    opening = value.text[0] if value.text.startswith(OPENINGS) else "x"
    return opening if value.blob else opening.ljust(value.length_without_digits, "x")
