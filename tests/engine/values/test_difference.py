import copy
import dataclasses
import random
from datetime import date

import numpy
import pandas
import polars
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queuety
from queuety import comparing, values
from queuety.comparing import Rules, differences, text_changes
from queuety.comparing.matching import UNMATCHED, in_order, match
from queuety.values import Label, format_path
from queuety_tui.common.changes import counts_text
from queuety_tui.session.comparing import describe


@dataclasses.dataclass
class Order:
    id: int
    total: float


def views(old, new):
    run = queuety.workflow("w").then(lambda state: {"old": old, "new": new}).dispatch()
    return [run.recording.values.view(run.frames[1].record.written[key]) for key in ("old", "new")]


def counted(old, new, **rules):
    return counts_text(comparing.count_changes(*views(old, new), Rules(**rules)))


def listed(old, new, **rules):
    found = differences(*views(old, new), ("v",), Rules(**rules))
    return [f"{each.kind} {format_path(each.path)}" for each in found]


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
        ([*"abcd"], [*"bcd"], [((0,), "removed", "a", None)]),
        ([*"abcd"], [*"abxcd"], [((2,), "added", None, "x")]),
        ([*"abc"], [*"cab"], [((), "reordered", [0, 1, 2], [2, 0, 1])]),
        ([*"xabay"], [*"zxbay"], [((1,), "removed", "a", None), ((0,), "added", None, "z")]),
        ([1, 2], [2, 4], [((0,), "changed", 1, 2), ((1,), "changed", 2, 4)]),
    ],
)
def test_differences(old, new, expected):
    assert repr([tuple(difference) for difference in differences(old, new)]) == repr(expected)


def test_the_deepest_value_allowed():
    old, new = 1, True
    for _ in range(199):
        old, new = [old], [new]

    assert [difference.path for difference in differences(old, new)] == [(0,) * 199]


def applied(old, found):
    """The old value with the differences applied. Their paths are relative to it."""
    if not found:
        return old
    if found[0].path == () and found[0].kind == "changed":
        return found[0].new
    inner = {}
    for each in found:
        if each.path and (len(each.path) > 1 or each.kind == "changed"):
            inner.setdefault(each.path[0], []).append(each._replace(path=each.path[1:]))
    removed = {each.path[0] for each in found if len(each.path) == 1 and each.kind == "removed"}
    added = {each.path[0]: each.new for each in found if len(each.path) == 1 and each.kind == "added"}
    if isinstance(old, dict):
        return {name: applied(old[name], inner.get(name)) for name in old if name not in removed} | added
    kept = [index for index in range(len(old)) if index not in removed]
    order = next((each.new for each in found if each.kind == "reordered" and not each.path), kept)
    assert sorted(order) == kept
    items = [copy.deepcopy(old[index]) for index in order]
    for column in inner.pop(Label("*"), ()):
        if column.kind == "renamed":
            for item in items:
                item[column.new] = item.pop(column.old)
            continue
        for item, cell in zip(items, column.old or column.new, strict=True):
            if column.kind == "added":
                item[column.path[0]] = cell
            else:
                del item[column.path[0]]
    for index in sorted(added):
        items.insert(index, added[index])
    return type(old)(applied(item, inner.get(index)) for index, item in enumerate(items))


LEAVES = st.sampled_from([0, 1, 2, 3, True, 1.0, float("nan"), None, "a", "a b c", "a b d", date(2026, 1, 1)])
NAMES = st.sampled_from(["id", "a", "b"])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=5) | st.dictionaries(NAMES, inner) | st.tuples(inner), max_leaves=10
)
RECORDS = st.lists(NAMES, unique=True).flatmap(
    lambda names: st.lists(st.fixed_dictionaries(dict.fromkeys(names, LEAVES), optional={"c": LEAVES}), max_size=7)
)
LISTS = st.lists(LEAVES, max_size=12)


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.tuples(VALUES, VALUES) | st.tuples(RECORDS, RECORDS) | st.tuples(LISTS, LISTS), st.none() | NAMES)
def test_applying_the_differences_to_the_old_value_gives_the_new(pair, key):
    old, new = pair
    found = list(differences(old, new, (), Rules(key=key)))
    assert values.equal(applied(old, found), new)
    assert bool(found) != values.equal(old, new)


