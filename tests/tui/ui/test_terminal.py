"""The installed command in a real pty."""

import re

import pytest

from tests.support.command import QUEUETY, wait_until, write_workflow


@pytest.mark.long
def test_breakpoint_and_input_get_the_terminal(terminal, tmp_path):
    write_workflow(
        tmp_path,
        """
        def ask(state):
            return {"name": input("Name? ")}
        def stop(state):
            secret = 6 * 7
            breakpoint()
            return {"answer": secret}
        queuety.workflow("asks").then(ask).then(stop).dispatch()
        """,
    )
    term = terminal("flow.py")
    term.see("PAUSED")
    term.send("s")
    term.see("Name?")
    term.send("queue\r")
    term.see('"queue"')
    term.send("s")
    term.see("(Pdb)")
    term.send("p secret * 100\r")
    term.see("4200")
    term.send("c\r")
    term.see("COMPLETED")
    term.send("q")
    assert term.exit_status() == 0
    assert "The recording is in" in term.text()


def test_keys_typed_ahead_keep_their_order(terminal):
    term = terminal("demo")
    term.see("PAUSED")
    term.send("sssss:2\r/outputs\rny")
    term.see("Copied a[1]")
    term.see("State after step_b")


def test_ctrl_c_interrupts_the_step_and_not_the_debugger(terminal, tmp_path):
    write_workflow(
        tmp_path,
        """
        def spin(state):
            print("spinning")
            while True:
                pass
        queuety.workflow("hangs").then(lambda state: {"a": 1}, "first").then(spin).dispatch()
        """,
    )
    term = terminal("flow.py", "--no-record")
    term.see("PAUSED")
    term.send("c")
    term.see("spinning")
    term.send("\x03")
    term.see("Interrupted")
    term.send("S")
    term.see("State after first")
    term.send(">s")
    term.see("RUNNING")
    term.send("q")
    assert term.exit_status() == 0
    assert "did not run" in term.text()


def test_ctrl_c_at_a_prompt_interrupts_the_step(terminal, tmp_path):
    write_workflow(tmp_path, 'queuety.workflow("asks").then(lambda state: {"a": input("Well? ")}).dispatch()')
    term = terminal("flow.py")
    term.see("PAUSED")
    term.send("s")
    term.see("Well?")
    term.interrupt_prompt()
    term.see("Interrupted")


def test_a_password_is_neither_shown_nor_recorded_as_output(terminal, tmp_path):
    write_workflow(
        tmp_path,
        """
        from getpass import getpass
        top = input("Top level? ")
        queuety.workflow("asks").then(lambda state: {"length": len(getpass("Secret? ")), "top": top}).dispatch()
        """,
    )
    term = terminal("flow.py", "--record", "run.queuety")
    term.see("Top level?")
    term.send("yes\r")
    term.see("PAUSED")
    term.send("s")
    term.see("Secret?")
    term.send("hunter2\r")
    term.see("COMPLETED")
    term.see('"yes"')
    term.send("q")
    assert term.exit_status() == 0
    assert b"hunter2" not in term.raw + (tmp_path / "run.queuety").read_bytes()


def test_no_color_sends_no_colour(terminal):
    term = terminal("demo", env={"NO_COLOR": "1", "COLORTERM": "truecolor"})
    term.see("PAUSED")
    term.send("sss")
    term.see("State after step_c")
    assert not re.search(rb"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9[0-7])[;m]", term.raw)


def test_play_and_speed_run_a_talk_unattended(terminal):
    terminal("demo", "--play", "--speed", "50").see("COMPLETED")


@pytest.mark.long
def test_ctrl_z_suspends_and_each_fg_starts_the_screen_once(terminal):
    def send(keys, answer):
        start = len(term.raw)
        term.send(keys)
        wait_until(lambda: term.text() and answer in term.raw[start:], term.text)

    term = terminal("--norc", "-i", command="/bin/bash")
    send(f"{QUEUETY} demo\r", b"PAUSED")
    for _ in range(30):
        send("\x1a", b"Stopped")
        send("fg\r", b"PAUSED")
    term.send("s")
    term.see("State after step_a")
    send("q", b"\x1b[?1049l")
    assert term.raw.count(b"\x1b[?1049h") == 31


def test_the_screen_shows_when_standard_error_goes_to_a_file(terminal, tmp_path):
    write_workflow(tmp_path, 'queuety.workflow("w").then(lambda state: None).dispatch()')
    term = terminal("-c", f'"{QUEUETY}" flow.py 2>log', command="/bin/sh")
    term.see("PAUSED")
    term.send("q")
    assert term.exit_status() == 0
    assert (tmp_path / "log").read_text().startswith("The rest of flow.py")


def test_a_prompt_comes_after_what_was_printed_before_it(terminal, tmp_path):
    write_workflow(
        tmp_path,
        """
        def approve(state):
            print("Draft:", 6 * 7)
            return {"answer": input("Send it? ").upper()}
        print("Welcome")
        run = queuety.workflow("turn").then(approve).dispatch()
        print("bot>", run.data["answer"])
        input("you> ")
        """,
    )
    term = terminal("flow.py")
    term.see("PAUSED")
    term.send("s")
    term.see("Send it?")
    assert b"Draft: 42\r\nSend it?" in term.raw
    term.send("yes\r")
    term.see("COMPLETED")
    term.send("c")
    term.see("you>")
    assert b"bot> YES\r\nyou>" in term.raw
    assert term.raw.count(b"Welcome\r\n") == term.raw.count(b"Draft: 42\r\n") == 1
