"""Workflows in packages, in tests, and in scripts that dispatch many times."""

import json
import subprocess
import sys

import pytest

import queuety
from queuety_tui.common import saved_runs
from tests.support.command import queuety_command, write_workflow
from tests.support.saving import save
from tests.tui.cli.support import assert_refused, final_state, frames

SHOP = {
    ".env": "RATE=3\n",
    "src/shop/__init__.py": "",
    "src/shop/types.py": "",
    "src/shop/settings.py": """\
import os
for line in open(".env"):
    os.environ.setdefault(*line.strip().split("="))
RATE = int(os.environ["RATE"])
""",
    "src/shop/steps.py": """\
import logging
from .settings import RATE
log = logging.getLogger(__name__)
def price(state):
    log.info("pricing %d", state["count"])
    return {"total": state["count"] + RATE}
""",
    "src/shop/job.py": """\
import logging, click, queuety
from . import steps
@click.command()
@click.option("--count", default=1)
def main(count):
    logging.basicConfig(level="INFO", format="%(name)s: %(message)s")
    run = queuety.workflow("shop").then(steps.price).dispatch({"count": count})
    click.echo(f"due {run.data['total']}")
if __name__ == "__main__":
    main()
""",
}
BACKFILL = """
def load(state):
    with open("calls", "a") as calls:
        calls.write(state["day"])
    return {"rows": len(open("calls").read())}
FACTOR = 1
total = 0
for day in "abc":
    flow = queuety.workflow("day").then(load).then(lambda state: {"sum": state["total"] + state["rows"] * FACTOR})
    total = flow.dispatch({"day": day, "total": total}).data["sum"]
print("total", total)
"""


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.long
@pytest.mark.parametrize("target", [["-m", "shop.job"], ["src/shop/job.py"]])
def test_a_module_runs_by_its_name_or_its_path_and_logs_once(tmp_path, target):
    write_files(tmp_path, SHOP)
    done = queuety_command("run", *target, "--json", "--", "--count", "4", cwd=tmp_path)
    assert frames(done)[1]["printed"] == "shop.steps: pricing 4\n"
    assert (done.returncode, done.stderr) == (0, "shop.steps: pricing 4\ndue 7\n")
    assert queuety_command("check", *target, cwd=tmp_path).returncode == 0


def test_a_file_that_imports_its_own_package_by_name_runs_by_its_path(tmp_path):
    write_files(tmp_path, SHOP | {"src/shop/job.py": SHOP["src/shop/job.py"].replace("from . ", "from shop ")})
    assert "due 4" in queuety_command("run", "src/shop/job.py", cwd=tmp_path).stdout


@pytest.mark.parametrize("module", ["tool", "tool.inner.flow"])
def test_a_module_sees_what_python_m_would_show_it(tmp_path, module):
    source = """import json, sys, queuety
print(json.dumps([sys.argv, sys.path, __name__, __file__, __spec__.name, __package__, "tool" in sys.modules]))
queuety.workflow("w").then(lambda state: None).dispatch()
"""
    write_files(tmp_path, {"tool/__init__.py": "", "tool/__main__.py": source, "tool/inner/flow.py": source})
    plain = subprocess.check_output([sys.executable, "-m", module, "-x"], cwd=tmp_path)
    done = queuety_command("run", "-m", module, "--", "-x", cwd=tmp_path)
    assert json.loads(done.stdout.splitlines()[0]) == json.loads(plain)


def test_a_module_that_is_not_there_is_refused(tmp_path):
    assert_refused(queuety_command("run", "-m", "shop.job", cwd=tmp_path), "no module named 'shop.job'")
    assert_refused(queuety_command("run", "-m", "job.py", cwd=tmp_path), "leave out -m")


@pytest.mark.long
def test_a_project_is_debugged_and_fixed_with_no_line_changed_for_it(terminal, tmp_path):
    write_files(tmp_path, SHOP)
    term = terminal("-m", "shop.job", "--", "--count", "400")
    term.see("PAUSED")
    term.send("s")
    term.see("403")
    term.see("shop.steps: pricing 400")
    save(tmp_path / "src/shop/steps.py", "+ RATE", "* RATE")
    term.see("price changed")
    term.send("R")
    term.see("run or reuse?")
    term.send("\r")
    term.see("1200")
    term.send("c")
    term.see("The script has finished")
    term.send("q")
    assert term.exit_status() == 0
    assert "shop: completed" in queuety_command("list", "-m", "shop.job", cwd=tmp_path).stdout


