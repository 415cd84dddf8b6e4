"""Tables pass exactly, are stored a column at a time, and can be shown without their library."""

import datetime
import decimal

import numpy
import pandas
import polars
import polars.testing
import pyarrow
import pytest

import queuety
from queuety import comparing, values
from tests.engine.support import chain, python, writes
from tests.engine.values.kinds import Order
from tests.engine.values.test_any_value import passed_on


def typed():
    moments = pandas.to_datetime(["2026-03-29 00:30", None, "2026-07-01 12:00"])
    return pandas.DataFrame(
        {
            "float": [3e-12, numpy.nan, -numpy.inf],
            "int": numpy.array([1, 2, 3], "int16"),
            "bool": [True, False, True],
            "text": ["a", None, "é"],
            "python text": pandas.array(["a", None, "b"], "string[python]"),
            "nullable": pandas.array([1, None, 3], "Int64"),
            "category": pandas.Categorical(["b", None, "b"], ["z", "b"], ordered=True),
            "moment": moments,
            "zoned": moments.tz_localize("Europe/Paris"),
            "span": moments - moments[0],
            "arrow": pandas.array([[1], None, []], pandas.ArrowDtype(pyarrow.list_(pyarrow.int8()))),
            "objects": pandas.Series(["a", "b", None], dtype=object),
            "mixed": [1, "a", {"b": (decimal.Decimal(1),)}],
        }
    )


def labelled():
    table = typed().set_index(["text", "int"]).rename_axis(columns="measure")
    table.attrs["source"] = ("bank", 2)
    return table


TYPED = {
    "typed": typed,
    "labelled": labelled,
    "filtered": lambda: typed().iloc[[2, 0]],
    "stepped": lambda: typed()[::2],
    "no rows": lambda: typed()[:0],
    "no columns": lambda: typed()[[]],
    "empty": pandas.DataFrame,
    "odd names": lambda: pandas.DataFrame([[1, 2, 3, 4]], columns=["a", "a", 7, (1, 2)]),
    "pivot": lambda: typed().pivot_table(index="bool", columns="int", values=["float"]),
    "daily": lambda: pandas.DataFrame({"a": [1, 2]}, index=pandas.date_range("2026", periods=2, tz="UTC", name="day")),
    "from an array": lambda: pandas.DataFrame(numpy.arange(6.0).reshape(3, 2)),
    "by category": lambda: typed().groupby("category")[["int"]].sum(),
}
UNTYPED = {
    "periods": lambda: pandas.DataFrame({"a": pandas.period_range("2026", periods=2, freq="M")}).set_index(
        "a", drop=False
    ),
    "bins": lambda: pandas.DataFrame({"a": pandas.cut([1, 5], 2), "b": pandas.arrays.SparseArray([0, 1])}),
    "holidays": lambda: pandas.DataFrame(
        {"a": [1]}, index=pandas.bdate_range("2026", periods=1, freq="C", holidays=["2026-01-02"])
    ),
    "instances": lambda: pandas.DataFrame({"a": [Order(1), Order([2])]}),
}


def assert_same(table, expected):
    pandas.testing.assert_frame_equal(table, expected, check_exact=True, check_index_type=True, check_column_type=True)
    assert table.attrs == expected.attrs


def view_of(value):
    run = chain("a").start({"value": value})
    return run.recording.values.view(run.frames[0].record.written["value"])


@pytest.mark.parametrize("name", [*TYPED, *UNTYPED])
def test_a_pandas_table_passes_exactly_and_shows_every_column(name, tmp_path):
    table = (TYPED | UNTYPED)[name]()
    assert_same(passed_on(table), table)
    chain("a").dispatch({"table": table}, record=tmp_path / "r.queuety")
    loaded = queuety.load(tmp_path / "r.queuety").data["table"]
    if name in TYPED:
        assert_same(loaded, table)
    else:
        assert isinstance(loaded, queuety.Opaque)
    view = view_of(table)
    assert values.summary(view) == f"DataFrame {len(table)} × {len(table.columns)}"
    assert [len(column["items"]) for column in values.as_json(view)["columns"]] == [len(table)] * len(table.columns)
    assert view.index is None or len(view.index.arrow()) == len(table)


