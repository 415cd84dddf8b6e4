import pytest

from queuety.values import differences


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"a": [1, {"b": None}]}, {"a": [1, {"b": None}]}, []),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        ({"flag": 1}, {"flag": True}, [(("flag",), "changed", 1, True)]),
        ([[1]], [[1.0]], [((0, 0), "changed", 1, 1.0)]),
        ({}, {"flag": None}, [(("flag",), "added", None, None)]),
        ([1, None], [1], [((1,), "removed", None, None)]),
        ({"a": []}, {"a": {}}, [(("a",), "changed", [], {})]),
        ("1", 1, [((), "changed", "1", 1)]),
    ],
)
def test_differences(old, new, expected):
    assert repr([tuple(difference) for difference in differences(old, new)]) == repr(expected)


def test_the_deepest_value_allowed():
    old, new = 1, True
    for _ in range(199):
        old, new = [old], [new]

    assert [difference.path for difference in differences(old, new)] == [(0,) * 199]
