"""What stands for a value that is not to be seen or restored: on screen, and in a copy that is shared."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from queuety.values.families.objects import FieldsFamily
from queuety.values.families.tables import table_view
from queuety.values.inert import Opaque
from queuety.values.paths import Label
from queuety.values.registry import TYPE, Family, Node, Packing, Spell, Unpacking, register

MASK = "[masked]"


class Masked(str):
    """A string that has had a secret masked. It remembers enough of the true one to show that that has changed."""

    __slots__ = ("mark",)
    mark: int

    @classmethod
    def of(cls, true: object, shown: str = MASK) -> Masked:
        masked = cls(shown)
        masked.mark = hash(true)
        return masked


class Described(Opaque):
    """An object of which only the class's name, the fields and the text are left. Nothing can restore it."""

    def __init__(self, type: str, fields: Mapping[Any, Any], text: str = "") -> None:
        super().__init__(type, lambda: fields, text)


class Dropped(Opaque):
    """A value that was left out of a shared copy. Different values have different numbers."""

    def __init__(self, number: int) -> None:
        super().__init__("dropped", text=f"#{number}")
        self.number = number


class _MaskedStrings(Family):
    """A mask is packed only to be compared. Its node cannot be unpacked, since no mask may enter a state."""

    name = "masked"
    types = (Masked,)

    def pack(self, value: Masked, packing: Packing) -> Node:
        return {"mark": value.mark}

    def type_name(self, view: Masked) -> str:
        return "str"

    def spell(self, view: Masked, spell: Spell) -> Iterator[str]:
        yield MASK if view == MASK else json.dumps(view, ensure_ascii=False)

    def as_json(self, view: Masked, packing: Packing) -> Any:
        return packing.pack(str(view))


class _Descriptions(FieldsFamily):
    name = "described"
    types = (Described,)

    def pack(self, value: Opaque, packing: Packing) -> Node:
        fields = [
            [[name.text] if isinstance(name, Label) else packing.pack(name), packing.pack(member)]
            for name, member in value.fields.items()
        ]
        return {"class": value.type, "fields": fields, "text": value._text}

    def unpack(self, node: Node, unpacking: Unpacking) -> Described:
        fields = {}
        for name, member in node["fields"]:
            key = Label(str(name[0])) if type(name) is list else unpacking.unpack(name)
            fields[key] = unpacking.unpack(member)
        return Described(str(node["class"]), fields, str(node["text"]))


class _DescribedTables(Family):
    """A table of which only the cells are left, as the screen shows them. It is never built as its library's own."""

    name = "described table"

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        table = table_view({**node, TYPE: str(node["class"])}, unpacking)
        table._node = node
        return table


class _DroppedValues(Family):
    name = "dropped"
    types = (Dropped,)

    def pack(self, value: Dropped, packing: Packing) -> Node:
        return {"number": value.number}

    def unpack(self, node: Node, unpacking: Unpacking) -> Dropped:
        return Dropped(int(node["number"]))

    def type_name(self, view: Dropped) -> str:
        return "dropped"

    def spell(self, view: Dropped, spell: Spell) -> Iterator[str]:
        yield "[dropped]"

    def as_json(self, view: Dropped, packing: Packing) -> Node:
        return {TYPE: self.name}


DESCRIPTIONS = _Descriptions()
DESCRIBED_TABLES = _DescribedTables()
register(_MaskedStrings(), DESCRIPTIONS, DESCRIBED_TABLES, _DroppedValues())
