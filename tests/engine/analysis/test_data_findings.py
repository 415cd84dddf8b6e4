"""Each kind of damage is named at its step, and correct steps that look like it are left alone."""

import gc
import tracemalloc
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy
import pandas
import polars
import pyarrow
import pytest

import queuety
from queuety.analysis import tables_made

ORDERS = {
    "order_id": [1, 2, 3, 4, 5, 6, 7, 8],
    "shop": ["a", "b", "c", "a", "b", "d", "a", "c"],
    "amount": ["10", "20", "1,300", "40", "50", "60", "n/a", "80"],
    "zip": ["02134", "10001", "02134", "94110", "10001", "60601", "94110", "00501"],
    "price": [1.5, 2.0, 3.25, 4.0, 5.75, 6.0, 7.0, 8.5],
}
SHOPS = {"shop": ["a", "b", "c", "d"], "city": ["Oslo", "Rome", "Bern", "Riga"]}
TWICE = {"shop": ["a", "b", "b", "c", "d"], "city": ["Oslo", "Rome", "Roma", "Bern", "Riga"]}
SHORT = {"shop": ["a", "b", "c"], "city": ["Oslo", "Rome", "Bern"]}


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def join_records(left, right, how):
    joined = []
    for row in left:
        found = [other for other in right if other["shop"] == row["shop"]]
        joined += [row | other for other in found or ([{"city": None}] if how == "left" else [])]
    return joined


LIBRARIES = {
    "pandas": (pandas.DataFrame, lambda left, right, how: left.merge(right, on="shop", how=how)),
    "polars": (polars.DataFrame, lambda left, right, how: left.join(right, on="shop", how=how)),
    "arrow": (
        pyarrow.table,
        lambda left, right, how: left.join(right, "shop", join_type=how.replace("left", "left outer")),
    ),
    "records": (records, join_records),
}


def run_step(step, **tables):
    return queuety.workflow("w").then(step, name="step").dispatch(tables)


def joined(library, lookup, how="inner", main=ORDERS):
    make, join = LIBRARIES[library]
    run = run_step(
        lambda state: {"out": join(state["orders"], state["shops"], how)}, orders=make(main), shops=make(lookup)
    )
    assert run.status == "completed"
    return run.findings


def found(step, **tables):
    run = run_step(step, **{"df": pandas.DataFrame(ORDERS), **tables})
    assert run.status == "completed"
    return run.findings


def gist(findings):
    return [(each.code, each.column, *each.examples) for each in findings]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_key_that_is_twice_in_the_lookup_table(library):
    [finding] = joined(library, TWICE)
    assert (finding.step, finding.severity, finding.key) == ("step", "warning", "out")
    assert gist([finding]) == [("rows-multiplied", "shop", '"b"')]
    assert "added 2 rows to the 8 of orders" in finding.message
    assert (finding.evidence.table.name, len(finding.evidence.rows)) == ("out", 4)
    assert finding.as_dict()["examples"] == ['"b"']


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(("how", "said", "table"), [("inner", "dropped", "orders"), ("left", "left nulls in", "out")])
def test_a_key_that_the_lookup_table_lacks(library, how, said, table):
    [finding] = joined(library, SHORT, how)
    assert gist([finding]) == [("rows-unmatched", "shop", '"d"')]
    assert f"{said} 1 of 8 rows" in finding.message
    assert (finding.evidence.table.name, len(finding.evidence.rows)) == (table, 1)


@pytest.mark.parametrize("how", ["inner", "left"])
@pytest.mark.parametrize(("keys", "difference"), [("ABCD", "case"), (["a ", "b ", "c ", "d"], "spaces")])
def test_keys_that_differ_only_slightly(how, keys, difference):
    [finding] = joined("pandas", SHOPS | {"shop": list(keys)}, how)
    assert finding.code == "rows-unmatched"
    assert finding.message.endswith(f"only in {difference}.")


def test_keys_that_differ_only_in_type():
    [finding] = joined("records", SHOPS | {"shop": list("1234")}, "left", ORDERS | {"shop": [1, 2, 3, 4] * 2})
    assert finding.message.endswith('1 differs from its "1" only in type.')


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("how", ["inner", "left"])
def test_correct_joins_have_no_finding(library, how):
    assert joined(library, SHOPS, how) == []
    assert joined(library, ORDERS, "inner", main=SHOPS) == []  # One to many.
    assert joined(library, {"shop": ["b"], "city": ["Rome"]}, how) == []  # It picks the rows of one shop.


