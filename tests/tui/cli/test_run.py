"""`queuety run`: its lines, its JSON and its exit status."""

import re
import signal
import subprocess

import pytest

import queuety
from queuety_samples import long_pipeline
from tests.support.command import QUEUETY, queuety_command, wait_until, write_workflow
from tests.tui.cli.support import LETTERS, frames, hear_ctrl_c, names


def test_the_contracts_example():
    done = queuety_command("run", long_pipeline.__file__, "--json")

    assert done.returncode == 0
    _, *steps = found = frames(done)
    assert [" ".join(frame["keys"]) for frame in steps] == [
        "a input",
        "a b input",
        "b c input",
        "c d input",
        "d e input",
    ]
    expected = {"number": 3, "branch": 0, "kind": "step", "index": 2, "name": "step_c", "status": "completed"}
    assert found[3].items() >= (expected | {"written": ["c"], "added": ["c"], "changed": [], "pruned": ["a"]}).items()
    assert (found[0]["kind"], found[0]["index"], found[0]["written"]) == ("start", None, ["input"])
    assert not any("state" in frame for frame in found)


def test_state_adds_the_whole_state_to_each_frame(tmp_path):
    last = frames(queuety_command("run", write_workflow(tmp_path, LETTERS), "--json", "--state"))[-1]

    assert last["state"]["_step_outputs"] == {"3": ["d"], "4": ["e"]}
    assert last["bytes"] == len('{"input":1,"d":"D","e":"E"}')


def test_a_line_a_step_and_then_the_state(tmp_path):
    done = queuety_command("run", write_workflow(tmp_path, LETTERS), cwd=tmp_path)

    lines, _, end = done.stdout.partition("\n\n")
    assert re.fullmatch(r"  #3 step_c +<?\d+ ms    27 B  \+c -a( \(slow\))?", lines.splitlines()[3])
    summary, _, state = end.partition("\n")
    assert summary == "letters: completed, state 27 B (51 B unpruned)"
    assert state.splitlines() == ["  input     1 B  1", '  d         3 B  "D"', '  e         3 B  "E"']
    assert done.stderr == ""
    assert [path.name for path in tmp_path.iterdir()] == ["flow.py"]


@pytest.mark.parametrize(("command", "lines"), [("run", 2), ("check", 1)])
def test_with_json_all_that_the_script_prints_goes_to_standard_error(tmp_path, command, lines):
    file = write_workflow(
        tmp_path,
        """
        import atexit, os, subprocess, sys
        def noisy(state):
            print("from the step")
            subprocess.run(["echo", "from a subprocess"])
            os.write(1, b"from the descriptor")
            print("from the first stream", file=sys.__stdout__)
        print("from the top")
        atexit.register(print, "from the exit")
        queuety.workflow("noisy").then(noisy).dispatch()
        print("from the end")
        """,
    )
    done = queuety_command(command, file, "--json")

    assert len(frames(done)) == lines
    for source in ("the step", "a subprocess", "the descriptor", "the first stream", "the top", "the exit", "the end"):
        assert f"from {source}" in done.stderr


def test_prints_keep_their_place_and_half_a_line_is_ended(tmp_path):
    file = write_workflow(
        tmp_path,
        """
        import codecs, sys
        sys.stdout = codecs.getwriter("utf-8")(sys.stdout.detach())
        print("top")
        queuety.workflow("w").then(lambda state: print("half", end=""), name="one").dispatch()
        """,
    )
    lines = queuety_command("run", file).stdout.splitlines()

    assert [line.split()[0] for line in lines[:4]] == ["top", "#0", "half", "#1"]


def test_a_failure_shows_the_users_frames_alone(tmp_path):
    file = write_workflow(
        tmp_path,
        """
        def divide(state):
            return {"x": 1 / 0}
        queuety.workflow("w").then(divide).dispatch()
        """,
    )
    done = queuety_command("run", file, "--json")

    assert done.returncode == 1
    assert frames(done)[-1]["status"] == "failed"
    assert "divide (#1) failed" in done.stderr
    assert [line for line in done.stderr.splitlines() if "File " in line] == [f'  File "{file}", line 3, in divide']


def test_an_exception_that_is_no_failure_of_a_step_shows_the_users_frames_too(tmp_path):
    file = write_workflow(tmp_path, "def odd(state): raise GeneratorExit\nqueuety.workflow('w').then(odd).dispatch()")
    done = queuety_command("run", file)

    assert done.returncode == 1
    assert "failed during its dispatch()" in done.stderr
    assert done.stderr.count("File ") == done.stderr.count(f'File "{file}"') == 2


def test_a_silent_read_of_a_pruned_key_is_said_once(tmp_path):
    source = LETTERS.replace("flow.dispatch", 'flow.then(lambda state: {"f": state.get("a")}, name="late").dispatch')
    source = source.replace("prune_state_after(2)", "prune_state_after(2, strict=False)")
    done = queuety_command("run", write_workflow(tmp_path, source))

    assert done.returncode == 0
    [line] = done.stderr.splitlines()
    assert line.startswith("error: pruned-read at late (#6)")


