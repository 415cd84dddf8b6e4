"""A step fails twice, and succeeds on its third attempt.

`max_attempts` retries a handler that raises, after a backoff. A failed attempt leaves no change in
the state, and all three sit inside the one step.
"""

import itertools
from typing import Any

import queuety

# Two failures before every answer, so that running the step again is just as flaky.
OUTAGES = itertools.cycle([TimeoutError, ConnectionResetError, None])


def ask_rate_service(currencies: list[str]) -> dict[str, float]:
    """Stands in for an unreliable service. Its rates are made up."""
    if outage := next(OUTAGES):
        raise outage("the rate service did not answer")
    rates = {"CHF": 1.05, "GBP": 1.17, "SEK": 0.09, "USD": 0.92}
    return {currency: rates[currency] for currency in currencies}


def list_currencies(state: queuety.State) -> dict[str, Any]:
    return {"currencies": sorted({invoice["currency"] for invoice in state["invoices"]})}


def fetch_rates(state: queuety.State) -> dict[str, Any]:
    print(f"asking for {', '.join(state['currencies'])}")
    return {"rates": ask_rate_service(state["currencies"])}


def convert(state: queuety.State) -> dict[str, Any]:
    rates = state["rates"]
    return {"euros": {each["id"]: round(each["amount"] * rates[each["currency"]], 2) for each in state["invoices"]}}


def add_up(state: queuety.State) -> dict[str, Any]:
    return {"total": round(sum(state["euros"].values()), 2)}


workflow = (
    queuety.workflow("flaky_step")
    .then(list_currencies)
    .then(fetch_rates)
    .then(convert)
    .then(add_up)
    .max_attempts(3, backoff=0.4)
    .prune_state_after(2)
)

if __name__ == "__main__":
    invoices = [
        {"id": "INV-301", "amount": 1200, "currency": "USD"},
        {"id": "INV-302", "amount": 480, "currency": "GBP"},
        {"id": "INV-303", "amount": 9500, "currency": "SEK"},
    ]
    run = workflow.dispatch({"invoices": invoices})
    print(f"{run.data['total']:,.2f} EUR, after {len(run.frames[2].attempts)} attempts to fetch the rates")
