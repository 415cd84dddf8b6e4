"""What a column's summary says of a step: why rows went, and what was done to its numbers."""

import random

import numpy
import pandas
import pytest

from queuety_tui.tables.formulas import find_formula
from queuety_tui.tables.summary import summarise
from tests.tui.ui.test_table import sheet_of

CHANCE = random.Random(0)
FLIGHTS = [
    {
        "year": 2013,
        "id": n,
        "nearly_unique": n - 1 if n % 50 == 1 else n,
        "email": None if n % 100 == 7 else f"{n}@example.test",
        "tailnum": f"N{CHANCE.randrange(600)}",
        "code": f"typo {n}" if n % 300 == 5 else "ABC"[n % 3],
    }
    for n in range(2000)
]
REMOVALS = {
    "many values": (lambda row: int(row["tailnum"][1:]) % 3 == 0, "tailnum"),
    "each value once": (lambda row: row["code"].startswith("typo"), "code"),
    "nulls among unique values": (lambda row: row["email"] is None, "email"),
    "no reason": (lambda row: row["id"] % 50 in (10, 20, 30), None),
}


@pytest.mark.parametrize("kind", [list, pandas.DataFrame])
@pytest.mark.parametrize("removal", REMOVALS)
def test_the_column_that_explains_the_removed_rows(kind, removal):
    goes, expected = REMOVALS[removal]
    sheet = sheet_of(kind(FLIGHTS), kind([row for row in FLIGHTS if not goes(row)]))
    assert (None if sheet.telling_column is None else sheet.columns[sheet.telling_column].label) == expected


def test_a_column_whose_cells_all_changed_explains_nothing():
    old = [{"id": n, "size": n % 5} for n in range(100)]
    assert sheet_of(old, [row | {"size": row["size"] + 10} for row in old[20:]]).telling_column is None


@pytest.mark.parametrize(
    ("convert", "expected"),
    [
        (lambda x: x / 1.609344, "÷ 1.60934"),
        (lambda x: round(x / 1.609, 1), "÷ 1.609, rounded"),
        (lambda x: int(x / 1.609), "÷ 1.609, rounded"),
        (lambda x: round(x * 2.54), "× 2.54, rounded"),
        (lambda x: float(numpy.float32(x) * numpy.float32(1.1)), "× 1.1"),
        (lambda x: (x - 32) * 5 / 9, "-32, then ÷ 1.8"),
        (lambda x: round((x - 32) * 5 / 9, 1), "-32, then ÷ 1.8, rounded"),
        (lambda x: x * 9 / 5 + 32, "× 1.8, then +32"),
        (lambda x: x - 273.15, "-273.15"),
        (lambda x: -x, "× -1"),
        (round, ""),
        (lambda x: round(x * x, 1), ""),
        (lambda x: round(x * (1.1 if x < 100 else 1.2), 1), ""),
    ],
)
def test_the_formula_of_a_change(convert, expected):
    chance = random.Random(1)
    olds = [0.0, 32.0, *(round(chance.uniform(-40, 900), 2) for _ in range(100))]
    assert find_formula([(old, float(convert(old))) for old in olds]) == expected


def test_unrelated_numbers_have_no_formula():
    chance = random.Random(2)
    for _ in range(500):
        pairs = [(float(chance.randrange(100)), float(chance.randrange(100))) for _ in range(chance.randrange(4, 8))]
        assert find_formula(pairs) == ""


def test_an_hour_added_to_timestamps_is_no_factor():
    assert find_formula([(1.7e9 + n * 60, 1.7e9 + n * 60 + 3600) for n in range(50)]) == "+3600"


def test_a_rounded_wrong_unit_is_named_in_the_summary():
    old = [{"id": n, "miles": 100 * n + 7} for n in range(12)]
    sheet = sheet_of(old, [row | {"miles": round(row["miles"] / 1.609344, 1)} for row in old])
    remark = summarise(sheet, sheet.columns[1]).remark
    assert remark.startswith("Each changed cell is ÷ 1.609")
    assert remark.endswith(", rounded")
