"""What users of the library hold: the builder, runs and frames."""

from queuety.api.builder import DispatchHook, Workflow, set_dispatch_hook, take_dispatch_hook, workflow
from queuety.api.frames import Attempt, Frame
from queuety.api.run import Run, WorkflowFailed, load, watching_runs

__all__ = [
    "Attempt",
    "DispatchHook",
    "Frame",
    "Run",
    "Workflow",
    "WorkflowFailed",
    "load",
    "set_dispatch_hook",
    "take_dispatch_hook",
    "watching_runs",
    "workflow",
]
