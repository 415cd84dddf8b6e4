"""Five steps write a to e, and only the last two stay.

Each step reads the one before it, so a window of 2 is safe. The payload's `input` is never pruned.
"""

from typing import Any

import queuety


def step_a(state: queuety.State) -> dict[str, Any]:
    return {"a": state["input"].split()}


def step_b(state: queuety.State) -> dict[str, Any]:
    return {"b": {word: len(word) for word in state["a"]}}


def step_c(state: queuety.State) -> dict[str, Any]:
    return {"c": sorted(state["b"], key=state["b"].get, reverse=True)}


def step_d(state: queuety.State) -> dict[str, Any]:
    return {"d": state["c"][0]}


def step_e(state: queuety.State) -> dict[str, Any]:
    return {"e": f"longest: {state['d']}"}


workflow = (
    queuety.workflow("long_pipeline")
    .then(step_a)
    .then(step_b)
    .then(step_c)
    .then(step_d)
    .then(step_e)
    .prune_state_after(2)
)

if __name__ == "__main__":
    run = workflow.dispatch({"input": "old outputs go away"})
    print(run.data)
