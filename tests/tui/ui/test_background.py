"""What is on the screen must not depend on how soon a thread gets its turn."""

import threading

import pytest

from queuety_tui.ui.widgets.background import Background
from tests.tui.ui.test_table import recorded, table


def test_progress_shows_and_work_that_is_stopped_ends_at_its_next_report(drive, tmp_path):
    is_stopped = threading.Event()
    has_ended = threading.Event()
    seen = []

    async def scenario(ui):
        background = Background(ui.screen, lambda: seen.append(background.progress), print)

        def work():
            try:
                background.report("Reading: 50%")
                assert is_stopped.wait(20)
                background.report("Reading: 60%")
                seen.append("went on")
            finally:
                has_ended.set()

        background.run("Reading", work, print, after=0.01)
        await ui.until(lambda: "Reading: 50%" in seen)
        background.stop()
        is_stopped.set()
        await ui.until(has_ended.is_set)
        assert background.progress == ""
        assert "went on" not in seen

    drive(recorded(tmp_path / "run.queuety", []), scenario)


@pytest.mark.parametrize("changed", [15, 40])
def test_a_table_opens_at_the_same_row_whether_it_is_ready_before_its_layout_or_after(
    drive, tmp_path, monkeypatch, changed
):
    old = [{"id": number, "price": 1} for number in range(60)]
    new = [row | {"price": 2} if row["id"] == changed else row for row in old]
    path = recorded(tmp_path / "run.queuety", old, new)
    run = Background.run
    may_work = threading.Event()
    seen = []

    def run_at_once(self, doing, work, done, **options):
        run(self, doing, work, done, patience=20)

    def run_late(self, doing, work, done, **options):
        run(self, doing, lambda: may_work.wait(20) and work(), done)

    async def scenario(ui):
        await ui.press(">")
        for how in (run_at_once, run_late):
            monkeypatch.setattr(Background, "run", how)
            may_work.clear()
            await ui.pilot.press("enter")
            await ui.pilot.pause()
            may_work.set()
            await ui.settle()
            rows = ui.app.screen.list
            assert rows.vertical_scrollbar.position == rows.top > 0
            seen.append(table(ui))
            await ui.press("q")

    drive(path, scenario)
    early, late = seen
    assert f"~ {changed} {changed} 1 → 2" in early
    assert early == late
