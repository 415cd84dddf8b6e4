"""The next step gets an equal value of the same type, and only a real change in place is a write."""

import array
import asyncio
import collections
import datetime
import decimal
import functools
import ipaddress
import json
import pathlib
import re
import sqlite3
import threading
import types
import uuid

import numpy
import pytest
from hypothesis import HealthCheck, given, settings

import queuety
from queuety import values
from tests.engine.support import chain, failure, python, writes
from tests.engine.values.kinds import VALUES, Colour, Message, Order, Plain, Point, Rank, Text, portrait


def passed_on(value):
    seen = []
    run = chain(writes(value=value), lambda state: seen.append(state["value"])).dispatch()
    assert run.frames[2].written == [], "A read is not a write."
    return seen[0]


@pytest.mark.long
@settings(derandomize=True, deadline=None, database=None, max_examples=120, suppress_health_check=list(HealthCheck))
@given(VALUES)
def test_nested_mixes_are_the_same_live_forked_and_reopened(tmp_path_factory, value):
    path = tmp_path_factory.mktemp("run") / "run.queuety"
    seen = []
    flow = chain(writes(value=value), lambda state: seen.append(state["value"])).wait_for_signal("go")
    flow.then(lambda state: seen.append(state["value"]))
    run = flow.dispatch(record=path)
    run.fork(1).resume()
    reopened = flow.reopen(path).signal("go").resume()
    seen.append(queuety.load(path, trust=True).data["value"])

    assert [portrait(each) for each in seen] == [portrait(value)] * 4
    assert [frame.written for frame in reopened.frames] == [[], ["value"], [], [], []]
    # Its view can be shown, printed as JSON, and stored again as the same value.
    stored, blobs = run.frames[1].record.written["value"], run.recording.values
    view = blobs.view(stored)
    assert values.equal(view, blobs.view(stored))
    assert values.preview(view, 80)
    json.dumps(queuety.load(path).frames[1].as_dict(state=True), allow_nan=False)
    again = reopened.fork(1, set={"value": blobs.edited(stored, ("value",), view)})
    assert portrait(again.data["value"]) == portrait(value)


def reordered():
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    return ordered


STANDARD = [
    *(float("nan"), float("-inf"), -0.0, 2**64, -(2**63) - 1, "\ud800", {"\ud800": 1}, {2024: 3, None: (1, (2,))}),
    *({"$type": "tuple", "items": [1]}, [{"$type": "object"}, ()], reordered(), collections.deque([1], maxlen=2)),
    *(collections.Counter("aab"), collections.defaultdict(int, a=1), collections.ChainMap({"a": 1}, {"b": 2})),
    *(uuid.UUID(int=1), pathlib.Path("a/é\udce9"), pathlib.PureWindowsPath("C:/x"), decimal.Decimal("3.10")),
    *(types.SimpleNamespace(a=(1,)), array.array("d", [1.5]), ipaddress.ip_network("10.0.0.0/8"), b"\0" * 1000),
    datetime.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=datetime.timezone(datetime.timedelta(hours=1), "CET")),
    *(numpy.asfortranarray(numpy.eye(2, 3)), numpy.arange(9)[::2], numpy.array(["é"]), numpy.array(3), numpy.zeros(0)),
    *(numpy.array(["2026-01-01", "NaT"], "M8[D]"), numpy.zeros(2, [("a", "i1"), ("b", "f8")]), numpy.float32("nan")),
    *(numpy.array([[1], "a", None], object), numpy.str_("s"), numpy.datetime64("2026"), numpy.arange(2, dtype=">i4")),
]
OBJECTS = [
    *(Colour.RED, [Rank.HIGH], {Text("key"): Text("text")}, Point(1, 2), re.compile("a+", re.I), ValueError("no", 2)),
    *(
        len,
        Order,
        ...,
        slice(1, 2),
        collections.UserDict(a=1),
        numpy.ma.masked_array([1, 2], [0, 1]),
        numpy.dtype("f4"),
    ),
]


@pytest.mark.parametrize("value", [*STANDARD, *OBJECTS], ids=lambda value: type(value).__name__)
def test_a_value_keeps_its_type_alone_and_among_plain_ones(value):
    assert portrait(passed_on(value)) == portrait(value)
    rows = [{"id": number, "cell": value if number == 70 else 1} for number in range(100)]
    assert portrait(passed_on(rows)) == portrait(rows)


