"""Small pieces that the engine's tests share."""

import subprocess
import sys
import textwrap

import pytest

import queuety

PATIENCE = 30  # Seconds, for a wait that only a bug makes long.


def writes(**output):
    return lambda state: output


def chain(*handlers, name="test"):
    """A workflow of plain steps. A string stands for a step of that name that writes that key."""
    workflow = queuety.workflow(name)
    for handler in handlers:
        if isinstance(handler, str):
            workflow.then(writes(**{handler: handler.upper()}), handler)
        else:
            workflow.then(handler)
    return workflow


def failure(workflow, payload=None, **options):
    with pytest.raises(queuety.WorkflowFailed) as caught:
        workflow.dispatch(payload, **options)
    return caught.value


def names(run):
    return [frame.name for frame in run.frames[1:]]


def everything(frames):
    """All that the frames say, as text, in which `1`, `1.0`, `True` and the order of keys differ."""
    return [repr((f.as_dict(state=True), f.attempts, f.parts, everything(f.children))) for f in frames]


def fails(times, error=RuntimeError, output=None):
    """A handler that raises on its first calls. `calls` counts them all."""

    def flaky(state, *item):
        flaky.calls += 1
        if flaky.calls <= times:
            raise error(f"call {flaky.calls}")
        return output

    flaky.calls = 0
    return flaky


def python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE * 4)
