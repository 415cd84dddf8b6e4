"""The debugger among pipes, locales, make, tmux and other debuggers."""

import os
import shutil
import subprocess

import pytest

from queuety_tui.common import saved_runs
from tests.support.command import QUEUETY, wait_until, write_workflow
from tests.support.saving import save

ONE_STEP = 'queuety.workflow("w").then(lambda state: {"a": 1}).dispatch()'


@pytest.mark.long
def test_a_pipe_is_the_scripts_input_and_is_there_again_after_a_restart(terminal, tmp_path):
    source = """
    import sys
    header = input()
    queuety.workflow("w").then(lambda state: {"rows": "/".join(sys.stdin.read().split())}).dispatch({"header": header})
    """
    write_workflow(tmp_path, source)
    term = terminal("-c", f'printf "name\\nann\\nbob\\n" | "{QUEUETY}" flow.py', command="/bin/sh")
    term.see('"name"')
    term.send("s")
    term.see('"ann/bob"')
    term.send("\x10")
    term.see("Step back")
    term.send("restart")
    term.see("in a new process")
    term.send("\r")
    term.see("A restart loses")
    term.send("\x1b[B\r")
    term.see("branch 1  PAUSED")
    term.send("s")
    term.see("branch 1  COMPLETED")
    term.see('"ann/bob"')


def test_a_run_with_no_step_is_not_saved(drive):
    async def look(ui):
        assert "PAUSED #0" in ui.header()

    async def step(ui):
        await ui.press("s")

    assert not any("recording" in sentence for sentence in drive(ONE_STEP, look, keep=True))
    assert saved_runs.recent() == []
    assert any("recording" in sentence for sentence in drive(ONE_STEP, step, keep=True))
    assert len(saved_runs.recent()) == 1


def test_a_run_whose_only_steps_are_in_a_sub_workflow_is_saved(drive):
    source = """
    child = queuety.workflow("child").then(lambda state: {"a": 1}).then(lambda state: {"b": 1})
    queuety.workflow("w").run_workflow("child", child).dispatch()
    """

    async def scenario(ui):
        await ui.press("i", "s")
        assert ui.debugger.root.last == 0

    drive(source, scenario, keep=True)
    assert len(saved_runs.recent()) == 1


def test_quitting_says_when_the_saved_runs_pass_a_gigabyte(drive, tmp_path):
    async def step(ui):
        await ui.press("s")

    assert not any("clean" in sentence for sentence in drive(ONE_STEP, step, keep=True))
    large = saved_runs.new_path(tmp_path / "other.py")
    large.touch()
    os.truncate(large, 1_200_000_000)  # A sparse file, which takes no room.
    said = drive(ONE_STEP.replace('"w"', '"v"'), step, keep=True)
    assert said[-1] == "The saved runs take up 1.2 GB. To delete them: queuety clean"


def test_a_latin_1_terminal_gets_a_message(terminal):
    term = terminal("demo", env={"PYTHONIOENCODING": "latin-1"})
    assert term.exit_status() == 2
    assert "draws in UTF-8" in term.text()


@pytest.mark.long
def test_ctrl_z_under_a_parent_returns_to_the_shell_at_once(terminal):
    term = terminal("--norc", "-i", command="/bin/bash")
    term.send(f"sh -c '{QUEUETY} demo; true'\r")
    term.see("PAUSED")
    term.send("\x1a")
    term.see("Stopped")
    drawn = len(term.raw)
    term.send("fg\r")
    wait_until(lambda: term.text() and b"PAUSED" in term.raw[drawn:])
    term.send("s")
    term.see("State after step_a")
    term.send("q")


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("tmux"), reason="It needs tmux.")
def test_y_copies_in_tmux_as_installed(tmp_path):
    def tmux(*arguments):
        command = ["tmux", "-S", "socket", "-f", os.devnull, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout

    tmux("new-session", "-d", "-x", "80", "-y", "24", f"LANG=C.UTF-8 {QUEUETY} demo")
    try:
        wait_until(lambda: "PAUSED" in tmux("capture-pane", "-p"))
        tmux("send-keys", "y")
        assert wait_until(lambda: tmux("show-buffer")) == "old outputs go away"
    finally:
        tmux("kill-server")


def test_the_keypad_works_under_the_kitty_protocol(terminal):
    term = terminal("demo", "--speed", "0.25", "--play")
    term.see("PLAYING 0.25/s")
    term.send("\x1b[57413u")
    term.see("PLAYING 0.5/s")
    term.send("\x1b[57412u")
    term.see("PLAYING 0.25/s")
    term.send("\x1b[57410u")
    term.see("Find")


def test_pythonbreakpoint_names_the_debugger_and_that_gets_the_terminal(terminal, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, sys\ndef stop():\n"
        "    print('mine stopped in', sys._getframe(1).f_code.co_name, os.isatty(0))\n    sys.stdin.readline()\n"
    )
    write_workflow(tmp_path, 'def look(state):\n    breakpoint()\nqueuety.workflow("w").then(look).dispatch()')
    term = terminal("flow.py", env={"PYTHONBREAKPOINT": "mine.stop"})
    term.see("PAUSED")
    term.send("s")
    term.see("mine stopped in look True")
    term.send("\r")
    term.see("COMPLETED")


def test_saves_are_seen_beside_a_name_that_is_not_utf_8(drive, tmp_path):
    async def scenario(ui):
        await ui.press("s")
        open(os.fsencode(tmp_path) + b"/caf\xe9.txt", "w").close()
        save(tmp_path / "flow.py", '"a": 1', '"a": 2')
        await ui.see("step_1 changed")

    drive(ONE_STEP, scenario)
