"""What the commands say of a job's tables."""

import json

import pytest

from tests.support.command import queuety_command

pytestmark = pytest.mark.long

WORKFLOW = """
import pandas, queuety

def load(state):
    orders = pandas.DataFrame({"id": range(8), "shop": list("abcabdad")})
    return {"orders": orders, "shops": pandas.DataFrame({"shop": list("abc"), "city": list("xyz")})}

def join(state):
    return {"placed": state["orders"].merge(state["shops"])}

queuety.workflow("w").then(load).then(join).dispatch()
"""


def test_run_and_show_give_the_rows_and_check_warns(tmp_path):
    (tmp_path / "job.py").write_text(WORKFLOW)
    ran = queuety_command("run", tmp_path / "job.py", "--record", tmp_path / "job.queuety")
    for done in (ran, queuety_command("show", tmp_path / "job.queuety")):
        assert "orders 8 rows, shops 3 rows\n" in done.stdout
        assert "+placed  placed 8 → 6 rows  +1 column\n" in done.stdout
    checked = queuety_command("check", tmp_path / "job.queuety", "--json")
    [finding] = json.loads(checked.stdout)["findings"]
    assert checked.returncode == 0
    assert (finding["code"], finding["step"], finding["column"]) == ("rows-unmatched", "join", "shop")
    counted = queuety_command("eval", tmp_path / "job.queuety", "orders.groupby('shop').size()")
    assert counted.stdout.splitlines()[:2] == ["shop", "a     3"]


SCRIPT = """
import pandas

orders = pandas.DataFrame({"id": range(8), "shop": list("abcabdad"), "zip": ["02134", "10001"] * 4})
shops = pandas.DataFrame({"shop": list("abbcd"), "city": list("vwxyz")})
orders.dropna()
orders.head()
sizes = orders.merge(shops).groupby("city").size()
orders["region"] = orders["shop"].map({"a": "north", "b": "south", "c": "south"})
orders["side"] = orders["shop"].map({"a": "left", "b": "right"}).fillna("other")
known = orders.merge(shops[shops.shop.isin(["a", "c", "x"])].assign(open=True))
cities = orders.merge(pandas.DataFrame({"shop": list("abcD"), "size": range(4)}))

def clean(table):
    table.sort_values("id")
    table["zip"] = table["zip"].astype(int)

clean(orders)
for shop in "az":
    part = orders[orders.shop == shop]
north = orders[orders.region == "North"]
"""


def test_a_script_is_checked_by_its_statements_and_the_links_of_its_chains(tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    checked = queuety_command("check", tmp_path / "job.py", "--json")
    found = [(each["code"], each["step"][:30]) for each in json.loads(checked.stdout)["findings"]]
    assert checked.returncode == 0
    assert found == [
        ("result-discarded", "orders.dropna()"),
        ("rows-multiplied", "sizes = orders.merge(shops).gr"),
        ("new-nulls", "orders['region'] = orders['sho"),
        ("rows-unmatched", "cities = orders.merge(pandas.D"),
        ("result-discarded", "clean(orders) › table.sort_val"),
        ("type-changed", "clean(orders) › table['zip'] ="),
        ("emptied", "north = orders[orders.region ="),
    ]
    headings = [
        line for line in queuety_command("check", tmp_path / "job.py").stdout.splitlines() if "warning:" in line
    ]
    assert [int(line.rpartition(", line ")[2]) for line in headings] == [6, 8, 9, 12, 15, 16, 21]


TABLES = """
import pandas as pd

def load_orders():
    return pd.DataFrame({"id": range(8), "shop": list("abcabdad"), "zip": ["02134", "10001"] * 4})

def load_shops(keys="abbcd"):
    return pd.DataFrame({"shop": list(keys), "city": list("vwxyz")[: len(keys)]})
"""

WRONG = """
class Sales:
    def __init__(self):
        self.df = load_orders()
        self.shops = load_shops()

    def sizes(self):
        return self.df.merge(self.shops).groupby("city").size()

    def locate(self):
        self.df = self.df.merge(self.shops)

def convert():
    tables["orders"]["zip"] = tables["orders"]["zip"].astype(int)

sales = Sales()
sales.sizes()
sales.locate()
tables = {"orders": load_orders(), "shops": load_shops("abc")}
tables["orders"] = tables["orders"].merge(tables["shops"])
convert()
placed = load_orders().merge(load_shops())
pd.merge(placed, sales.shops)
placed.shop.str.upper()
rows = [{"id": n, "shop": "a", "zip": f"0{n}134"} for n in range(6)]
for row in rows:
    row["zip"] = int(row["zip"])
"""


def findings_in(script, tmp_path):
    (tmp_path / "job.py").write_text(TABLES + script)
    checked = queuety_command("check", tmp_path / "job.py", "--json")
    assert checked.returncode == 0
    return json.loads(checked.stdout)["findings"]


def test_damage_in_a_class_in_a_dict_and_around_the_calls_of_functions(tmp_path):
    found = findings_in(WRONG, tmp_path)
    assert [(each["code"], each["step"][:30]) for each in found] == [
        ("rows-multiplied", "sales.sizes() › return self.df"),
        ("rows-multiplied", "sales.locate() › self.df = sel"),
        ("rows-unmatched", "tables['orders'] = tables['ord"),
        ("type-changed", "convert()"),
        ("rows-multiplied", "placed = load_orders().merge(l"),
        ("result-discarded", "pd.merge(placed, sales.shops)"),
        ("result-discarded", "placed.shop.str.upper()"),
        ("type-changed", "for row in rows › the rest of "),
    ]
    assert "to the 8 of self.df, because self.shops has" in found[0]["message"]
    assert found[5]["message"].endswith("assign it to a variable or a column.")
    assert found[6]["message"].endswith("write placed.shop = placed.shop.str.upper(…).")


RIGHT = """
orders = load_orders()
shops = load_shops("abc")
placed = orders.merge(shops, how="left")
placed["city"] = placed["city"].fillna("unknown")
orders["side"] = orders["shop"].map({"a": "left", "b": "right"})
orders["side"] = orders["side"].fillna("other")
future = orders[orders.id > 100]
assert future.empty
huge = orders[orders.id > 1000]
if len(huge):
    print(huge)
work = orders.to_dict("records")
while work:
    job, *work = work
cart = [{"id": 1}]
cart = [item for item in cart if item["id"] != 1]

def tidy(table):
    return table.assign(note=None)

tables = {str(size): orders[:size] for size in range(3, 8)}
for name in tables:
    tables[name] = tidy(tables[name])
"""


def test_a_script_that_provides_for_its_nulls_and_its_empty_tables_has_no_finding(tmp_path):
    assert findings_in(RIGHT, tmp_path) == []
