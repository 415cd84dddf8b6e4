"""A chat appends to its message list, so no window can bound it.

Pruning removes `plan`, which is written once. It never removes `messages`, because each append
renews the key. To bound it, give `queuety.append` a `keep_last`: here, with `--set keep_last=8`.
That is two whole turns, so no tool's call is cut from its result.

Press Enter on `messages` to read the conversation, with each call beside its result.
"""

from typing import Any

import queuety

ALMANAC = {"soil": "dig in March", "seeds": "sow in April", "frost": "expect it from October"}


def make_plan(state: queuety.State) -> dict[str, Any]:
    return {"plan": f"Ask about {len(state['topics'])} topics, one a turn.", "turn": 0, "messages": []}


def ask(state: queuety.State) -> dict[str, Any]:
    """A stand-in for a model, which meets each question by calling a tool."""
    topic = state["topics"][state["turn"]]
    call = {"id": f"call_{state['turn']}", "name": "almanac", "args": {"topic": topic}}
    return {"question": f"What should I know about {topic}?", "call": call}


def look_up(state: queuety.State) -> dict[str, Any]:
    return {"result": ALMANAC.get(state["call"]["args"]["topic"], "check it every week")}


def remember(state: queuety.State) -> dict[str, Any]:
    messages = queuety.append(
        {"role": "user", "content": state["question"]},
        {"role": "assistant", "tool_calls": [state["call"]]},
        {"role": "tool", "tool_call_id": state["call"]["id"], "content": state["result"]},
        {"role": "assistant", "content": f"The almanac says: {state['result']}."},
        keep_last=state["keep_last"],
    )
    turn = state["turn"] + 1
    return {"messages": messages, "turn": turn, "done": turn == len(state["topics"])}


workflow = (
    queuety.workflow("agent_chat")
    .then(make_plan)
    .then(ask)
    .then(look_up)
    .then(remember)
    .repeat_until("ask", "done")
    .prune_state_after(3)
)

if __name__ == "__main__":
    topics = ["soil", "seeds", "light", "water", "compost", "weeds", "pests", "frost", "harvest", "storage"]
    run = workflow.dispatch({"topics": topics, "keep_last": None})
    print(f"{len(run.data['messages'])} messages; the state grew to {run.frames[-1].bytes:,} bytes")