def test_keys_of_other_names_and_of_two_columns():
    shops = pandas.DataFrame(TWICE).rename(columns={"shop": "code"})
    by_code = found(lambda s: {"df": s["df"].merge(s["shops"], left_on="shop", right_on="code")}, shops=shops)
    by_index = found(lambda s: {"df": s["df"].join(s["shops"], on="shop")}, shops=shops.set_index("code"))
    assert gist(by_code) == gist(by_index) == [("rows-multiplied", "shop", '"b"')]
    rates = pandas.DataFrame(ORDERS)[["shop", "zip"]].drop_duplicates().assign(rate=range(6))[:-1]
    [finding] = found(lambda s: {"df": s["df"].merge(s["rates"])}, rates=rates)
    assert gist([finding]) == [("rows-unmatched", "shop, zip", '("c", "00501")')]


def test_a_lookup_table_that_the_program_filtered_is_meant_to_drop_rows():
    flow = queuety.workflow("w").then(lambda s: {"open": s["shops"][s["shops"].shop != "d"]}, name="pick")
    flow = flow.then(lambda s: {"df": s["df"].merge(s["open"])}, name="join")
    assert flow.dispatch({"df": pandas.DataFrame(ORDERS), "shops": pandas.DataFrame(SHOPS)}).findings == []


def changing(**columns):
    return lambda state: {"df": state["df"].assign(**columns)}


@pytest.mark.parametrize("column", ["amount", "number"])
def test_a_failed_conversion(column):
    [finding] = found(changing(**{column: lambda df: pandas.to_numeric(df["amount"], errors="coerce")}))
    assert gist([finding]) == [("new-nulls", column, '"1,300"')]  # "n/a" was no value before either.
    assert finding.evidence.rows == [2]


def test_a_failed_conversion_in_polars_and_in_records():
    def number(text):
        return int(text) if text.isdigit() else None

    cast = found(lambda s: {"df": s["df"].cast({"amount": polars.Int64}, strict=False)}, df=polars.DataFrame(ORDERS))
    listed = found(lambda s: {"df": [row | {"amount": number(row["amount"])} for row in s["df"]]}, df=records(ORDERS))
    assert gist(cast) == gist(listed) == [("new-nulls", "amount", '"1,300"')]


@pytest.mark.parametrize("column", ["shop", "city"])
def test_a_mapping_that_lacks_a_value(column):
    def step(state):
        state["df"][column] = state["df"]["shop"].map({"a": "Oslo", "b": "Rome", "c": "Bern"})

    assert gist(found(step)) == [("new-nulls", column, '"d"')]


def test_a_misaligned_assignment():
    def step(state):
        state["df"]["rank"] = pandas.Series(range(len(state["df"])))

    [finding] = found(step, df=pandas.DataFrame(ORDERS)[2:])
    assert gist([finding]) == [("new-nulls", "rank", "6", "7")]


@pytest.mark.parametrize(
    ("cells", "convert", "lost", "example"),
    [
        (ORDERS["zip"], lambda cells: cells.astype(int), "leading zeros", '"02134" → 2134'),
        (ORDERS["price"], lambda cells: cells.astype(int), "a fraction", "1.5 → 1"),
        ([2**53 + 1] * 8, lambda cells: cells.astype(float), "digits", "9007199254740993 → 9007199254740992.0"),
        ([300] * 8, lambda cells: cells.astype("int8"), "digits", "300 → 44"),
        (
            [datetime(2026, 1, 1, tzinfo=UTC)] * 8,
            lambda cells: cells.dt.tz_localize(None),
            "its time zone",
            "2026-01-01 00:00:00+00:00 → 2026-01-01 00:00:00",
        ),
    ],
)
def test_a_change_of_type_that_loses_something(cells, convert, lost, example):
    [finding] = found(changing(x=lambda df: convert(df.x)), df=pandas.DataFrame(ORDERS | {"x": cells}))
    assert (finding.code, finding.column, finding.examples[0]) == ("type-changed", "x", example)
    assert f"lost {lost} in" in finding.message


