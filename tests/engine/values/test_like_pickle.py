"""What the next step gets behaves as the value would after a round trip through pickle."""

import array
import collections
import dataclasses
import datetime
import functools
import json
import pickle
import random
import types
import uuid
import warnings

import numpy
import pandas
import polars
import pyarrow
import pytest
from scipy import sparse

import queuety
from queuety import values
from tests.engine.support import chain, failure, writes
from tests.engine.values.kinds import Point


class Node:
    def __init__(self, *parts):
        self.parts = list(parts)

    @functools.cached_property
    def errors(self):
        return []

    @functools.cached_property
    def total(self):
        return len(self.parts)

    @functools.cached_property
    def tag(self):
        return uuid.uuid4()


class Slotted:
    __slots__ = ("left", "right")

    def __init__(self, left, right):
        self.left = left
        self.right = right


class Wrapping(list):
    def __init__(self, label):
        self.label = label

    def append(self, item):
        super().append([self.label, item])


class Table(dict):
    pass


class Members(set):
    pass


class HTTPError(OSError):
    def __init__(self, *arguments, response=None):
        self.response = response
        super().__init__(*arguments)


def wrapping(item):
    made = Wrapping("label")
    made.append(item)
    return made


def objects(*cells):
    return numpy.fromiter(cells, object, len(cells))


LEAVES = [
    lambda: 1,
    lambda: "text",
    lambda: datetime.date(2026, 1, 1),
    list,
    dict,
    lambda: {1, 2},
    lambda: Members({3}),
    lambda: bytearray(b"ab"),
    lambda: array.array("i", [1]),
    lambda: numpy.zeros(3),
    lambda: pandas.DataFrame({"n": [1, 2], "s": ["a", "b"]}),
    lambda: pandas.Series([1.5]),
    lambda: polars.DataFrame({"n": [1, 2]}),
    lambda: json.JSONDecodeError("Bad", "{", 1),
]
HOLDERS = [
    lambda one, other: [one, other],
    lambda one, other: {"one": one, "other": other},
    lambda one, other: (one, other),
    lambda one, other: {1: one, (2,): other},
    lambda one, other: collections.deque([one, other]),
    lambda one, other: collections.defaultdict(list, one=one, other=other),
    lambda one, other: Table(one=one, other=other),
    lambda one, other: types.SimpleNamespace(one=one, other=other),
    lambda one, other: HTTPError("404", response=[one, other]),
    lambda one, other: ValueError(one, other),
    lambda one, other: pandas.DataFrame({"cells": objects(one, other)}, dtype=object),
    lambda one, other: wrapping(one),
    *(objects, Node, Slotted, Point),
]


def graph(chance, leaves=LEAVES, holders=HOLDERS):
    made = [chance.choice(leaves)() for _ in range(3)]
    for _ in range(chance.randint(1, 6)):
        made.append(chance.choice(holders)(chance.choice(made), chance.choice(made)))
    for part in made:
        if type(part) is list and chance.random() < 0.3:
            part.append(chance.choice(made))
    return made[-2:]


def inside(part):
    """A part's own contents that can be compared, and the parts that it holds."""
    if isinstance(part, pandas.DataFrame):
        cells = [cell for _, column in part.items() for cell in column.tolist()]
        return str(part.dtypes), cells
    if isinstance(part, polars.DataFrame):
        return part.rows(), []
    if isinstance(part, numpy.ndarray | pandas.Series):
        return str(part.dtype), part.tolist()
    if isinstance(part, dict):
        return list(part), list(part.values())
    if isinstance(part, list | tuple | collections.deque):
        return getattr(part, "label", None), list(part)
    if isinstance(part, Slotted):
        return None, [part.left, part.right]
    if isinstance(part, Exception):
        return list(vars(part)), [*part.args, *vars(part).values()]
    if isinstance(part, Node | types.SimpleNamespace):
        return list(vars(part)), list(vars(part).values())
    return repr(part), []


def shape(value):
    """Every part in the order of a walk. One that is met again is given as its place, so sharing shows."""
    places, found, pending = {}, [], [value]
    for part in pending:
        is_single = isinstance(part, int | float | str | datetime.date | None)
        if id(part) in places and not is_single:
            found.append(places[id(part)])
            continue
        places[id(part)] = len(found)
        contents, parts = inside(part)
        found.append((type(part), contents, len(parts)))
        pending += parts
    return found


