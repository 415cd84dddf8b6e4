"""A long list of records: it is read in the background, and keys work meanwhile."""

import csv
import dataclasses
import datetime
import threading

import pytest

import queuety
from queuety import values
from queuety_tui.common import jobs
from queuety_tui.common.masking import Masking
from queuety_tui.session import decoded_values
from queuety_tui.ui.state import tree
from queuety_tui.ui.viewer import exporting, loading
from tests.tui.ui.test_table import recorded, table

ROWS = [{"id": n, "name": f"item {n}", "price": n % 97} for n in range(6000)]


@dataclasses.dataclass
class Sale:
    id: int
    day: datetime.date
    tags: list


@pytest.fixture
def rest(monkeypatch):
    """These lists count as large, and none is read until this event is set."""
    may_go_on = threading.Event()
    decode = decoded_values.DecodedValues._decode

    def held_back(self, recording, stored):
        assert not stored.blob or may_go_on.wait(20)
        return decode(self, recording, stored)

    monkeypatch.setattr(decoded_values, "_LARGE_BYTES", 10_000)
    monkeypatch.setattr(decoded_values.DecodedValues, "_decode", held_back)
    yield may_go_on
    may_go_on.set()


@pytest.fixture
def may_compare(monkeypatch):
    """No table is compared with its earlier self until this event is set."""
    event = threading.Event()
    compared = loading._compared

    def held_back(subject, old):
        assert event.wait(20)
        return compared(subject, old)

    monkeypatch.setattr(loading, "_compared", held_back)
    yield event
    event.set()


async def press_meanwhile(ui, *keys):
    for key in keys:
        await ui.pilot.press(key)


@pytest.mark.parametrize("kind", ["plain", "dates", "objects", "appended"])
def test_a_long_list_of_any_kind_is_decoded_whole(kind):
    tags = ["shared"]
    sales = [Sale(n, datetime.date(2026, 1, 1 + n % 28), tags) for n in range(1500)]
    outputs = {"plain": ROWS, "dates": list(map(vars, sales)), "objects": sales, "appended": queuety.append(*ROWS)}
    run = queuety.workflow("w").then(lambda state: {"rows": outputs[kind]}).dispatch()
    blobs = run.recording.values
    stored = run.frames[1].record.written["rows"]

    whole = blobs.view(stored)
    assert values.equal(decoded_values.DecodedValues(Masking()).view(run.recording, "rows", stored), whole)


def test_a_long_list_opens_with_progress_and_keys_work_meanwhile(drive, tmp_path, rest):
    async def scenario(ui):
        await press_meanwhile(ui, "s", "enter")
        assert ui.header().endswith("Reading…")
        await press_meanwhile(ui, "q")
        assert "State after" in ui.text()
        await press_meanwhile(ui, "enter", "c", "n", "question_mark")
        rest.set()
        await ui.until(lambda: not ui.app.screen_stack[-2].busy)
        assert "Help: Value" in ui.text()
        await ui.press("escape", "G")
        assert table(ui)[-1] == "6000 6000 last"
        assert "6,001 rows × 4" in ui.text()
        await ui.press("q")
        assert "State after" in ui.text()

    drive(recorded(tmp_path / "run.queuety", [*ROWS, {"id": 6000, "late": "last"}]), scenario)


def test_a_long_text_opens_as_text_once_it_is_read(drive, tmp_path, rest):
    async def scenario(ui):
        await press_meanwhile(ui, "s", "enter")
        assert ui.header().endswith("Reading…")
        rest.set()
        await ui.settle()
        assert ui.header().startswith("TEXT rows")
        assert "line 3" in ui.text()

    drive(recorded(tmp_path / "run.queuety", "\n".join(f"line {n}" for n in range(2000))), scenario)


def test_what_is_asked_for_meanwhile_is_done_on_all_the_rows(drive, tmp_path, rest):
    async def scenario(ui):
        rest.set()
        await ui.press("s", "enter")
        rest.clear()
        await press_meanwhile(ui, "s", "I", "O", "O", "F", *"> 4000", "enter", "W", "enter")
        await press_meanwhile(ui, "/", *"item 5990", "enter")
        assert table(ui) == []
        assert "distinct" not in ui.text()
        rest.set()
        await ui.settle()
        assert "id > 4000 · 1,999 rows" in ui.text()
        assert "After 6,000 rows" in ui.prose("SummaryPane")
        assert "6,000 distinct" in ui.prose("SummaryPane")
        assert ui.app.screen.list.row == 5990

    drive(recorded(tmp_path / "run.queuety", ROWS[:-1], ROWS), scenario)
    with open(tmp_path / "rows.csv", newline="") as file:
        assert [int(row["id"]) for row in csv.DictReader(file)] == list(range(5999, 4000, -1))


def test_a_step_keeps_the_place_and_shows_no_row_out_of_order(drive, tmp_path, rest):
    async def scenario(ui):
        rest.set()
        await ui.press("s", "enter", "O", "O", "G")
        rest.clear()
        await press_meanwhile(ui, "s")
        await press_meanwhile(ui, "g")
        assert table(ui) == []
        rest.set()
        await ui.settle()
        assert table(ui)[0] == "5998 5999 item 5999 82"
        assert ui.header().endswith("-1 row")

    drive(recorded(tmp_path / "run.queuety", ROWS, ROWS[1:]), scenario)


