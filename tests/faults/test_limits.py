"""Each limit, just under and just over, and a step that prints without end. All run under caps."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import queuety
from tests.faults.support import (
    LONG,
    assert_no_process_is_left,
    capped,
    long_form,
    needs_proc,
    processes,
    run_capped,
)
from tests.support.command import wait_until, write_workflow
from tests.tui.cli.support import assert_refused, frames, hear_ctrl_c

SMALL = {"megabytes": 500, "cpu_seconds": 30}
RECORDED = ("run", "flow.py", "--record", "r.queuety")


def second_step(folder, body):
    write_workflow(
        folder,
        f"""
        import functools, itertools, subprocess
        def second(state):
            {body}
        queuety.workflow("w").then(lambda state: {{"x": 1}}, name="first").then(second).dispatch()
        """,
    )


def assert_only_the_second_step_failed(done, said):
    assert done.returncode == 1
    assert said in done.stderr
    assert "Traceback" not in done.stderr
    run = queuety.load("r.queuety")
    assert (run.status, run.data) == ("failed", {"x": 1})


def nested(levels):
    return f"return {{'deep': functools.reduce(lambda inner, _: [inner], range({levels}), 0)}}"


def test_an_output_nested_200_levels(tmp_path):
    second_step(tmp_path, nested(200))

    assert run_capped(*RECORDED, "--state", **SMALL).stdout.rpartition("completed")[2].count("[") == 200
    assert "[" * 200 + "0]" in run_capped("show", "r.queuety", "--json", "--state", **SMALL).stdout


@pytest.mark.parametrize("levels", [201, 20_000])
def test_an_output_nested_deeper(tmp_path, levels):
    second_step(tmp_path, nested(levels))

    assert_only_the_second_step_failed(run_capped(*RECORDED, **SMALL), "200 levels")


@pytest.mark.parametrize("levels", [200, 201, 100_000])
def test_a_nested_payload(tmp_path, levels):
    second_step(tmp_path, "state['deep']")
    Path("p.json").write_text(f'{{"deep": {"[" * levels}0{"]" * levels}}}')
    done = run_capped("run", "flow.py", "--payload", "p.json", **SMALL)

    if levels == 200:
        assert done.returncode == 0
    else:
        assert_refused(done, "p.json", "200 levels")


@long_form
def test_an_output_just_under_256_mb(tmp_path):
    second_step(tmp_path, "return {'big': 'x' * 255_999_900}")

    assert run_capped(*RECORDED, stdout=subprocess.DEVNULL, megabytes=6000, cpu_seconds=60).returncode == 0
    assert len(queuety.load("r.queuety").data["big"]) == 255_999_900


@long_form
def test_a_table_of_2_gb(tmp_path):
    write_workflow(
        tmp_path,
        """
        import numpy, pandas
        def make(state):
            return {"table": pandas.DataFrame({"a": numpy.arange(125_000_000), "b": numpy.ones(125_000_000)})}
        def use(state):
            return {"total": float(state["table"]["b"].sum())}
        print(queuety.workflow("w").then(make).then(use).prune_state_after(1).dispatch().data)
        """,
    )
    done = run_capped(*RECORDED, "--json", megabytes=12_000, cpu_seconds=120)

    assert "{'total': 125000000.0}" in done.stderr
    assert frames(done)[1]["bytes"] > 2_000_000_000


def test_an_array_over_8_gb(tmp_path):
    second_step(tmp_path, "import numpy; return {'big': numpy.broadcast_to(1.0, (10**6, 10**6))}")

    assert_only_the_second_step_failed(run_capped(*RECORDED, megabytes=2000, cpu_seconds=30), "limit of 8.0 GB")


@pytest.mark.parametrize(
    ("value", "megabytes"),
    [("'x' * 300_000_000", 700), ("[['x' * 1000] * 1000 for _ in range(1000)]", 500)],
)
def test_an_output_over_256_mb(tmp_path, value, megabytes):
    second_step(tmp_path, f"return {{'big': {value}}}")

    assert_only_the_second_step_failed(run_capped(*RECORDED, megabytes=megabytes, cpu_seconds=30), "limit of 256 MB")


@pytest.mark.parametrize("command", ["run flow.py --payload", "show", "check"])
def test_a_file_over_512_mb_is_refused_unread(tmp_path, command):
    second_step(tmp_path, "pass")
    Path("big.json").write_text('{"a": 1}')
    os.truncate("big.json", 512_000_001)

    assert_refused(run_capped(*command.split(), "big.json", **SMALL), "big.json", "limit of 512 MB")


@long_form
@pytest.mark.parametrize("payload", ["-", "/dev/zero"])
def test_a_payload_that_never_ends(tmp_path, payload):
    second_step(tmp_path, "pass")
    with open("/dev/zero") as endless:
        done = run_capped("run", "flow.py", "--payload", payload, stdin=endless, megabytes=1500, cpu_seconds=30)

    assert_refused(done, "limit of 512 MB")


@long_form
def test_a_payload_of_512_mb(tmp_path):
    second_step(tmp_path, "return {'length': len(state['big'])}")
    Path("big.json").write_text(f'{{"big":"{"x" * (512_000_000 - 10)}"}}')
    done = run_capped(*RECORDED, "--payload", "big.json", "--json", megabytes=12_000, cpu_seconds=120)
    Path("big.json").unlink()

    assert done.returncode == 0, done.stderr
    assert queuety.load("r.queuety").data["length"] == 512_000_000 - 10


@long_form
def test_an_export_of_512_mb():
    export = (Path(__file__).parents[1] / "engine/importers/php/exports/doc_prune2.json").read_bytes()
    Path("big.json").write_bytes(export.ljust(512_000_000))
    done = run_capped("show", "big.json", "--json", megabytes=2000, cpu_seconds=60)
    Path("big.json").unlink()

    assert len(frames(done)) == 6


@pytest.mark.parametrize(
    ("budget", "limit"), [(".max_transitions(500)", 500), pytest.param("", 10**6, marks=long_form)]
)
def test_a_loop_runs_to_the_limit_of_steps_and_no_further(tmp_path, budget, limit):
    step = "lambda state: {'n': state['n'] + 1, '_next_step': 'again'}"
    write_workflow(tmp_path, f"queuety.workflow('w').then({step}, name='again'){budget}.dispatch({{'n': 0}})")
    done = run_capped(*RECORDED, stdout=subprocess.DEVNULL, megabytes=1000, cpu_seconds=600)

    assert done.returncode == 1
    assert f"{limit:,} transitions, which is its limit" in done.stderr
    last = queuety.load("r.queuety").timeline[-2]
    assert (last.number, last.written["n"].text) == (limit, str(limit))


@pytest.mark.long
@pytest.mark.parametrize("size", [1_000_000, 1_000_001, 20_000_000])
def test_a_frame_keeps_1_mb_of_what_was_printed(tmp_path, size):
    second_step(tmp_path, f"print('start', '.' * {size - 11}, 'end')")
    done = run_capped(*RECORDED, **SMALL)

    printed = queuety.load("r.queuety").frames[-1].printed
    assert "." * (size - 11) in done.stdout
    assert (printed[:6], printed[-4:]) == ("start ", "end\n")
    assert len(printed.encode()) <= 1_000_000
    assert ("left out" in printed) == (size > 1_000_000)


ENDLESS = {"print": "for _ in itertools.count(): print('y' * 999)", "subprocess": "subprocess.run(['yes', 'y' * 99])"}


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


@pytest.mark.long
@needs_proc
@pytest.mark.parametrize("how", ENDLESS)
def test_a_step_that_prints_without_end_under_run(tmp_path, how):
    second_step(tmp_path, ENDLESS[how])
    command, options = [*capped(**SMALL), *RECORDED], {"start_new_session": True, "preexec_fn": hear_ctrl_c}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        for _ in range(150):
            assert process.stdout.read(1_000_000)
        assert peak_megabytes(process.pid) < 100
        os.killpg(process.pid, signal.SIGINT)
        wait_until(lambda: not process.stdout.read(1_000_000))  # Not kept, in case it never ends.

    assert process.returncode == 130
    assert queuety.load("r.queuety").data == {"x": 1}
    assert_no_process_is_left(tmp_path)


@pytest.mark.long
@needs_proc
@pytest.mark.parametrize("interrupted", [True, False])
@pytest.mark.parametrize("how", ENDLESS)
def test_a_step_that_prints_without_end_in_the_debugger(tmp_path, terminal, how, interrupted):
    second_step(tmp_path, ENDLESS[how])
    shell, *arguments = capped(megabytes=3000, cpu_seconds=120)
    term = terminal(*arguments, "flow.py", "--record", "r.queuety", command=shell)
    term.see("PAUSED")
    term.send("c")
    term.see("yyyy")
    wait_until(lambda: re.search(rf"RUNNING ([{9 if LONG else 2}-9]|\d\d)[. ]", term.text()), term.text)
    term.send("<")
    term.see("State at the start")
    assert max(map(peak_megabytes, processes(tmp_path))) < 200
    if interrupted:
        term.send(">\x03")
        term.see("Interrupted")

    began = time.monotonic()
    term.send("q")
    assert term.exit_status() == 0
    assert time.monotonic() - began < (2 if LONG else 20)  # Only a quiet machine can hold to the promise.
    assert_no_process_is_left(tmp_path)
    run = queuety.load("r.queuety")
    assert run.data == {"x": 1}
    assert len(run.frames[-1].printed.encode()) <= 1_000_000
    assert not interrupted or "left out" in run.frames[-1].printed


def test_objects_nested_too_deep(tmp_path):
    second_step(
        tmp_path,
        "import types; return {'deep': functools.reduce(lambda v, _: types.SimpleNamespace(v=v), range(20_000))}",
    )

    assert_only_the_second_step_failed(run_capped(*RECORDED, **SMALL), "levels")


def test_a_value_that_doubles_at_every_level(tmp_path):
    """Written out, it would have 2 ** 40 items. Each level is stored once, as in a pickle."""
    second_step(tmp_path, "return {'wide': functools.reduce(lambda inner, _: (inner, inner), range(40))}")

    done = run_capped(*RECORDED, megabytes=1500, cpu_seconds=60)
    assert done.returncode == 0, done.stderr
    assert "tuple (2 items)" in done.stdout


def test_an_append_over_256_mb(tmp_path):
    second_step(tmp_path, "return {'log': queuety.append(*['x' * 1_000_000] * 10_000)}")

    assert_only_the_second_step_failed(run_capped(*RECORDED, megabytes=1000, cpu_seconds=30), "limit of 256 MB")


@pytest.mark.long
@pytest.mark.parametrize("body", ["while True: pass", "while True: yield {'n': 1}", "time.sleep(600)"])
def test_a_timeout_ends_a_step_that_never_would(tmp_path, body):
    source = f"""
        import time
        def second(state):
            {body}
        queuety.workflow("w").then(lambda state: {{"x": 1}}, name="first").then(second, timeout=0.5).dispatch()
        """
    write_workflow(tmp_path, source)
    done = run_capped(*RECORDED, stdout=subprocess.DEVNULL, megabytes=1000, cpu_seconds=30)

    run = queuety.load("r.queuety")
    assert (done.returncode, run.status, run.data) == (1, "failed", {"x": 1})
    assert "timeout" in str(run.frames[-1].error).lower()