@pytest.mark.long
def test_the_workflow_that_a_test_dispatches_is_debugged_and_fixed(terminal, tmp_path):
    source = """
    def double(state):
        print("doubling now")
        return {"twice": state["n"] + 2}
    def test_double():
        assert queuety.workflow("w").then(double).dispatch({"n": 210}).data["twice"] == 420
    """
    test = write_workflow(tmp_path, source, "test_job.py")
    term = terminal("-m", "pytest", "--", "test_job.py", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    term.see("PAUSED")
    term.send("s")
    term.see("212")
    term.see("doubling now")
    save(test, "+ 2", "* 2")
    term.see("double changed")
    term.send("R")
    term.see("run or reuse?")
    term.send("\r")
    term.see("branch 1  COMPLETED")
    term.send("c")
    term.see("The script has finished")


def test_dispatch_picks_the_nth_and_the_others_run_as_usual(tmp_path):
    flow = write_workflow(tmp_path, BACKFILL)
    done = queuety_command("run", flow, "--dispatch", "2", "--set", 'day="X"', "--record", "two.queuety", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "calls").read_text()) == (0, "aXc")
    assert queuety.load(tmp_path / "two.queuety").data == {"day": "X", "total": 1, "rows": 2, "sum": 3}
    assert_refused(queuety_command("check", flow, "--dispatch", "4", cwd=tmp_path), "dispatched 3 times")


def test_the_resume_command_names_the_module_and_the_dispatch(tmp_path):
    write_workflow(tmp_path, 'for _ in "ab":\n    queuety.workflow("w").wait_for_signal("go").dispatch()')
    done = queuety_command("run", "-m", "flow", "--dispatch", "2", "--record", "r.queuety", cwd=tmp_path)
    assert "queuety run -m flow --dispatch 2 --resume" in done.stderr


