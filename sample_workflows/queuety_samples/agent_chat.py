"""A chat appends to its message list, so no window can bound it.

Pruning removes `plan`, which is written once. It never removes `messages`, because each append
renews the key. To bound it, give `queuety.append` a `keep_last`: here, with `--set keep_last=6`.
"""

from typing import Any

import queuety


def make_plan(state: queuety.State) -> dict[str, Any]:
    return {"plan": f"Ask about {len(state['topics'])} topics, one a turn.", "turn": 0, "messages": []}


def ask(state: queuety.State) -> dict[str, Any]:
    return {"question": f"What should I know about {state['topics'][state['turn']]}?"}


def answer(state: queuety.State) -> dict[str, Any]:
    """A stand-in for a call to a model."""
    return {"reply": f"You asked: {state['question']} Start small, measure, and write down what you learn."}


def remember(state: queuety.State) -> dict[str, Any]:
    messages = queuety.append(
        {"role": "user", "text": state["question"]},
        {"role": "assistant", "text": state["reply"]},
        keep_last=state["keep_last"],
    )
    turn = state["turn"] + 1
    return {"messages": messages, "turn": turn, "done": turn == len(state["topics"])}


workflow = (
    queuety.workflow("agent_chat")
    .then(make_plan)
    .then(ask)
    .then(answer)
    .then(remember)
    .repeat_until("ask", "done")
    .prune_state_after(3)
)

if __name__ == "__main__":
    topics = ["soil", "seeds", "light", "water", "compost", "weeds", "pests", "frost", "harvest", "storage"]
    run = workflow.dispatch({"topics": topics, "keep_last": None})
    print(f"{len(run.data['messages'])} messages; the state grew to {run.frames[-1].bytes:,} bytes")
