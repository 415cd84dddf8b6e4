"""A script's marks and its plan, on screen."""

from pathlib import Path

import pytest

from tests.support.saving import save
from tests.tui.scripts.support import write

JOB = """
    rate = int(open("rate.txt").read())
    numbers = (n for n in range(9))
    first = next(numbers)
    total = next(numbers) * rate
    open("out.txt", "a").write(str(total))
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "rate.txt").write_text("2")
    return write(tmp_path, JOB)


@pytest.mark.long
def test_a_saved_line_is_marked_and_R_shows_the_plan_and_names_the_new_branch(drive, job):
    async def scenario(ui):
        await ui.press("c", "R")
        await ui.see("No line that has run has changed since")
        save(job, "* rate", "* rate * 10")
        await ui.see("Line 4 changed. R re-runs from line 4 (#4)")
        assert [ui.debugger.is_marked(n, ui.debugger.root.timeline[n].name) for n in (3, 4)] == [False, True]
        await ui.press("R")
        plan = ui.prose("#box")
        assert "The run goes on from line 4: that line changed." in plan
        assert "Lines 2 and 3 run again first, to make numbers" in plan
        assert "These outside effects happen again: line 5 writes out.txt." in plan
        await ui.press("escape")
        assert ui.debugger.branch == 0
        await ui.press("R", "enter")
        await ui.see("runs today's line 4")
        assert (ui.debugger.level.snapshot.data()["total"], ui.debugger.changed_steps) == (20, frozenset())

    drive(job, scenario, is_script=True)


@pytest.mark.long
def test_a_changed_data_file_marks_the_line_that_read_it(drive, job):
    async def scenario(ui):
        await ui.press("c")
        Path("rate.txt").write_text("7")
        await ui.see("rate.txt changed. R re-runs from line 1 (#1)")
        await ui.press("R", "enter", "c")
        assert ui.debugger.level.snapshot.data()["total"] == 7

    drive(job, scenario, is_script=True)


@pytest.mark.long
def test_a_rerun_that_ends_the_script_offers_only_the_comparison(drive, tmp_path):
    job = tmp_path / "job.py"
    job.write_text("rate = 2\ntotal = rate * 10\n")

    async def scenario(ui):
        await ui.press("c")
        save(job, "* 10", "* 20")
        await ui.see("R re-runs from line 2")
        await ui.press("R")
        await ui.see("main is kept. B compares the two.")
        assert "runs the rest" not in ui.prose()

    drive(job, scenario, is_script=True)


@pytest.mark.long
def test_the_notice_names_all_that_changed_and_the_comparison_speaks_of_lines(drive, tmp_path):
    source = """
        def net(): return 10
        def tax(): return 2
        def bill(): return net() + tax()

        total = bill()
        tip = 1
        open("out.txt", "a").write(str(total))
    """
    job = write(tmp_path, source)

    async def scenario(ui):
        await ui.press("c")
        save(job, "return 10", "return 20")
        save(job, "return 2\n", "return 4\n")
        await ui.see("net and tax changed. R re-runs from line 5")
        save(job, "tip = 1", "tip = 3")
        await ui.see("net, line 6 and tax changed.")
        await ui.press("R")
        assert "3 lines will run again" in ui.prose("#box")
        assert ["with today's code" in row for row in ui.text("#menu").splitlines()] == [True, True, False]
        await ui.press("enter", "c", "B")
        assert "completed 4 lines" in ui.prose("#box")
        await ui.press("B")
        assert "2 lines differ" in ui.header()
        assert "5 total = bill()" in ui.text("#pairs")
        assert "total = bill() (A line 5, B line 5)" in ui.text("#paths")
        await ui.press("s", "s")
        assert "This line wrote the same on both sides" in ui.prose("#paths")

    drive(job, scenario, is_script=True)
