import threading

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


def test_a_bad_value_put_in_place_is_refused_too():
    failed = failure(chain(lambda state: state["rows"].append(threading.Lock())), {"rows": []})
    assert "rows[0] is a lock" in str(failed)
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


def test_a_string_that_is_held_often_enough_to_be_huge_is_refused_without_being_written_out():
    assert "over the limit of 256 MB" in str(failure(chain(writes(huge=["x" * 10**6] * 10**5))))


@pytest.mark.parametrize(
    "make", [lambda: [{"id": 1, "text": "x" * 10**6}] * 10**4, lambda: [(0,) * 10**5] * 10**4, lambda: doubled(100)]
)
def test_a_container_that_is_held_many_times_is_stored_once(make):
    run = chain(writes(huge=make())).dispatch()
    assert run.frames[1].bytes < 2_000_000
    assert len(run.data["huge"]) == len(make())


def test_a_value_that_only_looks_too_large_is_accepted():
    value = [0] * 5000 + ["x" * 10**5] + [0] * 5000
    assert chain(writes(value=value)).dispatch().data == {"value": value}
