import collections
import dataclasses
import datetime
import decimal
import enum
import pathlib
import uuid

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queuety
from tests.engine.support import chain, failure, writes

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)


class Colour(enum.Enum):
    RED = "red"


class StackLevel(enum.IntEnum):
    HIGH = 3


class Text(str):
    def __str__(self):
        return "something else"


@dataclasses.dataclass
class Row:
    price: int


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


def seen_by_the_next_step(value):
    run = chain(writes(value=value), lambda state: {"seen": repr(state["value"])}).dispatch()
    assert run.data["seen"] == repr(run.data["value"]) == repr(run.frames[1].state["value"])
    return run.data["seen"]


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(JSON)
def test_json_is_kept_exactly(value):
    assert seen_by_the_next_step(value) == repr(value)


def reordered():
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    return ordered


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ((1, (2, 3)), [1, [2, 3]]),
        (collections.namedtuple("Point", "x y")(1, 2), [1, 2]),
        (collections.Counter("aab"), {"a": 2, "b": 1}),
        (reordered(), {"b": 2, "a": 1}),
        ({Text("key"): Text("text")}, {"key": "text"}),
        (StackLevel.HIGH, 3),
        (
            [numpy.int64(1), numpy.float64(1), numpy.float32(0.5), numpy.bool_(True), numpy.str_("s")],
            [1, 1.0, 0.5, True, "s"],
        ),
        ([-0.0, 1e300, 2**64 - 1, -(2**63)], [-0.0, 1e300, 2**64 - 1, -(2**63)]),
    ],
)
def test_near_json_takes_its_plain_form_at_once(value, plain):
    assert seen_by_the_next_step(value) == repr(plain)
    assert seen_by_the_next_step([value] * 100) == repr([plain] * 100)


def cycle():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("value", "what", "fix"),
    [
        (float("nan"), "NaN", "math.isfinite"),
        (float("-inf"), "infinity", "math.isfinite"),
        (numpy.float32("nan"), "NaN", "math.isfinite"),
        (2**64, "beyond 64 bits", "str(value)"),
        (-(2**63) - 1, "beyond 64 bits", "str(value)"),
        ({2024: 3}, "key 2024", "str(key)"),
        ({None: 3}, "NoneType", "str(key)"),
        ("\ud800", "lone surrogate", "encode("),
        ({"\ud800": 1}, "lone surrogate", "encode("),
        (cycle(), "a cycle", "plain data"),
        (datetime.date(2026, 3, 1), "date", "value.isoformat()"),
        (datetime.datetime(2026, 3, 1), "datetime", "value.isoformat()"),
        (decimal.Decimal(1), "Decimal", "str(value)"),
        (uuid.UUID(int=1), "UUID", "str(value)"),
        (pathlib.Path("x"), "Path", "str(value)"),
        ({1}, "set", "sorted(value)"),
        (b"x", "bytes", "value.decode()"),
        (Row(1), "Row", "dataclasses.asdict(value)"),
        (Colour.RED, "Colour", "value.value"),
        (numpy.zeros(2), "ndarray", "value.tolist()"),
        (range(3), "range", "list(value)"),
        (object(), "object", "closure"),
    ],
)
def test_anything_else_is_refused_with_its_path_type_and_conversion(value, what, fix):
    rows = [{}, {}, {}, {"price": value}]
    failed = failure(chain(writes(good=1, rows=rows)).max_attempts(3))
    with pytest.raises(queuety.BadValue) as in_payload:
        chain("a").dispatch({"rows": rows})
    for message in (str(failed), str(in_payload.value)):
        assert "rows[3].price" in message
        assert what in message
        assert fix in message
    assert failed.run.data == {}
    assert len(failed.run.frames[1].attempts) == 1


def test_a_bad_value_put_in_place_is_refused_too():
    failed = failure(chain(lambda state: state["rows"].append({1})), {"rows": []})
    assert "rows[0] is of type set" in str(failed)
    assert failed.run.data == {"rows": []}


@pytest.mark.parametrize(
    "key", ["_steps", "_queue", "_priority", "_max_attempts", "_on_cancel", "_prune_state_after", "_step_outputs"]
)
def test_the_engines_keys_are_refused(key):
    assert "engine's own keys" in str(failure(chain(writes(**{key: 1}))))
    with pytest.raises(ValueError, match="engine's own keys"):
        chain("a").dispatch({key: 1})


@pytest.mark.parametrize(
    ("payload", "message"), [([1], "must be a mapping"), ({1: 2}, "keys are strings"), ({"_next_step": "a"}, "jump")]
)
def test_a_bad_payload_leaves_no_file(payload, message, tmp_path):
    with pytest.raises(queuety.BadValue, match=message):
        chain("a").dispatch(payload, record=tmp_path / "run.queuety")
    assert list(tmp_path.iterdir()) == []


def test_200_levels_are_the_limit():
    assert chain(writes(deep=nested(200)), lambda state: {"copy": state["deep"]}).dispatch().data["copy"] == nested(200)
    for levels in (201, 100_000):
        assert "more than 200 levels" in str(failure(chain(writes(deep=nested(levels)))))


def doubled(times):
    value = ["x"]
    for _ in range(times):
        value = [value, value]
    return value


@pytest.mark.parametrize(
    "make",
    [
        lambda: ["x" * 10**6] * 10**5,
        lambda: {"count": 1, "rows": [{"id": 1, "text": "x" * 10**6}] * 10**5},
        lambda: [(0,) * 10**5] * 10**5,
        lambda: doubled(100),
    ],
)
def test_a_value_that_shares_its_way_to_a_huge_size_is_refused_without_being_written_out(make):
    assert "over the limit of 256 MB" in str(failure(chain(writes(huge=make()))))


def test_a_value_that_only_looks_too_large_is_accepted():
    value = [0] * 5000 + ["x" * 10**5] + [0] * 5000
    assert chain(writes(value=value)).dispatch().data == {"value": value}
