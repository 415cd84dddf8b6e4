"""The workflows that the scaling and debugger sections run, as `queuety subjects.py:NAME`.

Each counts its steps in `i`, and ends at the payload's `steps`.
"""

from collections.abc import Mapping, MutableMapping
from typing import Any

import queuety

ROWS = 100_000
LARGE_BYTES = 50_000_000
State = MutableMapping[str, Any]


def payload(steps: int) -> dict[str, int]:
    return {"i": 0, "steps": steps}


def _count(state: State) -> dict[str, Any]:
    done = state["i"] + 1
    return {"i": done, "_next_step": "step" if done < state["steps"] else None}


def new_key(state: State) -> dict[str, Any]:
    return {f"out{state['i']}": state["i"], **_count(state)}


def change_number(state: State) -> dict[str, Any]:
    state.setdefault("rows", list(range(ROWS)))[0] = state["i"]
    return _count(state)


def change_record(state: State) -> dict[str, Any]:
    if "rows" not in state:
        state["rows"] = [{"id": n, "name": f"row {n}", "price": n / 4, "paid": False} for n in range(ROWS // 5)]
    state["rows"][0]["id"] = state["i"]
    return _count(state)


def flip_beside(state: State) -> dict[str, Any]:
    if "large" not in state:
        state["large"] = _large()
    return {"flag": state["i"] % 2 == 0, **_count(state)}


def flip_inside(state: State) -> dict[str, Any]:
    if "large" not in state:
        state["large"] = {"flag": None, "rows": _large()}
    state["large"]["flag"] = state["i"] % 2 == 0
    return _count(state)


def _large() -> list[dict[str, Any]]:
    return [{"id": n, "text": f"{n:08} " * 53} for n in range(LARGE_BYTES // 500)]


def list_items(state: State) -> dict[str, Any]:
    return {"items": list(range(state["steps"]))}


def double(state: Mapping[str, Any], item: int) -> int:
    return 2 * item


pruned = queuety.workflow("pruned").then(new_key, "step").prune_state_after(2)
unpruned = queuety.workflow("unpruned").then(new_key, "step")
numbers = queuety.workflow("numbers").then(change_number, "step")
records = queuety.workflow("records").then(change_record, "step")
beside = queuety.workflow("beside").then(flip_beside, "step")
inside = queuety.workflow("inside").then(flip_inside, "step")
items = queuety.workflow("items").then(list_items).for_each("items", double, "doubled")
