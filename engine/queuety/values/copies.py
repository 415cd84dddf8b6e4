"""A step's own copy of a value, and whether the step has changed it."""

from collections.abc import Callable
from typing import Any

from queuety.values.encoding import encode
from queuety.values.packing import Caches, Packer
from queuety.values.stored import MAX_OUTPUT_BYTES, Encoded, Form, Value

_IMMUTABLE = (str, int, float, bool, bytes, type(None))


class WorkingCopy:
    """`stored_text` gives the text that the value was decoded from.

    An object that has only been restored may already encode otherwise than the one that was stored. So
    it is compared with itself as it was handed over, and a cached property that has filled in since is
    no change.
    """

    __slots__ = ("_before", "_caches", "_key", "_limit", "value")

    def __init__(self, key: str, value: Any, stored: Value, stored_text: Callable[[Value], bytes]) -> None:
        self.value = value
        self._key = key
        self._limit = max(stored.size, MAX_OUTPUT_BYTES)
        self._caches: Caches = set()
        self._before: bytes | None = None
        if type(value) in _IMMUTABLE:
            return
        if stored.form is Form.JSON:
            self._before = stored_text(stored)
        else:
            packer = Packer()
            self._before = encode((key,), value, self._limit, packer).text
            self._caches = packer.caches

    def change(self) -> Encoded | None:
        """The value as it now is, or None if it is unchanged. Raises `BadValue` if it can no longer be stored."""
        if self._before is None:
            return None
        packer = Packer(known_caches=self._caches)
        encoded = encode((self._key,), self.value, self._limit, packer)
        if encoded.text == self._before:
            return None
        return encoded if packer.caches <= self._caches else encode((self._key,), self.value, self._limit)