def test_no_rows_and_no_values():
    [finding] = found(lambda s: {"north": s["df"][s["df"].shop == "A"]})
    assert (finding.code, finding.message) == ("emptied", "north has no rows. It came from df, which had 8 rows.")
    assert gist(found(changing(shop=lambda df: df.shop.map({1: "x"})))) == [("emptied", "shop", '"a"', '"b"', '"c"')]
    assert gist(found(lambda s: {"df": [r for r in s["df"] if r["shop"] == "A"]}, df=records(ORDERS))) == [
        ("emptied", "")
    ]


def blanked_by_a_helper(table):
    return table.assign(note=None, shop=table.shop.where(table.shop != "d").str.upper())


CORRECT = [
    lambda s: {"df": s["df"][s["df"].price > 3]},
    lambda s: {"df": s["df"].dropna().sort_values("shop").reset_index(drop=True)},
    lambda s: {"totals": s["df"].groupby("shop").price.agg(["sum", "std"])},
    lambda s: {"df": s["df"].groupby("shop", as_index=False).price.std()},
    lambda s: {"wide": s["df"].pivot_table(index="shop", columns="zip", values="price")},
    lambda s: {"df": s["df"].assign(last=s["df"].shop.shift(), change=s["df"].price.diff())},
    lambda s: {"df": s["df"].assign(price=s["df"].price.where(s["df"].price > 3))},
    lambda s: {"df": s["df"].assign(spread=s["df"].groupby("shop").price.transform("std"))},
    lambda s: {"df": s["df"].assign(note=None)},
    lambda s: {"df": s["df"].replace("d", None)},
    lambda s: {"df": s["df"].assign(price=s["df"].price.round().astype(int))},
    lambda s: {"df": s["df"].astype({"price": "float32", "order_id": "int8", "shop": "category"})},
    lambda s: {"df": s["df"].assign(amount=pandas.to_numeric(s["df"].amount.str.replace(",", ""), errors="coerce"))},
    lambda s: {"df": pandas.concat([s["df"], pandas.DataFrame({"order_id": [9], "extra": [1]})])},
    lambda s: {"bad_rows": s["df"][s["df"].price < 0]},
    lambda s: {"repeats": s["df"][s["df"].duplicated()]},
    lambda s: {"df": pandas.DataFrame(columns=s["df"].columns)},
    lambda s: {"df": s["df"].assign(zip=s["df"].zip.str.extract(r"(\d+)").astype(int))},
    lambda s: {"df": blanked_by_a_helper(s["df"])},
]


@pytest.mark.parametrize("step", CORRECT)
def test_correct_steps_have_no_finding(step):
    assert found(step) == []


def test_an_example_is_masked_under_a_secret_name():
    def step(state):
        state["df"]["password"] = pandas.to_numeric(state["df"]["password"], errors="coerce")

    [finding] = found(step, df=pandas.DataFrame({"id": [1, 2, 3], "password": ["12", "open sesame", "34"]}))
    assert "sesame" not in str(finding.as_dict())


def test_damage_inside_a_sub_workflow_and_in_a_reopened_file(tmp_path):
    inner = queuety.workflow("inner").then(changing(zip=lambda df: df.zip.astype(int)), name="convert")
    path = tmp_path / "run.queuety"
    queuety.workflow("w").run_workflow("clean", inner).dispatch({"df": pandas.DataFrame(ORDERS)}, record=path)
    [finding] = queuety.load(path).findings
    assert (finding.code, finding.step, finding.frame) == ("type-changed", "clean › convert", 1)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_new_key_comes_from_the_table_whose_columns_it_begins_with(library):
    make, join = LIBRARIES[library]
    run = run_step(lambda s: {"out": join(s["orders"], s["a"], "inner")}, orders=make(ORDERS), a=make(SHORT))
    [made] = tables_made(run.timeline, run.timeline[1])
    assert (made.new.name, made.old.name, made.change) == ("out", "orders", "8 → 7 rows  +1 column")


def test_a_join_with_a_table_that_the_step_makes_itself():
    many = pandas.DataFrame({"n": range(40), "shop": list("abcdabcaba") * 4})

    def joining(lookup):
        return lambda state: {"df": state["df"].merge(pandas.DataFrame(lookup))}

    assert gist(found(joining(TWICE), df=many)) == [("rows-multiplied", "shop", '"b"')]
    assert gist(found(joining(SHORT), df=many)) == [("rows-unmatched", "shop", '"d"')]
    assert found(joining(SHOPS), df=many) == found(joining(ORDERS), df=many) == []


