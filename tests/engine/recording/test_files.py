import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

import queuety
from queuety.recording import Lock
from queuety.recording.database import sqlite_uri
from tests.engine.support import chain, everything, fails, failure, names, python, writes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd name?#%41.queuety"


def is_alone(path):
    """One file, which says in its header that it needs no journal."""
    return list(path.parent.iterdir()) == [path] and path.read_bytes()[18:20] == b"\1\1"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size // 2).hex()


def test_a_recording_and_its_journal_are_for_their_owner_alone(path):
    run = chain("a", "b").start(record=path)
    run.step()
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}


def test_an_existing_file_is_never_overwritten(path):
    path.write_text("mine")
    handler = fails(0)
    with pytest.raises(FileExistsError, match="never overwrites"):
        chain(handler).dispatch(record=path)
    assert (path.read_text(), handler.calls, list(path.parent.iterdir())) == ("mine", 0, [path])


def test_a_missing_folder_or_file_is_named(path):
    with pytest.raises(queuety.RecordingError, match="folder that exists"):
        chain("a").dispatch(record=path / "run.queuety")
    for opener in (queuety.load, chain("a").reopen):
        with pytest.raises(queuety.RecordingError, match="no such file"):
            opener(path)
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize(
    "end",
    [
        lambda path: chain("a").dispatch(record=path),
        lambda path: failure(chain(fails(1)), record=path).run,
        lambda path: chain("a").wait_for_signal("go").dispatch(record=path),
        lambda path: chain("a").start(record=path).cancel(),
        lambda path: chain("a").dispatch(record=path).fork(0).resume(),
        lambda path: chain("a").dispatch(record=path).fork(1, set={"x": 1}),
        lambda path: chain("a").dispatch(record=path) and chain("a").reopen(path),
    ],
)
def test_a_run_that_has_stopped_leaves_one_file_and_stays_readable(path, end):
    run = end(path)
    assert is_alone(path)
    assert everything(run.frames) == everything(queuety.load(path).frames)


def test_a_paused_run_lets_go_when_its_program_ends(path):
    result = python(
        "import sys, queuety; run = queuety.workflow('w').delay().delay().start(record=sys.argv[1]); run.step()", path
    )
    assert result.stderr == ""
    assert is_alone(path)
    assert queuety.load(path).status == "paused"


def test_readers_follow_the_owner_and_do_not_keep_the_file_from_being_whole(path):
    run = chain("a", "b").start(record=path)
    run.step()
    reader = queuety.load(path)
    assert (reader.status, reader.data) == ("paused", {"a": "A"})
    assert python("import sys, queuety; print(queuety.load(sys.argv[1]).data)", path).stdout == "{'a': 'A'}\n"
    run.resume()
    assert is_alone(path)
    assert reader.timeline.refresh()
    assert reader.frames == run.frames


def test_a_reader_waits_for_an_owner_that_has_yet_to_make_its_journal(path):
    chain("a").dispatch(record=path)
    lock = Lock(path)
    with closing(sqlite3.connect(path)) as owner:
        owner.execute("PRAGMA journal_mode=WAL")
    threading.Timer(0.1, lock.release).start()
    assert queuety.load(path).data == {"a": "A"}
    assert is_alone(path)


MANY_RUNS = """
import sys, queuety
for number in range(300):
    queuety.workflow("w").then(lambda state: {"a": 1}).dispatch(record=f"{sys.argv[1]}/{number}.queuety")
"""


@pytest.mark.long
def test_a_recording_opens_at_any_moment_of_its_making(tmp_path):
    with subprocess.Popen([sys.executable, "-c", MANY_RUNS, tmp_path]) as writer:
        for number in range(300):
            path = tmp_path / f"{number}.queuety"
            while not (path.exists() and queuety.load(path).data == {"a": 1}):
                assert path.exists() or writer.poll() in (None, 0)
    assert writer.returncode == 0
    assert len(os.listdir(tmp_path)) == 300


