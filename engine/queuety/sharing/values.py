"""The values of a shared copy. Each is masked or dropped, and stored afresh as nodes that name no code."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from queuety import values
from queuety.errors import QueuetyError
from queuety.recording import Blobs
from queuety.secrets import may_name_secret, secrecy_of
from queuety.secrets.views import cells_as_arrow
from queuety.sharing.masking import NumberedSecrets, StrictMasker, Tally
from queuety.values import Array, Column, Encoded, Form, Label, Opaque, Packer, Reference, Scalar, Table, Value
from queuety.values.families.arrays import pack_cells
from queuety.values.families.stand_ins import DESCRIBED_TABLES, DESCRIPTIONS, Described, Dropped, Masked
from queuety.values.families.tables import pack_arrow
from queuety.values.packing import node_text
from queuety.values.registry import TYPE, Node
from queuety.values.stored import OPENINGS, Original

_DIGEST = re.compile(r'"([0-9a-f]{32})"')
_HAS_HIDDEN_CELLS = re.compile(r"(?i)categor|dictionary|enum|levels")  # Such a column may store values that no row has.


class ValueCopier:
    """Copies values from one recording to another. The keys to `allow` keep what only looks like a credential."""

    def __init__(
        self,
        source: Blobs,
        target: Blobs,
        secrets: NumberedSecrets,
        tally: Tally,
        drop: Collection[str],
        allow: Collection[str],
    ) -> None:
        self._source = source
        self._target = target
        self._secrets = secrets
        self._tally = tally
        self._drop = drop
        self._allow = allow
        self._maskers: dict[str, StrictMasker] = {}
        self._copies: dict[tuple[str, Value], Value] = {}
        self._lists: dict[str, dict[int, int]] = {}  # For each key, the copy's blob of each appended version.
        self._previous: dict[str, Value] = {}  # The last of each key's copies that a delta can be made against.

    def copy(self, key: str, value: Value) -> Value:
        if (key, value) not in self._copies:
            with self._masking(key) as masker:
                if key in self._drop:
                    self._tally.dropped[key] += 1
                if key in self._drop or not self._source.has(value):
                    dropped = self._pack(Dropped(len(self._copies) + 1), Encoded(b"", value.size), masker)
                    copied = self._stand_in(key, dropped, value)
                elif value.form is Form.APPENDED:
                    copied = self._list(key, value, masker)
                else:
                    copied = self._whole(key, value, masker)
            self._copies[key, value] = copied
        return self._copies[key, value]

    def copy_signal(self, name: str, value: Value, result_keys: Collection[str | None]) -> Value:
        """A signal's data becomes the value of a step's result key or, with none, is merged into the state."""
        keys = [key for key in result_keys if key is not None]
        if dropped := [key for key in keys if key in self._drop]:
            return self.copy(dropped[0], value)
        view = self._source.view(value) if self._source.has(value) else None
        if type(view) is not dict or view.keys().isdisjoint(self._drop):
            return self.copy(max([*keys, name], key=secrecy_of), value)
        kept = {key: Dropped(0) if key in self._drop else member for key, member in view.items()}
        with self._masking(name) as masker:
            return self._stand_in(
                name, self._pack(masker.mask(kept, secrecy_of(name)), self._part(value), masker), value
            )

    @contextmanager
    def _masking(self, key: str) -> Iterator[StrictMasker]:
        """Give the masker for a key's values, and count under that key what is taken out meanwhile."""
        secrets = self._secrets
        shown = secrets.mask(key, is_name=True, labelled=True)
        masker = self._maskers.setdefault(key, StrictMasker(secrets))
        secrets.used = self._tally.masked_keys[shown]
        secrets.masks_by_form = key not in self._allow
        yield masker
        secrets.used = set()
        secrets.masks_by_form = True
        self._tally.unsearchable[shown] = masker.left_out
        if key not in self._drop:
            self._tally.kept_keys.add(shown)

    def _whole(self, key: str, value: Value, masker: StrictMasker) -> Value:
        part = self._part(value)
        encoded = self._masked(key, part, masker)
        if encoded is not part or value.original:
            return self._stand_in(key, encoded, value)
        copied = self._target.put(encoded, self._previous.get(key))
        self._previous[key] = copied
        return copied

    def _list(self, key: str, value: Value, masker: StrictMasker) -> Value:
        """Only the new items of each version are copied, as only they were stored."""
        blobs = self._lists.setdefault(key, {0: 0})
        for addition in self._source.additions(value, blobs.__contains__):
            items = [self._masked(key, item, masker, is_item=True) for item in addition.items]
            blobs[addition.blob] = self._target.put_addition(blobs[addition.base], addition.fell_off, items)
        return replace(value, blob=blobs[value.blob])

    def _masked(self, key: str, part: Encoded, masker: StrictMasker, *, is_item: bool = False) -> Encoded:
        """Return the part itself if it is plain JSON with nothing to mask, and otherwise its masked view, packed."""
        view = self._source.view_part(part)
        self._tally.kept_types.add("list" if is_item else self._secrets.mask(values.type_name(view)))
        masked = masker.mask(view, secrecy_of(key))
        if part.form is Form.JSON and masked is view:
            return part
        return self._pack(masked, part, masker, follows=masked is view and part.form is Form.DATA)

    def _pack(self, view: Any, source: Encoded, masker: StrictMasker, *, follows: bool = False) -> Encoded:
        """Return a masked view in the DATA form, with the size of its source."""
        listed = () if source.form is Form.JSON else self._source.chunk_sizes(source.text)
        packer = _InertPacker(self._source, listed, masker, self._tally, follows=follows)
        node = packer.pack(view)
        sizes = {digest: len(chunk) for digest, chunk in packer.chunks.items()}
        return Encoded(node_text([node, sizes]), source.size, Form.DATA, packer.chunks)

    def _stand_in(self, key: str, encoded: Encoded, value: Value) -> Value:
        previous = self._previous.get(key)
        copied = self._target.put_stand_in(encoded, value, previous.blob if previous else 0)
        self._previous[key] = copied
        return replace(copied, original=value.original or Original(len(self._copies), value.form, _outline(value)))

    def _part(self, value: Value) -> Encoded:
        return Encoded(self._source.text(value), value.size, value.form, summary=value.text)


