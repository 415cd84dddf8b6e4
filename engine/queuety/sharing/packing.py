"""A masked view as nodes that name no code, and that hold nothing but what the view shows."""

from __future__ import annotations

import math
from typing import Any

from queuety import values
from queuety.errors import QueuetyError
from queuety.recording import Blobs
from queuety.secrets import Secrets, may_hold_secret, mentions_secret
from queuety.secrets.views import SECRET_NODE
from queuety.sharing.tally import Tally
from queuety.values import Array, Column, Encoded, Form, Label, Opaque, Packer, Reference, Scalar, Table
from queuety.values.families.arrays import cell_chunks, pack_cells
from queuety.values.families.stand_ins import DESCRIBED_TABLES, DESCRIPTIONS, MASK, Described, Dropped, Masked
from queuety.values.families.tables import pack_arrow
from queuety.values.packing import node_text
from queuety.values.registry import TYPE, Node


class InertPacker(Packer):
    """One walk over the masked view of `source`. Without `follows`, a second mention of a value is only named."""

    def __init__(self, source: Encoded, blobs: Blobs, secrets: Secrets, tally: Tally, *, follows: bool) -> None:
        super().__init__(takes_views=True)
        self.has_masks = False
        self._digests = () if source.form is Form.JSON else blobs.chunk_sizes(source.text)
        self._size = source.size
        self._read_chunk = blobs.chunk
        self._secrets = secrets
        self._tally = tally
        self._follows = follows

    def encode(self, view: Any) -> Encoded:
        """The view in the DATA form, with the size of its source."""
        node = self.pack(view)
        sizes = {digest: len(chunk) for digest, chunk in self.chunks.items()}
        return Encoded(node_text([node, sizes]), self._size, Form.DATA, self.chunks)

    def _pack_other(self, value: Any) -> Any:
        if type(value) is Masked:
            self.has_masks = True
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
        """A table or an array stays as it is stored, unless that may hold a secret or an object."""
        text = node_text(view._node)
        chunks = {digest: self._read_chunk(digest) for digest in self._digests if digest.encode() in text}
        if self._is_clean(view._node, text, chunks):
            self.chunks.update(chunks)
            return view._node
        try:
            return self._pack_table(view) if isinstance(view, Table) else self._pack_array(view)
        except QueuetyError:
            self._tally.unread += 1
            return self.pack(Dropped(0))

    def _is_clean(self, node: Node, text: bytes, chunks: dict[str, bytes]) -> bool:
        if node.get("has_objects") or node.get(SECRET_NODE) or mentions_secret(text):
            return False
        if "schema" in node and mentions_secret(chunks[node["schema"]]):
            return False
        for cells in cell_chunks(text + node_text(dict.fromkeys(chunks))):
            # Nodes spell bytes and paths in ways in which no secret could be recognised.
            if "nodes" in cells or may_hold_secret(chunks[cells["json"]]):
                return False
        return not any(map(self._secrets.are_in, [text, *chunks.values()]))

    def _pack_table(self, table: Table) -> Node:
        node: Node = {TYPE: DESCRIBED_TABLES.name, "class": table.type, "rows": table.rows}
        node["columns"] = [self._pack_column(name, column) for name, column in table.columns.items()]
        if table.index is not None:
            node["index"] = self._pack_column("index", table.index)
        return node

    def _pack_column(self, name: Any, column: Column) -> Node:
        cells = column.arrow()
        stored = pack_arrow(cells, self)
        data = bytes(self.chunks[stored])
        # It is among numbers, or in some other place that masking does not reach.
        if self._secrets.are_in(data, in_words=False):
            del self.chunks[stored]
            raise QueuetyError("The column cannot be masked.")
        self.has_masks = self.has_masks or MASK.encode() in data
        with self.apart():
            label = self.pack(name.text if isinstance(name, Label) else name)
        return {"name": label, "dtype": column.dtype, "cells": {"arrow": stored}}

    def _pack_array(self, array: Array) -> Node:
        if array.cell is None or not array.may_hold_text:
            raise QueuetyError("The array cannot be masked.")
        cells = [array.cell(index) for index in range(math.prod(array.shape))]
        return {TYPE: "numpy.ndarray", "dtype": array.dtype, "shape": list(array.shape), **pack_cells(cells, self)}
