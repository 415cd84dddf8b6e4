"""Queuety's exports, on screen."""

from pathlib import Path

import pytest

import queuety
from queuety_tui.common.masking import Masking
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.detail.key_page import explain_key, list_events
from queuety_tui.ui.detail.other_pages import show_source
from queuety_tui.ui.detail.step_page import explain_step
from queuety_tui.ui.main.header import header
from queuety_tui.ui.state.tree import Tree, TreeMemory
from queuety_tui.ui.state.view import TreeRows
from queuety_tui.ui.steps.view import Contents, StepRows
from queuety_tui.ui.widgets.rows import Page

EXPORTS = Path(__file__).parents[2] / "engine/importers/php/exports"


def test_an_export_steps_like_a_recording_and_says_that_reads_are_unknown(drive):
    async def scenario(ui):
        await ui.press("s", "s", "s")
        assert ui.marks() == "input -a b +c"
        assert "goes next" in ui.row("#state", "output of B")
        assert "What it read is unknown" in ui.prose()

    drive(EXPORTS / "doc_prune2.json", scenario, snapshot=True)


def test_an_export_is_read_only(drive):
    async def scenario(ui):
        for key in "sr":
            await ui.press(">", key)
            assert "read-only" in ui.prose()

    drive(EXPORTS / "doc_prune2.json", scenario)


def test_continuing_stops_where_queuety_lost_a_key(drive):
    async def scenario(ui):
        await ui.press("c")
        assert "lost-fresh-key" in ui.prose()

    drive(EXPORTS / "key_rewritten.json", scenario)


def test_a_failure_shows_its_php_error(drive):
    async def scenario(ui):
        await ui.press(">")
        assert "FAILED" in ui.header()
        assert ui.debugger.level.record.error.message[:30] in ui.prose()

    drive(EXPORTS / "failed_for_good.json", scenario)


@pytest.mark.long
@pytest.mark.parametrize("path", sorted(EXPORTS.glob("*.json")), ids=lambda path: path.stem)
def test_every_row_of_every_frame_can_be_drawn_and_explained(path):
    run = queuety.load(path)
    debugger, memory = Debugger(run.recording), TreeMemory(Masking())
    memory.folds.to_depth(3)
    unfolded = {frame.number: Contents.of(frame) for frame in run.frames}
    for frame in run.frames:
        debugger.playback.go(frame.number)
        rows, tree, page = StepRows(debugger, unfolded), Tree(debugger.level.snapshot, memory), Page(76)
        lines = [header(debugger)(80), *(rows.draw(index, 27) for index in range(len(rows)))]
        lines += [TreeRows(tree).draw(index, 50) for index in range(len(tree))]
        for index in range(len(rows)):
            explain_step(page, debugger, rows, rows.row(index))
            show_source(page, debugger, rows, rows.row(index))
        for key in tree.keys():  # noqa: SIM118
            explain_key(page, debugger.level, tree, (key,))
            list_events(page, debugger.level, (key,), debugger.playback.go)
        lines += [page.draw(index, 76) for index in range(len(page))]
        assert all(line.plain.isprintable() or "\u00a0" in line.plain or "\u200d" in line.plain for line in lines)
        assert {key for key in tree.keys() if tree.snapshot.live_key(key)} == set(frame.keys)  # noqa: SIM118
