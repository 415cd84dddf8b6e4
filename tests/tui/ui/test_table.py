"""The table viewer, and the three bugs that it is there to find."""

import csv
import dataclasses
import random
import stat
from datetime import datetime, timedelta
from decimal import Decimal

import numpy
import pandas
import polars
import pyarrow
import pytest

import queuety
from queuety import comparing
from queuety.values.families import tables
from queuety_tui.tables.arranging import Arrangement, arrange, search
from queuety_tui.tables.as_csv import csv_batches
from queuety_tui.tables.filters import parse_filters
from queuety_tui.tables.sheet import Sheet
from queuety_tui.tables.summary import summarise
from queuety_tui.ui.table.summary import summary_lines
from queuety_tui.ui.table.view import TableRows

MILES = {"ATL": 762, "BOS": 187, "BQN": 1576, "LAX": 2475, "MIA": 1089, "ORD": 719, "SFO": 2586, "SJU": 1598}
OLD = [
    {"id": 1, "name": "pear", "price": 2.5},
    {"id": 2, "name": "=SUM(A1)", "price": None},
    {"id": 3, "name": "007", "price": 10.0},
    {"id": 4, "name": 'say "hi",\nthen', "price": -1.0},
]
NEW = [OLD[0] | {"price": 3.5}, OLD[1], OLD[3], {"id": 5, "name": "Apple", "price": 0.5}]


@dataclasses.dataclass
class Item:
    id: int
    name: str
    price: float


KINDS = {
    "dicts": list,
    "objects": lambda records: [Item(**record) for record in records],
    "pandas": pandas.DataFrame,
    "polars": polars.DataFrame,
}


def recorded(path, *outputs):
    flow = queuety.workflow("w")
    for output in outputs:
        flow.then(lambda state, output=output: {"rows": output})
    flow.dispatch(record=path)
    return path


def sheet_of(old, new):
    run = queuety.workflow("w").then(lambda state: {"old": old, "new": new}).dispatch()
    views = [run.recording.values.view(run.frames[1].record.written[key]) for key in ("old", "new")]
    return Sheet.compared(comparing.row_changes(*views))


def table(ui):
    return [" ".join(line.split()) for line in ui.text("TableList").splitlines() if line.strip()]


