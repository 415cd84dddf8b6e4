"""Which steps a save marks. A false mark matters as much as a missed one, since R re-runs from the first."""

import pytest

from queuety_tui.launch.options import Launch
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.notices import RestartNeeded
from queuety_tui.ui.widgets.rows import phrase_text
from tests.support.command import queuety_command, wait_until, write_workflow
from tests.support.saving import save

FLOW = """
import functools
import lib.money
from lib import text as words
from lib.money import fee
from stars import *

LIMIT = 10
TABLE = {}
TABLE["eu"] = 1
if LIMIT:
    MODE = "fast"
UNUSED = 0

def clip(number):
    return min(number, LIMIT)

def logged(function):
    @functools.wraps(function)
    def wrapper(state):
        return function(state) or {}
    return wrapper

def plain(state):
    UNUSED = 5
    return {"plain": UNUSED}

def helped(state):
    return {"helped": clip(3)}

def tabled(state):
    return {"tabled": [TABLE[key] for key in TABLE]}

def moded(state):
    return {"moded": MODE}

def imported(state):
    return {"imported": fee(100)}

def dotted(state):
    return {"dotted": lib.money.RATE + len(words.shout("a"))}

def starred(state):
    return {"starred": STAR}

def lazy(state):
    from later import LATE
    return {"lazy": LATE}

@logged
def decorated(state):
    return {"decorated": 1}

def adder(amount):
    doubled = amount * 2
    def add(state):
        return {"added": doubled}
    return add

def scaled(state, factor):
    return {"scaled": factor}

class Shop:
    SIGN = "open"
    def __init__(self):
        self.stock = 7
        self.till = 8
    def count(self):
        return self.stock
    def buy(self, state):
        return {"buy": self.count()}
    def sell(self, state):
        return {"sell": [self.till, self.SIGN]}

class Base:
    def size(self):
        return 11
class Job(Base):
    def handle(self, state):
        return {"job": self.size()}

def left(state):
    return {"left": 1}
def right(state):
    return {"right": 1}
def inner(state):
    return {"inner": 1}

def main():
    depth = 12
    def nested(state):
        return {"nested": depth}
    async def sibling(state):
        return {"sibling": 13}
    shop = Shop()
    flow = queuety.workflow("all").then(plain).then(helped).then(tabled).then(moded).then(imported).then(dotted)
    (
        flow.then(starred).then(lazy).then(decorated).then(nested).then(sibling)
        .then(adder(1), "add_one")
        .then(adder(2), "add_two")
        .then(functools.partial(scaled, factor=14))
        .then(shop.buy).then(shop.sell).then(Job)
        .then(lambda state: {"first": 15}, "first")
        .then(lambda state: {
            "second": clip(16),
        })
        .parallel([left, right], "both")
        .run_workflow("child", queuety.workflow("child").then(inner))
        .dispatch({"day": 1})
    )

main()
"""
MODULES = {
    "lib/__init__.py": "",
    "lib/money.py": "from .rates import RATE\ndef fee(sum):\n    return sum * RATE\ndef other():\n    return 17\n",
    "lib/rates.py": "RATE = 2\n",
    "lib/text.py": "def shout(text):\n    return text.upper()\n",
    "stars.py": "STAR = 18\n",
    "later.py": "LATE = 19\n",
}


class Project:
    def __init__(self, folder, source, modules=(), **options):
        for name, text in dict(modules).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        self.file = write_workflow(folder, source) if source else folder / "flow.py"
        self.session = DebugSession(Launch(self.file, **options), save=False, terminal=False)
        self.debugger = self.session.debugger()
        self.changes = self.debugger.watch_code()

    def do(self, command, *arguments):
        owner = self.debugger if hasattr(self.debugger, command) else self.debugger.playback
        try:
            getattr(owner, command)(*arguments)
        except RestartNeeded as needed:
            self.debugger.restart(needed, from_start=False)
        wait_until(lambda: self.debugger.tick() or not self.debugger.busy)

    def marks(self):
        self.changes.read()
        self.changes.mark()
        return set(self.debugger.changed_steps)

    @property
    def notice(self):
        self.marks()
        return self.changes.notice and phrase_text(self.changes.notice.phrase, lines=True).plain


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"), FLOW, MODULES)
    project.do("continue_")
    assert project.debugger.root.timeline.status() == "completed"
    yield project
    project.session.close()