def test_the_same_damage_to_many_columns_is_one_finding():
    months = pandas.period_range("2026-01", periods=4, freq="M")
    [finding] = found(lambda s: {"df": s["df"].astype(int)}, df=pandas.DataFrame(1.5, range(3), months))
    assert finding.column == "Period(2026-01)"
    assert finding.message.endswith("The same happened to Period(2026-02), Period(2026-03) and Period(2026-04).")


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("holder", [dict, SimpleNamespace])
def test_tables_inside_a_dict_or_an_object(library, holder):
    make, join = LIBRARIES[library]

    def step(state):
        tables = state["data"] if holder is dict else vars(state["data"])
        tables["orders"] = join(tables["orders"], tables["shops"], "inner")

    run = run_step(step, data=holder(orders=make(ORDERS), shops=make(TWICE)))
    [made] = tables_made(run.timeline, run.timeline[1])
    assert (made.new.name, made.change) == ("data.orders", "8 → 10 rows  +1 column")
    [finding] = run.findings
    assert (finding.key, *gist([finding])) == ("data.orders", ("rows-multiplied", "shop", '"b"'))
    assert "because data.shops has" in finding.message
    assert run_step(step, data=holder(orders=make(ORDERS), shops=make(SHOPS))).findings == []


def changes(step, **payload):
    run = run_step(step, **payload)
    return [(made.new.name, made.old and made.old.name) for made in tables_made(run.timeline, run.timeline[1])]


def test_which_of_several_like_tables_a_new_one_came_from():
    table = pandas.DataFrame(ORDERS)
    months = {"jan": table[:4], "feb": table[4:]}
    assert changes(lambda s: {"x": s["months"]["feb"][:2]}, months=months) == [("x", "months.feb")]
    assert changes(lambda s: {"x": s["months"][s["which"]][:2]}, months=months, which="feb") == [("x", None)]
    each = changes(lambda s: {"x": {name: rows[:2] for name, rows in s["months"].items()}}, months=months)
    assert each == [("x.jan", "months.jan"), ("x.feb", "months.feb")]
    assert changes(lambda s: {"x": s["jan"][s["jan"].price < s["feb"].price.min() - 3]}, **months) == [("x", "jan")]


def test_a_table_that_is_only_moved_and_the_lists_of_a_reply_are_not_made():
    table = pandas.DataFrame(ORDERS)
    assert changes(lambda s: {"parts": s["parts"][1:]}, parts=[table[:2], table[2:]]) == []
    assert changes(lambda s: {"reply": {"choices": [{"text": "Hello"}], "calls": []}}) == []


def test_a_nested_example_is_masked_under_its_holders_name():
    def step(state):
        table = state["data"]["passwords"]
        table["text"] = pandas.to_numeric(table["text"], errors="coerce")

    table = pandas.DataFrame({"id": [1, 2, 3], "text": ["12", "open sesame", "34"]})
    [finding] = found(step, data={"passwords": table})
    assert "sesame" not in str(finding.as_dict())


def test_a_late_pass_of_a_loop():
    def load(state):
        number = state["number"] + 1
        return {"number": number, "rows": records({"id": [1, 2], "amount": ["1,300" if number == 70 else "1", "2"]})}

    def parse(state):
        for row in state["rows"]:
            row["amount"] = int(row["amount"]) if row["amount"].isdigit() else None
        return {"_next_step": "load"} if state["number"] < 80 else {}

    [finding] = queuety.workflow("w").then(load).then(parse).dispatch({"number": 0}).findings
    assert (finding.frame, *gist([finding])) == (140, ("new-nulls", "amount", '"1,300"'))


def test_the_search_holds_only_the_tables_of_one_comparison(tmp_path):
    table = pandas.DataFrame(numpy.random.default_rng(0).random((20_000, 10)))
    flow = queuety.workflow("w")
    for number in range(8):
        flow.then(lambda state, number=number: {f"df{number + 1}": state[f"df{number}"] * 1.01})
    flow.dispatch({"df0": table}, record=tmp_path / "run.queuety")
    assert queuety.load(tmp_path / "run.queuety").findings == []  # This imports all that the search needs.
    run = queuety.load(tmp_path / "run.queuety")
    gc.disable()
    tracemalloc.start()
    try:
        assert run.findings == []
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert peak < 3 * table.memory_usage().sum()
