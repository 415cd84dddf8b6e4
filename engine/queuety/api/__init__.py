"""What users of the library hold: the builder, runs and frames."""

from queuety.api.builder import Dispatch, DispatchHook, Workflow, dispatching_to, workflow
from queuety.api.frames import Attempt, Frame
from queuety.api.loading import load
from queuety.api.run import Run, WorkflowFailed, watching_runs, watching_steps

__all__ = [
    "Attempt",
    "Dispatch",
    "DispatchHook",
    "Frame",
    "Run",
    "Workflow",
    "WorkflowFailed",
    "dispatching_to",
    "load",
    "watching_runs",
    "watching_steps",
    "workflow",
]