def _outline(value: Value) -> str:
    """Return all that `analysis.growth` reads of a value's text: how it opens, its length or its count of items."""
    if value.blob and value.unfolds:
        return value.text  # It names a type, and counts what is in it.
    opening = value.text[0] if value.text.startswith(OPENINGS) else "x"
    return opening if value.blob else opening.ljust(value.length_without_digits, "x")


class _InertPacker(Packer):
    """Packs nothing but what a masked view shows. Without `follows`, a second mention of a value is only named."""

    def __init__(
        self, source: Blobs, digests: Collection[str], masker: StrictMasker, tally: Tally, *, follows: bool
    ) -> None:
        super().__init__(takes_views=True)
        self._source = source
        self._digests = digests
        self._masker = masker
        self._secrets = masker.secrets
        self._tally = tally
        self._follows = follows

    def _pack_other(self, value: Any) -> Any:
        if type(value) is Masked:
            return self.pack(str(value))
        if type(value) is Reference and not self._follows:  # Its target is the value as it was before masking.
            return self.pack(Described("reference", {}, values.preview(value, 100)))
        if isinstance(value, Table | Array):
            return self._pack_cells(value)
        if isinstance(value, Opaque) and not isinstance(value, Scalar | Dropped):
            if value.type != "reference":
                self._tally.classes.add(self._secrets.mask(value.type))
            described = Described(self._secrets.mask(value.type), value.fields, value._text)
            return {TYPE: DESCRIPTIONS.name, **DESCRIPTIONS.pack(described, self)}
        return super()._pack_other(value)

    def _pack_cells(self, view: Table | Array) -> Any:
        """A table or an array with nothing masked has its node still. It stays as it is stored, if that is safe."""
        chunks = {digest: self._source.chunk(digest) for digest in self._digests_in(view._node)}
        if view._node and self._stores_only_what_it_shows(view, chunks):
            self.chunks.update(chunks)
            return view._node
        try:
            return self._pack_table(view) if isinstance(view, Table) else self._pack_array(view)
        except QueuetyError:
            return self.pack(self._masker.leave_out())

    def _digests_in(self, node: Node) -> set[str]:
        return {digest for digest in _DIGEST.findall(node_text(node).decode()) if digest in self._digests}

    def _stores_only_what_it_shows(self, view: Table | Array, chunks: dict[str, bytes]) -> bool:
        """Masking has seen the cells. A table also stores its attributes, its schema and its unused categories."""
        if view._node.get("has_objects") or any(map(self._secrets.may_be_in, chunks.values())):
            return False
        if isinstance(view, Array):
            return True
        columns = filter(None, [view.index, *view.columns.values()])
        plain = [column for column in columns if not _HAS_HIDDEN_CELLS.search(repr([column.dtype, column._node]))]
        seen = {digest for column in plain for digest in self._digests_in(column._node)}
        description = _DIGEST.sub(lambda found: "" if found[1] in chunks else found[0], node_text(view._node).decode())
        unseen = [description.encode(), *(chunk for digest, chunk in chunks.items() if digest not in seen)]
        if b'"base64"' in unseen[0] or any(map(may_name_secret, unseen)):
            return False
        return not any(self._secrets.spans(data.decode("latin-1"), labelled=True) for data in unseen)

    def _pack_table(self, table: Table) -> Node:
        self._tally.classes.add(table.type)
        node: Node = {TYPE: DESCRIBED_TABLES.name, "class": table.type, "rows": table.rows}
        node["columns"] = [self._pack_column(name, column) for name, column in table.columns.items()]
        if table.index is not None:
            node["index"] = self._pack_column("index", table.index)
        return node

    def _pack_column(self, name: Any, column: Column) -> Node:
        cells = column.arrow()  # It raises if pyarrow is not installed.
        import pyarrow

        if pyarrow.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if pyarrow.types.is_nested(cells.type):  # It may have a dictionary inside it, or metadata.
            cells = cells_as_arrow(values.cell_values(cells))
        with self.apart():
            label = self.pack(name.text if isinstance(name, Label) else name)
        return {"name": label, "dtype": column.dtype, "cells": {"arrow": pack_arrow(cells, self)}}

    def _pack_array(self, array: Array) -> Node:
        if array.cell is None or not array.may_hold_text:
            raise QueuetyError("The array cannot be masked.")
        cells = [array.cell(index) for index in range(math.prod(array.shape))]
        return {TYPE: "numpy.ndarray", "dtype": array.dtype, "shape": list(array.shape), **pack_cells(cells, self)}
