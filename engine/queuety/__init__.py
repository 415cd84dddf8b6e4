"""A workflow engine that records every step, and prunes the state as it goes.

    run = queuety.workflow("demo").then(fetch).then(parse).prune_state_after(2).dispatch({"url": url})

This file is the whole public surface.
"""

from queuety.builder import Workflow, workflow
from queuety.errors import (
    BadValue,
    NoSuchStep,
    PrunedKeyError,
    PrunedKeyWarning,
    QueuetyError,
    RecordingError,
    RuleError,
    WorkflowFailed,
)
from queuety.frames import Frame
from queuety.handlers import step
from queuety.run import Run, load
from queuety.view import StateView as State

__all__ = [
    "BadValue",
    "Frame",
    "NoSuchStep",
    "PrunedKeyError",
    "PrunedKeyWarning",
    "QueuetyError",
    "RecordingError",
    "RuleError",
    "Run",
    "State",
    "Workflow",
    "WorkflowFailed",
    "load",
    "step",
    "workflow",
]
