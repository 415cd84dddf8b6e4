"""Values of many types, and a test of sameness that owes nothing to the engine's own."""

import collections
import dataclasses
import datetime
import decimal
import enum
import functools
import pickle
from typing import NamedTuple

import attrs
import numpy
import pydantic
from hypothesis import strategies as st


class Colour(enum.StrEnum):
    RED = "red"


class Rank(enum.IntEnum):
    HIGH = 3


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Text(str):
    pass


class Tags(list):
    pass


class Point(NamedTuple):
    x: object
    y: object


@dataclasses.dataclass
class Order:
    item: object
    price: object = 0

    @functools.cached_property
    def doubled(self):
        return [self.price, self.price]


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    item: object


@attrs.define
class Parcel:
    item: object


class Message(pydantic.BaseModel):
    role: str = "user"
    item: object = None


class Plain:
    def __init__(self, item):
        self.item = item


HASHABLE = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(2**64, 2**200)
    | st.text(st.characters(), max_size=4)
    | st.sampled_from(["$type", "\ud800", Colour.RED, Rank.HIGH, Access.READ | Access.WRITE, Text("t"), Frozen(1)])
    | st.binary(max_size=3)
    | st.dates()
    | st.uuids()
)
LEAVES = (
    HASHABLE
    | st.floats()
    | st.decimals(allow_nan=False)
    | st.fractions()
    | st.complex_numbers()
    | st.timedeltas()
    | st.times()
    | st.datetimes(timezones=st.none() | st.just(datetime.UTC) | st.timezones())
    | st.sets(HASHABLE, max_size=3)
    | st.frozensets(HASHABLE, max_size=3)
    | st.builds(collections.Counter, st.text(max_size=4))
    | st.lists(st.floats(), max_size=3).map(numpy.array)
    | st.sampled_from([b"x" * 300, numpy.float64(1), numpy.int8(3), numpy.bool_(True), range(3), bytearray(b"a")])
)


def _holders(inner):
    items = st.lists(inner, max_size=3)
    entries = st.dictionaries(HASHABLE, inner, max_size=3)
    return st.one_of(
        items,
        entries,
        st.dictionaries(st.sampled_from(["a", "b", "$type"]), inner),
        *(items.map(kind) for kind in (tuple, collections.deque, Tags)),
        entries.map(collections.OrderedDict),
        entries.map(functools.partial(collections.defaultdict, list)),
        *(inner.map(kind) for kind in (Order, Frozen, Parcel, Plain)),
        st.builds(Point, inner, inner),
        st.builds(Message, item=inner),
    )


VALUES = st.recursive(LEAVES, _holders, max_leaves=8)


def portrait(value):
    """Nested tuples that are equal only for values of the same types and contents."""
    kind = type(value)
    if isinstance(value, numpy.ndarray):
        return kind, value.dtype, value.shape, numpy.isfortran(value), value.flags.writeable, repr(value.tolist())
    if isinstance(value, dict):
        return kind, getattr(value, "default_factory", None), [portrait(pair) for pair in value.items()]
    if isinstance(value, set | frozenset):
        return kind, sorted(map(repr, map(portrait, value)))
    if isinstance(value, list | tuple | collections.deque):
        return kind, getattr(value, "maxlen", None), [portrait(item) for item in value]
    if isinstance(value, Order | Frozen | Parcel | Plain | Message):
        return kind, portrait(value.item)
    if isinstance(value, decimal.Decimal | enum.Enum) or kind.__repr__ is not object.__repr__:
        return kind, repr(value)
    return kind, pickle.dumps(value)
