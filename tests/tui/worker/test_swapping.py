"""Which saves take effect in the living worker, and which need a restart."""

import pytest

from queuety_tui.launch.options import Launch
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.notices import RestartNeeded
from tests.support.command import wait_until, write_workflow
from tests.support.saving import save

FLOW = '''
import asyncio, functools, importlib.util, runpy, sys
import helpers
from helpers import fee

def load_by_path(name):
    spec = importlib.util.spec_from_file_location(name, f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

plugin = load_by_path("plugin")
rules = runpy.run_path("rules.py")

def setup():
    global MODE
    MODE = "slow"
setup()

def logged(function):
    @functools.wraps(function)
    def wrapper(state):
        return function(state) | {"wrapper": 1}
    return wrapper

@logged
def decorated(state):
    """Old words."""
    return {"decorated": 1}

def plain(state):
    """Plain words."""
    rows = sorted([1, 2], key=lambda row: row)
    return {"plain": rows[0], "doc": plain.__doc__, "line": sys._getframe().f_lineno}

def adder(amount, spare=5):
    def add(state):
        return {f"add{amount}": amount + 0}
    return add

def scaled(state, factor):
    return {"scaled": factor * 1}

class Shop:
    def __init__(self, stock):
        self.stock = stock
    @property
    def left(self):
        return self.stock - 0
    @staticmethod
    def sign():
        return "open"
    def sell(self, state):
        return {"left": self.left, "sign": self.sign()}

async def waits(state):
    return {"waits": await asyncio.sleep(0, 1)}

def weight():
    return 3
@functools.cache
def model():
    return weight()

def numbers():
    yield from [7] * 99
NUMBERS = numbers()

def outside(state):
    import late
    return {"fee": fee(), "plugin": plugin.rate(), "rule": rules["rule"](), "late": late.get(), "model": model()}

def main():
    depth = 1
    def nested(state):
        return {"nested": depth * 1, "number": 7}
    flow = queuety.workflow("all").then(plain).then(decorated).then(adder(1)).then(adder(2)).then(nested)
    flow.then(functools.partial(scaled, factor=2)).then(Shop(777).sell).then(waits).then(outside)
    flow.then(lambda state: {"one": 1}, "one").then(lambda state: {"two": (lambda: 2)()}, "two")
    flow.then(lambda state: {"at": [*state.get("at", []), sys._getframe().f_lineno]}, "upper")
    flow.then(lambda state: {"at": [*state.get("at", []), sys._getframe().f_lineno]}, "lower")
    flow.dispatch()

main()

def afterwards():
    return "later"
'''
MODULES = {
    "helpers.py": "def fee():\n    return 1\n",
    "plugin.py": "BASE = 1\ndef rate():\n    return BASE * 1\n",
    "rules.py": "def rule():\n    return 1\n",
    "late.py": "def made():\n    return 10\nVALUE = made()\ndef get():\n    return VALUE + 1\n",
}


class Project:
    def __init__(self, folder, source, modules):
        for name, text in modules.items():
            (folder / name).write_text(text)
        self.folder = folder
        self.file = write_workflow(folder, source)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            patch.setenv("XDG_STATE_HOME", str(folder / "state"))
            self.session = DebugSession(Launch(self.file), save=False, terminal=False)
        self.debugger = self.session.debugger()
        self.program = self.session.program

    def run(self):
        """Run every step, on a new branch if any has run, and return the state."""
        if self.debugger.root.last:
            self.debugger.fork(0)
        self.debugger.playback.continue_()
        wait_until(lambda: self.debugger.tick() or not self.debugger.busy)
        return self.debugger.root.snapshot.data()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"), FLOW, MODULES)
    project.first = project.run()
    assert project.debugger.root.timeline.status() == "completed"
    yield project
    project.session.close()