@pytest.fixture
def project(tmp_path):
    opened = []

    def start(source, modules=(), **options):
        opened.append(Project(tmp_path, source, modules, **options))
        return opened[-1]

    yield start
    for each in opened:
        each.session.close()


@pytest.mark.long
@pytest.mark.parametrize(
    ("file", "old", "new", "marked"),
    [
        ("flow.py", '{"plain": UNUSED}', "{\n'plain':   UNUSED,  # why\n}", ""),
        ("flow.py", "LIMIT = 10", "\n\n# Moved down.\n\nLIMIT = 10", ""),
        ("flow.py", "UNUSED = 0", "UNUSED = 1", ""),
        ("flow.py", "import fee", "import fee, other", ""),
        ("flow.py", '{"day": 1}', '{"day": 2}', ""),
        ("lib/money.py", "17", "0", ""),
        ("flow.py", "UNUSED = 5", "UNUSED = 6", "plain"),
        ("flow.py", "min(number", "max(number", "helped step_19"),
        ("flow.py", "LIMIT = 10", "LIMIT = 11", "helped step_19 moded"),
        ("flow.py", '["eu"] = 1', '["eu"] = 2', "tabled"),
        ("flow.py", '"fast"', '"slow"', "moded"),
        ("lib/money.py", "sum * RATE", "sum / RATE", "imported"),
        ("lib/rates.py", "2", "3", "imported dotted"),
        ("lib/text.py", "upper", "lower", "dotted"),
        ("stars.py", "18", "0", "starred"),
        ("later.py", "19", "0", "lazy"),
        ("flow.py", '{"decorated": 1}', '{"decorated": 2}', "decorated"),
        ("flow.py", "(state) or {}", "(state)", "decorated"),
        ("flow.py", "amount * 2", "amount * 3", "add_one add_two"),
        ("flow.py", "adder(2)", "adder(3)", "add_two"),
        ("flow.py", "factor=14", "factor=0", "scaled"),
        ("flow.py", "self.stock = 7", "self.stock = 0", "buy"),
        ("flow.py", "return self.stock", "return -self.stock", "buy"),
        ("flow.py", '"open"', '"shut"', "sell"),
        ("flow.py", '{"sell":', '{"sold":', "sell"),
        ("flow.py", "return 11", "return 0", "Job"),
        ("flow.py", "depth = 12", "depth = 0", "nested"),
        ("flow.py", "13", "0", "sibling"),
        ("flow.py", "15", "0", "first"),
        ("flow.py", "16", "0", "step_19"),
        ("flow.py", '{"right": 1}', '{"right": 2}', "both"),
        ("flow.py", '{"inner": 1}', '{"inner": 2}', "child"),
    ],
)
def test_a_save_marks_the_steps_that_use_what_changed_and_undoing_it_clears_them(everything, file, old, new, marked):
    path = everything.file.parent / file
    original = path.read_text()
    try:
        save(path, old, new)
        assert everything.marks() == set(marked.split())
        assert ("re-runs" in (everything.notice or "")) == bool(marked)
    finally:
        path.write_text(original)
    assert (everything.marks(), everything.notice) == (set(), None)


def test_inside_a_sub_workflow_its_own_step_is_marked(everything):
    save(everything.file, '{"inner": 1}', '{"inner": 2}')
    everything.debugger.playback.step_into(everything.debugger.root.last)
    try:
        assert everything.marks() == {"inner"}
        assert everything.notice == "inner changed. R re-runs from there, in child (#21), on a new branch."
    finally:
        everything.debugger.playback.step_out(run_on=False)
        save(everything.file, '{"inner": 2}', '{"inner": 1}')


THREE = """
RATE = 1
def a(state):
    return {"a": 1}
def b(state):
    return {"b": RATE}
def c(state):
    return {"c": 3}
queuety.workflow("three").then(a).then(b).then(c).dispatch()
"""


def test_marks_belong_to_the_branch_on_show(project):
    three = project(THREE)
    three.do("continue_")
    save(three.file, "RATE = 1", "RATE = 2")
    assert three.notice.startswith("b changed (RATE in flow.py). R re-runs from b (#2), on a new branch.")
    three.do("rerun", 2)
    assert (three.marks(), three.notice) == (set(), None)
    three.do("switch", 0)
    assert three.marks() == {"b"}
    save(three.file, "RATE = 2", "RATE = 1")
    assert three.marks() == set()
    three.do("switch", 1)
    assert three.marks() == {"b"}


