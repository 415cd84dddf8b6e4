"""A filter gives the rows that were meant, or an error."""

import datetime
from decimal import Decimal

import pandas
import pytest

from queuety import QueuetyError
from queuety_tui.tables.arranging import Arrangement, arrange, search
from queuety_tui.tables.as_csv import csv_batches
from queuety_tui.tables.filters import Filter, parse_filters
from queuety_tui.tables.summary import summarise
from tests.tui.ui.test_table import recorded, sheet_of, table

FIELDS = ("carrier", "dest", "dep", "miles", "profit and loss", "day", "serial")
ROWS = [
    dict(zip(FIELDS, cells, strict=True))
    for cells in [
        ("UA", "SFO", "500", 7, 1, "2012-12-31", "9007199254740993"),
        ("UA", "O'Hare", "1100", 107, 2, "2013-01-01", "9007199254740992"),
        ("AA", "SFO", "NA", 207, 3, "2013-01-02", "9007199254740995"),
        ("AA", "Trinidad and Tobago", " 1000.5", 307, 4, "2013-01-03", "9007199254740994"),
        ("UA", "OR", "", 407, 5, "2013-01-04", "1"),
        ("UA", "SFO", "-20", 507, 6, "2013-01-05", "2"),
    ]
]


@pytest.fixture(params=[list, pandas.DataFrame])
def sheet(request):
    return sheet_of(request.param(ROWS), request.param(ROWS))


def passing(sheet, typed):
    filters = parse_filters(typed, sheet.columns[1], sheet.columns)
    assert parse_filters(" and ".join(map(str, filters)), sheet.columns[0], sheet.columns) == filters
    return list(arrange(sheet, Arrangement(filters=tuple(filters))))


def test_tests_are_joined_by_and(sheet):
    for typed, rows in {
        "carrier = UA and dest = SFO": [0, 5],
        "carrier == 'UA' AND dest == \"SFO\" and miles>7": [5],
        "dest = 'Trinidad and Tobago' and carrier = AA": [3],
        "'d and T'": [3],
        "= OR and carrier has u": [4],
        "~ sf and carrier != UA": [2],
        "dest = O'Hare": [1],
        "dest = 'O''Hare'": [1],
        "profit and loss > 4 and profit and loss < 6": [4],
        "dep = ''": [4],
    }.items():
        assert passing(sheet, typed) == rows, typed


def test_what_is_not_understood_is_refused(sheet):
    for said, expressions in {
        "not by or": ["dest = SFO or dest = OR", "= 'SFO' or = 'OR'", "SFO or LAX", "~ SFO or LAX"],
        "not understood": [
            *("carrier = UA & dest = SFO", "carrier = UA, dest = SFO", "(carrier = UA) and (dest = SFO)", "= A|B"),
            *("dest in ('SFO')", "dest is null", "not SFO", "dest.isna()", "len(dest) > 2", "dest <> SFO"),
            *("miles between 1 and 9", "miles > 5 * 2", "dest = ['SFO']", "dest = Trinidad and Tobago", "= 'a' 'b'"),
        ],
        "no column": ["dest = SFO and nope = 1", "1 < miles < 9"],
        "holds numbers": ["miles > 1,000", "miles = 5*2"],
        "two columns": ["dep > miles"],
        "missing cell": ["dest != None", "miles > null"],
        "not closed": ["dest = 'SFO"],
        "Give a": ["dest = SFO and", "dest ="],
    }.items():
        for typed in expressions:
            with pytest.raises(QueuetyError, match=said):
                passing(sheet, typed)


def test_numbers_that_are_stored_as_text_go_by_their_value(sheet):
    assert passing(sheet, "dep > 1000") == [1, 3]
    assert passing(sheet, "dep <= 500") == [0, 5]
    assert passing(sheet, "dep > '1000'") == [0, 1, 2]
    assert passing(sheet, "day >= 2013") == [1, 2, 3, 4, 5]
    assert passing(sheet, "serial > 9007199254740992") == [0, 2, 3]
    assert arrange(sheet, Arrangement("dep")) == [5, 0, 3, 1, 2, 4]
    assert arrange(sheet, Arrangement("dep", descending=True)) == [1, 3, 0, 5, 2, 4]
    assert arrange(sheet, Arrangement("serial")) == [4, 5, 1, 0, 3, 2]
    after = summarise(sheet, sheet.columns[2]).parts[1]
    assert (after.low, after.high, after.missing) == (-20, 1100, 0)


def test_the_status_line_says_what_was_typed(drive, tmp_path):
    async def scenario(ui):
        await ui.press("s", "enter", "F", *"dep>0 and dest=SFO", "enter")
        assert len(table(ui)) == 1
        assert "dep > 0 and dest = SFO · 1 row" in ui.text()

    drive(recorded(tmp_path / "run.queuety", ROWS), scenario)


def sheet_with(cells, make=list):
    rows = make([{"a": cell} for cell in cells])
    return sheet_of(rows, rows)


def rows_where(sheet, operator, text):
    return list(arrange(sheet, Arrangement(filters=(Filter("a", operator, text),))))


@pytest.mark.parametrize("null", [Decimal("NaN"), Decimal("sNaN"), pandas.NaT, pandas.NA], ids=str)
def test_every_kind_of_null_is_missing(null):
    sheet = sheet_with([null, *map(Decimal, range(6))])
    assert rows_where(sheet, "=", None) == [0]
    assert rows_where(sheet, "<", "2") == [1, 2]
    assert arrange(sheet, Arrangement(sort="a"))[-1] == 0
    summary = summarise(sheet, sheet.columns[0]).parts[0]
    assert (summary.missing, summary.distinct, summary.high) == (1, 6, 5)


def test_the_largest_and_the_smallest_numbers_can_be_used():
    sheet = sheet_with([2**20_000, 12])
    assert rows_where(sheet, "~", "12") == [1]
    assert b"".join(csv_batches(sheet, sheet.order, len, with_changes=False)).endswith(b"000\r\n12\r\n")
    sheet = sheet_with([2**20_000, Decimal(12)])
    assert summarise(sheet, sheet.columns[0]).parts[0].distinct == 2
    sheet = sheet_with([5e-324 * n for n in range(9)])
    assert summarise(sheet, sheet.columns[0]).parts[0].distinct == 9


@pytest.mark.parametrize("make", [list, pandas.DataFrame])
@pytest.mark.parametrize("zone", [None, datetime.UTC, datetime.timezone(datetime.timedelta(hours=-3.5)), "duration"])
def test_a_time_is_found_by_the_text_that_shows(make, zone):
    times = [datetime.timedelta(days=2), datetime.timedelta(days=3, seconds=0.5)]
    if zone != "duration":
        times = [datetime.datetime(2026, 1, 1, tzinfo=zone) + each for each in times]
    sheet = sheet_with(times, make)
    for row, time in enumerate(times):
        assert rows_where(sheet, "=", str(time)) == [row]
        assert search(sheet, sheet.order, str(time), len) == [row]
