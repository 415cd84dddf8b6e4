"""A workflow engine that records every step, and prunes the state as it goes.

    run = queuety.workflow("demo").then(fetch).then(parse).prune_state_after(2).dispatch({"url": url})

This file is the whole public surface.
"""

from queuety.api import Frame, Run, Workflow, WorkflowFailed, load, workflow
from queuety.errors import (
    BadValue,
    FinishedWorkChanged,
    NoSuchStep,
    PrunedKeyError,
    PrunedKeyWarning,
    QueuetyError,
    RecordingError,
    RuleError,
    ValueGone,
)
from queuety.runtime import StateView as State
from queuety.runtime import step
from queuety.values import Opaque, append

__all__ = [
    "BadValue",
    "FinishedWorkChanged",
    "Frame",
    "NoSuchStep",
    "Opaque",
    "PrunedKeyError",
    "PrunedKeyWarning",
    "QueuetyError",
    "RecordingError",
    "RuleError",
    "Run",
    "State",
    "ValueGone",
    "Workflow",
    "WorkflowFailed",
    "append",
    "load",
    "step",
    "workflow",
]