def test_a_mark_stays_on_a_step_that_ran_but_not_on_one_that_had_yet_to(project):
    three = project(THREE)
    three.do("step")
    save(three.file, '"c": 3', '"c": 4')
    assert three.notice == "c changed. The next step uses the new code."
    save(three.file, '"a": 1', '"a": 2')
    three.do("continue_")
    assert three.debugger.root.snapshot.data() == {"a": 1, "b": 1, "c": 4}
    assert (three.marks(), three.changes.first_stale) == ({"a"}, (1, "a"))


def test_adding_a_missing_import_marks_the_step_that_failed_until_it_is_tried_again(project):
    three = project(THREE.replace('"b": RATE', '"b": math.floor(2.5)'))
    three.do("continue_")
    save(three.file, "RATE = 1", "import math")
    assert (three.marks(), three.changes.first_stale) == ({"b"}, (2, "b"))
    three.do("step")
    assert three.marks() == set()


@pytest.mark.parametrize(
    ("edits", "marked", "said"),
    [
        ([("def b(", "def bee("), ("then(b)", "then(bee)")], "", "b is now bee. Finished steps that still have"),
        ([('def b(state):\n    return {"b": RATE}\n', ""), (".then(b)", "")], "b", "b is gone or renamed."),
        ([(".then(b)", "")], "", "The workflow's definition changed. Finished steps that still have"),
        ([(".then(c)", ".then(c).prune_state_after(2)")], "", "The workflow's definition changed."),
    ],
)
def test_what_is_gone_renamed_or_rearranged_is_said(project, edits, marked, said):
    three = project(THREE)
    three.do("continue_")
    for old, new in edits:
        save(three.file, old, new)
    assert three.marks() == set(marked.split())
    assert said in three.notice


def test_a_helper_changed_between_sessions_is_found(project, tmp_path):
    record = tmp_path / "run.queuety"
    first = project(THREE, record=record)
    first.do("continue_")
    first.session.close()
    save(first.file, "RATE = 1", "RATE = 2")
    assert project(None, resume=record).marks() == {"b"}


def test_a_project_that_has_moved_is_compared_with_its_new_place(project, tmp_path, tmp_path_factory):
    first = Project(tmp_path_factory.mktemp("old"), THREE, record=tmp_path / "run.queuety")
    first.do("continue_")
    first.session.close()
    assert project(THREE.replace('"c": 3', '"c": 4'), resume=tmp_path / "run.queuety").marks() == {"c"}


def test_a_recording_made_without_the_debugger_is_compared_by_its_handlers_text(project, tmp_path):
    file = write_workflow(tmp_path, THREE.replace(".then(c)", "\\\n.then(c)\\\n.then(lambda state: {'d': 5}, 'd')\\\n"))
    assert queuety_command("run", file, "--record", tmp_path / "run.queuety").returncode == 0
    save(file, '"c": 3', '"c": 4')
    save(file, "def a(state):", "def a(state):  # A comment.")
    resumed = project(None, resume=tmp_path / "run.queuety")
    assert resumed.marks() == {"c"}
    save(file, "RATE = 1", "RATE = 2")
    save(file, "'d': 5", "'d': 6")
    assert resumed.marks() == {"b", "c", "d"}


def test_the_recording_holds_no_constant_that_a_step_merely_names(project, tmp_path):
    source = THREE.replace("RATE = 1", 'RATE = len("hunter2-hunter2")')
    three = project(source, record=tmp_path / "run.queuety")
    three.do("continue_")
    three.session.close()
    assert b"hunter2" not in (tmp_path / "run.queuety").read_bytes()


def test_a_very_long_chain_is_no_trouble(project):
    steps = "".join(f"def s{number}(state):\n    return {{'k': {number}.0}}\n" for number in range(400))
    chain = "".join(f".then(s{number})" for number in range(400))
    long = project(f"{steps}queuety.workflow('long'){chain}.dispatch()\n")
    save(long.file, " 250.0", " 0")
    assert long.marks() == {"s250"}