def edited(records, chance):
    records = [dict(record) for record in records if chance.random() > 0.15]
    for record in records:
        if chance.random() < 0.15:
            record[chance.choice(list(record))] = chance.randrange(100)
    for _ in range(chance.randrange(3)):
        records.insert(chance.randint(0, len(records)), dict.fromkeys(records[0] if records else "a", 7))
    if chance.random() < 0.3:
        chance.shuffle(records)
    if chance.random() < 0.3:
        records = [record | {"extra": chance.randrange(9)} for record in records]
    return records


@pytest.mark.parametrize("first", ["id", "n"])
def test_that_holds_for_records_that_were_edited_and_a_table_counts_the_same(first):
    chance = random.Random(0)
    for _ in range(40):
        old = [{first: n * 3, "a": chance.randrange(3), "b": chance.randrange(50)} for n in range(20)]
        new = edited(old, chance)
        assert values.equal(applied(old, list(differences(old, new))), new)
        assert counted(polars.DataFrame(old), polars.DataFrame(new)) == counted(old, new)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("abc", max_size=20), st.text("abcd", max_size=20))
def test_matching_pairs_each_key_as_often_as_both_have_it(old, new):
    sources = match(old, new)
    matched = [(source, position) for position, source in enumerate(sources) if source != UNMATCHED]
    assert all(old[source] == new[position] for source, position in matched)
    assert len(dict(matched)) == len(matched) == sum(min(old.count(key), new.count(key)) for key in "abc")


@pytest.mark.parametrize("kinds", [1, 2, 100])
def test_the_work_of_matching_is_near_linear_on_hostile_input(kinds):
    class Key(int):
        compared = 0
        __hash__ = int.__hash__

        def __eq__(self, other):
            Key.compared += 1
            return int(self) == int(other)

    chance = random.Random(0)
    old, new = ([Key(chance.randrange(kinds)) for _ in range(length)] for length in (10_000, 9_000))
    assert len(in_order(match(old, new))) > 0
    assert Key.compared < 30 * len(old)


def test_a_few_edits_among_repeated_items_are_no_reordering():
    chance = random.Random(0)
    old = [chance.randrange(3) for _ in range(2000)]
    assert counted(old, [7, *old[:500], *old[501:1500], 8, *old[1500:]]) == "-1 item  +2 items"


def test_a_trim_removes_the_first_message():
    messages = [{"role": ["user", "assistant"][n % 2], "content": f"Message {n} of this chat"} for n in range(30)]
    assert listed(messages, messages[1:]) == ["removed v[0]"]
    assert listed(messages[:2], messages[1:3]) == ["removed v[0]", "added v[1]"]
    assert counted(messages[:20], messages[4:24]) == "-4 rows  +4 rows"


def test_an_edited_item_beside_a_removed_one_is_changed():
    old = ["keep this", "drop that one", "the quick brown fox", "end"]
    assert listed(old, ["keep this", "the quick red fox", "end"]) == ["removed v[1]", "changed v[1]"]


