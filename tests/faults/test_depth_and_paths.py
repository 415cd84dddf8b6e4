"""How deep sub-workflows go, how long a recording's path may be, and a speed that is no number."""

from pathlib import Path

import pytest

import queuety
from tests.faults.support import run_capped
from tests.support.command import queuety_command, write_workflow
from tests.tui.cli.support import assert_refused

SMALL = {"megabytes": 1000, "cpu_seconds": 30}


def nested(folder, levels):
    source = f"""
        flow = queuety.workflow("inmost").wait_for_signal("go").then(lambda state: {{"x": 1}})
        for level in range({levels}):
            flow = queuety.workflow(f"level {{level}}").run_workflow("child", flow)
        """
    return write_workflow(folder, source)


@pytest.mark.long
def test_sub_workflows_100_deep(tmp_path):
    nested(tmp_path, 100)
    assert run_capped("run", "flow.py", "--record", "r.queuety", "--json", **SMALL).returncode == 3
    for command in (
        "run flow.py --resume r.queuety --signal go={} --json",
        "show r.queuety",
        "show r.queuety --json --state",
        "show r.queuety --mermaid",
        "check r.queuety --json",
        "diff r.queuety r.queuety",
        "share r.queuety shared.queuety",
    ):
        done = run_capped(*command.split(), **SMALL)
        assert done.returncode == 0, (command, done.stderr[-500:])
    assert queuety.load("r.queuety").data == {"x": 1}


@pytest.mark.long
@pytest.mark.parametrize("levels", [101, 20_000])
def test_sub_workflows_deeper(tmp_path, levels):
    assert_refused(run_capped("run", nested(tmp_path, levels), **SMALL), "more than 100 levels deep")


def path_of(folder, size):
    while len(str(folder)) < size - 200:
        folder /= "d" * 100
    folder.mkdir(parents=True, exist_ok=True)
    return folder / ".queuety".rjust(size - len(str(folder)) - 1, "r")


FLOW = queuety.workflow("w").then(lambda state: {"x": 1})


def test_the_longest_path_and_the_longest_name(tmp_path):
    for path in (path_of(tmp_path.resolve(), 499), Path(".queuety".rjust(242, "r"))):
        FLOW.start(record=path).resume()
        assert FLOW.reopen(path).fork(0).resume().data == queuety.load(path).data == {"x": 1}


@pytest.mark.parametrize("size", [500, 600])
def test_a_path_that_is_too_long(tmp_path, size):
    path = path_of(tmp_path.resolve(), size)
    with pytest.raises(queuety.RecordingError, match=f"full path is {size} bytes long"):
        FLOW.dispatch(record=path)
    assert not list(path.parent.iterdir())

    FLOW.dispatch(record="r.queuety")
    Path("r.queuety").rename(path)
    assert_refused(queuety_command("show", path), "at most 499")


def test_a_name_that_is_too_long():
    with pytest.raises(queuety.RecordingError, match="name is 300 bytes long"):
        FLOW.dispatch(record="r" * 300)
    assert_refused(queuety_command("show", "r" * 300), "long")


def test_a_speed_that_is_no_number():
    done = queuety_command("demo", "--speed", "nan")

    assert done.returncode == 2
    assert "nan is not a number" in done.stderr