def test_the_view_gives_the_cells_as_python_values():
    row = {name: values.members(column)[2] for name, column in view_of(typed()).columns.items()}
    assert str(row.pop("zoned")) == "2026-07-01 12:00:00+02:00"
    assert row == {
        "float": float("-inf"),
        "int": 3,
        "bool": True,
        "text": "é",
        "python text": "b",
        "nullable": 3,
        "category": "b",
        "moment": datetime.datetime(2026, 7, 1, 12),
        "span": datetime.timedelta(days=94, hours=11, minutes=30),
        "arrow": [],
        "objects": None,
        "mixed": """{"b": (Decimal('1'),)}""",
    }


def test_series_and_scalars_pass_exactly():
    for series in (typed()["zoned"], typed().groupby(["bool", "int"]).size(), pandas.Series([], dtype=object)):
        pandas.testing.assert_series_equal(passed_on(series), series, check_exact=True)
    scalars = [pandas.Timestamp("2026-10-25 02:30:00.000000001", tz="Asia/Tokyo"), pandas.Timedelta(1), pandas.NaT]
    scalars += [pandas.NA, pandas.Period("2026"), pandas.Index(["a"], name="b")]
    assert repr(passed_on(scalars)) == repr(scalars)


def test_polars_and_arrow_tables_pass_exactly(tmp_path):
    table = polars.DataFrame(
        {
            "text": ["a" * 40, None, "c"],
            "kind": polars.Series(["x", "y", "x"], dtype=polars.Categorical),
            "level": polars.Series(["lo", "hi", "lo"], dtype=polars.Enum(["lo", "hi"])),
            "list": [[1], [], None],
            "record": [{"a": 1.5}] * 3,
            "day": [datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)] * 3,
        }
    )
    polars.testing.assert_frame_equal(passed_on(table), table)
    polars.testing.assert_series_equal(passed_on(table["text"]), table["text"])
    assert values.members(view_of(table).columns["kind"])[1] == "y"
    arrow = pyarrow.table({"a": [1, None]}, metadata={"from": "bank"})
    assert passed_on(arrow).equals(arrow, check_metadata=True)
    chain(writes(table=table)).dispatch(record=tmp_path / "r.queuety")
    polars.testing.assert_frame_equal(queuety.load(tmp_path / "r.queuety").data["table"], table)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_using_a_table_is_a_read_and_changing_it_is_a_write():
    def use(state):
        table = state["table"]
        table.groupby("bool")["int"].sum(), table.describe(), table.loc[0], table.merge(table, on="int"), table.values

    def change_a_cell(state):
        state["table"].loc[0, "float"] = 1.0

    def change_an_object(state):
        state["table"]["mixed"][2]["c"] = 1

    def rename(state):
        state["table"].index.name = "row"

    run = chain(use, change_a_cell, change_an_object, rename, use).dispatch({"table": typed()})
    assert [frame.changed for frame in run.frames[1:]] == [[], ["table"], ["table"], ["table"], []]
    assert run.frames[1].written == run.frames[5].written == []
    assert_same(run.frames[0].data["table"], typed())
    before, after = (run.recording.values.view(run.frames[n].record.written["table"]) for n in (0, 2))
    assert [each.path for each in comparing.differences(before, after)] == [("float", 0)]


@pytest.mark.parametrize("library", [pandas, polars])
def test_a_column_that_does_not_change_is_stored_once(library, tmp_path):
    chance = numpy.random.default_rng(0)
    table = library.DataFrame({"noise": chance.random(50_000), "text": chance.random(50_000).astype(str)})

    def add_column(state):
        table = state["table"]
        name = f"c{len(table.columns)}"
        return {"table": table.assign(**{name: 1}) if library is pandas else table.with_columns(**{name: 1})}

    chain("a").dispatch({"table": table}, record=tmp_path / "once.queuety")
    chain(*[add_column] * 6).dispatch({"table": table}, record=tmp_path / "often.queuety")
    assert (tmp_path / "often.queuety").stat().st_size < 1.1 * (tmp_path / "once.queuety").stat().st_size


