"""An invoice comes out wrong: a step reads a pruned key.

`config` is written first and wanted last. By then it has left the window. Under `strict=False`,
`state.get` falls back to its default, and the discount is lost: the total is 200.0 where it should be
150.0. Without `strict=False` the step would fail and say why.
To fix it, use `.prune_state_after(2, keep=["config"])`.
"""

from typing import Any

import queuety


def load_config(state: queuety.State) -> dict[str, Any]:
    return {"config": {"customer": state["customer"], "discount": 0.25}}


def fetch_order(state: queuety.State) -> dict[str, Any]:
    return {"order": [{"item": "lamp", "price": 40, "count": 2}, {"item": "desk", "price": 120, "count": 1}]}


def price_lines(state: queuety.State) -> dict[str, Any]:
    return {"lines": {line["item"]: line["price"] * line["count"] for line in state["order"]}}


def add_up(state: queuety.State) -> dict[str, Any]:
    return {"subtotal": sum(state["lines"].values())}


def apply_discount(state: queuety.State) -> dict[str, Any]:
    discount = state.get("config", {}).get("discount", 0.0)
    return {"total": state["subtotal"] * (1 - discount)}


def write_invoice(state: queuety.State) -> dict[str, Any]:
    return {"invoice": f"{state['customer']} owes {state['total']:.2f} after 25% off {state['subtotal']:.2f}"}


workflow = (
    queuety.workflow("silent_bug")
    .then(load_config)
    .then(fetch_order)
    .then(price_lines)
    .then(add_up)
    .then(apply_discount)
    .then(write_invoice)
    .prune_state_after(2, strict=False)
)

if __name__ == "__main__":
    run = workflow.dispatch({"customer": "Acme"})
    print(run.data["invoice"])