@pytest.mark.parametrize("make", [list, pandas.DataFrame, polars.DataFrame])
@pytest.mark.parametrize("first", ["id", "serial", None])
@pytest.mark.parametrize("rows", [2000, pytest.param(50_000, marks=pytest.mark.long)])
def test_a_join_that_drops_rows(make, first, rows):
    chance = random.Random(0)
    lost = 4517 * rows // 50_000
    old = [{"shop": f"s{n % 97}", "day": n // 97, "price": chance.randrange(900) / 4} for n in range(rows)]
    old = [{first: n * 7} | record for n, record in enumerate(old)] if first else old
    dropped = set(chance.sample(range(rows), lost))
    new = [record | {"city": "Oslo", "tax": 25} for n, record in enumerate(old) if n not in dropped]
    assert counted(make(old), make(new)) == f"-{lost:,} rows  +2 columns"
    for record in new[100:1340:40]:
        record["price"] += 1000
    assert counted(make(old), make(new)) == f"-{lost:,} rows  +2 columns  31 cells changed"
    in_cents = [record | {"price": record["price"] * 100 + 0.5} for record in new]
    assert counted(make(old), make(in_cents)) == f"-{lost:,} rows  +2 columns  {rows - lost:,} cells changed"


def test_what_pandas_does_to_a_table():
    table = pandas.DataFrame({"a": [3, 1, 2, 5, 4], "b": [1.5, None, 2.5, None, 0.5], "c": [*"vwxyz"]})
    assert counted(table, table.dropna()) == "-2 rows"
    assert counted(table, table.fillna(0)) == "2 cells changed"
    assert counted(table, table.sort_values("a")) == "reordered"
    assert counted(table, table.sort_values("a", ignore_index=True)) == "reordered"
    assert counted(table.dropna(), table.dropna().reset_index(drop=True)) == "new index"
    assert counted(table, table.astype({"a": float})) == "1 type changed"
    assert counted(table, table.drop(columns="b").assign(d=1)) == "-1 column  +1 column"
    assert counted(table, table[:0]) == "-5 rows"
    assert listed(table, table[["c", "b", "a"]]) == ["changed v[columns]"]
    assert listed(table, table.fillna(0)[1:3]) == [*(f"removed v[row {n}]" for n in (0, 3, 4)), "changed v.b[0]"]


def test_arrays_and_objects_have_rows_too():
    grid = numpy.arange(12).reshape(4, 3)
    assert listed(grid, numpy.delete(grid, 1, axis=0)) == ["removed v[1]"]
    assert listed(grid, numpy.where(grid == 4, 0, grid)) == ["changed v[1][1]"]
    assert counted(grid[0], grid[0].astype(float)) == "1 type changed"
    orders = [Order(n, n * 1.5) for n in range(5)]
    assert listed(orders, [Order(4, 0.0), *orders[1:4]]) == ["removed v[0]", "reordered v", "changed v[0].total"]


def test_the_user_chooses_the_key():
    old = [{"id": n, "name": name} for n, name in enumerate("abcde")]
    new = [{"id": n, "name": name} for n, name in enumerate("bcde")]
    assert listed(old, new, key="id")[0] == "removed v[4]"
    assert listed(old, new, key="name")[0] == listed(old, new, key=comparing.CONTENT)[0] == "removed v[0]"


@pytest.mark.parametrize("make", [list, polars.DataFrame])
def test_an_ignored_field_plays_no_part_in_lining_up(make):
    old, new = ([{"at": start + n, "what": "tick"} for n in range(5)] for start in (0, 1))
    assert listed(make(old), make(new), skip=lambda path: path[-1] == "at") == []


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("ab \n.", max_size=30), st.text("ab \n.", max_size=30))
def test_the_pieces_of_a_changed_text_spell_both_texts(old, new):
    pieces = text_changes(old, new)
    assert "".join(text for mark, text in pieces if mark != "+") == old
    assert "".join(text for mark, text in pieces if mark != "-") == new


def test_words_change_whole_and_neighbours_together():
    assert text_changes("It is 27.56.", "It is 41.83.") == [(" ", "It is "), ("-", "27.56"), ("+", "41.83"), (" ", ".")]
    assert text_changes("Be very brief.\nThanks", "Be quite broad.\nThanks") == [
        (" ", "Be "),
        ("-", "very brief"),
        ("+", "quite broad"),
        (" ", ".\nThanks"),
    ]


def test_tables_with_no_column_in_common_are_not_matched_by_position():
    long = pandas.DataFrame({"shop": [*"aabbcc"], "month": ["jan", "feb"] * 3, "sold": range(6)})
    wide = long.pivot(index="shop", columns="month", values="sold")

    assert counted(long, wide) == "-3 columns  +2 columns  6 → 3 rows"
    assert listed(long, wide) == ["removed v.shop", "removed v.month", "removed v.sold", "added v.feb", "added v.jan"]
    assert counted(long.to_dict("records"), wide.to_dict("records")) == "-3 columns  +2 columns  6 → 3 rows"
    assert counted(wide, wide.rename(columns=str.upper)) == "2 renamed columns"


REWRITES = [
    lambda cell: cell * 1.609 + 0.25,
    lambda cell: cell + 1000,
    lambda cell: cell * 3,
    lambda cell: 0,
    lambda cell: max(cell, 30),
]


def planted(chance, rows):
    """A narrow table with repeated rows, the same after a step, and how many rows that step dropped and inserted."""
    rewrites = {name: chance.choice(REWRITES) for name in ["x", "y"][: chance.randint(1, 2)]}
    kinds = {name: chance.choice([4, 10, 30]) for name in ["a", "b", "c"][: chance.randint(1, 3)]}
    kinds |= dict.fromkeys(rewrites, 40)
    pool = [{name: chance.randrange(kinds[name]) for name in kinds} for _ in range(rows // 2)]
    old = chance.choices(pool, k=rows)
    dropped = set(chance.sample(range(rows), chance.randint(1, rows // 5)))
    new = [record for row, record in enumerate(old) if row not in dropped]
    inserted = chance.choice([0, 1, rows // 20])
    for _ in range(inserted):
        new.insert(chance.randint(0, len(new)), {name: chance.randrange(kinds[name]) for name in kinds})
    new = [record | {name: rewrite(record[name]) for name, rewrite in rewrites.items()} for record in new]
    return old, new, len(dropped), inserted


@pytest.mark.parametrize("make", [list, pandas.DataFrame, polars.DataFrame])
def test_no_more_rows_come_and_go_than_were_planted_when_columns_are_rewritten_too(make):
    chance = random.Random(0)
    for _ in range(25):
        old, new, dropped, inserted = planted(chance, chance.choice([30, 60, 300]))
        counts = comparing.count_changes(*views(make(old), make(new)))
        rows = {count.mark: count.number for count in counts if count.noun == "row"}
        assert rows.get("-", 0) <= dropped
        assert rows.get("+", 0) <= inserted
        assert "reordered" not in counts_text(counts)
        if make is list:
            assert values.equal(applied(old, list(differences(old, new))), new)


@pytest.mark.parametrize("make", [list, pandas.DataFrame, polars.DataFrame])
def test_a_filter_and_a_new_unit_in_one_step(make):
    chance = random.Random(0)
    old = [{"carrier": chance.choice("ABC"), "to": to, "miles": 100 + to} for to in chance.choices(range(20), k=600)]
    new = [record | {"miles": record["miles"] * 1000} for record in old if record["to"] != 7]
    expected = f"-{len(old) - len(new)} rows  {len(new)} cells changed"
    assert counted(make(old), make(new)) == expected
    assert counted(make(old), make(sorted(new, key=lambda record: record["to"]))) == f"{expected}  reordered"


def test_rows_that_agree_only_by_chance_are_changed_where_they_stand():
    chance = random.Random(0)
    old, new = ([{name: chance.randrange(12) for name in "abc"} for _ in range(500)] for _ in range(2))
    assert [count.noun for count in comparing.count_changes(old, new)] == ["cell"]


def test_roles_that_take_turns_do_not_make_new_messages_edits():
    messages = [{"role": ["user", "assistant"][n % 2], "content": f"Message {n} of this chat"} for n in range(80)]
    assert counted(messages[:50], messages[40:]) == "-40 rows  +30 rows"


def test_many_edits_among_repeated_items_are_no_reordering():
    chance = random.Random(0)
    old = [chance.randrange(5) for _ in range(10_000)]
    new = [chance.randrange(5) if n % 20 == 0 else item for n, item in enumerate(old) if n % 30]
    assert len(in_order(match(old, new))) >= 0.95 * len(new)


def sales(rows):
    return [{"shop": f"s{n % 7}", "day": n // 7, "price": n % 5 + 0.5} for n in range(rows)]


@pytest.mark.parametrize("make", [list, pandas.DataFrame, polars.DataFrame])
@pytest.mark.parametrize("place", [4, 20])
def test_an_inserted_row_that_resembles_a_dropped_one_is_no_reordering(make, place):
    old = sales(40)
    new = [*old[:3], *old[4:]]
    new.insert(place, old[3] | {"price": 99.0})
    assert counted(make(old), make(new)) == "-1 row  +1 row"
    in_cents = [record | {"price": record["price"] * 100} for record in new]
    assert counted(make(old), make(in_cents)) == "-1 row  +1 row  39 cells changed"


def test_nor_is_one_that_is_inserted_beside_an_edited_row():
    old = sales(40)
    edited = [record | {"price": 99.0} for record in (old[4], old[3], old[20], old[30])]
    new = [*old[:3], *edited[:2], *old[5:20], edited[2], *old[21:30], edited[3], *old[31:]]
    assert counted(old, new) == "-1 row  +1 row  3 cells changed"


def test_nor_are_many_that_have_a_column_or_two_in_common_with_dropped_ones():
    chance = random.Random(0)
    old = [
        {"line": chance.randrange(12), "to": chance.randrange(100), "late": chance.randrange(200)} for _ in range(5000)
    ]
    kept = [record for number, record in enumerate(old) if number % 10 != 3]
    inserted = [record | {"to": -1} for record in chance.sample(kept, 250)]
    assert counted(old, [*kept[:2500], *inserted, *kept[2500:]]) == "-500 rows  +250 rows"


def test_where_equal_rows_are_common_one_that_is_inserted_has_not_moved():
    old = sales(20) * 5
    assert counted(old, [*old[1:30], *old[31:70], old[0], *old[70:]]) == "-2 rows  +1 row"


def test_rows_that_did_move_are_a_reordering():
    old = sales(40)
    assert counted(old, [*old[1:], old[0]]) == "reordered"
    assert counted(old, [*old[1:30], old[0]]) == "-10 rows  reordered"
    raised = [record | {"price": 99.0} for record in old[30:35]]
    assert counted(old, [*raised, *old[:30], *old[35:]]) == "5 cells changed  reordered"


def test_renamed_columns_keep_their_changed_cells():
    old = pandas.DataFrame({f"c{n}": [n + 0.25, n + 1.0, n * 7.0] for n in range(19)})
    new = old.assign(c4=old.c4.round()).set_axis([f"other {n * 3}" for n in range(19)], axis=1)
    assert counted(old, new) == "19 renamed columns  1 cell changed"
    assert listed(old, new)[-1] == 'changed v["other 12"][0]'
    assert counted(old, old.drop(columns="c18").assign(total=1.5)) == "-1 column  +1 column"
    rows = [{"First Name": name, "age": age} for age, name in enumerate("abcd")]
    renamed = [{"first_name": name, "age": age} for age, name in enumerate("abcx")]
    assert listed(rows, renamed) == ["renamed v[*].first_name", "changed v[3].first_name"]


def test_a_renumbered_id_is_no_key():
    old = pandas.DataFrame({"id": [1, 2, 3], "name": ["Ann", "Bob", "Cy"]})
    new = pandas.DataFrame({"id": [1, 2], "name": ["Bob", "Cy"]})
    changes = comparing.row_changes(*views(old, new))
    assert (changes.matched_by, changes.alignment.removed, changes.changed_cells) == ("name", [0], {"id": [0, 1]})


def test_tables_with_equal_cells_are_equal_however_they_are_stored():
    filtered = polars.DataFrame({"s": ["a long text, of over twelve bytes", None, "b"], "n": [1, None, 3]}).drop_nulls()
    assert listed(filtered, polars.DataFrame({"s": ["a long text, of over twelve bytes", "b"], "n": [1, 3]})) == []
    hidden = polars.DataFrame({"n": [1, 2]}).select(polars.when(polars.col("n") > 1).then("n"))
    assert listed(hidden, polars.DataFrame({"n": [None, 2]})) == []
    assert listed(filtered, filtered.select("n", "s")) == ["changed v[columns]"]


def described(old, new):
    found = differences(*views(old, new), ("v",))
    return [f"{format_path(each.path)}: {''.join(text for _, text in describe(each))}" for each in found]


def test_a_difference_names_the_cell_and_never_prints_the_same_twice():
    floats = polars.DataFrame({"k": ["a", "b"], "x": [1.0, float("nan")]})
    assert described(floats, floats.fill_nan(None)) == ["v.x[1]: nan → None"]
    long, longer = [[0], list(range(900))], [[0], [*range(899), -1]]
    for make in (pandas.DataFrame, polars.DataFrame):
        assert described(make({"k": [1, 2], "x": long}), make({"k": [1, 2], "x": longer})) == ["v.x[1][899]: 899 → -1"]
    ones, other = numpy.ones(768), numpy.ones(768)
    other[700] = 2
    assert described(pandas.DataFrame({"e": [ones]}), pandas.DataFrame({"e": [other]})) == ["v.e[0][700]: 1.0 → 2.0"]
    times = pandas.DataFrame({"t": pandas.to_datetime([1, 1500], utc=True)})
    assert described(times, times.assign(t=pandas.to_datetime([1, 1501], utc=True))) == [
        "v.t[1]: 1970-01-01 00:00:00.000001500+00:00 → 1970-01-01 00:00:00.000001501+00:00"
    ]
    assert described(pandas.DataFrame({"x": [1, 2.5]}, dtype=object), pandas.DataFrame({"x": ["1", 2.5]})) == [
        'v.x[0]: 1 → "1"'
    ]
    [text] = described(b"x" * 200 + b"1", b"x" * 200 + b"2")
    assert "x1" in text.split(" → ")[0]


class Mapped:
    def __init__(self, status):
        self._sa_instance_state = {"modified": status}
        self.status = status


def test_an_orm_object_differs_only_in_its_own_fields():
    assert listed(Mapped("new"), Mapped("paid")) == ["changed v.status"]
    assert listed([Mapped("new")], [Mapped("paid")]) == ["changed v[0].status"]


@pytest.mark.parametrize("make", [pandas.DataFrame, polars.DataFrame, list])
def test_order_and_small_differences_can_be_ignored(make):
    rows = [{"group": n % 3, "x": n / 7} for n in range(1, 40)]
    shuffled = random.Random(0).sample(rows, len(rows))
    drifted = [row | {"x": row["x"] * (1 + 1e-12)} for row in shuffled]
    assert counted(make(rows), make(shuffled)) == "reordered"
    assert listed(make(rows), make(shuffled), unordered=True) == []
    assert listed(make(shuffled), make(drifted), tolerance=1e-9) == []
    assert listed(make(rows), make(drifted), unordered=True, tolerance=1e-9) == []
    assert listed(make(rows), make(drifted), unordered=True, tolerance=1e-14)
    assert listed(make(rows), make(drifted), tolerance=1e-9)
    assert counted(make(rows), make([*shuffled, rows[0]]), unordered=True) == "+1 row"
    drifted[5]["x"] = 99.0
    assert counted(make(shuffled), make(drifted), tolerance=1e-9) == "1 cell changed"


def test_only_rows_may_come_in_any_order_and_only_floats_may_drift():
    table = pandas.DataFrame({"x": [3, 1, 2]})
    assert listed(table, table.sort_values("x"), unordered=True) == []
    assert listed([1, 2, 3, 4], [4, 3, 2, 1], unordered=True)
    assert (
        listed({"a": [1.0, 2.0], "b": numpy.float64(1)}, {"a": [1.0, 2.001], "b": numpy.float64(1.001)}, tolerance=0.01)
        == []
    )
    assert listed({"n": 1000}, {"n": 1001}, tolerance=0.01) == ["changed v.n"]
