"""A loop reads 200 pages, and the state stays flat.

Each pass writes its page under a new key. Without pruning all 200 would pile up. With a window
of 2 each goes during the next pass, and only the running `totals` carry on.
"""

import random
from typing import Any

import queuety


def get_page(number: int) -> list[dict[str, Any]]:
    """Stands in for a paged API of meter readings."""
    rng = random.Random(number)
    return [{"meter": f"M-{rng.randint(100, 999)}", "kwh": rng.randint(10, 99)} for _ in range(20)]


def begin(state: queuety.State) -> dict[str, Any]:
    return {"totals": {"pages": 0, "readings": 0, "kwh": 0}}


def fetch_page(state: queuety.State) -> dict[str, Any]:
    number = state["totals"]["pages"] + 1
    return {f"page_{number}": get_page(number), "current": number, "has_more": number < state["pages"]}


def add_up(state: queuety.State) -> None:
    readings = state[f"page_{state['current']}"]
    totals = state["totals"]
    totals["pages"] += 1
    totals["readings"] += len(readings)
    totals["kwh"] += sum(reading["kwh"] for reading in readings)


def report(state: queuety.State) -> dict[str, Any]:
    totals = state["totals"]
    return {"report": f"{totals['kwh']:,} kWh in {totals['readings']:,} readings on {totals['pages']} pages"}


workflow = (
    queuety.workflow("paging_loop")
    .then(begin)
    .then(fetch_page)
    .then(add_up)
    .repeat_while("fetch_page", "has_more", max_iterations=1000, name="more_pages")
    .then(report)
    .prune_state_after(2)
)

if __name__ == "__main__":
    run = workflow.dispatch({"pages": 200})
    print(run.data["report"])
    print(f"The state was never larger than {max(frame.bytes for frame in run.frames):,} bytes.")
