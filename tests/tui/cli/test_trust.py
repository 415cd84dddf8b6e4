"""Reading a recording runs none of its objects' code, and going on with one runs only what is trusted."""

import sqlite3
import zlib
from contextlib import closing

import pytest

import queuety
from tests.engine.support import python
from tests.support.command import queuety_command, write_workflow
from tests.tui.cli.support import assert_refused, frames

TRAP = """
import dataclasses, pathlib
pathlib.Path("imported").touch()

@dataclasses.dataclass
class Trap:
    size: int

    def __setstate__(self, state):
        pathlib.Path("restored").touch()
        vars(self).update(state)

    def describe(self):
        return f"size {self.size}"
"""
FLOW = """
import trap
flow = queuety.workflow("w").then(lambda state: {"trap": trap.Trap(3)}, name="make").wait_for_signal("go")
flow.then(lambda state: {"said": state["trap"].describe()}, name="use")
"""
RESUME = ("run", "flow.py", "--resume", "r.queuety", "--signal", "go={}", "--json", "--state")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "trap.py").write_text(TRAP)
    write_workflow(tmp_path, FLOW)
    assert queuety_command("run", "flow.py", "--record", "r.queuety").returncode == 3
    (tmp_path / "imported").unlink()
    assert not (tmp_path / "restored").exists()
    return tmp_path


def become_someone_else(monkeypatch, folder):
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "another"))


@pytest.mark.long
def test_no_reading_command_imports_or_restores_an_object(folder, drive):
    shown = queuety_command("show", "r.queuety", "--json", "--state")
    assert frames(shown)[-1]["state"]["trap"] == {"$type": "trap.Trap", "fields": {"size": 3}}
    for command in (["show", "--state"], ["show", "--svg", "slides"], ["check"], ["diff", "r.queuety", "--json"]):
        assert queuety_command(*command, "r.queuety").returncode in (0, 3)
    assert python("import queuety; print(queuety.load('r.queuety').data['trap'].size)").stdout == "3\n"

    async def scenario(ui):
        await ui.press(">", "3")
        assert ui.row("#state", "size") == "+ size 3"
        await ui.press("enter", "escape", "y")

    drive(folder / "r.queuety", scenario)
    assert not (folder / "imported").exists()
    assert not (folder / "restored").exists()


@pytest.mark.long
def test_ones_own_recording_goes_on_with_todays_methods(folder):
    (folder / "trap.py").write_text(TRAP.replace("size {", "fixed {"))
    assert frames(queuety_command(*RESUME, "--keep-finished"))[-1]["state"]["said"] == "fixed 3"


@pytest.mark.long
def test_someone_elses_is_refused_before_anything_is_restored_unless_trusted(folder, monkeypatch):
    become_someone_else(monkeypatch, folder)
    before = (folder / "r.queuety").read_bytes()
    assert_refused(queuety_command(*RESUME), "r.queuety", "--trust")
    assert "trust=True" in python("import flow; flow.flow.reopen('r.queuety')").stderr
    assert not (folder / "restored").exists()
    assert (folder / "r.queuety").read_bytes() == before

    assert (
        python("import flow; print(flow.flow.reopen('r.queuety', trust=True).data)").stdout
        == "{'trap': Trap(size=3)}\n"
    )
    assert frames(queuety_command(*RESUME, "--trust"))[-1]["state"]["said"] == "size 3"


def test_the_debugger_refuses_it_too(folder, monkeypatch, terminal):
    become_someone_else(monkeypatch, folder)
    term = terminal("flow.py", "--resume", "r.queuety")
    assert term.exit_status() == 2
    assert "--trust" in term.text().replace("\n", "")


def test_someone_elses_with_only_data_needs_no_trust(tmp_path, monkeypatch):
    flow = queuety.workflow("w").wait_for_signal("go")
    flow.dispatch({"pair": (1, {2})}, record=tmp_path / "r.queuety")
    become_someone_else(monkeypatch, tmp_path)
    assert flow.reopen(tmp_path / "r.queuety").data == {"pair": (1, {2})}


@pytest.mark.long
@pytest.mark.parametrize(("old", "new"), [(b'\\"size\\":3', b'\\"size\\":4'), (b'",0,2,', b'",0,1,')])
def test_an_object_that_was_altered_in_ones_own_recording_is_not_restored(folder, old, new):
    with closing(sqlite3.connect(folder / "r.queuety")) as connection, connection:
        [(sequence, body)] = connection.execute("SELECT sequence, body FROM frames WHERE id = 1")
        assert old in body
        body = body.replace(old, new)
        connection.execute("UPDATE frames SET body = ?, checksum = ? WHERE id = 1", (body, zlib.crc32(body) + sequence))
    assert queuety_command(*RESUME).returncode == 2
    assert not (folder / "restored").exists()


@pytest.mark.long
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda code: code.replace("class Trap", "class Snare"), "trap.Trap, which has moved or is gone"),
        (lambda code: code.replace("size: int", "width: int"), "trap.Trap does not take the recorded object"),
        (lambda code: code.replace("size: int", "size: int\n    colour: str"), "are now size and colour"),
    ],
)
def test_a_class_that_has_moved_or_changed_is_named_with_its_key(folder, change, said):
    (folder / "trap.py").write_text(change(TRAP))
    done = queuety_command(*RESUME, "--keep-finished")
    assert done.returncode == 1
    assert "The recorded 'trap' cannot be restored" in done.stderr
    assert said in done.stderr
