import re
import time

import queuety
from queuety.analysis import scan
from tests.engine.importers.php.support import path_of

SLEEPY = """
import time
def quick(state): time.sleep(0.05)
def slow(state): time.sleep(0.3)
def item(state, number): time.sleep(0.1)
flow = queuety.workflow("w").then(lambda state: {}, "first").parallel([quick, slow], "both")
flow.for_each("numbers", item, "done", name="each").delay(0.1).dispatch({"numbers": [1, 2]})
"""


def bar(ui, label, marks="▇━"):
    """The columns of a row's bar."""
    line = next(line for line in ui.text("#waterfall").splitlines() if label in line)
    return range(*re.search(f"[{marks}]+", line).span())


def test_the_waterfall_shows_what_overlapped_and_what_followed(drive):
    async def scenario(ui):
        await ui.press("c", "Previous view")
        assert abs(bar(ui, "quick").start - bar(ui, "slow").start) <= 2
        assert len(bar(ui, "slow")) > len(bar(ui, "quick"))
        assert bar(ui, "item 1").start >= bar(ui, "item 0").stop > bar(ui, "both").stop
        assert bar(ui, "delay", "╌").start >= bar(ui, "each").stop
        await ui.press("g", "j", "j", "space")
        assert "quick" not in ui.text("#waterfall")
        await ui.press("enter")
        assert "#2 both" in ui.header()

    drive(SLEEPY, scenario)


def test_attempts_are_drawn_with_the_backoff_between_them(drive):
    async def scenario(ui):
        await ui.press("c", "Previous view")
        assert bar(ui, "attempt 1", "╸━╌").stop <= bar(ui, "attempt 2", "╸━╌").start + 1
        assert len(bar(ui, "attempt 2", "╌")) > 5
        assert "✗" in ui.row("#time", "attempt 2")
        assert "✗" not in ui.row("#time", "attempt 3")

    drive("flaky_step", scenario)


def test_a_wait_for_a_signal_has_no_duration_and_hides_no_work_before_it(drive, tmp_path):
    child = queuety.workflow("child").then(lambda state: time.sleep(0.1), "work").wait_for_signal("inner")
    flow = queuety.workflow("w").wait_for_signal("outer").run_workflow("nested", child)
    run = flow.dispatch(record=tmp_path / "r.queuety")
    run.signal("outer", {}).resume().signal("inner", {}).resume()

    async def scenario(ui):
        assert "ms" not in next(line for line in ui.text("#steps").splitlines() if "outer" in line)
        await ui.press("Previous view")
        assert "untimed" in ui.row("#waterfall", "outer")
        assert "untimed" in ui.row("#waterfall", "inner")
        assert len(bar(ui, "nested")) >= len(bar(ui, "work")) > 1
        assert "outer" not in ui.text("#totals")

    drive(tmp_path / "r.queuety", scenario, size=(170, 46))


def test_a_slow_step_has_its_duration_even_in_a_narrow_list(drive, monkeypatch):
    monkeypatch.setattr(scan, "SLOW_SECONDS", 0.1)

    async def scenario(ui):
        await ui.press("c")
        assert re.search(r"2 a_\w+… +\d+ m?s", ui.text("#steps"))

    source = """
import time
flow = queuety.workflow("w").then(lambda state: {})
flow.then(lambda state: time.sleep(0.15), "a_step_with_a_very_long_name").dispatch()
"""
    drive(source, scenario)


def test_an_export_has_no_start_times_so_its_parts_are_drawn_in_order(drive):
    async def scenario(ui):
        await ui.press("Previous view")
        assert "item 1" in ui.text("#waterfall")

    drive(path_of("for_each_plain"), scenario, snapshot=True)


def test_a_wide_terminal_adds_up_each_steps_passes(drive):
    async def scenario(ui):
        await ui.press("c", "Previous view")
        assert "200 times" in ui.row("#totals", "fetch_page")

    drive("paging_loop", scenario, size=(170, 46))


def test_the_profiler_runs_a_step_again_on_a_new_branch_and_names_the_hottest_function(drive):
    source = """
import time
def cold(n): return n and cold(n - 1)
def hot(): time.sleep(0.1)
def left(state): hot(); hot()
async def right(state): cold(6)
queuety.workflow("w").parallel([left, right], "both").dispatch()
"""

    async def scenario(ui):
        await ui.press("c", "ctrl+p", *"profile")
        await ui.until(lambda: "under a profiler" in ui.text() and "Step back" not in ui.text())
        await ui.press("enter")
        await ui.see("Profile of both")
        rows = [line.strip("│ ").split() for line in ui.text("Reader").splitlines()[1:5]]
        assert rows[0][:2] == ["hot", "flow.py:4"]
        assert {row[0]: row[-1] for row in rows} == {"hot": "2", "cold": "7", "left": "1", "right": "1"}
        assert ui.debugger.branch == 1

    drive(source, scenario)