def change(value, seed):
    """Go down a random path, and change each part on the way that can be changed."""
    chance = random.Random(seed)
    part = value
    for _ in range(chance.randint(1, 5)):
        parts = inside(part)[1]
        if parts and chance.random() < 0.9:
            part = chance.choice(parts)
        if isinstance(part, Node):
            chance.choice([lambda node: node.errors.append("bad"), lambda node: setattr(node, "total", 99)])(part)
        elif isinstance(part, list | collections.deque | bytearray | array.array):
            part.append(7)
        elif isinstance(part, set):
            part.add(7)
        elif isinstance(part, dict | pandas.DataFrame):
            part["new"] = 7
        elif isinstance(part, numpy.ndarray | pandas.Series) and part.dtype == float:
            part += 1


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("batch", range(6))
@pytest.mark.parametrize("kinds", [(LEAVES, HOLDERS), (LEAVES[:2] + LEAVES[3:5], HOLDERS[:2])], ids=["any", "json"])
def test_a_graph_that_a_step_changes_is_as_after_pickle_live_and_after_a_resume(tmp_path, batch, kinds):
    for seed in range(batch * 25, batch * 25 + 25):
        value = graph(random.Random(seed), *kinds)
        try:
            expected = round_trip(value)
            given = shape(expected)
            change(expected, seed)
            expected = shape(round_trip(expected))
        except RecursionError:  # A cycle that leads only through what pickle makes in one call.
            continue
        seen = []

        def look(state, seen=seen):
            seen.append(shape(state["value"]))

        flow = chain(writes(value=value), look, lambda state, seed=seed: change(state["value"], seed), look)
        flow.wait_for_signal("go").then(look)
        path = tmp_path / f"{seed}.queuety"
        flow.dispatch(record=path)
        run = flow.reopen(path).signal("go").resume()

        assert seen == [given, expected, expected], seed
        assert [run.frames[number].written for number in (2, 4, 6)] == [[], [], []], seed
        json.dumps(queuety.load(path).frames[-1].as_dict(state=True))


def test_a_row_that_is_held_twice_is_changed_in_both_places_and_printed_in_both():
    row = {"id": "a", "tags": []}
    run = chain(lambda state: state["value"]["by_id"]["a"]["tags"].append("seen"))
    run = run.dispatch({"value": {"rows": [row], "by_id": {"a": row}}})

    changed = {"id": "a", "tags": ["seen"]}
    assert run.data["value"] == {"rows": [changed], "by_id": {"a": changed}}
    assert run.frames[1].as_dict(state=True)["state"]["value"] == run.data["value"]


def test_a_value_that_only_shares_otherwise_is_not_a_changed_one():
    row = list(range(200))
    run = chain(writes(value=[row, row]), writes(value=[row, list(row)])).dispatch()
    assert (run.frames[2].written, run.frames[2].changed) == (["value"], [])


def test_appending_keeps_a_part_that_two_items_hold():
    row, other = {"n": 1}, {"n": 2}
    flow = chain(writes(log=queuety.append("x")), writes(more=queuety.append(other, [other])))
    data = flow.dispatch({"log": [row, row]}).data
    assert data["log"][0] is data["log"][1]
    assert data["more"][0] is data["more"][1][0]
    assert data == {"log": [row, row, "x"], "more": [other, [other]]}


def test_a_table_that_shares_a_cell_opens_as_a_table_and_is_replaced_as_a_whole(tmp_path):
    tags = ["new"]
    value = {"table": pandas.DataFrame({"tags": [tags]}), "tags": tags}
    run = chain(writes(value=value)).dispatch(record=tmp_path / "r.queuety")

    assert queuety.load(tmp_path / "r.queuety").data["value"]["table"].to_dict("list") == {"tags": [["new"]]}
    with pytest.raises(queuety.BadValue, match="replaced as a whole"):
        run.recording.values.edited(run.frames[1].record.written["value"], ("value", "tags", 0), "old")


def read_tag(state, *item):
    return {"first": state["node"].tag}


@pytest.mark.parametrize(
    "add_reader",
    [
        lambda flow: flow.then(read_tag),
        lambda flow: flow.parallel([read_tag]),
        lambda flow: flow.run_workflow("child", chain(read_tag)),
        lambda flow: flow.for_each("items", read_tag, "results"),
    ],
    ids=["then", "parallel", "child", "for_each"],
)
def test_a_filled_cache_is_kept_and_renews_no_key(tmp_path, add_reader):
    flow = add_reader(chain(writes(node=Node()))).wait_for_signal("go")
    flow.then(lambda state: {"second": state["node"].tag}).prune_state_after(3)
    flow.dispatch({"items": [1]}, record=tmp_path / "r.queuety")
    run = flow.reopen(tmp_path / "r.queuety").signal("go").resume()

    first = run.data["first"] if "first" in run.data else run.data["results"][0]["first"]
    assert run.data["second"] == first
    assert "node" not in run.frames[2].written + run.frames[2].changed
    assert run.frames[4].pruned == ["node"]
    assert run.frames[2].data["node"].tag == first
    assert "tag" not in vars(run.frames[1].data["node"])


@dataclasses.dataclass
class Row:
    number: int

    @functools.cached_property
    def label(self):
        return uuid.uuid4()


def test_a_mass_of_objects_is_read_cached_and_changed_as_a_few_are():
    def change(state):
        state["rows"][5].number = -1

    def label(state):
        return {"label": state["rows"][5].label}

    flow = chain(lambda state: {"count": len(state["rows"])}, label, change, label)
    run = flow.dispatch({"rows": [Row(number) for number in range(1500)]})

    assert [frame.written for frame in run.frames[1:]] == [["count"], ["label"], ["rows"], ["label"]]
    assert run.frames[4].changed == []
    assert (run.data["rows"][5].number, run.frames[2].data["rows"][5].number) == (-1, 5)


