"""What users of the library hold: the builder, runs and frames."""

from queuety.api.builder import Dispatch, Workflow, followed_by, workflow
from queuety.api.frames import Attempt, Frame
from queuety.api.run import Run, WorkflowFailed, load, watching_runs, watching_steps

__all__ = [
    "Attempt",
    "Dispatch",
    "Frame",
    "Run",
    "Workflow",
    "WorkflowFailed",
    "followed_by",
    "load",
    "watching_runs",
    "watching_steps",
    "workflow",
]
