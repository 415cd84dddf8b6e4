"""Twelve steps parse, clean, price and sum a day of shop orders.

The bulky intermediates (`csv`, `rows`, `valid`, `orders`, `priced`) each go once the window has
passed them. `stats` is rewritten along the way, and changes deep inside. `config` is needed late,
so it is in `keep`. Money is in cents.
"""

import csv
import random
from collections import Counter
from typing import Any

import queuety

SHOPS = {"AMS-1": "NL", "BER-2": "DE", "LYO-1": "FR", "MIL-3": "IT"}
PRICES = {"BEANS-1K": 2150, "FILTER-100": 480, "GRINDER": 8900, "KETTLE": 4500, "MUG": 950, "SCALE": 2400}


def load_config(state: queuety.State) -> dict[str, Any]:
    return {
        "config": {
            "prices": PRICES,
            "vat_percent": {"DE": 19, "FR": 20, "IT": 22, "NL": 21},
            "discount": {"from_cents": 15000, "percent": 10},
        }
    }


def extract(state: queuety.State) -> dict[str, Any]:
    """The day's export from the tills, with the flaws that real ones have."""
    rng = random.Random(state["day"])
    lines = ["order,shop,customer,sku,quantity"]
    for number in range(1001, 1025):
        order = f"A{number},{rng.choice(list(SHOPS))},C-{rng.randint(100, 115)}"
        lines += [f"{order},{sku},{rng.randint(1, 4)}" for sku in rng.sample(list(PRICES), rng.randint(1, 3))]
    lines += [lines[3], lines[17]]
    lines += ["A1025, ber-2 ,c-104,mug,2", "A1026,LYO-1,C-109,KETTLE,two", "A1027,AMS-1,C-101,TEAPOT,1"]
    print(f"extracted {len(lines) - 1} lines for {state['day']}")
    return {"csv": "\n".join(lines)}


def parse(state: queuety.State) -> dict[str, Any]:
    rows = list(csv.DictReader(state["csv"].splitlines()))
    return {"rows": rows, "stats": {"lines": {"read": len(rows), "kept": len(rows), "dropped": {}}}}


def clean(state: queuety.State) -> None:
    """A change in place is an output too."""
    for row in state["rows"]:
        row.update({column: text.strip().upper() for column, text in row.items()})


def deduplicate(state: queuety.State) -> dict[str, Any]:
    unique = list({tuple(row.values()): row for row in state["rows"]}.values())
    lines = state["stats"]["lines"]
    lines["dropped"]["duplicate"] = lines["kept"] - len(unique)
    lines["kept"] = len(unique)
    return {"rows": unique}


def validate(state: queuety.State) -> dict[str, Any]:
    valid = []
    lines = state["stats"]["lines"]
    for row in state["rows"]:
        if row["quantity"].isdigit() and row["sku"] in state["config"]["prices"]:
            valid.append(row | {"quantity": int(row["quantity"])})
        else:
            reason = "unknown_sku" if row["quantity"].isdigit() else "bad_quantity"
            lines["dropped"][reason] = lines["dropped"].get(reason, 0) + 1
            print(f"rejected {row['order']}: {reason}")
    lines["kept"] = len(valid)
    return {"valid": valid}


def group(state: queuety.State) -> dict[str, Any]:
    orders: dict[str, Any] = {}
    for row in state["valid"]:
        order = orders.setdefault(row["order"], {"shop": row["shop"], "customer": row["customer"], "items": []})
        order["items"].append({"sku": row["sku"], "quantity": row["quantity"]})
    state["stats"]["orders"] = {"count": len(orders), "discounted": 0}
    return {"orders": orders}


def price(state: queuety.State) -> dict[str, Any]:
    prices = state["config"]["prices"]
    priced = {}
    for number, order in state["orders"].items():
        items = [item | {"cents": item["quantity"] * prices[item["sku"]]} for item in order["items"]]
        priced[number] = order | {"items": items, "total": {"net": sum(item["cents"] for item in items)}}
    return {"priced": priced}


def discount(state: queuety.State) -> None:
    offer = state["config"]["discount"]
    for order in state["priced"].values():
        total = order["total"]
        if total["net"] >= offer["from_cents"]:
            total["discount"] = total["net"] * offer["percent"] // 100
            total["net"] -= total["discount"]
            state["stats"]["orders"]["discounted"] += 1
    state["stats"] = state["stats"]  # Written even on a day without discounts, so that it stays in the window.


def add_vat(state: queuety.State) -> None:
    for order in state["priced"].values():
        total = order["total"]
        total["vat"] = total["net"] * state["config"]["vat_percent"][SHOPS[order["shop"]]] // 100
        total["gross"] = total["net"] + total["vat"]


def summarise(state: queuety.State) -> dict[str, Any]:
    by_shop: Counter[str] = Counter()
    units: Counter[str] = Counter()
    for order in state["priced"].values():
        by_shop[order["shop"]] += order["total"]["gross"]
        units.update({item["sku"]: item["quantity"] for item in order["items"]})
    state["stats"]["orders"]["gross"] = by_shop.total()
    return {"summary": {"by_shop": dict(by_shop.most_common()), "units": dict(units.most_common())}}


def report(state: queuety.State) -> dict[str, Any]:
    orders = state["stats"]["orders"]
    for shop, cents in state["summary"]["by_shop"].items():
        print(f"{shop}  {cents / 100:>9,.2f} EUR")
    return {"report": f"{state['day']}: {orders['count']} orders, {orders['gross'] / 100:,.2f} EUR"}


workflow = (
    queuety.workflow("etl_orders")
    .then(load_config)
    .then(extract)
    .then(parse)
    .then(clean)
    .then(deduplicate)
    .then(validate)
    .then(group)
    .then(price)
    .then(discount)
    .then(add_vat)
    .then(summarise)
    .then(report)
    .prune_state_after(2, keep=["config"])
)

if __name__ == "__main__":
    run = workflow.dispatch({"day": "2026-03-01"})
    print(run.data["report"])