@pytest.fixture
def project(finished, monkeypatch):
    """The same worker serves every test, so each also shows that undoing a save brings the old code back."""
    monkeypatch.setenv("XDG_STATE_HOME", str(finished.folder / "state"))  # Digests are keyed from there.
    pid = finished.program.worker.pid
    files = {path: path.read_text() for path in finished.folder.glob("*.py")}
    yield finished
    for path, text in files.items():
        path.write_text(text)
    assert finished.run() == finished.first
    assert finished.program.worker.pid == pid


@pytest.mark.long
@pytest.mark.parametrize(
    ("file", "old", "new", "differs"),
    [
        ("flow.py", "    flow.dispatch()", "    flow.dispatch(  # Go.\n    )", {}),
        ("flow.py", "lambda row: row", "lambda row: -row * len(state.keys() | {0})", {"plain": 2}),
        ("flow.py", "Plain words.", "New words.", {"doc": "New words."}),
        ("flow.py", '"decorated": 1', '"decorated": 2', {"decorated": 2}),
        ("flow.py", '"wrapper": 1', '"wrapper": 2', {"wrapper": 2}),
        ("flow.py", "amount + 0", "amount + 10", {"add1": 11, "add2": 12}),
        ("flow.py", "factor * 1", "factor * 4", {"scaled": 8}),
        ("flow.py", "self.stock - 0", "self.stock - 7", {"left": 770}),
        ("flow.py", '"open"', '"shut"', {"sign": "shut"}),
        ("flow.py", "sleep(0, 1)", "sleep(0, 2)", {"waits": 2}),
        ("flow.py", "depth * 1", "depth * 5", {"nested": 5}),
        ("flow.py", '"one": 1', '"one": 111', {"one": 111}),
        ("flow.py", "lambda: 2", "lambda: 22", {"two": 22}),
        ("helpers.py", "1", "2", {"fee": 2}),
        ("plugin.py", "* 1", "* 2", {"plugin": 2}),
        ("rules.py", "1", "2", {"rule": 2}),
        ("late.py", "+ 1", "+ 2", {"late": 12}),
    ],
)
def test_a_saved_body_takes_effect_in_the_same_worker(project, file, old, new, differs):
    save(project.folder / file, old, new)
    assert project.run() == project.first | differs


def test_functions_that_moved_have_their_new_lines_after_each_save(project):
    for moved in (1, 2):
        save(project.file, "import helpers\n", "import helpers\n# A comment.\n")
        data = project.run()
        assert data["line"] == project.first["line"] + moved
        assert data["at"] == [line + moved for line in project.first["at"]]


def test_frames_record_the_code_that_made_them(project):
    changes = project.debugger.watch_code()
    save(project.file, "import helpers\n", "import helpers\n\n")
    save(project.file, '{"scaled": factor * 1}', '{"scaled": factor / 0}')
    project.run()
    root = project.debugger.root
    [source] = [source for source in root.spec.sources if source.name == "scaled"]
    assert source.text.endswith("factor / 0}\n")
    assert project.file.read_text().splitlines()[source.line - 1].startswith("def scaled")
    assert root.timeline[-1].error.line == source.line + 1
    assert "factor / 0" in root.timeline[-1].error.traceback
    changes.read()
    changes.mark()
    assert changes.changed_steps == frozenset()


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("flow.py", "import helpers\n", "import helpers, os\n", "flow.py changed outside the bodies"),
        ("flow.py", "state, factor)", "state, factor=1)", "flow.py changed outside the bodies"),
        ("plugin.py", "BASE = 1", "BASE = 1.0", "plugin.py changed outside the bodies"),
        ("flow.py", "Shop(777)", "Shop(778)", "main() in flow.py changed, and the top level has already called it"),
        ("flow.py", '"slow"', '"fast"', "setup() in flow.py changed, and the top level has already called it"),
        ("flow.py", "= stock", "= -stock", "__init__() in flow.py changed, and the top level has already called it"),
        ("late.py", "return 10", "return 20", "made() in late.py changed, and the top level has already called it"),
        ("flow.py", "amount + 0", "amount + spare", "takes other variables"),
        ("flow.py", 'return "open"', 'yield "open"', "yields differently"),
        ("flow.py", "Old words.", "New words.", "may have read the old docstring"),
        ("flow.py", "return 3", "return 4", "the decorator of model() may keep"),
        ("flow.py", "[7]", "[8]", "in the middle of running"),
        ("flow.py", '"later"', '"soon"', "has yet to define it"),
    ],
)
def test_any_other_change_needs_a_restart_and_nothing_is_swapped(project, file, old, new, reason):
    save(project.folder / "helpers.py", "1", "2")
    save(project.folder / file, old, new)
    branches = len(project.debugger.recording.branches())
    with pytest.raises(RestartNeeded) as needed:
        project.debugger.rerun(1)
    assert reason in needed.value.reason
    assert len(project.debugger.recording.branches()) == branches
    assert len(project.program.saved_files()) == 2