@pytest.mark.long
@pytest.mark.parametrize(
    "ending",
    [
        "flow.dispatch()",
        "asyncio.run(flow.dispatch_async())",
        "with contextlib.suppress(KeyboardInterrupt): flow.dispatch()",
    ],
)
def test_ctrl_c_gives_130_and_the_command_to_go_on(tmp_path, ending):
    write_workflow(
        tmp_path,
        f"""
        import asyncio, contextlib, pathlib
        async def hang(state):
            if not pathlib.Path("began").exists():
                pathlib.Path("began").touch()
                await asyncio.sleep(600)
        flow = queuety.workflow("w").then(lambda state: None, name="first").then(hang)
        {ending}
        """,
    )
    command = [QUEUETY, "run", "flow.py:flow", "--record", "r.queuety", "--", "an argument"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=hear_ctrl_c, **pipes) as process:
        wait_until((tmp_path / "began").exists)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=30)

    assert process.returncode == 130
    again = f"queuety run flow.py:flow --resume {tmp_path / 'r.queuety'} -- 'an argument'"
    assert said.strip() == f"Interrupted after step #1. To go on: {again}"
    assert names(queuety_command("run", "flow.py", "--resume", "r.queuety", "--json", cwd=tmp_path)) == ["hang"]


def test_ctrl_c_before_the_dispatch_gives_130(tmp_path):
    file = write_workflow(tmp_path, "import signal; signal.raise_signal(signal.SIGINT)")
    done = queuety_command("run", file, preexec_fn=hear_ctrl_c)

    assert (done.returncode, done.stderr) == (130, "")


TWO = """
a = queuety.workflow("a").then(lambda state: print("RAN A"))
b = queuety.workflow("b").then(lambda state: print("RAN B"))
"""


@pytest.mark.parametrize(("name", "status", "ran"), [("a", 0, ["RAN A"]), ("b", 0, ["RAN B"]), ("typo", 2, [])])
def test_naming_a_workflow_never_runs_another(tmp_path, name, status, ran):
    done = queuety_command("run", f"{write_workflow(tmp_path, TWO + 'a.dispatch()')}:{name}")
    assert (done.returncode, [line for line in done.stdout.splitlines() if "RAN" in line]) == (status, ran)


def test_a_workflow_that_the_script_started_itself_is_not_run_again(tmp_path):
    done = queuety_command("run", f"{write_workflow(tmp_path, TWO + 'a.start().resume()')}:a")
    assert (done.returncode, done.stdout) == (2, "RAN A\n")
    assert "The command follows a dispatch()" in done.stderr


WAITS = "queuety.workflow('w').then(lambda s: {'a': 1}).then(lambda s: None).then(lambda s: None).wait_for_signal('go')"


def test_a_refused_signal_leaves_no_fork_behind(tmp_path):
    file, recording = write_workflow(tmp_path, f"{WAITS}.dispatch()"), tmp_path / "r.queuety"
    queuety_command("run", file, "--record", recording)
    assert queuety_command("run", file, "--resume", recording, "--set", "x=1", "--signal", "go=5").returncode == 2
    run = queuety.load(recording)
    assert (run.branch, run.status) == (0, "waiting")


def test_a_recorded_keep_survives_a_new_window_in_the_code(tmp_path):
    recording = tmp_path / "r.queuety"
    file = write_workflow(tmp_path, f"{WAITS}.prune_state_after(1).dispatch()")
    queuety_command("run", file, "--record", recording, "--keep", "a")
    write_workflow(tmp_path, f"{WAITS}.prune_state_after(2).dispatch()")
    assert queuety_command("run", file, "--resume", recording, "--signal", "go={}").returncode == 0
    state = queuety.load(recording).state
    assert (state["a"], state["_prune_state_after"]) == (1, 2)


def test_a_slow_step_stands_out_and_a_delay_does_not(tmp_path):
    source = """
        import time
        queuety.workflow("w").then(lambda state: time.sleep(0.15), "nap").delay(0.15).dispatch()
    """
    done = queuety_command("run", write_workflow(tmp_path, source), cwd=tmp_path)

    _, nap, delay = done.stdout.partition("\n\n")[0].splitlines()
    assert re.fullmatch(r"  #1 nap +[\d.]+ m?s +2 B  \(slow\)", nap)
    assert re.fullmatch(r"  #2 delay +[\d.]+ m?s +2 B", delay)


def test_a_cancelled_run_says_what_was_undone_and_what_was_not(tmp_path):
    flow = queuety.workflow("trip")
    flow.for_each("n", lambda state, n: n, "held", name="hold", undo_item=lambda state, n, held: 1 / n)
    flow.for_each("n", lambda state, n: 1 / n, "paid", name="pay")
    with pytest.raises(queuety.WorkflowFailed) as failed:
        flow.dispatch({"n": [1, 0]}, record=tmp_path / "run.queuety")
    with pytest.raises(queuety.WorkflowFailed):
        failed.value.run.cancel()

    assert (
        "Undone: hold › item 0.\n"
        "In pay, item 0 had finished, and was not undone.\n"
        "hold › item 1 was not undone: ZeroDivisionError: division by zero\n"
    ) in queuety_command("show", tmp_path / "run.queuety").stdout