def test_the_selection_stays_with_its_row_when_the_marks_arrive(drive, tmp_path, may_compare):
    async def scenario(ui):
        await press_meanwhile(ui, ">", "enter")
        await ui.until(lambda: ui.header().endswith("Comparing…") and ui.header().startswith("TABLE"))
        await press_meanwhile(ui, "j", "j", "j")
        may_compare.set()
        await ui.settle()
        assert ui.header().endswith("-2 rows")
        assert ui.app.screen.list.row == 3
        assert " id 5 " in ui.text()

    drive(recorded(tmp_path / "run.queuety", ROWS, ROWS[2:]), scenario)


def test_the_first_rows_are_masked_by_what_the_last_one_names(drive, tmp_path):
    rows = [{"note": "try swordfish42", "token": "abc"}, *ROWS, {"password": "swordfish42"}]

    async def scenario(ui):
        await ui.press("s", "enter")
        assert table(ui)[0] == "0 try [masked] [masked]"
        await ui.press("asterisk")
        assert table(ui)[0] == "0 try swordfish42 abc"

    drive(recorded(tmp_path / "run.queuety", rows), scenario)


def test_no_row_of_the_last_frame_shows_under_the_next_ones_heading(drive, tmp_path, rest):
    async def scenario(ui):
        rest.set()
        await ui.press("s", "enter", "I", "l", "j", "j")
        rest.clear()
        await press_meanwhile(ui, "s", "s")
        assert "(#3) Reading…" in ui.header()
        assert table(ui) == []
        assert "name" not in ui.text()
        assert "rows" not in ui.text("SummaryPane")
        rest.set()
        await ui.settle()
        assert (ui.app.screen.list.row, ui.app.screen.list.column.name) == (2, "name")

    drive(recorded(tmp_path / "run.queuety", ROWS, ROWS[:-1], ROWS[:-2]), scenario)


def test_a_small_step_shows_no_blank(drive, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_STEP_SECONDS", 20)

    async def scenario(ui):
        await ui.press("s", "enter")
        ui.app.screen.action_step("s")
        assert ui.app.screen.list.table.sheet.grid.items == ROWS[:3]

    drive(recorded(tmp_path / "run.queuety", ROWS[:2], ROWS[:3]), scenario)


def test_no_line_of_the_last_frames_text_shows_while_the_next_is_laid_out(drive, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "_SLICE_SECONDS", 0)

    async def scenario(ui):
        await ui.press("s", "enter", "D", "G")
        viewer = ui.app.screen
        top = viewer.list.top
        viewer.action_step("s")
        assert viewer.list.rows.draw(top, 80).plain == ""
        await ui.settle()
        assert viewer.list.top == top
        assert "new 1199" in ui.text()

    texts = ["\n".join(f"{word} {n}" for n in range(1200)) for word in ("old", "new")]
    drive(recorded(tmp_path / "run.queuety", *texts), scenario)


def test_a_step_to_the_same_value_takes_over_its_masking(drive, tmp_path, monkeypatch):
    may_go_on = threading.Event()
    masked = []
    mask = Masking.mask

    def held_back(masking, recording, key, stored, view):
        masked.append(stored)
        assert may_go_on.wait(20)
        return mask(masking, recording, key, stored, view)

    async def scenario(ui):
        await ui.press("s")
        await press_meanwhile(ui, "enter")
        await ui.until(lambda: ui.header().endswith("Masking secrets…"))
        await press_meanwhile(ui, "s")
        may_go_on.set()
        await ui.settle()
        await ui.press("S", "s")
        assert "6,001 rows × 4" in ui.text()
        assert len(masked) == 1

    monkeypatch.setattr(decoded_values, "_LARGE_BYTES", 10_000)
    monkeypatch.setattr(Masking, "mask", held_back)
    rows = [*ROWS, {"password": "swordfish42"}]
    drive(recorded(tmp_path / "run.queuety", rows, rows), scenario)


def test_a_list_too_long_to_compare_unasked_has_its_length_and_then_its_counts(drive, tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "_UNASKED_TEXT_BYTES", 1000)

    async def scenario(ui):
        await ui.press(">")
        assert "[6,000 items] → [5,991 items]" in ui.row("#state", "rows")
        await ui.press("enter")
        await ui.until(lambda: "-10 rows" in ui.header())
        await ui.press("q")
        assert "-10 rows +1 row" in ui.row("#state", "rows")

    drive(
        recorded(tmp_path / "run.queuety", ROWS, [*ROWS[10:], {"id": -1, "name": "new", "price": 0}]),
        scenario,
        size=(120, 24),
    )


def test_the_changes_are_saved_though_they_are_still_being_worked_out(drive, tmp_path, may_compare):
    async def scenario(ui):
        may_compare.set()
        await ui.press("s", "s", "enter", "D")
        may_compare.clear()
        await press_meanwhile(ui, "s")
        await ui.until(lambda: ui.header().endswith("Comparing…"))
        await press_meanwhile(ui, "W", "enter")
        may_compare.set()
        await ui.settle()

    drive(recorded(tmp_path / "run.queuety", ROWS[:9], ROWS[:8], ROWS[:7]), scenario)
    with open(tmp_path / "rows.csv", newline="") as file:
        assert [(row["change"], row["id"]) for row in csv.DictReader(file)] == [("removed", "7")]


def test_a_list_too_long_to_copy_is_refused_before_it_is_written_out(monkeypatch):
    monkeypatch.setattr(exporting, "_CLIPBOARD_BYTES", 10_000)
    monkeypatch.delattr(exporting, "as_text")
    with pytest.raises(queuety.QueuetyError, match="too much for a terminal's clipboard"):
        exporting.copy(None, "rows", ROWS)
