"""A checkout runs a shipping quote as a sub-workflow.

The child gets the parent's state as its payload, and prunes by its own window of 1. Only what it
still holds at its end, `shipping`, reaches the parent, where the whole child counts as one step.
"""

from typing import Any

import queuety

PRODUCTS = {
    "BEANS-1K": {"cents": 2150, "grams": 1050},
    "KETTLE": {"cents": 4500, "grams": 1400},
    "MUG": {"cents": 950, "grams": 380},
}
CARRIERS = {
    "post": {"per_parcel": 450, "per_kilo": 120},
    "courier": {"per_parcel": 790, "per_kilo": 40},
    "freight": {"per_parcel": 1900, "per_kilo": 10},
}
PARCEL_GRAMS = 3000


def pack(state: queuety.State) -> dict[str, Any]:
    """Heaviest first, each into the first parcel that has room."""
    units = [(line["grams"], line["sku"]) for line in state["lines"] for _ in range(line["quantity"])]
    parcels: list[dict[str, Any]] = []
    for grams, sku in sorted(units, reverse=True):
        parcel = next((each for each in parcels if each["grams"] + grams <= PARCEL_GRAMS), None)
        if parcel is None:
            parcel = {"grams": 0, "contents": []}
            parcels.append(parcel)
        parcel["grams"] += grams
        parcel["contents"].append(sku)
    return {"parcels": parcels}


def rate(state: queuety.State) -> dict[str, Any]:
    return {
        "rates": {
            carrier: sum(fee["per_parcel"] + fee["per_kilo"] * parcel["grams"] // 1000 for parcel in state["parcels"])
            for carrier, fee in CARRIERS.items()
        }
    }


def choose(state: queuety.State) -> dict[str, Any]:
    carrier = min(state["rates"], key=state["rates"].get)
    print(f"{carrier} is the cheapest of {len(state['rates'])} carriers")
    return {"shipping": {"carrier": carrier, "cents": state["rates"][carrier]}}


def look_up(state: queuety.State) -> dict[str, Any]:
    return {"lines": [{"sku": sku, "quantity": count, **PRODUCTS[sku]} for sku, count in state["basket"].items()]}


def add_up(state: queuety.State) -> dict[str, Any]:
    goods = sum(line["quantity"] * line["cents"] for line in state["lines"])
    return {"total": {"goods": goods, "shipping": state["shipping"]["cents"]}}


def receipt(state: queuety.State) -> dict[str, Any]:
    return {"receipt": f"{sum(state['total'].values()) / 100:.2f} EUR, sent by {state['shipping']['carrier']}"}


quote = queuety.workflow("shipping_quote").then(pack).then(rate).then(choose).prune_state_after(1)

workflow = (
    queuety.workflow("parent_child")
    .then(look_up)
    .run_workflow("quote_shipping", quote)
    .then(add_up)
    .then(receipt)
    .prune_state_after(2)
)

if __name__ == "__main__":
    run = workflow.dispatch({"basket": {"BEANS-1K": 3, "KETTLE": 1, "MUG": 4}})
    print(run.data["receipt"])
