"""A plain script, line by line. Which call loses the orders?"""

import csv
import io
from typing import Any

ORDERS = """\
order,shop,item,units,price
1,Leeds,kettle,2,24.00
2,York,toaster,1,31.50
3,leeds,kettle,1,24.00
4,Bath,teapot,3,12.25
5,York,teapot,,12.25
6,Bath ,toaster,2,31.50
7,Leeds,teapot,4,12.25
8,York,kettle,1,24.00
"""
REGIONS = {"Leeds": "North", "York": "North", "Bath": "South"}
Rows = list[dict[str, Any]]


def load(text: str) -> Rows:
    return list(csv.DictReader(io.StringIO(text)))


def fill_in(orders: Rows) -> Rows:
    return [order | {"units": order["units"] or "1"} for order in orders]


def locate(orders: Rows) -> Rows:
    known = [order for order in orders if order["shop"] in REGIONS]
    return [order | {"region": REGIONS[order["shop"]]} for order in known]


def price(orders: Rows) -> Rows:
    return [order | {"total": int(order["units"]) * float(order["price"])} for order in orders]


# %% Prepare the orders
orders = load(ORDERS)
sales = price(locate(fill_in(orders)))

# %% Add them up
totals: dict[str, float] = {}
for sale in sales:
    region = sale["region"]
    totals[region] = totals.get(region, 0) + sale["total"]

if len(sales) == len(orders):
    print("Every order is counted.")
else:
    print(f"Only {len(sales)} of {len(orders)} orders are counted.")
print(totals)