def test_without_pyarrow_tables_pass_exactly_and_the_view_says_what_it_would_add():
    code = """
    import sys
    sys.modules["pyarrow"] = None
    import pandas, queuety
    from queuety import values
    table = pandas.DataFrame({"a": [1.5, None], "b": ["x", None], "c": pandas.Categorical(["y", "y"])})
    run = queuety.workflow("w").then(lambda state: {"copy": state["table"]}).dispatch({"table": table})
    pandas.testing.assert_frame_equal(run.data["copy"], table, check_exact=True)
    view = run.recording.values.view(run.frames[1].record.written["copy"])
    print(run.frames[1].written, values.preview(view.columns["a"], 80))
    """
    done = python(code)
    assert done.stdout == "['copy'] float64  (queuety-tui[tables] shows the cells)\n", done.stderr


@pytest.mark.long
def test_a_table_of_numbers_that_was_recorded_with_pyarrow_loads_as_a_view_without_it(tmp_path):
    path = tmp_path / "run.queuety"
    queuety.workflow("w").then(lambda state: {"table": pandas.DataFrame({"a": [1, 2]})}).dispatch(record=path)
    done = python(f"""
    import sys
    sys.modules["pyarrow"] = None
    import queuety
    print(list(queuety.load({str(path)!r}).state["table"].columns))
    """)
    assert done.stdout == "['a']\n", done.stderr


@pytest.mark.long
def test_each_branch_scores_its_own_fitted_model():
    from sklearn.datasets import load_wine
    from sklearn.ensemble import RandomForestClassifier

    features, target = load_wine(return_X_y=True, as_frame=True)

    def fit(depth):
        return RandomForestClassifier(5, max_depth=depth, random_state=0).fit(features, target)

    def score(model):
        return model.score(features, target)

    steps = [queuety.step(fit, output="model"), queuety.step(score, output="score"), lambda state: dict(state)]
    run = chain(*steps).dispatch({"depth": 1})
    deeper = run.fork(0, set={"depth": 6}).resume()
    assert run.frames[2].written == ["score"]
    assert run.frames[3].changed == []
    assert run.fork(1).resume().data["score"] == score(fit(1)) < deeper.data["score"] == score(fit(6))


@pytest.mark.long
def test_predicting_is_a_read_even_where_a_model_keeps_scratch_data():
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import KNeighborsClassifier

    words = TfidfVectorizer(stop_words="english").fit(["a cat", "a dog"])
    nearest = KNeighborsClassifier(1, algorithm="kd_tree").fit([[1, 0], [0, 1]], ["cat", "dog"])

    def guess(words, nearest):
        return nearest.predict(words.transform(["the dog"]).toarray()).tolist()

    run = chain(queuety.step(guess, output="guess")).dispatch({"words": words, "nearest": nearest})
    assert (run.frames[1].written, run.data["guess"]) == (["guess"], ["dog"])


def test_a_lazy_frame_passes_between_steps_and_is_shown_as_a_query(tmp_path):
    (tmp_path / "a.csv").write_text("n,password\n1,x\n2,y\n")
    calls = []

    def scan(state):
        return {"query": polars.scan_csv(tmp_path / "a.csv").filter(polars.col("n") > 1)}

    def collect(state):
        calls.append(state["query"].collect()["n"].to_list())

    run = queuety.workflow("w").then(scan).then(collect).dispatch()
    assert calls == [[2]]
    assert not run.timeline[2].written
    view = run.recording.values.view(run.timeline[1].written["query"])
    assert values.preview(view, 80) == "LazyFrame (a query: rows not recorded)"
    assert view.columns == {"n": "Int64", "password": "String"}
    assert "FILTER" in view.plan


def test_a_duckdb_relation_is_refused_with_advice_to_fetch_its_rows():
    class DuckDBPyRelation:
        def __reduce_ex__(self, protocol):
            raise TypeError("cannot pickle")

    with pytest.raises(queuety.QueuetyError, match=r"Call \.df\(\) or \.arrow\(\)"):
        queuety.workflow("w").then(lambda state: None).dispatch({"rows": DuckDBPyRelation()})
