"""A step's own copy of a value, and whether the step has changed it."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

from queuety.values.encoding import encode, quick_pickle
from queuety.values.packing import Caches, Packer
from queuety.values.plain import plain_text
from queuety.values.stored import MAX_FILE_BYTES, MAX_OUTPUT_BYTES, Encoded, Form, Value

_IMMUTABLE = (str, int, float, bool, bytes, type(None))


class WorkingCopy:
    """`load` makes a copy of the stored value, and `stored_text` gives the text that it is made from.

    A value that has only been restored may already encode otherwise than the one that was stored. So the test of
    change is a comparison with the value as it was handed over. Two quicker tests can show that nothing has changed:
    data still encodes as its stored text, or a mass of objects still pickles to the same bytes.

    A step that has only filled cached properties has not changed the value. What they hold is then in `with_caches`.
    """

    def __init__(self, key: str, stored: Value, load: Callable[[], Any], stored_text: Callable[[Value], bytes]) -> None:
        self.value = load()
        self.with_caches: Encoded | None = None
        self.pickled = b""  # The value as it was handed over, if it is a mass of objects.
        self._key = key
        self._stored = stored
        self._load = load
        self._stored_text = stored_text
        self._before: tuple[bytes, Caches] | None = None
        if stored.form in (Form.OBJECTS, Form.APPENDED):
            self.pickled = quick_pickle(self.value, stored)
            if self.pickled:
                self._load = partial(pickle.loads, self.pickled)
            else:  # A second copy would not do, since a set of objects would have them in another order.
                self._before = self._text_to_compare(self.value)

    @classmethod
    def of(cls, key: str, value: Any) -> WorkingCopy:
        """Watch a value that is in hand, such as one item of a list, and of which no second copy can be made."""
        text = plain_text(value, MAX_FILE_BYTES)
        stored = Value(0, "", form=Form.OBJECTS if text is None else Form.JSON)
        return cls(key, stored, lambda: value, lambda _: text or b"")

    def change(self) -> Encoded | None:
        """The value as it now is, or None if it is unchanged. Raises `BadValue` if it can no longer be stored."""
        if type(self.value) in _IMMUTABLE:
            return None
        if self.pickled and self.pickled == quick_pickle(self.value, self._stored):
            return None
        now = None
        if self._stored.form in (Form.JSON, Form.DATA):
            now = self._encode(self.value)
            if now.text == self._stored_text(self._stored):
                return None
            if self._stored.form is Form.JSON:
                return now

        text_before, caches_before = self._before or self._text_to_compare(self._load())
        text, caches = self._text_to_compare(self.value, caches_before)
        if text != text_before:
            return now or self._encode(self.value)
        if caches != caches_before:
            self.with_caches = self._encode(self.value)
        return None

    def _text_to_compare(self, value: Any, known_caches: Caches | None = None) -> tuple[bytes, Caches]:
        """The value's text without what merely using it changes, and its cached properties that hold a result."""
        packer = Packer(compares=True, known_caches=known_caches)
        return self._encode(value, packer).text, packer.caches

    def _encode(self, value: Any, packer: Packer | None = None) -> Encoded:
        return encode((self._key,), value, max(self._stored.size, MAX_OUTPUT_BYTES), packer)
