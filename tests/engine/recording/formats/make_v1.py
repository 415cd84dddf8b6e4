"""The workflow of `v1.queuety`, and how that was made. Never remake a released sample."""

import sys

import queuety

# Compiled under a neutral name, so that the recording holds no path of the machine that made it.
HANDLERS = """
outages = [TimeoutError("no answer")]

def grow(state):
    return {"rows": list(range(len(state.get("rows", [])) + 100))}

def more(state):
    return len(state["rows"]) < 300

def left(state):
    print("on the left")
    return {"left": 1}

def right(state):
    if outages:
        raise outages.pop()
    return {"right": 2}

def square(state, item):
    return item * item

def add_up(state):
    return {"total": sum(state["squares"])}
"""


def workflow():
    code = {}
    exec(compile(HANDLERS, "<sample>", "exec"), code)
    return (
        queuety.workflow("format_1")
        .then(code["grow"])
        .repeat_while("grow", code["more"])
        .parallel([code["left"], code["right"]])
        .for_each("input", code["square"], "squares")
        .run_workflow("child", queuety.workflow("child").then(code["add_up"]))
        .wait_for_signal("go", "answer")
        .max_attempts(2)
        .prune_state_after(2)
    )


if __name__ == "__main__":
    run = workflow().dispatch({"input": [1, 2]}, record=sys.argv[1]).signal("go", True).resume()
    run.fork(7, set={"note": "edited"}, keep=["rows"]).resume()
