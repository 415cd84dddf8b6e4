"""A committed recording of each format: it must go on opening, and damage to it must never pass unseen."""

import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

import queuety
from queuety.api.frames import Frames
from queuety.recording import Timeline
from tests.engine.recording.formats import make_v2, make_v3
from tests.engine.recording.formats.make_v1 import workflow
from tests.engine.support import everything
from tests.support.command import queuety_command

V1 = Path(__file__).parent / "formats" / "v1.queuety"
V2 = V1.with_name("v2.queuety")


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(V1, tmp_path))


def read_all(path):
    run = queuety.load(path)
    timelines = [Timeline(run.recording, branch.id) for branch in run.recording.branches()]
    return run.recording.recorded_order(), [(each.status(), everything(Frames(each))) for each in timelines]


def test_format_1_opens(path):
    run = queuety.load(path)
    assert (run.name, run.branch, run.status, run.waiting_for) == ("format_1", 1, "waiting", "go")
    assert run.data == {"input": [1, 2], "note": "edited", "squares": [1, 4], "rows": list(range(300)), "total": 5}
    assert [(frame.kind, frame.status) for frame in run.frames[6:]] == [
        ("repeat", "completed"),
        ("parallel", "completed"),
        ("edit", "completed"),
        ("for_each", "completed"),
        ("workflow", "completed"),
    ]
    assert [len(frame.data["rows"]) for frame in run.frames[1:6:2]] == [100, 200, 300]
    assert [(part.label, part.output, part.printed) for part in run.frames[7].parts] == [
        ("left", {"left": 1}, "on the left\n"),
        ("right", {"right": 2}, ""),
    ]
    assert [attempt.error and attempt.error.type for attempt in run.frames[7].attempts] == ["TimeoutError", None]
    assert [frame.name for frame in run.frames[10].children] == ["payload", "add_up"]
    first = Frames(Timeline(run.recording, 0))
    assert first[-1].data == {"input": [1, 2], "total": 5, "answer": True}


def test_format_1_can_be_carried_on(path):
    run = workflow().reopen(path).signal("go", False).resume()
    assert (run.status, run.data["answer"]) == ("completed", False)


def test_format_1_is_not_changed_by_being_read_and_takes_new_values_once_it_goes_on(path):
    before = read_all(path)
    assert path.read_bytes() == V1.read_bytes()

    answer = (b"x" * 1000, KeyError("a"))
    workflow().reopen(path).signal("go", answer).resume()
    assert repr(workflow().reopen(path).data["answer"]) == repr(answer)
    assert read_all(path)[1][0] == before[1][0]
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (3,)


def test_format_2_opens(tmp_path):
    run = queuety.load(shutil.copy(V2, tmp_path))
    assert (run.name, run.branch, run.status, run.waiting_for) == ("format_2", 1, "waiting", "go")
    loaded = run.frames[1].data
    assert loaded["quote"] == (Decimal("19.90"), date(2026, 3, 1), {"new"}, b"x" * 300)
    assert loaded["weights"].tolist() == list(range(100))
    assert (loaded["options"].type, loaded["options"].fields) == ("argparse.Namespace", {"rate": 2})
    assert run.data["orders"].to_dict("list") == {
        "id": list(range(100)),
        "city": ["Oslo", "Lima"] * 50,
        "total": list(range(0, 200, 2)),
    }
    assert (run.data["log"], run.data["first"], run.data["second"]) == (["one", ("two", 2)], 1, 2)
    assert [frame.name for frame in run.frames if frame.reused] == ["remember"]
    assert Timeline(run.recording, 0).status() == "cancelled"


def test_format_2_can_be_carried_on_once_it_is_trusted(tmp_path):
    path = shutil.copy(V2, tmp_path)
    with pytest.raises(queuety.RecordingError, match="trust"):
        make_v2.workflow().reopen(path)
    run = make_v2.workflow().reopen(path, trust=True).signal("go", False).resume()
    assert (run.status, run.data["answer"]) == ("completed", False)


@pytest.mark.long
def test_a_flipped_byte_gives_an_error_or_the_right_answer(path):
    good, data, noticed = read_all(path), V1.read_bytes(), 0
    # Every byte of each page's header and index, and a spread of the rest.
    places = [place for place, byte in enumerate(data) if place % 4096 < 16 or (byte and place % 13 == 0)]
    for place in places:
        path.write_bytes(data[:place] + bytes([data[place] ^ (1 << place % 8)]) + data[place + 1 :])
        noticed += 1
        with suppress(queuety.RecordingError):
            assert read_all(path) == good, place
            noticed -= 1
    assert noticed > len(places) / 2


def test_a_file_cut_short_says_so(path):
    data = V1.read_bytes()
    for length in [*range(20, len(data), 509), *range(4096, len(data), 4096), len(data) - 1]:
        path.write_bytes(data[:length])
        with pytest.raises(queuety.RecordingError, match="cut short"):
            queuety.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [("PRAGMA user_version = 4", "newer format 4"), ("PRAGMA application_id = 0", "SQLite file, but not a recording")],
)
def test_a_newer_format_or_another_sqlite_file_is_refused_and_left_alone(path, change, message):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(change)
    before = path.read_bytes()
    for opener in (queuety.load, workflow().reopen):
        with pytest.raises(queuety.RecordingError, match=message):
            opener(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_format_3_opens_and_can_be_carried_on(tmp_path):
    path = shutil.copy(V1.with_name("v3.queuety"), tmp_path)
    assert (queuety.load(path).waiting_for, queuety.load(path).timeline.at(2).pruning.auto) == ("go", True)
    run = make_v3.workflow().reopen(path, trust=True).signal("go", True).resume()
    assert (run.data["count"], run.data["is_shared"], run.data["error"].args) == (100, True, ("kept",))


@pytest.mark.long
def test_a_script_of_format_3_opens_and_can_be_carried_on(tmp_path):
    path = shutil.copy(V1.with_name("v3-script.queuety"), tmp_path)
    frames = queuety.load(path).frames
    assert [frame.line for frame in frames[1:]] == [1, 2, 3, 5, 6, 7, 8, 9, 11]
    assert [part.output for part in frames[4].parts] == [[{"n": 2}]]
    assert len(frames[8].children) == 8
    assert frames[-1].data["result"] == [6, True, 10, 0.238]
    (tmp_path / "sample.py").write_text(make_v3.SCRIPT.replace("result = ", "print(*").replace("3)]", "3)])"))
    done = queuety_command("run", "--quiet", "sample.py", "--resume", path, "--trust", cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("6 True 10 0.238\n", "")
