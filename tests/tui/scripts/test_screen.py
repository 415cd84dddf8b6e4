"""A script on the screen, with a real worker."""

import pytest

from queuety_tui.launch.breakpoints import Breakpoint
from tests.tui.scripts.support import record, write

pytestmark = pytest.mark.long

LOOP = """
    import math

    def double(n):
        "Twice as much."
        twice = n * 2
        return twice

    total = 0
    for n in range(10):
        if n == 1:
            total += 100
        total += n
    both = double(double(total))
    print(both)
"""
CHAIN = """
    import pandas as pd

    def clean(table):
        return table.dropna()

    orders = pd.DataFrame({"shop": list("abcabcab"), "units": [1, 2, None, 4, 5, 6, 7, 8]})
    shops = pd.DataFrame({"shop": ["a", "b"], "region": ["North", "South"]})
    sales = (
        orders.pipe(clean)
        .merge(shops, on="shop")
        .query("units > 1")
    )
    sales.to_csv("sales.csv")
"""


@pytest.fixture
def script(drive, tmp_path):
    def run(source, scenario, **options):
        drive(write(tmp_path, source), scenario, is_script=True, **options)

    return run


def line(ui, text):
    return ui.row("#steps", text)


async def select(ui, text):
    """Find a line in the Steps pane, and leave the focus there."""
    ui.screen.set_focus(ui.screen.steps)
    ui.screen.sought = text
    await ui.press("n")


@pytest.mark.parametrize("size", [(80, 24), (170, 44)])
def test_the_sample_shows_which_call_loses_rows(drive, size):
    async def scenario(ui):
        await ui.press(*"sssssss")
        assert "8 → 6 rows" in line(ui, "▶")
        assert "totals" in line(ui, "→4")
        assert "── Add them up ──" in ui.text("#steps")
        assert "locate(…) 6 rows × 6 -2 rows +1 column" in ui.prose()
        assert "Variables after line" in ui.text("#state")
        assert "list[dict[" in ui.text("#state")
        assert "payload" not in ui.text()
        assert "reserved" not in ui.text()
        assert "prun" not in ui.header()

    drive("sales_script", scenario, size=size, snapshot=True)


@pytest.mark.parametrize("size", [(80, 24), (170, 44)])
def test_a_chain_has_each_call_s_rows_beside_its_line(script, size):
    async def scenario(ui):
        await ui.press(*"ssss")
        assert "8 → 7 rows" in line(ui, "pipe")
        assert "7 → 6 rows" in line(ui, "merge")
        assert "6 → 5 rows" in line(ui, "query")
        assert "query('units > 1') 5 rows × 3 -1 row" in ui.prose()

    script(CHAIN, scenario, size=size, snapshot=True)


def test_a_call_s_table_opens_and_its_function_is_stepped_into(script):
    async def scenario(ui):
        await ui.press("c")
        assert "It writes sales.csv." in ui.prose()
        await ui.press("S", "i")
        assert "job.py › clean()" in ui.header()
        await ui.press("o")
        await select(ui, ".merge")
        await ui.press("up", "down")
        assert "New columns: region" in ui.prose()
        await ui.press("enter")
        await ui.see("North")
        assert "merge(shops, on='shop')" in ui.text()

    script(CHAIN, scenario, size=(120, 30))


def test_stepping_goes_through_a_loop_and_back_and_forth_in_the_past(script):
    async def walk(ui, key, times):
        places = []
        for _ in range(times):
            await ui.press(key)
            places.append((ui.debugger.navigation.depth, ui.debugger.level.cursor))
        return places

    async def scenario(ui):
        live = await walk(ui, "s", 5)
        assert "for n in range(10)" in ui.header()
        assert "line 10, pass 1" in ui.header()
        live += await walk(ui, "s", 1)
        await select(ui, "+= 100")
        await ui.press("up", "down")
        assert "Line 11 was not taken this time." in ui.prose()
        live += await walk(ui, "s", 9)
        assert live[-1] == (0, 3)
        assert "↻ 3+" in line(ui, "for n")
        assert await walk(ui, "S", 14) == live[-2::-1]
        assert await walk(ui, "s", 14) == live[1:]

    script(LOOP, scenario, size=(120, 30))


