"""Running a plain script statement by statement, and going on with it after an edit.

`statements` makes the steps, `instrumenting` compiles them with hooks, and `recorder` answers those. It keeps a
`stack` of `levels`, which write the frames.
`changes` compares a recording with today's files, `rerunning` plans how to go on, and `replaying` carries that out.
`notebooks` makes a script of a Jupyter notebook.
"""

from queuety.scripts.changes import ScriptChanges, Stale
from queuety.scripts.freeing import DeadVariables, dead_variables
from queuety.scripts.recorder import Rewind
from queuety.scripts.rerunning import plan_rerun
from queuety.scripts.running import ScriptRunner, begin_recording, branch_for, read_script
from queuety.scripts.stack import Host
from queuety.scripts.statements import Block, Script

__all__ = [
    "Block",
    "DeadVariables",
    "Host",
    "Rewind",
    "Script",
    "ScriptChanges",
    "ScriptRunner",
    "Stale",
    "begin_recording",
    "branch_for",
    "dead_variables",
    "plan_rerun",
    "read_script",
]
