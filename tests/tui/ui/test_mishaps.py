"""Steps that fail, hang, crash, exit or print, and text that tries to be more than text."""

import pytest
from rich.cells import cell_len


def second_step(body):
    return f"""
import ctypes, os, signal, subprocess, sys, time
def first(state):
    return {{"token": "t"}}
def second(state):
    if not os.path.exists("mended"):
        {body}
    return {{"fine": True}}
queuety.workflow("mishap").then(first).then(second).dispatch()
"""


def test_a_failure_shows_the_users_line_and_can_be_tried_again(drive):
    async def scenario(ui):
        await ui.press("c")
        assert "FAILED #2 second" in ui.header()
        assert 'ValueError: no price flow.py:7 raise ValueError("no price")' in ui.prose()
        assert "queuety" not in ui.debugger.level.record.error.traceback.replace(
            str(ui.debugger.program.launch.file), ""
        )
        assert ui.marks() == "token"

    drive(second_step('raise ValueError("no price")'), scenario, snapshot=True)


@pytest.mark.long
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("sys.exit(3)", "the step called sys.exit(3)"),
        ("os._exit(4)", "the worker exited with status 4"),
        ("ctypes.string_at(0)", "the worker was ended by SIGSEGV"),
    ],
)
def test_an_exit_or_a_crash_costs_no_earlier_frame(drive, tmp_path, body, said):
    async def scenario(ui):
        await ui.press("c")
        assert said in ui.prose()
        assert "last words" in ui.debugger.level.record.printed
        assert ("in second" in ui.debugger.level.record.printed) == ("ctypes" in body)
        (tmp_path / "mended").touch()
        await ui.press("s")
        if "worker" in said:
            await ui.see("Restart flow.py?")
            await ui.press("enter")
        assert "COMPLETED #3 second" in ui.header()
        assert ui.marks() == "token +fine"

    drive(second_step(f"print('last words'); {body}"), scenario)


def test_a_hang_shows_its_output_live_and_is_interrupted(drive):
    async def scenario(ui):
        await ui.press("s")
        await ui.pilot.press("s")
        await ui.see("working on it")
        assert "RUNNING" in ui.header()
        await ui.pilot.press("S")
        await ui.see("State at the start")
        await ui.press("ctrl+c", ">")
        assert "Interrupted flow.py:7" in ui.prose()
        assert ui.debugger.level.record.printed == "working on it\n"

    drive(second_step("print('working on it'); time.sleep(600)"), scenario)


def test_a_second_interrupt_kills_a_stuck_step(drive, tmp_path):
    async def scenario(ui):
        await ui.pilot.press("c")
        await ui.see("deaf now")
        await ui.pilot.press("ctrl+c")
        await ui.see("Ctrl-C again kills its process")
        await ui.press("ctrl+c")
        assert "Its in-memory objects are lost" in ui.prose()
        (tmp_path / "mended").touch()
        await ui.press("s", "enter")
        assert ui.marks() == "token +fine"

    drive(second_step("signal.signal(signal.SIGINT, signal.SIG_IGN); print('deaf now'); time.sleep(600)"), scenario)


def test_pause_takes_effect_after_the_running_step(drive, tmp_path):
    source = """
    import os, time
    def slow(state):
        print("started")
        while not os.path.exists("go"):
            time.sleep(0.01)
    queuety.workflow("w").then(slow).then(lambda state: None, "after").dispatch()
    """

    async def scenario(ui):
        await ui.pilot.press("c")
        await ui.see("started")
        await ui.pilot.press("p")
        await ui.see("PAUSING")
        (tmp_path / "go").touch()
        await ui.settle()
        assert "PAUSED #1 slow" in ui.header()

    drive(source, scenario)


def test_colour_and_cursor_codes_land_in_the_output_tab_as_text(drive):
    async def scenario(ui):
        await ui.press("c", ".")
        assert ui.text("#detail").splitlines()[1:4] == [f"│ {line:<77}│" for line in ("red", "child", "100%")]

    drive(
        second_step(
            r"print('\x1b[31mred\x1b[0m\x1b[2J'); subprocess.run(['printf', '\x1b[Hchild\n']); print('5%\r100%')"
        ),
        scenario,
    )


def test_a_pruned_read_stops_a_continue_and_is_fixed_in_four_keys(drive):
    async def scenario(ui):
        await ui.press("c")
        assert "apply_discount (#5) read a pruned key" in ui.prose()
        assert "!" in ui.row("#steps", "5 apply")
        await ui.press("P")
        assert "-config" in ui.marks()
        await ui.press("K")
        assert '.prune_state_after(2, keep=["config"], strict=False)' in ui.prose()
        await ui.press("c")
        assert ui.row("#state", "150.0").startswith("total 150.0")
        assert "Findings (0)" in ui.text()

    drive("silent_bug", scenario)


def test_the_findings_pane_jumps_to_the_frame(drive):
    async def scenario(ui):
        await ui.press("c", "c", "f", "enter")
        assert "#5" in ui.header()
        assert "pruned-read apply_discount (#5)" in ui.prose()

    drive("silent_bug", scenario, snapshot=True)


def test_awkward_text_is_shown_literally_and_aligned(drive):
    source = r"""
    def odd(state):
        return {"[/a/b]": "rows[i]", "日本語": "שלום", "new\nline": "\x1b[31m\u202e", "": 0}
    def fails(state):
        raise ValueError("[/] \x1b[2J [bold]x")
    queuety.workflow("[red]w").then(odd, "[/odd]\x1b").then(fails).dispatch()
    """

    async def scenario(ui):
        await ui.press("c")
        assert "[red]w" in ui.header()
        assert r"[/odd]\x1b" in ui.text("#steps")
        assert '[/a/b] "rows[i]"' in ui.row("#state", "[/a/b]")
        assert r'new\nline "\u001b[31m\u202e"' in ui.row("#state", "new")
        assert r"ValueError: [/] \x1b[2J [bold]x" in ui.prose()
        assert {cell_len(line) for line in ui.text("#state").splitlines()} == {51}
        await ui.press("S")
        assert r"State after [/odd]\x1b" in ui.text()
        assert "\x1b" not in ui.text()

    drive(source, scenario, snapshot=True)