def test_a_breakpoint_is_set_inside_a_folded_function_and_each_call_is_shown(script):
    async def scenario(ui):
        assert "no variables" in ui.text("#state")
        assert line(ui, "def double").endswith("…")
        assert "twice" not in ui.text("#steps")
        await select(ui, "def double")
        await ui.press("space", "down", "b")
        assert list(ui.debugger.breakpoints.points) == [Breakpoint("step", "job.py:5")]
        assert line(ui, "twice = ").startswith("●")
        await ui.press("c")
        assert "double() is called with n" in ui.prose()
        assert ui.debugger.level.snapshot.data() == {"n": 145}
        await ui.press("c")
        assert ui.debugger.level.snapshot.data() == {"n": 290}

    script(LOOP, scenario, size=(120, 30))


def test_a_condition_stops_in_a_late_pass_of_a_loop(script):
    async def scenario(ui):
        ui.debugger.breakpoints.use([Breakpoint("condition", "n == 7")])
        await ui.press("c")
        assert "line 9, pass 8" in ui.header()
        assert ui.debugger.level.snapshot.data() == {"total": 121, "n": 7}

    script(LOOP, scenario, size=(120, 30))


def test_every_call_of_a_nest_is_recorded_for_a_past_step(script):
    async def scenario(ui):
        await ui.press("c", "S", "i", ">")
        assert ui.debugger.level.snapshot.data() == {"n": 290, "twice": 580}

    script(LOOP, scenario)


def test_running_to_a_line_in_a_loop_then_editing_and_running_again(script):
    async def scenario(ui):
        await select(ui, "+= 100")
        await ui.press("t")
        assert ui.debugger.level.snapshot.data() == {"total": 0, "n": 1}
        await ui.press("e")
        assert "cannot be edited inside a loop or a function" in ui.prose()
        assert "before line 9" in ui.prose()
        await ui.press("r")
        assert ui.debugger.navigation.depth == 0
        assert ui.debugger.branch == 1
        assert ui.debugger.level.snapshot.data() == {"total": 145, "n": 9}

    script(LOOP, scenario, size=(120, 30))


def test_a_variable_is_edited_and_a_statement_profiled(script):
    async def scenario(ui):
        await ui.press("s", "s", "e")
        await ui.press("ctrl+u", "ctrl+k", "7", "enter")
        assert "s runs line 9 on it" in ui.prose()
        await ui.press("c", "S")
        assert ui.debugger.level.snapshot.data()["both"] == 608
        ui.screen.action_command("queuety_tui.ui.commands.running.profile")
        await ui.see("Profile of line 13")
        assert "double" in ui.text()

    script(LOOP, scenario, size=(120, 30))


def test_a_failure_inside_a_loop_shows_its_line_and_its_pass(script):
    async def scenario(ui):
        await ui.press("c")
        assert "✗ ZeroDivisionError" in line(ui, "for n")
        assert "job.py:2 share = 1 / n" in ui.prose()
        await ui.press("i", ">")
        assert "line 2, pass 2" in ui.header()
        assert "✗ ZeroDivisionError" in line(ui, "share")

    script("for n in [1, 0]:\n    share = 1 / n\n", scenario, size=(120, 30))


def test_commands_for_workflows_are_refused_and_left_out_of_the_help(script):
    async def scenario(ui):
        for key in "amX=":
            await ui.press(key)
            assert "is for workflows, and this is a script" in ui.prose()
        await ui.press("?")
        assert "The next line" in ui.text()
        assert "Advice on the window" not in ui.text()

    script(LOOP, scenario, size=(170, 70))