def test_a_file_can_be_swapped_after_a_save_of_another_file(tmp_path):
    source = """
    import functools, helpers
    @functools.cache
    def limit():
        return 5
    def charge(state):
        return {"fee": helpers.fee(), "tax": (lambda: 10)(), "limit": limit()}
    queuety.workflow("w").then(charge).dispatch()
    """
    project = Project(tmp_path, source, {"helpers.py": MODULES["helpers.py"]})
    try:
        project.run()
        save(tmp_path / "helpers.py", "1", "2")
        assert project.run() == {"fee": 2, "tax": 10, "limit": 5}
        save(project.file, "lambda: 10", "lambda: 20")
        assert project.run() == {"fee": 2, "tax": 20, "limit": 5}
    finally:
        project.session.close()


def test_a_generator_that_a_failed_step_left_half_done_can_be_fixed(tmp_path):
    source = """
    def read():
        yield 0
        yield 2
    def divide(state):
        rows = read()
        return {"ratios": [2 // row for row in rows]}
    queuety.workflow("w").then(divide).dispatch()
    """
    project = Project(tmp_path, source, {})
    try:
        assert project.run() == {}
        save(project.file, "yield 0", "yield 1")
        assert project.run() == {"ratios": [2, 1]}
    finally:
        project.session.close()


def test_a_function_that_another_thread_is_in_needs_a_restart(tmp_path):
    source = """
    import threading
    began = threading.Event()
    def serve():
        began.set()
        threading.Event().wait(100)
    def start(state):
        threading.Thread(target=serve, daemon=True).start()
        return {"began": began.wait()}
    queuety.workflow("w").then(start).dispatch()
    """
    project = Project(tmp_path, source, {})
    try:
        assert project.run() == {"began": True}
        save(project.file, "wait(100)", "wait(200)")
        assert "in the middle of running" in project.program.restart_reason()
    finally:
        project.session.close()


def test_a_pool_that_outlives_the_steps_needs_a_restart(tmp_path):
    source = """
    import multiprocessing
    def square(n):
        return n * n
    with multiprocessing.get_context("fork").Pool(1) as pool:
        queuety.workflow("w").then(lambda state: {"n": pool.apply(square, [3])}).dispatch()
    """
    project = Project(tmp_path, source, {})
    try:
        assert project.run() == {"n": 9}
        save(project.file, "n * n", "n + n")
        assert "other processes still have the old code" in project.program.restart_reason()
    finally:
        project.session.close()


@pytest.mark.long
def test_a_fork_server_that_outlives_its_pool_needs_a_restart(tmp_path):
    source = """
    import multiprocessing
    def square(n):
        return n * n
    def pooled(state):
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            return {"n": pool.apply(square, [3])}
    if __name__ == "__main__":
        queuety.workflow("w").then(pooled).dispatch()
    """
    project = Project(tmp_path, source, {})
    try:
        assert project.run() == {"n": 9}
        save(project.file, "n * n", "n + n")
        assert "other processes still have the old code" in project.program.restart_reason()
    finally:
        project.session.close()
