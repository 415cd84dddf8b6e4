"""The workflow that the fault tests break: a loop over most step kinds, with values too large to be inline.

Each pass writes a byte to `passes` as it begins. With the argument `child`, the first leaves a subprocess running.
"""

import hashlib
import subprocess
import sys

import queuety

PASSES = 60


def count(state):
    with open("passes", "ab") as passes:
        passes.write(b".")
    if state["n"] == 0 and "child" in sys.argv:
        subprocess.Popen(["sleep", "600"])
    return {"n": state["n"] + 1, "more": state["n"] + 1 < PASSES}


def fill(state):
    rows = [hashlib.sha256(f"{state['n']} {row}".encode()).hexdigest() for row in range(60)]
    return {"rows": rows, "items": rows[:3], "log": [*state["log"], rows[0]]}


inner = queuety.workflow("inner").then(lambda state: {"inner": state["left"] + state["right"]}, name="join")
flow = (
    queuety.workflow("breakable")
    .then(count)
    .then(fill)
    .for_each("items", lambda state, item: item[::-1] * 5, "reversed")
    .parallel([lambda state: {"left": state["rows"][1]}, lambda state: {"right": state["reversed"][2]}])
    .run_workflow("child", inner)
    .repeat_while("count", "more")
    .prune_state_after(3, keep=["more"])
)

if __name__ == "__main__":
    flow.dispatch({"n": 0, "log": []})
