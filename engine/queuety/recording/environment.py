"""Noticing the environment's secrets in the values that are recorded.

A step may copy one under a name that gives no hint, and whoever reads or shares the recording later has another
environment. So every writer notes those that its values hold, and never the others.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from queuety.recording.blobs import Blobs
from queuety.recording.database import Database
from queuety.recording.texts import changed_part
from queuety.secrets import LONGEST_SECRET, environment_secrets
from queuety.values import Encoded, Form, Value

_CHUNK_OF_NUMBERS = re.compile(rb'"layout":"<[iufcmM][^"]*","chunk":"(\w+)"')  # Most of a table is in these.


def new_parts(blobs: Blobs, value: Value, is_seen: Callable[[int], bool]) -> list[tuple[int, Sequence[Encoded]]]:
    """Return a value's blobs that have not been seen, with what each holds. An appended list has several."""
    if is_seen(value.blob) or not blobs.has(value):
        return []
    if value.form is Form.APPENDED:
        return [(addition.blob, addition.items) for addition in blobs.additions(value, is_seen)]
    return [(value.blob, blobs.parts(value))]


class EnvironmentWatch:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self._forget()

    def _forget(self) -> None:
        self._rollbacks = self._database.rollbacks
        self._noticed: set[str] = set()
        self._seen_blobs: set[int] = set()
        self._seen_chunks: set[str] = set()
        self._last_large_values: dict[str, Value] = {}

    def new_secrets_in(self, written: Mapping[str, Value]) -> list[str]:
        """Return the environment's secrets that these values hold, but for those that have been returned before."""
        found: set[str] = set()
        for key, value in written.items():
            if value.can_grow and (environment := environment_secrets()):  # Many steps write only numbers.
                if self._rollbacks != self._database.rollbacks:  # A note may have gone too, and ids are used again.
                    self._forget()
                found.update(*(environment.spelled_in(data, may_be_wide=False) for data in self._new_bytes(key, value)))
        found -= self._noticed
        self._noticed |= found
        return sorted(found)

    def _new_bytes(self, key: str, value: Value) -> Iterator[bytes]:
        blobs = self._blobs
        parts = [part for _, parts in new_parts(blobs, value, self._seen_blobs.__contains__) for part in parts]
        for part in parts:
            yield part.text if value.form is Form.APPENDED else self._changed_text(key, value, part.text)
            if part.size > len(part.text):
                self._seen_chunks.update(map(bytes.decode, _CHUNK_OF_NUMBERS.findall(part.text)))
                digests = blobs.chunk_sizes(part.text).keys() - self._seen_chunks
                self._seen_chunks |= digests
                is_wide = b'"<U' in part.text  # NumPy gives a character four bytes.
                yield from (data.replace(b"\0", b"") if is_wide else data for data in map(blobs.chunk, digests))
        if value.blob:
            self._seen_blobs.add(value.blob)

    def _changed_text(self, key: str, value: Value, text: bytes) -> bytes:
        """Return what is new in a text since its key's last, so that a growing list costs only its end."""
        if not value.blob:
            return text
        last = self._last_large_values.get(key)
        self._last_large_values[key] = value
        if last is None or not self._blobs.has(last):
            return text
        return changed_part(text, self._blobs.text(last), LONGEST_SECRET)