@pytest.mark.parametrize("kind", ["csr", "csc", "coo"])
def test_an_item_may_look_at_a_sparse_matrix_but_not_change_it(kind):
    unsorted = sparse.csr_matrix(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3]), shape=(1, 2)).asformat(kind)
    payload = {"matrix": unsorted, "items": [1]}

    flow = queuety.workflow("w").for_each("items", lambda state, item: float(state["matrix"].max()), "most")
    assert flow.dispatch(payload).data["most"] == [4.0]
    flow = queuety.workflow("w").for_each("items", lambda state, item: state["matrix"].data.fill(0), "most")
    assert "may not change the state" in str(failure(flow, payload))


class Lazy:
    def __init__(self):
        self._attrs = None

    @property
    def attrs(self):
        if self._attrs is None:
            self._attrs = {}
        return self._attrs


def test_making_an_empty_private_dict_is_no_write_but_filling_it_is():
    times = pandas.date_range("2026", periods=3)
    flow = chain(
        lambda state: {"seen": [len(state["lazy"].attrs), state["times"].get_loc("2026-01-02")]},
        lambda state: state["lazy"].attrs.update(unit="m"),
    )
    run = flow.dispatch({"lazy": Lazy(), "times": times})

    assert [frame.written for frame in run.frames[1:]] == [["seen"], ["lazy"]]
    assert [frame.data["lazy"]._attrs for frame in run.frames] == [None, {}, {"unit": "m"}]


def test_a_frequency_that_pandas_has_renamed_is_told_from_the_times():
    hourly = pandas.Series(1, pandas.date_range("2026", periods=5, freq="h"))
    encoded = values.encode(("hourly",), hourly)
    older = encoded.text.replace(b'"frequency":"h"', b'"frequency":"H"')
    assert older != encoded.text

    opened = values.decode(older, values.Purpose.LOAD, lambda digest: bytes(encoded.chunks[digest]))
    pandas.testing.assert_series_equal(opened, hourly)


def test_a_table_that_this_version_cannot_make_is_named_and_not_called_damaged(tmp_path, monkeypatch):
    chain(writes(orders=pandas.DataFrame({"n": [1]}))).dispatch(record=tmp_path / "r.queuety")
    monkeypatch.setattr(pandas, "RangeIndex", functools.partial(pandas.RangeIndex, dtype="no such type"))
    with pytest.raises(queuety.RuleError, match=r"'orders' cannot be restored: pandas \S+ cannot make this DataFrame"):
        queuety.load(tmp_path / "r.queuety").data  # noqa: B018


def test_a_wide_table_comes_back_in_one_block():
    table = chain(writes(table=pandas.DataFrame(numpy.zeros((5, 300))))).dispatch().data["table"]
    with warnings.catch_warnings(action="error"):
        table["new"] = 1
    table.iloc[0, 0] = 1
    assert table.shape == (5, 301)


@pytest.mark.parametrize("zone", ["dateutil/Europe/Oslo", "dateutil/UTC"])
def test_times_in_another_librarys_zone_open_as_a_table_and_reading_is_no_write(tmp_path, zone):
    times = pandas.Series(pandas.date_range("2026-03-29", periods=4, freq="h", tz=zone))
    flow = chain(lambda state: {"last": state["times"].max(), "hours": state["times"].dt.hour.tolist()})
    run = flow.dispatch({"times": times}, record=tmp_path / "r.queuety")

    assert run.frames[1].written == ["hours", "last"]
    data = queuety.load(tmp_path / "r.queuety").data
    pandas.testing.assert_series_equal(data["times"], times)
    assert (data["last"], data["last"].tzinfo) == (times.max(), times.max().tzinfo)


def shown(table):
    [column] = chain("a").start({"table": table}).frames[0].as_dict(state=True)["state"]["table"]["columns"]
    return column["items"]


def test_arrow_chunks_with_different_dictionaries_pass_and_are_shown():
    kind = pyarrow.dictionary(pyarrow.int8(), pyarrow.string())
    pieces = [[f"{letter}{number}" for number in range(100)] for letter in "ab"] + [["a1", None]]
    chunks = [pyarrow.array(piece).dictionary_encode(null_encoding="encode").cast(kind) for piece in pieces]
    table = pyarrow.table({"names": pyarrow.chunked_array(chunks)})

    cells = [cell for piece in pieces for cell in piece]
    assert chain(writes(table=table)).dispatch().data["table"]["names"].to_pylist() == cells
    assert shown(table) == cells


def test_polars_integers_of_128_bits_pass_and_are_shown():
    table = polars.DataFrame({"n": polars.Series([2**100, None], dtype=polars.Int128)})
    assert chain(writes(table=table)).dispatch().data["table"].equals(table)
    assert shown(table) == [str(2**100), None]