def test_load_gives_data_types_as_themselves_and_other_objects_inert(tmp_path):
    order = Order(Point(Colour.RED, Message(item=(1,))), decimal.Decimal("1.10"))
    chain(writes(standard=STANDARD, order=order)).dispatch(record=tmp_path / "r.queuety")
    data = queuety.load(tmp_path / "r.queuety").data

    assert portrait(data["standard"]) == portrait(STANDARD)
    inert = data["order"]
    assert isinstance(inert, queuety.Opaque)
    assert (inert.type, list(inert.fields)) == ("tests.engine.values.kinds.Order", ["item", "price"])
    assert inert.price == decimal.Decimal("1.10")
    assert inert.item.x.fields == {"value": "red"}
    assert inert.item.y.fields == {"role": "user", "item": (1,)}
    with pytest.raises(queuety.BadValue, match=r"order is the inert view.*trust=True"):
        chain("a").dispatch(data)


def test_an_int_too_long_to_print_passes():
    assert passed_on(10**5000) == 10**5000


class Refused(Exception):
    def __init__(self, status, *, url):
        super().__init__(f"{url} answered {status}")
        self.status = status


def test_an_error_with_arguments_of_its_own_passes():
    seen = passed_on(Refused(503, url="/rates"))
    assert (type(seen), str(seen), seen.status) == (Refused, "/rates answered 503", 503)


def test_cycles_and_shared_objects_keep_their_shape():
    parent, loop = Plain([]), []
    parent.item += [Plain(parent), Plain(parent)]
    loop.append(loop)
    seen, shared, same, looped = passed_on([parent, parent.item[0], parent.item[0], loop])

    assert [child.item for child in seen.item] == [seen, seen]
    assert shared is same is seen.item[0]
    assert looped[0] is looped


def test_a_long_chain_of_objects_passes():
    chained = functools.reduce(lambda inner, _: Plain(inner), range(120), "end")
    assert functools.reduce(lambda outer, _: outer.item, range(120), passed_on(chained)) == "end"


def test_a_lambda_and_a_local_class_pass_by_value():
    class Local:
        def twice(self):
            return 2 * self.amount

    local, rate = Local(), 3
    local.amount = 4
    seen, function, counts = passed_on([local, lambda amount: amount * rate, collections.defaultdict(lambda: 7)])
    assert (type(seen), seen.twice(), function(2), counts["new"]) == (Local, 8, 6, 7)


def closed_coroutine():
    coroutine = asyncio.sleep(0)
    coroutine.close()  # Otherwise Python warns that it was never awaited.
    return coroutine


async def tokens():
    yield "Hello"


@pytest.mark.parametrize(
    ("make", "path", "advice"),
    [
        (lambda: sqlite3.connect(":memory:"), "rows[1].cell is a Connection", "outside the state"),
        (lambda: Order(Plain(threading.Lock())), "rows[1].cell.item.item is a lock", "functools.partial"),
        (lambda: {(1, 2): (each for each in "a")}, "rows[1].cell[(1, 2)] is a generator", "list(value)"),
        (closed_coroutine, "rows[1].cell is a coroutine", "Await it"),
        (tokens, "rows[1].cell is an async_generator", "async for"),
    ],
)
def test_what_cannot_be_stored_is_refused_by_its_path(make, path, advice):
    rows = [{}, {"cell": make()}]
    failed = failure(chain(writes(good=1, rows=rows)).max_attempts(3))
    with pytest.raises(queuety.BadValue) as in_payload:
        chain("a").dispatch({"rows": rows})
    for message in (str(failed), str(in_payload.value)):
        assert path in message
        assert advice in message
    assert failed.run.data == {}
    assert len(failed.run.frames[1].attempts) == 1


def set_item(holder, index, item):
    holder[index] = item


@pytest.mark.parametrize(
    ("value", "change"),
    [
        (Order([1]), lambda order: order.item.append(2)),
        (Message(), lambda message: setattr(message, "role", "tool")),
        ({"a", "b"}, lambda members: members.add("c")),
        (numpy.zeros(3), lambda cells: set_item(cells, 1, 5)),
        (([1],), lambda pair: pair[0].clear()),
        (reordered(), lambda ordered: ordered.move_to_end("b")),
        ([[1], "red"], lambda items: set_item(items, 0, (1,))),
        ([[1], "red"], lambda items: set_item(items, 1, Colour.RED)),
        ([None], lambda items: set_item(items, 0, float("nan"))),
    ],
)
def test_a_change_in_place_is_a_write_and_leaves_the_earlier_frame_alone(value, change):
    run = chain(lambda state: change(state["value"])).dispatch({"value": value})
    assert (run.frames[1].written, run.frames[1].changed) == (["value"], ["value"])
    assert portrait(run.frames[0].data["value"]) == portrait(value)