def test_each_dispatch_opens_in_its_turn_with_the_fixed_code(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c")
        save(tmp_path / "flow.py", "* FACTOR", "* FACTOR * 10")
        await ui.see("changed")
        await ui.press("c")
        assert "This is the script's dispatch 2." in ui.prose()
        assert (ui.debugger.root.snapshot.data(), (tmp_path / "calls").read_text()) == ({"day": "b", "total": 1}, "X")
        await ui.press("c", "c")
        assert ui.debugger.root.snapshot.data() == {"day": "c", "total": 21}

    said = drive(BACKFILL, scenario, keep=True, assign={"day": "X"})
    assert said[-1].endswith("after 1 earlier one")
    assert len(saved_runs.recent()) == 2
    assert (tmp_path / "calls").read_text() == "Xb"


def test_a_restart_does_not_run_the_earlier_dispatches_again(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c", "c", "s")
        save(tmp_path / "flow.py", "FACTOR = 1", "FACTOR = 100")
        await ui.press("c")
        assert "earlier dispatches give their recorded results" in ui.prose(None).replace("  ", " ")
        await ui.press("enter", "c", "c", "c")
        assert "The script has finished" in ui.prose()
        assert ui.debugger.link.script_output() == "total 501\n"

    drive(BACKFILL, scenario)
    assert (tmp_path / "calls").read_text() == "abc"


def test_a_recorded_result_for_another_payload_is_never_given_silently(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c", "c", "Restart", "enter")
        assert "The script has restarted" in ui.prose()
        await ui.press("s")
        save(tmp_path / "flow.py", '"abc"', '"zbc"')
        await ui.press("s", "enter")
        assert "The script gave dispatch 1 another payload than the recorded one" in ui.prose()

    drive(BACKFILL, scenario)


def test_the_debugger_opens_only_the_dispatch_that_is_picked(drive, tmp_path):
    async def scenario(ui):
        assert ui.debugger.root.snapshot.data() == {"day": "b", "total": 1}
        await ui.press("c", "c")
        assert "The script has finished" in ui.prose()

    drive(BACKFILL, scenario, dispatch=2)
    assert (tmp_path / "calls").read_text() == "abc"


def test_every_restart_that_repeats_the_dispatches_before_the_picked_one_says_so_first(drive, tmp_path):
    flow, calls = tmp_path / "flow.py", tmp_path / "calls"
    warning = "so does every step of the dispatches before this one, side effects included"

    async def scenario(ui):
        save(flow, "    total = flow", "    assert day == 'a'\n    total = flow")
        await ui.press("s")
        assert warning in " ".join(ui.prose(None).split())
        assert calls.read_text() == "a"
        await ui.press("enter")
        assert (ui.debugger.program.exited, calls.read_text()) == (True, "aa")

        save(flow, "assert day == 'a'", "pass")  # That worker never came to the picked dispatch.
        await ui.press("s")
        assert warning in " ".join(ui.prose(None).split())
        await ui.press("escape")
        assert calls.read_text() == "aa"

    drive(BACKFILL, scenario, dispatch=2)


OWN_RECORD = 'queuety.workflow("w").then(lambda state: {"a": 1}).dispatch(record="own.queuety")'


@pytest.mark.long
@pytest.mark.parametrize("command", ["run", "check"])
def test_the_scripts_own_record_holds_unless_an_option_says_otherwise(tmp_path, command):
    flow = write_workflow(tmp_path, OWN_RECORD)
    for option in ("--record", "--resume"):
        assert queuety_command(command, flow, option, "given.queuety", cwd=tmp_path).returncode == 0
    assert not (tmp_path / "own.queuety").exists()
    assert queuety_command(command, flow, cwd=tmp_path).returncode == 0
    assert queuety.load(tmp_path / "own.queuety").data == {"a": 1}


def test_the_debugger_writes_the_scripts_own_record_when_the_run_returns(drive, tmp_path):
    async def scenario(ui):
        assert "The script's own own.queuety is written when the run returns to the script." in ui.prose()
        await ui.press("c")
        assert not (tmp_path / "own.queuety").exists()
        await ui.press("c")

    drive(OWN_RECORD, scenario, keep=True)
    assert queuety.load(tmp_path / "own.queuety").data == {"a": 1}


SURROUNDINGS = """
import sys, warnings
from importlib.machinery import PathFinder, SourceFileLoader
class Doubling(SourceFileLoader):
    def source_to_code(self, data, path):
        return super().source_to_code(data.replace(b"21", b"42"), path)
class Finder:
    def find_spec(self, name, path, target=None):
        if name == "hooked":
            spec = PathFinder.find_spec(name, path)
            spec.loader = Doubling(name, spec.origin)
            return spec
sys.meta_path.insert(sys.meta_path.index(PathFinder), Finder())
warnings.simplefilter("error", UserWarning)
import cmd, code, hooked, shlex
def look(state):
    try:
        warnings.warn("careful")
    except UserWarning:
        return {"seen": [cmd.MINE, code.MINE, shlex.MINE, hooked.answer()]}
queuety.workflow("w").then(look).dispatch()
"""


def test_local_modules_import_hooks_and_warning_filters_are_as_under_python(drive, tmp_path):
    write_files(tmp_path, {"cmd.py": "MINE = 1", "code.py": "MINE = 2", "shlex.py": "MINE = 3"})
    (tmp_path / "hooked.py").write_text("def answer():\n    return 21 + 0")
    flow = write_workflow(tmp_path, SURROUNDINGS)
    assert final_state(flow) == {"seen": [1, 2, 3, 42]}

    async def scenario(ui):
        await ui.press("s")
        assert ui.debugger.root.snapshot.data() == {"seen": [1, 2, 3, 42]}
        save(tmp_path / "hooked.py", "+ 0", "+ 1")
        await ui.see("an import hook has rewritten its code")

    drive(flow, scenario)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="Annotations are lazy from Python 3.14.")
def test_an_annotation_may_name_what_is_imported_only_for_type_checking(tmp_path):
    source = """
    from typing import TYPE_CHECKING
    if TYPE_CHECKING:
        from queuety import State
    def first(state: State) -> State:
        return {"n": 2}
    def second(n: State) -> State:
        return n * 2
    queuety.workflow("w").then(first).then(queuety.step(second, output="twice")).dispatch()
    """
    assert final_state(write_workflow(tmp_path, source)) == {"n": 2, "twice": 4}


def test_a_package_from_an_environment_beneath_this_one_is_not_the_users_code(drive, tmp_path, monkeypatch):
    write_files(tmp_path, {"base/site-packages/library.py": "def divide():\n    return 1 / 0\n"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "base/site-packages"))

    async def scenario(ui):
        await ui.press("s")
        assert list(ui.debugger.program.worker.sources) == [str(tmp_path / "flow.py")]
        assert ui.debugger.level.record.error.file == str(tmp_path / "flow.py")

    drive('import library\nqueuety.workflow("w").then(lambda state: library.divide()).dispatch()', scenario)
