"""`kill -9` at random moments, SIGTERM, and a terminal that goes away."""

import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import queuety
from tests.faults.pipeline import PASSES, flow
from tests.faults.support import (
    LONG,
    PIPELINE,
    assert_no_process_is_left,
    assert_sound_and_resumable,
    needs_proc,
    processes,
    worker,
)
from tests.support.command import QUEUETY, wait_until, write_workflow

pytestmark = needs_proc

SEEDS = range(200 if LONG else 10)
FRAMES_A_PASS = 6


def passes_begun():
    return Path("passes").stat().st_size if Path("passes").exists() else 0


def wait_for_a_moment(seed, term=None):
    """One moment in five falls while the command starts, and the rest while steps run or the run ends."""
    chance = random.Random(seed)
    if chance.random() < 0.2:
        time.sleep(chance.uniform(0, 0.7 if term else 0.3))
        return
    if term:
        term.see("PAUSED")
        term.send("c")
    goal = chance.randint(1, PASSES)
    wait_until(lambda: passes_begun() >= goal, term.text if term else str)
    time.sleep(chance.uniform(0, 0.01))


def check_recording(folder, unbroken, reported):
    # A pass begins only once the one before has been recorded.
    at_least = max([0, (passes_begun() - 1) * FRAMES_A_PASS, *(int(number) + 1 for number in reported)])
    assert_no_process_is_left(folder)
    if at_least or (folder / "r.queuety").exists():
        assert_sound_and_resumable(folder / "r.queuety", unbroken, at_least=at_least)
    else:
        assert subprocess.run([QUEUETY, "run", PIPELINE, "--record", "r.queuety"], capture_output=True).returncode == 0


def frame_on_screen(term):
    return re.findall(r"(?:RUNNING|PAUSED|COMPLETED).* #(\d+)", term.text().partition("\n")[0])


@pytest.mark.long
@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed % 5 in (0, 1)])
def test_killing_a_run(tmp_path, unbroken, seed):
    with (
        open("printed", "w") as printed,
        subprocess.Popen([QUEUETY, "run", PIPELINE, "--record", "r.queuety"], stdout=printed) as process,
    ):
        wait_for_a_moment(seed)
        process.kill()

    check_recording(tmp_path, unbroken, re.findall(r"^ *#(\d+) ", Path("printed").read_text(), re.MULTILINE))


@pytest.mark.long
@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed % 5 == 2])
def test_killing_the_worker(tmp_path, unbroken, terminal, seed):
    term = terminal(PIPELINE, "--record", "r.queuety", "--", "child")
    pid = wait_until(lambda: worker(tmp_path))
    wait_for_a_moment(seed, term)
    reported = frame_on_screen(term)
    os.kill(pid, signal.SIGKILL)

    wait_until(lambda: re.search("FAILED|PAUSED|COMPLETED", term.text()) or term.process.poll(), term.text)
    if term.process.poll():
        assert term.exit_status() == 2
        assert b"was ended by SIGKILL before it dispatched" in term.raw
    else:
        wait_until(lambda: not any("sleep 600" in command for command in processes(tmp_path).values()))
        term.send("q")
        assert term.exit_status() == 0
    check_recording(tmp_path, unbroken, reported)


@pytest.mark.long
@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed % 5 == 3])
def test_killing_the_debugger(tmp_path, unbroken, terminal, seed):
    term = terminal(PIPELINE, "--record", "r.queuety", "--", "child")
    wait_for_a_moment(seed, term)
    term.process.kill()
    term.exit_status()

    check_recording(tmp_path, unbroken, frame_on_screen(term))


@pytest.mark.long
@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed % 5 == 4])
def test_killing_the_debugger_under_no_record(tmp_path, terminal, seed):
    term = terminal(PIPELINE, "--no-record", "--", "child")
    wait_for_a_moment(seed, term)
    term.process.kill()

    assert_no_process_is_left(tmp_path)
    assert list((tmp_path / "scratch").iterdir()) == []
    assert list(Path.home().rglob("*.queuety*")) == []


def test_the_scratch_folder_goes_even_if_the_worker_went_first(tmp_path, terminal):
    term = terminal(PIPELINE, "--no-record")
    term.see("PAUSED")
    os.kill(worker(tmp_path), signal.SIGKILL)
    wait_until(lambda: not any("kill -s" in command for command in processes(tmp_path).values()))
    assert list((tmp_path / "scratch").iterdir())
    term.process.kill()

    assert_no_process_is_left(tmp_path)
    assert list((tmp_path / "scratch").iterdir()) == []


STUCK = {
    "in Python": "time.sleep(600)",
    "in C code": "re.match('(a*)*b', 'a' * 99)",
    "at a prompt": "input('Name? ')",
}


@pytest.mark.long
@pytest.mark.parametrize("how", ["hang up", "hang up under nohup", "SIGTERM"])
@pytest.mark.parametrize("stuck", STUCK)
def test_the_app_and_its_worker_end_together(tmp_path, terminal, how, stuck):
    write_workflow(
        tmp_path,
        f"""
        import re, subprocess, time
        def stuck(state):
            subprocess.Popen(["sleep", "600"])
            open("passes", "w").close()
            {STUCK[stuck]}
        queuety.workflow("w").then(lambda state: {{"x": 1}}).then(stuck).dispatch()
        """,
    )
    ignoring = "trap '' HUP; " * ("nohup" in how)
    term = terminal("-c", ignoring + 'exec "$0" flow.py --record r.queuety', QUEUETY, command="/bin/sh")
    term.see("PAUSED")
    term.send("c")
    wait_until(Path("passes").exists, term.text)
    term.see("Name?" if stuck == "at a prompt" else "RUNNING")
    term.process.terminate() if how == "SIGTERM" else term.hang_up()

    term.exit_status()
    assert_no_process_is_left(tmp_path)
    assert queuety.load("r.queuety").data == {"x": 1}


@pytest.mark.long
def test_sigterm_to_a_run(tmp_path, unbroken):
    with subprocess.Popen([QUEUETY, "run", PIPELINE, "--record", "r.queuety"], stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: passes_begun() > 3)
        process.terminate()

    check_recording(tmp_path, unbroken, [])


@pytest.mark.long
@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed % 2 == 0])
def test_killing_a_run_without_history_again_and_again(unbroken, seed):
    chance = random.Random(seed)
    flow.start({"n": 0, "log": []}, record="r.queuety", history=False).recording.close()
    for goal in sorted(chance.sample(range(1, PASSES), 3)):
        with subprocess.Popen(
            [QUEUETY, "run", PIPELINE, "--resume", "r.queuety"], stdout=subprocess.DEVNULL
        ) as process:
            wait_until(lambda goal=goal: passes_begun() >= goal)
            time.sleep(chance.uniform(0, 0.01))
            process.kill()
        killed = queuety.load("r.queuety")
        assert killed.data == queuety.load(unbroken).frames[len(killed.frames) - 1].data

    run, whole = flow.reopen("r.queuety").resume(), queuety.load(unbroken)
    assert run.data == whole.data
    assert [(frame.name, frame.pruned) for frame in run.frames] == [
        (frame.name, frame.pruned) for frame in whole.frames
    ]
    with pytest.raises(queuety.ValueGone):
        run.frames[2].data  # noqa: B018