def test_a_cached_property_is_no_change_but_is_kept_beside_one():
    def change(state):
        state["order"].doubled.append("kept")
        state["order"].price = 9

    run = chain(lambda state: {"seen": state["order"].doubled}, change).dispatch({"order": Order(1, 2)})
    assert [frame.written for frame in run.frames[1:]] == [["seen"], ["order"]]
    assert run.data["order"].doubled == [2, 2, "kept"]


def test_a_generator_of_random_numbers_goes_on_where_it_stood_on_every_branch():
    def draw(state):
        return {"drawn": state["chance"].random()}

    run = chain(draw, draw).dispatch({"chance": numpy.random.default_rng(1)})
    expected = numpy.random.default_rng(1).random(2).tolist()
    assert [frame.data["drawn"] for frame in run.frames[1:]] == expected
    assert run.fork(1).resume().data["drawn"] == expected[1]


def test_an_equal_value_is_renewed_but_not_changed():
    first, second = ({"a": 1, "b": {2, 3}}, Order(1)), ({"b": {3, 2}, "a": 1}, Order(1))
    run = chain(writes(value=first), writes(value=second), writes(value=(first[0], Order(1.0)))).dispatch()
    assert [frame.changed for frame in run.frames[2:]] == [[], ["value"]]


def test_step_kinds_take_values_that_are_not_plain():
    flow = (
        queuety.workflow("w")
        .then(lambda state: {"colour": Colour.RED, "_next_step": Text("each")}, name="pick")
        .then(lambda state: 1 / 0)
        .for_each("pairs", lambda state, pair: Point(*pair), "points", name="each")
        .repeat_until("each", "colour", "red", max_iterations=1)
        .wait_for_signal("go", "when")
    )
    run = flow.dispatch({"pairs": ((1, 2), (3, 4))}).signal("go", datetime.date(2026, 1, 1)).resume()
    assert portrait(run.data["points"]) == portrait([Point(1, 2), Point(3, 4)])
    assert run.data["when"] == datetime.date(2026, 1, 1)


def test_json_marks_every_other_value_and_a_dict_that_looks_marked():
    payload = {"plain": [1, None], "order": Order((1,), b"a"), "mine": {"$type": "tuple"}, "cells": numpy.eye(1)}
    state = chain("a").start(payload).frames[0].as_dict(state=True)["state"]
    assert {key: state[key] for key in payload} == {
        "plain": [1, None],
        "order": {
            "$type": "tests.engine.values.kinds.Order",
            "fields": {"item": {"$type": "tuple", "items": [1]}, "price": {"$type": "bytes", "base64": "YQ=="}},
        },
        "mine": {"$type": "dict", "entries": [["$type", "tuple"]]},
        "cells": {"$type": "numpy.ndarray", "dtype": "float64", "shape": [1, 1], "items": [1.0]},
    }


def test_importing_and_running_loads_no_large_library():
    code = """
    import sys, queuety
    queuety.workflow("w").then(lambda state: {"pair": (1, {2})}).dispatch().data
    print(sorted({"numpy", "pandas", "polars", "pyarrow", "pydantic", "cloudpickle"} & set(sys.modules)))
    """
    assert python(code).stdout == "[]\n"


@pytest.mark.long
def test_a_run_with_no_file_takes_the_memory_of_its_state_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("SQLITE_TMPDIR", str(tmp_path))
    code = """
    import os, resource, queuety
    def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    def step(state):
        i = state["i"]
        return {"i": i + 1, f"out{i}": os.urandom(10**6), "_next_step": "step" if i < 200 else None}
    before = peak()
    run = queuety.workflow("w").then(step).prune_state_after(2).dispatch({"i": 0})
    print(peak() - before < 40, len(run.frames[1].data["out0"]), os.listdir(os.environ["SQLITE_TMPDIR"]))
    """
    assert python(code).stdout == "True 1000000 []\n"
