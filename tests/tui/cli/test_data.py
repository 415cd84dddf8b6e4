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
