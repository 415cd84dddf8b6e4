"""A value on its way into a recording, and once it is there."""

import re
from collections.abc import Callable, Mapping
from enum import IntEnum
from types import MappingProxyType

from msgspec import Struct

MAX_DEPTH = 200
MAX_OUTPUT_BYTES = 256_000_000  # Of JSON, in one step's output.
MAX_FILE_BYTES = 512_000_000  # Of JSON, in a payload or an export.
MAX_BINARY_BYTES = 8_000_000_000  # Of tables, arrays and bytes, in either.

OPENINGS = ("[", "{", '"')  # How the JSON of a list, a dict and a string begins.
_NUMBER = re.compile(r"-?[\d.]+")

Chunks = Mapping[str, bytes | memoryview]  # The binary parts of a value, such as a table's columns, by digest.
ReadChunk = Callable[[str], bytes | memoryview]
NO_CHUNKS: Chunks = MappingProxyType({})


class Form(IntEnum):
    """What a value's text is."""

    JSON = 0  # The value itself.
    DATA = 1  # JSON with `$type` nodes, all of families that we can build without running anything else.
    OBJECTS = 2  # The same, with nodes that name code. Restoring those runs it.
    APPENDED = 3  # A list whose items are each in one of the forms above.


class Encoded(Struct, frozen=True, gc=False):
    """A checked value. Its chunks may still be the user's own memory, so it must be stored before a handler runs."""

    text: bytes
    size: int  # Of the text and the chunks together.
    form: Form = Form.JSON
    chunks: Chunks = NO_CHUNKS
    summary: str | None = None  # What the tree shows of a large value without reading it, if that is known yet.
    unfolds: bool = False
    pickled: bytes = b""  # The same value, if it is a mass of objects. This is kept in memory, and never stored.

    @property
    def text_size(self) -> int:
        return len(self.text)


class Original(Struct, frozen=True, array_like=True, gc=False):
    """What a shared copy keeps of a value that it has masked or dropped, to judge how its key grows."""

    number: int  # Values that differed have different numbers.
    form: Form
    outline: str  # It has the shape of the value's `text`, and none of its contents.


class Value(Struct, frozen=True, array_like=True, gc=False):
    """A stored value. A small one is its `text`. A large one is a `blob`, and `text` sums it up.

    A frame stores it as a list of these fields, so each must keep its place.
    """

    size: int
    text: str
    blob: int = 0
    form: Form = Form.JSON
    # These two are recorded only where the form is not JSON.
    has_members: bool = False
    binary_size: int = 0  # How much of its size is in chunks, which a view does not read until it must.
    original: Original | None = None  # Only a shared copy has these. The size is then the original's too.

    @property
    def unfolds(self) -> bool:
        """Whether it has items, keys, fields or columns to show."""
        if self.form is Form.JSON:
            return self.size > 2 and self.text.startswith(("[", "{"))
        return self.has_members

    @property
    def text_size(self) -> int:
        return self.size - self.binary_size

    @property
    def is_text(self) -> bool:
        return self.form is Form.JSON and self.text.startswith('"')

    @property
    def is_plain_list(self) -> bool:
        return self.form is Form.JSON and self.text.startswith("[")

    @property
    def can_grow(self) -> bool:
        """Whether it is of a type that can get larger without bound."""
        if self.original:
            return self.original.form is not Form.JSON or self.original.outline.startswith(OPENINGS)
        return self.form is not Form.JSON or self.text.startswith(OPENINGS)

    @property
    def length_without_digits(self) -> int:
        """The length of its text if each number in it took one character."""
        return len(_NUMBER.sub("0", self.text))
