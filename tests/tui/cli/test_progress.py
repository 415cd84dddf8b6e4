"""The progress line of a long run, in a real pty."""

import re

import pytest

from tests.support.command import QUEUETY, wait_until, write_workflow

# The test lets a step go on by making a file.
WAITS = """
import logging, os, subprocess, sys, time
logging.basicConfig(level="INFO", format="%(message)s")
def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.01)
"""
LONG_ENOUGH = "time.sleep(0.8)"


def one_step(folder, *lines):
    body = "".join(f"    {line}\n" for line in lines)
    write_workflow(folder, f"{WAITS}def a_slow_step(state):\n{body}flow = queuety.workflow('w').then(a_slow_step)")


def between_frames(term):
    lines = term.text().splitlines()
    return lines[1 : next(index for index, line in enumerate(lines) if line.startswith("  #1 a_slow_step"))]


@pytest.mark.long
@pytest.mark.parametrize(
    "says", ["print('hi')", "logging.info('hi')", "subprocess.run(['echo', 'hi'])", "os.system('echo hi')"]
)
def test_a_slow_step_shows_and_leaves_no_trace_in_what_it_prints(tmp_path, terminal, says):
    one_step(tmp_path, "wait_for('go')", says)
    term = terminal("run", "flow.py")
    term.see("#1 a_slow_step")
    (tmp_path / "go").touch()

    assert term.exit_status() == 0
    assert between_frames(term) == ["hi"]


def test_half_a_line_and_a_prompt_are_left_alone(tmp_path, terminal):
    one_step(tmp_path, "print('Half', end='', flush=True)", LONG_ENOUGH, "print(' a line')", "input('Name? ')")
    term = terminal("run", "flow.py")
    term.see("Name?")
    term.send("Ada\r")

    assert term.exit_status() == 0
    assert between_frames(term) == ["Half a line", "Name? Ada"]


def test_a_subprocess_keeps_its_half_line(tmp_path, terminal):
    one_step(tmp_path, "subprocess.run('printf Half; sleep 0.8; echo \" a line\"', shell=True)")
    term = terminal("run", "flow.py")

    assert term.exit_status() == 0
    assert between_frames(term) == ["Half a line"]


def test_a_prompt_at_the_top_level_of_the_debuggers_file_is_left_alone(tmp_path, terminal):
    write_workflow(tmp_path, f"import time\ninput('First? ')\nprint('asked')\n{LONG_ENOUGH}\ninput('Second? ')")
    term = terminal("flow.py")
    term.see("First?")
    term.send("1\r")
    term.see("Second?")

    assert term.text().split("\n")[:3] == ["First? 1", "asked", "Second?"]
    assert "top level" not in "".join(term.text().split("\n")[:-1])


@pytest.mark.long
@pytest.mark.parametrize("command", ["check flow.py", "run flow.py > out.txt", "run flow.py --json > out.txt"])
def test_many_quick_steps_show_progress_where_their_lines_do_not(tmp_path, terminal, command):
    loop = ".then(lambda state: time.sleep(0.01), name='tick').repeat_until('tick', lambda s: os.path.exists('go'))"
    write_workflow(tmp_path, f"{WAITS}flow = queuety.workflow('w'){loop}")
    term = terminal("-c", f'"$0" {command}', QUEUETY, command="/bin/sh")
    wait_until(lambda: re.search(r"#\d+ tick", term.text()), term.text)
    (tmp_path / "go").touch()

    assert term.exit_status() == 0
    assert "tick" not in term.text()


@pytest.mark.long
@pytest.mark.parametrize("redirection", ["| cat", "2>&1 | cat", "--json | cat"])
def test_none_when_piped(tmp_path, terminal, redirection):
    one_step(tmp_path, LONG_ENOUGH)
    term = terminal("-c", f'"$0" run flow.py {redirection}', QUEUETY, command="/bin/sh")

    assert term.exit_status() == 0
    assert b"a_slow_step" in term.raw
    assert b"\x1b" not in term.raw


def test_colour_is_for_a_terminal_that_wants_it(tmp_path, terminal):
    one_step(tmp_path, "return {'x': 1}")
    for env, coloured in [({}, True), ({"NO_COLOR": "1"}, False)]:
        term = terminal("run", "flow.py", env=env)
        assert term.exit_status() == 0
        assert (b"\x1b[32m+x" in term.raw) is coloured


def test_a_run_that_is_killed_gives_the_terminal_its_last_row_back(tmp_path, terminal):
    one_step(tmp_path, "wait_for('go')", "os.kill(os.getpid(), 9)")
    term = terminal("-c", '"$0" run flow.py; echo ended; read line', QUEUETY, command="/bin/sh")
    term.see("#1 a_slow_step")
    (tmp_path / "go").touch()
    term.see("ended")

    wait_until(lambda: "a_slow_step" not in term.text(), term.text)
    assert b"\x1b[r" in term.raw