@pytest.fixture
def flights(tmp_path):
    """A job with three bugs: a join that drops rows, a wrong unit, and a change in place."""
    chance = random.Random(0)
    places = chance.choices(list(MILES), [9, 8, 1, 9, 7, 9, 6, 2], k=600)
    flights = pandas.DataFrame(
        {
            "month": [1 + n // 50 for n in range(600)],
            "carrier": chance.choices(["AA", "B6", "DL", "UA"], k=600),
            "flight": [chance.randrange(1, 3000) for _ in places],
            "dest": places,
            "distance": [float(MILES[place]) for place in places],
            "arr_delay": [round(chance.expovariate(1 / 25)) - 18.0 if n % 41 else None for n in range(600)],
        }
    )

    def add_airports(state):
        airports = pandas.DataFrame({"dest": ["ATL", "BOS", "LAX", "MIA", "ORD", "SFO"], "zone": [*"EEPECP"]})
        return {"flights": state["flights"].merge(airports, on="dest")}

    def to_kilometres(state):
        return {"flights": state["flights"].assign(distance=state["flights"].distance / 1.609)}

    def worst_delay(state):
        late = state["flights"]
        late["arr_delay"] = late["arr_delay"].clip(lower=0)
        return {"worst": float(late.arr_delay.max())}

    flow = queuety.workflow("flights").then(add_airports).then(to_kilometres).then(worst_delay)
    flow.dispatch({"flights": flights}, record=tmp_path / "flights.queuety")
    return tmp_path / "flights.queuety"


@pytest.mark.parametrize("size", [(80, 24), (150, 40)], ids=["narrow", "wide"])
def test_a_join_that_drops_rows_is_found(drive, flights, size):
    async def scenario(ui):
        await ui.press("s", "enter", *["I"] * (size[1] < 34))
        assert ui.header().endswith("rows +1 column")
        summary = ui.prose("SummaryPane")
        assert "dest · No row that stays has the removed rows' values" in summary
        assert "BQN to SJU" in summary

    drive(flights, scenario, size=size, snapshot=True)


def test_a_wrong_unit_is_found(drive, flights):
    async def scenario(ui):
        await ui.press("enter", "s", "s")
        assert "after to_kilometres" in ui.header()
        assert "sampled changes is ÷ 1.609" in ui.prose("SummaryPane")
        assert "762.0 → 473.586" in ui.text("TableList")

    drive(flights, scenario, size=(150, 40), snapshot=True)


def test_a_change_in_place_is_found_without_a_key_press(drive, flights):
    async def scenario(ui):
        await ui.press(">")
        assert ui.marks() == "~flights +worst"
        assert ui.row("#state", "arr_delay").startswith("~ ▸ arr_delay float64 266 cells changed")
        await ui.press("g", "enter", "I")
        assert "is now 0.0" in ui.prose("SummaryPane")

    drive(flights, scenario)


@pytest.mark.parametrize("kind", ["dicts", "polars"])
def test_the_keys(drive, tmp_path, kind):
    def ids(ui):
        return "".join(row.lstrip("+-~ ").split()[1] for row in table(ui))

    async def scenario(ui):
        await ui.press("s", "enter")
        assert ids(ui) == "1234"
        await ui.press("s")
        assert ui.header().endswith("-1 row +1 row 1 cell changed")
        assert (table(ui)[0], table(ui)[2]) == ("~ 0 1 pear 2.5 → 3.5", "- 2 3 007 10.0")
        await ui.press("O", "O")
        assert ids(ui) == "31542"
        await ui.press("O", "D")
        assert ids(ui) == "135"
        await ui.press("D")
        assert ids(ui) == "3"
        await ui.press("D", "D", "D", "F", *"nope = 1", "enter")
        assert "There is no column 'nope'" in ui.prose("#verdict")
        await ui.press("ctrl+u", *"<3", "enter", "W", "enter")
        assert ids(ui) == "45"
        await ui.press("F", "enter", "/", *"SUM", "enter", "y")
        assert ui.app.clipboard == "=SUM(A1)"
        await ui.press("]", "j", "enter")
        assert '│ say "hi",' in ui.text()
        await ui.press("q", "M")
        assert "matched by name" in ui.text()
        await ui.press("S", "S")
        assert "not in the state" in ui.header()

    drive(recorded(tmp_path / "run.queuety", KINDS[kind](OLD), KINDS[kind](NEW)), scenario)
    with open(tmp_path / "rows.csv", newline="") as file:
        assert [row["id"] for row in csv.DictReader(file)] == ["4", "5"]
    assert stat.S_IMODE((tmp_path / "rows.csv").stat().st_mode) == 0o600


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_is_sorted_filtered_summed_up_and_saved_alike(kind):
    sheet = sheet_of(KINDS[kind](OLD), KINDS[kind](NEW))
    identity, name, price = sheet.columns

    def ids(*typed, **how):
        filters = tuple(parse_filters(" and ".join(typed), name, sheet.columns)) if typed else ()
        return [sheet.cell(row, identity).value for row in arrange(sheet, Arrangement(filters=filters, **how))]

    assert ids(sort="price") == [4, 5, 1, 3, 2]
    assert ids(sort="name", descending=True) == [4, 1, 5, 2, 3]
    assert (ids("APP"), ids("= 007"), ids("= 7"), ids("~ =SUM")) == ([5], [3], [], [2])
    assert (ids("price = null"), ids("price != 10"), ids("price >= 0.5", "id<5")) == ([2], [1, 4, 5], [1, 3])
    assert search(sheet, sheet.order, "5", print) == [0, 4]
    before, after, removed = summarise(sheet, price).parts
    assert (before.rows, before.missing, before.distinct, before.low, before.high) == (4, 1, 3, -1, 10)
    assert (after.mean, removed.commonest) == (1, [(10, 1)])
    assert b"".join(csv_batches(sheet, sheet.order, print, with_changes=False)).decode().split("\r\n") == [
        '"id","name","price"',
        '1,"pear",3.5',
        '2,"\'=SUM(A1)",',
        '4,"say ""hi"",\nthen",-1.0',
        '5,"Apple",0.5',
        "",
    ]


ODD_COLUMNS = {
    "when": [datetime(2026, 1, n + 1) for n in range(8)],
    "long": [timedelta(n) for n in range(8)],
    "money": [Decimal(n) / 4 for n in range(8)],
    "lists": [[n, n] for n in range(8)],
    "bytes": [bytes([n, 255]) for n in range(8)],
    "flag": [n % 2 == 0 for n in range(8)],
    "float": [float("inf"), float("nan"), 1e308, -1e308, 0.0, -0.0, 1.5, 2.5],
    "nothing": [None] * 8,
    "wide": ["日本語\t\x1b"] * 8,
}
ODD_TABLES = {
    "records": [
        {name: cells[n] for name, cells in ODD_COLUMNS.items()} | {n % 2: [10**400, "a", {1}, numpy.int8(3)][n % 4]}
        for n in range(8)
    ],
    "pandas": pandas.DataFrame(ODD_COLUMNS, index=[*"aabcdefg"]).assign(
        kind=lambda t: t.flag.astype("category"), zoned=lambda t: t.when.dt.tz_localize("Europe/Oslo")
    ),
    "series": pandas.Series(range(8), dtype="uint64"),
    "polars": polars.DataFrame(ODD_COLUMNS).with_columns(kind=polars.col("wide").cast(polars.Categorical)),
    "arrow": pyarrow.table(ODD_COLUMNS),
    "array": numpy.arange(32, dtype="float16").reshape(8, 2, 2),
}


@pytest.mark.parametrize("kind", ODD_TABLES)
@pytest.mark.parametrize("kept", [0, 3])
def test_odd_columns_can_all_be_used(kind, kept):
    sheet = sheet_of(ODD_TABLES[kind], ODD_TABLES[kind][:kept])
    assert sheet.counts[0][:2] == ("-", 8 - kept)
    rows = TableRows(sheet, sheet.order, Arrangement())
    for index, column in enumerate(sheet.columns):
        assert sorted(arrange(sheet, Arrangement(column.name))) == list(range(8))
        for typed in ("> 1", "= 'x'", "1"):
            assert len(arrange(sheet, Arrangement(filters=tuple(parse_filters(typed, column, ()))))) <= 8
        assert all(line.cell_len <= 60 for line in summary_lines(summarise(sheet, column), 60))
        rows.lay_out(0, 8, 60, index)
        assert all(rows.draw(row, 60).plain.isprintable() for row in range(8))
    assert b"".join(csv_batches(sheet, sheet.order, print, with_changes=True)).count(b'"removed"') == 8 - kept


def test_without_pyarrow_a_table_says_what_the_extra_adds(drive, tmp_path, monkeypatch):
    path = recorded(tmp_path / "run.queuety", pandas.DataFrame(OLD), pandas.DataFrame(NEW))
    for module in (tables, comparing.rows):
        monkeypatch.setattr(module, "is_installed", lambda package: False)

    async def scenario(ui):
        await ui.press(">", "enter", *"OID/", "escape")
        assert "Install the extra queuety-tui[tables]" in ui.prose("TableList")
        assert "price (float64)" in ui.prose("TableList")

    drive(path, scenario)


def test_a_folded_columns_first_cells_have_no_stray_bracket(drive):
    async def scenario(ui):
        await ui.press("s", "s")
        assert "int64 7, 8" in ui.row("#state", "added")
        assert "]" not in ui.row("#state", "added")

    source = """
        import pandas
        flow = queuety.workflow("w").then(lambda state: {"table": pandas.DataFrame({"first": [1, 2]})})
        flow.then(lambda state: {"table": state["table"].assign(added=[7, 8])}).dispatch()
        """
    drive(source, scenario, size=(120, 30))


def test_the_index_is_not_counted_among_the_unchanged_columns(drive, tmp_path):
    old = pandas.DataFrame(OLD, index=[*"abcd"]).assign(stock=1)

    async def scenario(ui):
        await ui.press(">")
        assert "DataFrame 4 × 4" in ui.row("#state", "rows")
        assert ui.row("#state", "unchanged") == "▸ 3 unchanged"

    drive(recorded(tmp_path / "run.queuety", old, old.assign(stock=2)), scenario, size=(100, 24))


def test_a_pivot_shows_by_itself_with_what_became_of_the_old_table(drive, tmp_path):
    long = pandas.DataFrame({"shop": [*"aabb"], "month": ["jan", "feb"] * 2, "sold": range(4)})

    async def scenario(ui):
        await ui.press(">", "enter", "I")
        assert ui.header().endswith("-3 columns +2 columns 4 → 2 rows")
        assert table(ui) == ["+ 0 a 1 0", "+ 1 b 3 2"]

    drive(recorded(tmp_path / "run.queuety", long, long.pivot(index="shop", columns="month", values="sold")), scenario)


def test_a_changed_secret_is_marked_in_its_masked_cell(drive, tmp_path):
    old = pandas.DataFrame({"user": [*"abc"], "password": ["swordfish1", "swordfish2", "swordfish3"]})

    async def scenario(ui):
        await ui.press(">", "enter", "l", "I")
        assert ui.header().endswith("1 cell changed")
        assert table(ui)[:2] == ["0 a [masked]", '~ 1 b "[masked]" → "[masked]"']
        assert "swordfish" not in ui.text()

    drive(recorded(tmp_path / "run.queuety", old, old.replace("swordfish2", "swordfish9")), scenario)


def test_an_index_goes_by_its_name_and_is_never_a_dropped_column(drive, tmp_path):
    old = pandas.DataFrame(OLD).set_index(["id", "name"])

    async def scenario(ui):
        await ui.press("s")
        assert "id, name (index)" in ui.text("#state")
        await ui.press("enter", "F", *"id, name ~ pear", "enter")
        assert "id, name has pear · 1 row" in ui.text()
        await ui.press("q", "s", "l")
        assert "new index" in ui.row("#state", "rows")
        assert "price" in ui.text("#state")
        assert ui.text("#state").count("index") == 1

    drive(recorded(tmp_path / "run.queuety", old, old.reset_index(drop=True)), scenario, size=(150, 30))
