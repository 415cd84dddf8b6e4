import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from queuety.analysis.alignment import align, matches


def line_up(left, right, checks):
    return align(left, right, matches(left, right, checks))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("ab-cd", "abXcd"),
        ("aX-b", "a-Yb"),
        ("sabab--e", "sabababe"),
        ("X-abab--e", "-Yabababe"),  # The first pass goes with the first.
        ("ik--OikikOikO", "ikikOik--OikO"),  # An inner loop's extra pass stays in its own outer pass.
        ("aRbababa-b", "a-bababaRb"),  # So does a step that only some passes take.
        ("ab----Xcdcdcd", "abababXcd----"),
        ("Mabc-", "-abcM"),
        ("--", "ab"),
    ],
)
def test_steps_line_up(left, right):
    ours, theirs = left.replace("-", ""), right.replace("-", "")
    pairs = list(line_up(ours, theirs, checks="kO"))

    assert "".join("-" if i is None else ours[i] for i, _ in pairs) == left
    assert "".join("-" if j is None else theirs[j] for _, j in pairs) == right


@settings(derandomize=True, database=None)
@given(st.text("abcd", max_size=30), st.text("abce", max_size=30))
def test_every_place_comes_once_in_order_and_pairs_share_a_name(left, right):
    pairs = list(line_up(left, right, checks="c"))

    assert [i for i, _ in pairs if i is not None] == list(range(len(left)))
    assert [j for _, j in pairs if j is not None] == list(range(len(right)))
    assert all(left[i] == right[j] for i, j in pairs if None not in (i, j))
