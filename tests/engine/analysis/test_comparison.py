import pytest

import queuety
from queuety.analysis import Pair, compare
from queuety.recording import Blobs
from queuety.values import format_path
from tests.engine.analysis.flows import flow, loop, run_of, writes
from tests.engine.importers.php.support import path_of


def compared(left, right, ignore=()):
    return compare(run_of(left).timeline, run_of(right).timeline, ignore)


def paths(differences):
    return [(format_path(difference.path), difference.kind) for difference in differences]


def test_later_steps_line_up_after_an_extra_one():
    left = queuety.workflow("w").then(writes(a=1), "a").then(writes(z=1), "z")
    right = queuety.workflow("w").then(writes(a=1), "a").then(writes(x=1), "extra").then(writes(z=1), "z")
    comparison = compared(left, right)

    assert comparison.pairs == [Pair("payload", 0, 0), Pair("a", 1, 1), Pair("extra", None, 2), Pair("z", 2, 3)]
    assert list(comparison.differing()) == [comparison.first] == [Pair("extra", None, 2)]
    assert paths(comparison.differences(comparison.first)) == paths(comparison.final()) == [("x", "added")]
    mirrored = compared(right, left)
    assert paths(mirrored.differences(mirrored.first)) == [("x", "removed")]


def test_an_extra_pass_is_the_only_difference():
    comparison = compared(*(loop(lambda state, turn: {}, n).then(writes(z=1), "z") for n in (2, 3)))

    assert [pair[1:] for pair in comparison.differing()] == [(None, 5), (None, 6)]
    assert comparison.pairs[-1] == Pair("z", 5, 7)


def test_a_difference_is_given_where_it_arises_even_if_it_is_pruned_by_the_end():
    comparison = compared(*(flow(writes(rows=[{"ok": ok}]), writes(), writes(), window=2) for ok in (1, True)))

    assert list(comparison.differing()) == [Pair("s1", 1, 1)]
    assert paths(comparison.differences(comparison.first)) == [("rows[0].ok", "changed")]
    assert (list(comparison.final()), comparison.same) == ([], False)


def test_another_window_differs_where_it_prunes():
    comparison = compared(*(flow(writes(a=1), writes(), writes(), window=n) for n in (1, 2)))

    assert [(pair.name, paths(comparison.differences(pair))) for pair in comparison.differing()] == [
        ("s2", [("a", "added")])
    ]


def test_branches_differ_at_their_edit():
    run = run_of(flow(writes(a=1), lambda state: {"b": state["a"]}))
    comparison = compare(run.timeline, run.fork(1, set={"a": 2}).resume().timeline)

    assert [(pair, list(comparison.differences(pair))) for pair in comparison.differing()] == [
        (Pair("edit", None, 2), [(("a",), "changed", 1, 2)]),
        (Pair("s2", 2, 3), [(("b",), "changed", 1, 2)]),
    ]


def test_a_failure_or_another_status_is_a_difference():
    comparison = compared(flow(writes()), flow(lambda state: 1 / 0))

    assert comparison.errors(comparison.first) == (None, "ZeroDivisionError: division by zero")
    workflow = flow(writes())
    assert not compare(workflow.start().timeline, workflow.start().cancel().timeline).same


@pytest.mark.parametrize(
    ("ignore", "left"),
    [
        ([], ["at", "meta.at", "rows[0].at", "rows[1].at"]),
        (["at"], []),
        (["meta.at"], ["at", "rows[0].at", "rows[1].at"]),
        (["rows.at", "meta"], ["at"]),
        (["rows[1].at"], ["at", "meta.at", "rows[0].at"]),
    ],
)
def test_ignoring(ignore, left):
    comparison = compared(*(flow(writes(at=t, meta={"at": t}, rows=[{"at": t}] * 2)) for t in (1, 2)), ignore)

    assert [path for path, _ in paths(comparison.final())] == left
    assert comparison.same == (not left)


def test_large_values_with_the_same_size_preview_and_id_still_differ():
    comparison = compared(*(flow(writes(rows=[0] * 500 + [last])) for last in (1, 2)))

    assert paths(comparison.differences(comparison.first)) == [("rows[500]", "changed")]


def test_equal_values_are_not_decoded(monkeypatch):
    comparison = compared(*(flow(writes(rows=[0] * 500), writes(a=1)) for _ in range(2)))
    monkeypatch.delattr(Blobs, "load")

    assert (comparison.same, list(comparison.final())) == (True, [])


def test_a_key_that_only_one_side_deletes_is_a_difference():
    def deletes(state):
        del state["draft"]

    keeping = flow(writes(draft=1), writes())
    deleting = flow(writes(draft=1), deletes)
    for left, right, kind in ((keeping, deleting, "removed"), (deleting, keeping, "added")):
        comparison = compared(left, right)

        assert not comparison.same
        assert comparison.first == Pair("s2", 2, 2)
        assert paths(comparison.differences(comparison.first)) == [("draft", kind)]


def test_looking_at_a_step_of_one_side_hides_no_difference_between_the_sides():
    left = queuety.workflow("w").then(writes(rows=[1] * 200), "load")
    right = queuety.workflow("w").then(writes(rows=[2] * 200), "load").then(writes(rows=[2] * 200), "again")
    comparison = compared(left, right)

    assert list(comparison.differences(Pair("again", None, 2))) == []
    assert len(list(comparison.final())) == 200


def test_a_first_frame_that_only_one_side_has_is_compared_with_an_empty_state():
    ours = run_of(flow(writes(x=1)), {"given": 1}).timeline
    begun_mid_run = queuety.load(path_of("forked_copy")).timeline
    comparison = compare(ours, begun_mid_run)

    assert paths(comparison.differences(Pair("payload", 0, None))) == [("given", "removed")]
    assert paths(comparison.differences(Pair("earlier steps", None, 0))) == [
        ("b", "added"),
        ("c", "added"),
        ("input", "added"),
    ]
