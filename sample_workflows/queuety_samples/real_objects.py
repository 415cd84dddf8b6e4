"""Dataclasses, dates and decimals pass between steps intact.

These are ordinary functions: `queuety.step` fills their parameters from the state. Unfold `invoices` to
see each object by field. `add_late_fees` changes some in place, and the tree marks exactly those.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import StrEnum

import queuety


class Status(StrEnum):
    OPEN = "open"
    LATE = "late"
    PAID = "paid"


@dataclass
class Invoice:
    customer: str
    amount: Decimal
    due: date
    status: Status = Status.OPEN


def issue(today: date) -> list[Invoice]:
    ledger = [("Acme", "120.10", -40), ("Birch", "75.25", -3), ("Cobalt", "980.00", 12), ("Dune", "42.42", -65)]
    return [Invoice(name, Decimal(amount), today + timedelta(days=days)) for name, amount, days in ledger]


def read_bank() -> set[str]:
    return {"Birch"}


def match_payments(invoices: list[Invoice], payers: set[str]) -> None:
    for invoice in invoices:
        if invoice.customer in payers:
            invoice.status = Status.PAID


def add_late_fees(invoices: list[Invoice], today: date, fee: Decimal) -> None:
    for invoice in invoices:
        if invoice.status is Status.OPEN and invoice.due < today:
            invoice.status = Status.LATE
            invoice.amount += fee


def sum_up(invoices: list[Invoice]) -> dict[str, object]:
    owed = sum(invoice.amount for invoice in invoices if invoice.status is not Status.PAID)
    return {"owed": owed, "by_status": Counter(invoice.status for invoice in invoices)}


workflow = (
    queuety.workflow("real_objects")
    .then(queuety.step(issue, output="invoices"))
    .then(queuety.step(read_bank, output="payers"))
    .then(queuety.step(match_payments))
    .then(queuety.step(add_late_fees))
    .then(queuety.step(sum_up))
    .prune_state_after(2)
)

if __name__ == "__main__":
    run = workflow.dispatch({"today": date(2026, 3, 1), "fee": Decimal("15.00")})
    print(f"{run.data['owed']} is owed.")