def test_reading_changes_nothing(path):
    chain(writes(big=noise(10_000))).dispatch(record=path)
    before = (path.read_bytes(), path.stat().st_mtime_ns, path.parent.stat().st_mtime_ns)
    run = queuety.load(path)
    assert everything(run.frames)
    assert (path.read_bytes(), path.stat().st_mtime_ns, path.parent.stat().st_mtime_ns) == before


def test_a_second_writer_is_refused_until_the_first_ends(path):
    workflow = chain("a", "b")
    run = workflow.start(record=path)
    with pytest.raises(queuety.RecordingError, match="in use by another run"):
        workflow.reopen(path)
    other = python("import sys, queuety; queuety.workflow('w').delay().reopen(sys.argv[1])", path)
    assert "in use by another run" in other.stderr
    run.resume()
    assert names(workflow.reopen(path)) == ["a", "b"]


def test_a_step_may_change_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chain(lambda state: os.chdir("/"), "b").dispatch(record="run.queuety")
    assert is_alone(tmp_path / "run.queuety")


CRASH = """
    import os, sys, queuety
    workflow = queuety.workflow("crashed").then(lambda state: {"old": 1}).then(lambda state: os._exit(9))
    workflow.dispatch(record=sys.argv[1])
"""


def test_after_a_crash_the_next_open_folds_the_journal_in(path):
    python(CRASH, path)
    assert not is_alone(path)
    run = queuety.load(path)
    assert (run.status, run.data) == ("paused", {"old": 1})
    assert is_alone(path)


def test_the_journal_of_a_deleted_recording_does_not_reach_a_new_one(path):
    python(CRASH, path)
    path.unlink()
    chain("a", "b").dispatch(record=path)
    assert queuety.load(path).data == {"a": "A", "b": "B"}


def test_a_copy_stands_alone_and_holds_the_pruned_values(path, tmp_path):
    chain(writes(secret=noise(1000)), "b").prune_state_after(1).dispatch(record=path)
    copy = queuety.load(shutil.copy(path, tmp_path / "copy.queuety"))
    assert copy.data == {"b": "B"}
    assert copy.frames[1].data == {"secret": noise(1000)}


def loop(handler, passes):
    return chain(handler).repeat_until(handler.__name__, "n", passes)


def test_a_5_mb_key_is_stored_once(path):
    big = noise(5_000_000)

    def count(state):
        return {"n": state["n"] + 1} | ({"big": state["big"]} if state["n"] % 100 == 0 else {})

    run = loop(count, 1000).dispatch({"n": 0, "big": big}, record=path)
    assert run.frames[-1].bytes > 5_000_000
    assert path.stat().st_size < 3_500_000
    assert queuety.load(path).data["big"] == big


@pytest.mark.long
@pytest.mark.parametrize("kept", [None, 50])
def test_a_growing_or_sliding_list_takes_about_linear_space_and_every_version_reads_back(tmp_path, kept):
    rows = [noise(500, seed) for seed in range(600)]

    def version(length):
        return rows[max(0, length - (kept or length)) : length]

    def grow(state):
        return {"n": state["n"] + 1, "rows": version(state["n"] + 1)}

    sizes = []
    for passes in (150, 600):
        path = tmp_path / f"{passes}.queuety"
        loop(grow, passes).dispatch({"n": 0}, record=path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < 5 * sizes[0]
    assert sizes[1] < 4 * 500 * 600
    frames = queuety.load(path).frames
    for length in random.Random(0).sample(range(1, 601), 600):
        assert frames[2 * length - 1].data["rows"] == version(length)


@pytest.mark.filterwarnings("ignore:.*as_uri:DeprecationWarning")
def test_sqlite_takes_the_uri_of_a_windows_unc_path(tmp_path):
    """With its first folder for a server, a file here has the same URI as one on a Windows share."""
    file = tmp_path / "a run#1"
    chain("a").dispatch(record=file)
    on_a_share = PureWindowsPath(f"/{file}")
    assert on_a_share.drive.startswith("\\\\")
    with closing(sqlite3.connect(f"{sqlite_uri(on_a_share)}?mode=ro", uri=True)) as connection:
        assert connection.execute("SELECT count(*) FROM frames").fetchone() == (2,)