def test_a_recording_shows_its_source_with_secrets_masked(drive, tmp_path):
    write(tmp_path, 'api_key = "hunter2-hunter2-hunter2"\ncopy = [api_key]\nprint(copy)\n')
    record(tmp_path)

    async def scenario(ui):
        await ui.press(">")
        assert "api_key" in ui.text("#steps")
        assert "hunter2" not in ui.text()

    drive(tmp_path / "r.queuety", scenario, size=(120, 30))


def test_pdb_opens_on_a_statement_and_input_gets_the_terminal(terminal, tmp_path):
    write(tmp_path, 'name = input("Name" + "? ")\nloud = name.upper()\nprint(loud)\n')
    term = terminal("job.py")
    term.see("PAUSED")
    term.send("s")
    term.see("Name?")
    term.send("queue\r")
    term.see('"queue"')
    term.send("d")
    term.see("(Pdb)")
    assert '-> name = input("Name" + "? ")' in term.text()
    term.send("c\r")
    term.send("other\r")
    term.see('"other"')
    term.send("q")
    assert term.exit_status() == 0


@pytest.mark.long
def test_a_call_that_sums_a_table_up_shows_its_change_of_shape_and_a_trace_names_lines(drive, tmp_path):
    source = """
        import pandas
        sales = pandas.DataFrame({"shop": list("xyxy"), "amount": [1, 2, 3, 4]})
        totals = sales.dropna().groupby("shop")["amount"].sum()
    """

    async def scenario(ui):
        await ui.press("c")
        assert ui.row("#detail", "sum()") == "└ sum() 2 rows 4 → 2 rows"
        await ui.press("u")
        assert "#2 line 2 wrote sales for line 3" in ui.prose("#trace")

    drive(write(tmp_path, source), scenario, is_script=True)


@pytest.mark.long
@pytest.mark.parametrize("commands", ["q\r", "s\rn\rn\rq\r"], ids=["at once", "inside a call"])
def test_quitting_pdb_records_nothing_and_the_script_can_go_on(terminal, tmp_path, commands):
    source = """
        def double(n):
            twice = n * 2
            print("twice is", twice)
            return twice
        one = double(1)
        two = double(one) + 40
    """
    write(tmp_path, source)
    term = terminal("job.py")
    term.see("PAUSED")
    term.send("s")
    term.see("#1 line 1")
    term.send("s")
    term.see("#2 line 5")
    term.send("d")
    term.see("(Pdb)")
    assert term.text().index("twice is 2") < term.text().index("-> one = double(1)")
    term.send(commands)
    term.see("You left pdb, so the step was not recorded.")
    assert "main  PAUSED  #2 line 5" in term.text()
    term.send("c")
    term.see("COMPLETED")
    term.see("44")
    term.send("q")
    assert term.exit_status() == 0


@pytest.mark.long
def test_a_value_that_is_only_described_can_be_replaced(drive, tmp_path):
    async def scenario(ui):
        await ui.press("s", "e")
        assert "secret" not in ui.text()
        await ui.type("[5]")
        await ui.press("enter", "c")
        assert ui.debugger.level.snapshot.data()["total"] == 5

    drive(write(tmp_path, "numbers = (n for n in range(3))\ntotal = sum(numbers)\n"), scenario, is_script=True)


@pytest.mark.long
def test_a_loop_over_a_call_of_ones_own_function_counts_its_passes(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c")
        assert "Line 3 made 2 passes" in ui.prose()

    drive(write(tmp_path, "def two():\n    return [1, 2]\nfor n in two():\n    last = n\n"), scenario, is_script=True)


@pytest.mark.long
def test_argparse_is_heard_and_a_restart_says_nothing_of_a_payload(drive, tmp_path):
    source = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('day')\nparser.parse_args()\n"

    async def scenario(ui):
        await ui.press("c")
        assert "the following arguments are required: day" in ui.prose()
        await ui.press("Restart")
        assert "with the recorded variables" in ui.prose("#box")
        assert "payload" not in ui.text()
        await ui.press("down", "enter")
        assert "The script has restarted." in ui.prose()

    drive(write(tmp_path, source), scenario, is_script=True)
