"""Findings about data in the debugger, and what the table viewer says of a table's source."""

import pandas
import polars
import pyarrow
import pytest

from queuety_tui.tables.arranging import Arrangement, arrange
from queuety_tui.tables.as_csv import csv_batches
from queuety_tui.tables.filters import parse_filters
from queuety_tui.tables.summary import summarise
from queuety_tui.ui.table.summary import summary_lines
from queuety_tui.ui.table.view import TableRows
from tests.tui.ui.test_table import sheet_of

JOB = """
import pandas, polars, queuety

def load(state):
    orders = pandas.DataFrame({"id": range(8), "shop": list("abcabdad"), "zip": ["02134", "10001"] * 4})
    return {"orders": orders, "shops": pandas.DataFrame({"shop": list("abc"), "city": list("xyz")})}

def join(state):
    return {"placed": state["orders"].merge(state["shops"])}

def convert(state):
    state["placed"]["zip"] = state["placed"]["zip"].astype(int)

queuety.workflow("w").then(load).then(join).then(convert).dispatch()
"""


@pytest.mark.long
def test_findings_mark_their_steps_and_open_on_their_rows(drive):
    async def scenario(ui):
        await ui.press("c")
        assert "COMPLETED" in ui.header()
        assert ["!" in ui.row("#steps", name) for name in ("load", "join", "convert")] == [False, True, True]
        await ui.press("f")
        assert (
            'rows-unmatched join (#2) A join dropped 2 of 8 rows, because shops has no row where shop is "d"'
            in ui.prose()
        )
        await ui.press("enter")
        assert "orders · rows-unmatched, before #2" in ui.header()
        assert "shop d in the finding · 2 rows" in ui.prose(None)
        await ui.press("F", "enter")
        assert "8 rows × 3" in ui.prose(None)
        await ui.press("escape", "f", "enter")
        assert "placed · type-changed, after #3" in ui.header()
        assert "02134 → 2134" in ui.prose(None)

    drive(JOB, scenario)


@pytest.mark.long
def test_a_finding_inside_a_function_leads_with_its_line_and_gives_way_to_the_next_step(drive, tmp_path):
    job = tmp_path / "job.py"
    job.write_text(
        "import pandas\n"
        "def convert(table):\n"
        "    table['zip'] = table['zip'].astype(int)\n"
        "orders = pandas.DataFrame({'zip': ['02134', '10001']})\n"
        "convert(orders)\n"
        "done = True\n"
    )

    async def scenario(ui):
        await ui.press("s", "s", "s", "f")
        assert ui.row("#detail", "type-changed").startswith("type-changed line 5 (#3) ")
        assert "Inside, at: table['zip'] = table['zip'].astype(int)" in ui.prose()
        await ui.press("s")
        assert "Line 6 set done." in ui.prose()
        await ui.press("f", "escape", "enter")
        assert "VALUE done" in ui.header()
        await ui.press("escape", ",", ",", "S")
        assert "type-changed line 5" in ui.prose()

    drive(job, scenario, is_script=True)


@pytest.mark.long
def test_a_new_key_is_marked_against_the_table_that_it_came_from(drive):
    async def scenario(ui):
        await ui.press("s", "s")
        assert "placed: 8 → 6 rows +1 column" in ui.prose()
        assert "8→6 rows" in ui.row("#steps", "join")
        ui.screen.state.go_to(("placed",))
        await ui.press("enter")
        assert "from orders -2 rows +1 column" in ui.header()

    drive(JOB, scenario, size=(100, 30))


NESTED = """
import pandas
orders = pandas.DataFrame({"id": range(8), "shop": list("abcabdad")})
tables = {"orders": orders, "shops": pandas.DataFrame({"shop": list("abbcd"), "city": list("vwxyz")})}
tables["orders"] = tables["orders"].merge(tables["shops"])
"""


@pytest.mark.long
def test_a_table_inside_a_dict_shows_its_rows_and_opens_from_its_finding(drive):
    async def scenario(ui):
        await ui.press("c")
        assert "8 → 10 rows" in ui.text("#steps")
        await ui.press("f", "enter")
        assert "tables.orders · rows-multiplied, after #4" in ui.header()
        assert "in the finding · 4 rows" in ui.prose(None)

    drive(NESTED, scenario, size=(140, 30), is_script=True)


@pytest.mark.long
def test_enter_offers_the_first_rows_of_a_query(drive):
    source = (
        "import polars, queuety\n"
        "queuety.workflow('w').then(lambda state: {'query': polars.LazyFrame({'n': [41, 42]})}).dispatch()"
    )

    async def scenario(ui):
        await ui.press("s")
        assert "LazyFrame (a query: rows not" in ui.text("#state")
        await ui.press("enter")
        assert "The rows of query were not recorded." in ui.prose(None)
        await ui.press("enter")
        assert "query.limit(50).collect() · as of now" in ui.header()
        assert "42" in ui.text()

    drive(source, scenario)


def test_repeated_rows_are_explained_by_their_key():
    orders = pandas.DataFrame({"n": range(30), "shop": list("abcdeabcab") * 3})
    shops = pandas.DataFrame({"shop": list("abcdde"), "city": list("uvwxyz")})
    sheet = sheet_of(orders, orders.merge(shops))
    assert summarise(sheet, sheet.columns[sheet.telling_column]).remark == "Every row with d was repeated"


def test_a_summary_has_the_sum():
    for make in (pandas.DataFrame, list):
        sheet = sheet_of(make([{"n": 1000}, {"n": 2000}]), make([{"n": 1000}, {"n": 0.5}]))
        lines = summary_lines(summarise(sheet, sheet.columns[0]), 80)
        assert lines[3].plain.split() == ["sum", "3,000", "sum", "1,000.5"]


ZONED = pandas.to_datetime(["2026-01-01 10:00:00.000000001+02:00", "2026-01-01 11:00:00.000000000+02:00"])


@pytest.mark.parametrize(
    ("table", "first"),
    [
        (pandas.DataFrame({"x": [19.99, 20]}, dtype="float32"), "19.99"),
        (pandas.DataFrame({"x": [2**64 - 1, 2**64 - 2]}, dtype="uint64"), str(2**64 - 1)),
        (pandas.DataFrame({"x": ZONED}), "2026-01-01 10:00:00.000000001+02:00"),
        (pandas.DataFrame({"x": ZONED.floor("s").as_unit("us")}), "2026-01-01 10:00:00+02:00"),
        (pyarrow.table({"x": pyarrow.array(["a", "b"], pyarrow.string_view())}), "a"),
    ],
)
def test_a_cell_is_found_and_saved_as_pandas_writes_it(table, first):
    sheet = sheet_of(table, table)
    filters = parse_filters(f"= {first}", sheet.columns[0], sheet.columns)
    assert list(arrange(sheet, Arrangement(filters=tuple(filters)))) == [0]
    saved = b"".join(csv_batches(sheet, [0], lambda doing: None, with_changes=False))
    assert saved.decode().splitlines()[1].strip('"') == first


@pytest.mark.parametrize("convert", [lambda table: table, polars.from_pandas, pyarrow.table])
def test_a_heading_gives_the_zone_and_the_old_name(convert):
    table = pandas.DataFrame({"at": ZONED.tz_convert("Europe/Oslo")})
    sheet = sheet_of(convert(table), convert(table.rename(columns={"at": "seen"})))
    rows = TableRows(sheet, sheet.order, Arrangement())
    rows.lay_out(0, 5, 80, 0)
    assert rows.types(80).plain.strip().endswith(" Europe/Oslo was at")
