"""Forged recordings whose sub-workflows contain each other, or go deeper than any workflow can."""

import gc
import shutil
import sqlite3
import weakref
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import pytest
from msgspec.structs import replace

import queuety
from queuety.recording import Recording
from queuety.recording.codec import encode
from queuety.records import ChildBegan, ChildFrames
from tests.faults.support import run_capped
from tests.tui.cli.support import assert_refused

CIRCLE = "sub-workflows contain each other in a circle"


def record(path, inmost):
    """The sub-workflows are on the branches -1, -2 and -3."""
    flow = inmost
    for name in ("inner", "outer", "top"):
        flow = queuety.workflow(name).run_workflow("child", flow)
    flow.dispatch(record=path)
    shutil.copy(path, "sound.queuety")


def point(database, frame, branch, child):
    """Store a copy of a frame on this branch, with that sub-workflow."""
    body = encode(replace(frame, branch=branch, details=replace(frame.details, child=child)))
    row = (branch * 2**32 + frame.number, body, crc32(body))
    database.execute("INSERT OR REPLACE INTO frames VALUES (?, 0, ?, ?)", row)


@pytest.fixture
def circle():
    """The frames of the first two sub-workflows name each other."""
    record("circle.queuety", queuety.workflow("inmost").then(lambda state: {"x": 1}))
    frame = queuety.load("sound.queuety").recording.record(-2, 1)
    with closing(sqlite3.connect("circle.queuety")) as database, database:
        point(database, frame, -2, ChildFrames(-1, 2))
    return "circle.queuety"


def under_way(path, child):
    """A waiting run, whose second sub-workflow says that it has begun this branch."""
    record(path, queuety.workflow("inmost").wait_for_signal("go"))
    with closing(Recording(path)) as recording:
        recording.own()
        recording.add_event(-2, 1, ChildBegan("child", child, None))
    return path


@pytest.mark.long
@pytest.mark.parametrize(
    "command",
    [
        "show F",
        "show F --json --state",
        "show F --mermaid",
        "check F",
        "diff sound.queuety F",
        "diff F sound.queuety --json",
        "share F copy.queuety",
    ],
)
def test_every_command_refuses_a_circle(circle, command, tmp_path):
    done = run_capped(*command.replace("F", circle).split(), megabytes=1000, cpu_seconds=30)
    assert_refused(done, "damaged", CIRCLE)
    assert not (tmp_path / "copy.queuety").exists()


@pytest.mark.parametrize(
    "read",
    [lambda run: run.findings, lambda run: run.advice, lambda run: run.frames[1].children[-1].children],
    ids=["findings", "advice", "frames"],
)
def test_a_loaded_circle_raises(circle, read):
    with pytest.raises(queuety.RecordingError, match=CIRCLE):
        read(queuety.load(circle))


def test_a_damaged_recording_is_freed_like_any_other(circle):
    run = queuety.load(circle)
    with pytest.raises(queuety.RecordingError):
        assert run.findings
    recording = weakref.ref(run.recording)
    del run
    gc.collect()
    assert recording() is None


@pytest.mark.long
def test_the_debugger_refuses_a_circle(circle, terminal):
    term = terminal(circle, size=(240, 40))
    term.see(CIRCLE)
    assert term.exit_status() == 2


@pytest.mark.long
@pytest.mark.parametrize("child", [-1, -2, 0])
def test_the_debugger_reports_a_circle_that_is_under_way_and_goes_on(child, terminal, tmp_path):
    path = under_way(tmp_path / "waiting.queuety", child)
    term = terminal(str(path), size=(240, 40))
    term.see("State at the start")
    term.send(">iiiii")
    term.see("damaged")
    term.send("Mca")
    term.send("\x1b")
    term.process.terminate()

    term.exit_status()
    assert b"Traceback" not in term.raw


@pytest.mark.long
def test_a_chain_deeper_than_any_workflow_is_refused(circle):
    with closing(Recording(Path(circle))) as recording:
        frames = list(recording.records(-1, 0, 2))
        recording.own()
        branches = [-2, *(recording.add_branch(child=True) for _ in range(1200))]
    with closing(sqlite3.connect(circle)) as database, database:
        for branch, inner in pairwise(branches):
            point(database, frames[0], branch, None)
            point(database, frames[1], branch, ChildFrames(inner, 2))

    assert_refused(run_capped("check", circle, megabytes=1000, cpu_seconds=30), "more than 100 levels deep")
