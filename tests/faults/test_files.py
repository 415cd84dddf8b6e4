"""A full disk, a read-only folder, a second writer, and files that are not sound recordings."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import queuety
from queuety.recording import state_folder
from tests.faults.support import LONG, PIPELINE, assert_sound_and_resumable, capped, history, run_capped
from tests.support.command import QUEUETY, obeying_permissions, queuety_command, wait_until, write_workflow
from tests.tui.cli.support import assert_refused, frames


# With 393,000 bytes, the disk fills under two parallel branches at once.
@pytest.mark.long
@pytest.mark.parametrize("room", range(60_000, 1_000_000, 37_000 if LONG else 333_000))
def test_a_full_disk_stops_a_run_and_costs_no_frame(tmp_path, unbroken, room):
    done = run_capped("run", PIPELINE, "--record", "r.queuety", "--json", file_bytes=room)

    assert_refused(done, "r.queuety", "the disk is full", "--resume")
    assert run_capped("show", "r.queuety", file_bytes=room).returncode == 0
    assert_sound_and_resumable(tmp_path / "r.queuety", unbroken, at_least=len(frames(done)))


def test_a_disk_that_is_full_from_the_start(tmp_path):
    done = run_capped("run", PIPELINE, "--record", "r.queuety", file_bytes=4096)

    assert_refused(done, "r.queuety", "the disk is full")
    assert "--resume" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["scratch"]


@pytest.mark.long
def test_a_full_disk_in_the_debugger(tmp_path, unbroken, terminal):
    shell, *arguments = capped(file_bytes=400_000)
    term = terminal(*arguments, PIPELINE, "--record", "r.queuety", command=shell, size=(200, 30))
    term.see("PAUSED")
    term.send("c")
    term.see("Cannot write")
    term.see("--resume.")
    term.send("<")
    term.see("State: the payload")
    term.send("q")

    assert term.exit_status() == 0
    assert_sound_and_resumable(tmp_path / "r.queuety", unbroken, at_least=2)


@pytest.fixture
def read_only(tmp_path, unbroken):
    """A folder with a workflow file and a recording, which the command may read and not write."""
    folder = tmp_path / "read-only"
    folder.mkdir()
    shutil.copy(PIPELINE, folder)
    shutil.copy(unbroken, folder / "r.queuety")
    for path in folder.iterdir():
        path.chmod(0o444)
    folder.chmod(0o555)
    yield folder
    folder.chmod(0o700)


def unprivileged(folder, *arguments):
    command = obeying_permissions(QUEUETY, *arguments)
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)


@pytest.mark.long
def test_a_read_only_folder_can_be_read_and_refuses_a_run(read_only, unbroken):
    for command in ("show r.queuety", "check r.queuety", "diff r.queuety r.queuety"):
        done = unprivileged(read_only, *command.split())
        assert (done.returncode, done.stderr) == (0, ""), command
    for command in ("run pipeline.py --record new.queuety", "run pipeline.py --resume r.queuety"):
        assert_refused(unprivileged(read_only, *command.split()), "Cannot write", "that you can write to")

    assert (read_only / "r.queuety").read_bytes() == unbroken.read_bytes()


def test_a_read_only_folder_in_the_debugger(read_only, terminal):
    for option in ("--record", "--resume"):
        path = "new.queuety" if option == "--record" else "r.queuety"
        command, *arguments = obeying_permissions(QUEUETY, "pipeline.py", option, path)
        term = terminal(*arguments, command=command, cwd=read_only)
        assert term.exit_status() == 2
        assert b"that you can write to" in term.raw


@pytest.mark.long
def test_files_that_may_not_be_read_or_written(read_only, unbroken):
    read_only.chmod(0o777)
    assert_refused(unprivileged(read_only, "run", "pipeline.py", "--resume", "r.queuety"), "r.queuety", "permissions")
    assert (read_only / "r.queuety").read_bytes() == unbroken.read_bytes()

    for path in read_only.iterdir():
        path.chmod(0)
    assert_refused(unprivileged(read_only, "show", "r.queuety"), "r.queuety", "permissions")
    assert_refused(unprivileged(read_only, "run", "pipeline.py"), "pipeline.py", "permissions")


@pytest.fixture
def closed_state_folder():
    folder = state_folder()
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0)
    yield folder
    folder.chmod(0o700)


@pytest.mark.long
def test_a_state_folder_that_cannot_be_read(tmp_path, terminal, closed_state_folder):
    write_workflow(tmp_path, 'queuety.workflow("w").then(lambda state: {"a": 1}, "one").dispatch(record="r.queuety")')
    for command in ([sys.executable, "flow.py"], [QUEUETY, "run", "flow.py", "--record", "new.queuety"]):
        done = subprocess.run(obeying_permissions(*command), cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")
    for command in ("list", "list flow.py", "clean --yes"):
        assert_refused(unprivileged(tmp_path, *command.split()), "Cannot read", str(closed_state_folder))

    command, *arguments = obeying_permissions(QUEUETY)
    term = terminal(*arguments, "flow.py", command=command)
    assert term.exit_status() == 2
    assert b"Use --record PATH or --no-record" in term.raw
    for more in (["flow.py", "--record", "debugged.queuety"], []):
        term = terminal(*arguments, *more, command=command)
        term.see("#0 start" if more else "Quit")
        term.send("q")
        assert term.exit_status() == 0


@pytest.mark.long
@pytest.mark.parametrize("owner", ["run", "debug"])
def test_a_second_writer_is_refused_and_a_reader_is_not(tmp_path, terminal, owner):
    write_workflow(
        tmp_path,
        """
        import os, time
        def hold(state):
            open("holding", "w").close()
            while not os.path.exists("go"):
                time.sleep(0.01)
            return {"done": True}
        queuety.workflow("w").then(hold).dispatch()
        """,
    )
    first = terminal(owner, "flow.py", "--record", "r.queuety", *["--play", "--speed", "100"] * (owner == "debug"))
    wait_until(Path("holding").exists, first.text)

    assert_refused(queuety_command("run", "flow.py", "--resume", "r.queuety"), "in use by another run or debugger")
    assert_refused(queuety_command("run", "flow.py", "--record", "r.queuety"), "already exists")
    second = terminal("flow.py", "--resume", "r.queuety")
    assert second.exit_status() == 2
    assert b"in use by another" in second.raw
    assert len(frames(queuety_command("show", "r.queuety", "--json"))) == 1

    Path("go").touch()
    if owner == "debug":
        first.see("COMPLETED")
        first.send("q")
    assert first.exit_status() == 0
    assert [name for name, _ in history("r.queuety")] == ["payload", "hold"]


def cut(share):
    return lambda path: os.truncate(path, int(path.stat().st_size * share))


def run_sql(sql, *, new=False):
    def spoil(path):
        if new:
            path.unlink()
        with closing(sqlite3.connect(path)) as database:
            database.executescript(sql)

    return spoil


SPOILED = {
    "cut in half": (cut(0.5), "damaged or cut short"),
    "cut in its last page": (cut(0.9999), "damaged or cut short"),
    "empty": (cut(0), "empty"),
    "overwritten": (lambda path: path.write_bytes(random.Random(1).randbytes(9000)), "damaged"),
    "with a changed frame": (run_sql("UPDATE frames SET body = CAST(body || ' ' AS BLOB) WHERE id = 0"), "checksum"),
    "newer": (run_sql("PRAGMA user_version = 99"), "Upgrade queuety-tui"),
    "another database": (run_sql("CREATE TABLE orders (id)", new=True), "an SQLite file, but not a recording"),
}


@pytest.mark.long
@pytest.mark.parametrize("fault", SPOILED)
def test_a_file_that_is_no_sound_recording_is_refused_and_left_alone(tmp_path, unbroken, terminal, fault):
    spoil, said = SPOILED[fault]
    spoil(path := Path(shutil.copy(unbroken, "r.queuety")))
    before = path.read_bytes()

    for command in (["show"], ["check"], ["diff", unbroken], ["run", PIPELINE, "--resume"]):
        assert_refused(queuety_command(*command, path), "r.queuety", said)
    for command in ([], [PIPELINE, "--resume"]):
        term = terminal(*command, path)
        assert term.exit_status() == 2
        assert said.encode() in term.raw
        assert b"Traceback" not in term.raw

    after = path.read_bytes()
    assert after[100:] == before[100:]  # Owning a file moves the counters in SQLite's header.
    assert sorted(each.name for each in tmp_path.iterdir()) == ["r.queuety", "scratch"]


@pytest.fixture(scope="module")
def true_frames(unbroken):
    return queuety_command("show", unbroken, "--json", "--state").stdout


@pytest.mark.long
@pytest.mark.parametrize("seed", range(60 if LONG else 4))
def test_a_damaged_value_is_never_shown_as_a_good_one(unbroken, true_frames, seed):
    chance, data = random.Random(seed), bytearray(unbroken.read_bytes())
    for _ in range(3):
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    Path("r.queuety").write_bytes(data)
    done = queuety_command("show", "r.queuety", "--json", "--state")

    if done.stdout != true_frames:
        assert_refused(done, "r.queuety")
        assert true_frames.startswith(done.stdout)


@pytest.mark.long
@pytest.mark.parametrize("damage", ["UPDATE blobs SET data = x'00'", "DELETE FROM frames WHERE id = 200"])
def test_the_debugger_survives_damage_that_it_meets_later(unbroken, terminal, damage):
    run_sql(damage)(Path(shutil.copy(unbroken, "r.queuety")))
    term = terminal("r.queuety", size=(200, 30))
    term.see("breakable")
    term.send("ss>/abc\r")
    term.see("damaged or cut short")
    term.process.terminate()

    term.exit_status()
    assert b"Traceback" not in term.raw


@pytest.mark.long
def test_a_step_that_reads_the_recordings_folder_costs_no_frame(tmp_path):
    """Closing a file drops the process's SQLite locks on it, and a reader then thinks that it is alone."""
    file = write_workflow(
        tmp_path,
        f"""
        import os, pathlib, subprocess
        def backup(state):
            return {{"bytes": sum(len(each.read_bytes()) for each in pathlib.Path().iterdir() if each.is_file())}}
        def others(state):
            calls = [["show", "r.queuety"], ["run", "flow.py", "--resume", "r.queuety"]]
            return {{"statuses": [subprocess.run([{QUEUETY!r}, *call]).returncode for call in calls]}}
        queuety.workflow("w").then(backup).then(others).then(lambda state: os._exit(9)).dispatch()
        """,
    )
    assert queuety_command("run", file, "--record", "r.queuety", cwd=tmp_path).returncode == 9
    assert queuety.load(tmp_path / "r.queuety").data["statuses"] == [0, 2]


def test_recording_deletes_no_file_of_the_users(tmp_path):
    flow = queuety.workflow("w").then(lambda state: None)
    for name in ("a-new", "a-lock", "b-journal"):
        (tmp_path / name).write_text("mine")
    flow.dispatch(record=tmp_path / "a")
    with pytest.raises(queuety.RecordingError, match="b-journal"):
        flow.dispatch(record=tmp_path / "b")
    assert sorted(each.name for each in tmp_path.iterdir() if each.is_file()) == ["a", "a-lock", "a-new", "b-journal"]
