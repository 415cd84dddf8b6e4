"""Searching a list that grows at each step for no more than what the step added."""

import xxhash

from queuety.secrets.names import Secrecy
from queuety.values import Form, Value


class SearchedLists:
    """The last plain list of each key that was searched. If the next version only adds items, those are enough."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, Secrecy], tuple[Value, int]] = {}  # With the digest of its text before the `]`.

    def remember(self, key: str, secrecy: Secrecy, value: Value, text: bytes) -> None:
        may_have_headings = text.startswith(b'[["')  # New rows could not be judged without them.
        if value.blob and value.form is Form.JSON and text.startswith(b"[") and not may_have_headings:
            self._last[key, secrecy] = (value, xxhash.xxh3_128_intdigest(memoryview(text)[:-1]))

    def added_since(self, key: str, secrecy: Secrecy, value: Value, text: bytes) -> tuple[int | None, bytes]:
        """The blob that this version extends, and the JSON of the new items. Or else None, and the whole text."""
        if value.form is Form.JSON and (key, secrecy) in self._last:
            earlier, digest = self._last[key, secrecy]
            end = earlier.size - 1
            if text.startswith(b",", end) and xxhash.xxh3_128_intdigest(memoryview(text)[:end]) == digest:
                return earlier.blob, b"[" + text[end + 1 :]
        return None, text
