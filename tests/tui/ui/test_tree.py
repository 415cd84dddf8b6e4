"""The tree's rows, which are computed one at a time, against a plain walk of the whole state."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queuety
from queuety import comparing, values
from queuety_tui.common.masking import Masking
from queuety_tui.common.members import Removed
from queuety_tui.session.decoded_values import DecodedValues
from queuety_tui.ui.state.listing import Group
from queuety_tui.ui.state.tree import Tree, TreeMemory
from queuety_tui.ui.state.view import TreeRows

NAMES = st.sampled_from("abcde")
VALUES = st.recursive(
    st.sampled_from([0, 1, True, None, "x" * 150]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)
GONE = object()


def members(value):
    return value if isinstance(value, dict) else dict(enumerate(value)) if isinstance(value, list) else {}


def pairs(shown, old):
    if type(old) is not type(shown):
        return [(name, member, GONE) for name, member in members(shown).items()]
    if isinstance(shown, dict):
        return [(name, shown.get(name, GONE), old.get(name, GONE)) for name in shown | old]
    alignment = comparing.row_changes(old, shown).alignment
    return [
        (Removed(source), GONE, old[source])
        if row is None
        else (row, shown[row], GONE if source is None else old[source])
        for source, row in map(alignment.rows_at, range(len(alignment)))
    ]


def walk(path, new, old, folds, forced=None):
    mark = "-" if new is GONE else "+" if old is GONE else " " if values.equal(new, old) else "~"
    yield path, forced or mark
    shown = old if new is GONE else new
    if members(shown) and folds.is_open(path):
        for name, member, before in pairs(shown, old):
            yield from walk((*path, name), member, before, folds, forced or (mark if mark in "+-" else None))


@pytest.mark.long
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=3), min_size=1, max_size=6), st.integers(1, 4), st.data())
def test_rows_match_a_walk_whatever_is_unfolded(outputs, depth, data):
    flow = queuety.workflow("w").prune_state_after(2)
    for output in outputs:
        flow.then(lambda state, output=output: output)
    run = flow.dispatch()
    memory = TreeMemory(Masking())
    memory.folds.to_depth(depth)
    memory.folds.set((Group.EARLIER,), unfolded=True)
    last = {}
    for frame in run.frames[1:]:
        new, old = frame.data, run.frames[frame.number - 1].data
        last |= new
        shown = [key for key in last if key in new or key in old]
        expected = [row for key in shown for row in walk((key,), new.get(key, GONE), old.get(key, GONE), memory.folds)]
        if earlier := [key for key in last if key not in shown]:
            expected.append(((Group.EARLIER,), " "))
            expected += [row for key in earlier for row in walk((key,), last[key], last[key], memory.folds)]
        tree = Tree(run.timeline.at(frame.number), memory)
        rows = [tree.row(index) for index in range(len(tree) - 1)]
        assert [(row.path, row.mark) for row in rows] == expected
        assert [tree.find(row.path) for row in rows] == list(range(len(rows)))
        assert all(TreeRows(tree).draw(index, 50).cell_len <= 50 for index in range(len(tree)))
        if foldable := [row.path for row in rows if row.foldable and row.path != (Group.EARLIER,)]:
            path = data.draw(st.sampled_from(foldable))
            memory.folds.set(path, unfolded=not memory.folds.is_open(path))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=3), min_size=2, max_size=4), st.integers(1, 14))
def test_auto_unfolded_values_keep_to_the_spare_room_and_every_row_can_be_found(outputs, height):
    flow = queuety.workflow("w")
    for output in outputs:
        flow.then(lambda state, output=output: output)
    snapshot = flow.dispatch().timeline.at(len(outputs))
    tree = Tree(snapshot, TreeMemory(Masking()), room=(10, height))
    assert len(tree) <= max(height, len(Tree(snapshot, TreeMemory(Masking()))))
    rows = [tree.row(index) for index in range(len(tree))]
    assert [tree.find(row.path) for row in rows] == list(range(len(rows)))
    assert all(tree.node_at(row.path).mark == row.mark for row in rows if not isinstance(row.path[-1], Group))
    assert all(TreeRows(tree).draw(index, 50).cell_len <= 50 for index in range(len(tree)))


def test_a_long_list_that_shares_items_with_the_last_one_is_decoded_rightly():
    rows = [{"id": n, "text": "],[" * 20} for n in range(2000)]
    lists = [rows, rows[1:], [*rows[:900], {"id": True}, *rows[901:]], rows + rows, rows[::-1], rows]
    lists += [rows, rows[:-1], [*rows, 1], [*rows, 12], [*rows, 2, 12], [*rows, [2, 12]], [[rows[0]], *rows[1:]]]
    lists += [rows[:900] + rows[901:], [rows[0], rows], [rows[0], *rows], [rows[0], rows[0], *rows], rows]
    flow = queuety.workflow("w")
    for each in lists:
        flow.then(lambda state, each=each: {"rows": each})
    run = flow.dispatch()
    decoded = DecodedValues(Masking())
    for frame, expected in zip(run.frames[1:], lists, strict=True):
        assert values.equal(decoded.view(run.recording, "rows", frame.record.written["rows"]), expected)
