"""A refund waits for a signal, jumps over a step, and cleans up.

The run waits for the signal `approval`. Send {"approved": true} and it jumps over `decline`, waits
a second and pays; send {"approved": false} and it declines. Cancelling it releases the hold.

`python approval.py` stops at the wait. `python approval.py --approve` sends the signal itself.
"""

import sys
from typing import Any

import queuety


def assess(state: queuety.State) -> dict[str, Any]:
    refundable = [item for item in state["returned"] if item["days_since_sale"] <= 30]
    return {"refund": {"skus": [item["sku"] for item in refundable], "cents": sum(i["cents"] for i in refundable)}}


def hold_funds(state: queuety.State) -> dict[str, Any]:
    print(f"holding {state['refund']['cents'] / 100:.2f} EUR until someone approves")
    return {"hold": {"id": f"H-{state['order']}", "cents": state["refund"]["cents"]}}


def decide(state: queuety.State) -> dict[str, Any]:
    approved = state["decision"] == {"approved": True}
    return {"_next_step": "cooling_off" if approved else "decline"}


def decline(state: queuety.State) -> dict[str, Any]:
    return {"outcome": f"declined, {state['hold']['id']} released", "_next_step": "notify"}


def pay(state: queuety.State) -> dict[str, Any]:
    return {"outcome": f"paid {state['hold']['cents'] / 100:.2f} EUR"}


def notify(state: queuety.State) -> dict[str, Any]:
    return {"message": f"Refund for {state['order']}: {state['outcome']}"}


def release_hold(state: queuety.State) -> str:
    return f"released {state['hold']['id']}" if "hold" in state else "nothing was held"


workflow = (
    queuety.workflow("approval")
    .then(assess)
    .then(hold_funds)
    .wait_for_signal("approval", "decision")
    .then(decide)
    .then(decline)
    .delay(seconds=1, name="cooling_off")
    .then(pay)
    .then(notify)
    .on_cancel(release_hold)
    .prune_state_after(2, keep=["hold"])
)

if __name__ == "__main__":
    returned = [
        {"sku": "GRINDER", "cents": 8900, "days_since_sale": 12},
        {"sku": "SCALE", "cents": 2400, "days_since_sale": 12},
        {"sku": "MUG", "cents": 950, "days_since_sale": 45},
    ]
    run = workflow.dispatch({"order": "A1017", "returned": returned})
    if run.status == "waiting" and "--approve" in sys.argv:
        run.signal("approval", {"approved": True}).resume()
    if run.status == "completed":
        print(run.data["message"])
    else:
        print(f"The refund is {run.status}.")
