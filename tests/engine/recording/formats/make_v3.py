"""The samples of format 3, and how they were made. Never remake a released sample."""

import sys
from types import ModuleType

import queuety
from queuety.recording import Recording
from queuety.scripts import Host, Script, ScriptRunner, begin_recording

# Both are compiled under a neutral name, so that a recording holds no path of the machine that made it.
HANDLERS = """
def load(state):
    rows = [{"id": 1}, {"id": 2}]
    return {"tables": {"all": rows, "first": rows[0]}, "error": ValueError("kept"), "scratch": list(range(100))}

def count(state):
    return {"count": len(state["scratch"])}

def finish(state):
    return {"is_shared": state["tables"]["first"] is state["tables"]["all"][0]}
"""
SCRIPT = """\
import random
random.seed(3)
def clean(rows):
    return rows[1:]
rows = clean([{"n": 1}, {"n": 2}])
alias = rows
double = lambda n: n * 2
numbers = (n for n in range(9))
for n in range(5):
    alias.append({"n": next(numbers)})
result = [len(rows), rows is alias, double(next(numbers)), round(random.random(), 3)]
"""


def workflow():
    code = {}
    exec(compile(HANDLERS, "<sample>", "exec"), code)
    steps = queuety.workflow("format_3").then(code["load"]).then(code["count"])
    return steps.wait_for_signal("go", "answer").then(code["finish"]).prune_state_after("auto")


def write_script(path):
    """`v3-script.queuety`."""
    script = Script("sample.py", SCRIPT)
    head = begin_recording(Recording(), script, ())
    main = sys.modules["__main__"] = ModuleType("__main__")
    ScriptRunner(main, Host()).run(script, head)
    head.recording.move_to(path)
    head.recording.close()
