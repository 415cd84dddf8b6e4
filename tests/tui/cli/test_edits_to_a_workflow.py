"""After an ordinary edit, `run --resume` prints what `python` does, and calls only the steps that the edit reaches."""

import re

import pytest

from queuety_tui.launch.breakpoints import Breakpoint
from queuety_tui.launch.options import Launch
from queuety_tui.session.debug_session import DebugSession
from tests.tui.scripts.support import edit, record, resume, under_python, write
from tests.tui.scripts.test_generated_workflows import agree_to_all

pytestmark = pytest.mark.long

START = """
import sys, queuety
def slow(state):
    print("slow has run", file=sys.stderr)
    return {"x": 1, "xs": [1], "zs": [5]}
def double(state, item=None):
    return item * 2 if item else {"x": state["x"] * 2}
def add(state):
    return {"x": state["x"] + 3}
flow = queuety.workflow("w").then(slow)
"""
END = "\nprint(flow.dispatch().data)\n"
REGISTRY = "RULES = {}\ndef rule(function):\n    RULES[function.__name__] = function\n"
RULES = "from registry import rule\n@rule\ndef fee():\n    return 1\n"
LAZY_RULES = """
def apply(state):
    import rules
    from registry import RULES
    return {"fee": RULES["fee"]()}
def report(state):
    from registry import RULES
    return {"report": ["v1", *RULES]}
flow.then(apply).then(report)
"""

# The rest of the workflow's file, the other files, and the edits. An edit names a file, its old text and its new text.
CASES = {
    "a for-each's keys": ("flow.for_each('xs', double, 'ys')", {}, ("'xs',", "'zs',"), ("'ys'", "'ws'")),
    "a loop's check": (
        "flow.then(double).then(add).repeat_until('add', 'x', 11)",
        {},
        ("11", "14"),
        ("until('add', 'x', 14", "until('double', 'x', 13"),
        ("repeat_until", "repeat_while"),
    ),
    "removed steps": (
        "flow.then(double).then(add).then(lambda state: {'x': -state['x']}, 'negate')",
        {},
        (".then(add)", ""),
        (".then(lambda state: {'x': -state['x']}, 'negate')", ""),
    ),
    "a sub-workflow's new last step": (
        "flow.run_workflow('inner', queuety.workflow('inner').then(double))",
        {},
        ("then(double)", "then(double).then(add)"),
    ),
    "an object that is made where it is bound": (
        "class Job:\n    def __init__(self, n):\n        self.n = n\n    def go(self, state):\n"
        "        return {'n': self.n}\nflow.then(Job(30).go)",
        {},
        ("30", "31"),
    ),
    "an inherited attribute": (
        "from base import Base\nclass Job(Base):\n    def value(self):\n        return self.limit\nflow.then(Job)",
        {"base.py": "class Base:\n    limit = 2\n    def handle(self, state):\n        return {'n': self.value()}"},
        ("base.py", "2", "300"),
    ),
    "a global that is edited, and then a later step": (
        "SEEN = {'base': 1}\nflow.then(lambda state: SEEN.update(a=5), 'warm').then(lambda state: {'v1': SEEN}, 'out')",
        {},
        ("'base': 1", "'base': 2"),
        ("v1", "v2"),
    ),
    "only the code after the run": (
        "ERRORS = []\nflow.then(lambda state: ERRORS.append('bad'))\nimport atexit\n"
        "atexit.register(lambda: print('v1', ERRORS))",
        {},
        ("v1", "v2"),
    ),
    "a decorator that keeps a tally": (
        "CALLS = {}\ndef counted(function):\n    def call(state):\n        CALLS[function.__name__] = 1\n"
        "        return function(state)\n    return call\n@counted\ndef first(state):\n    return slow(state)\n"
        "@counted\ndef last(state):\n    return {'v1': 1}\nflow.then(first, 'first').then(last, 'last')",
        {},
        ("v1", "v2"),
    ),
    "a counter beside a semaphore": (
        "import asyncio\nclass Client:\n    def __init__(self):\n        self.room = asyncio.Semaphore(1)\n"
        "        self.tokens = 0\nclient = Client()\nasync def ask(state, item):\n    async with client.room:\n"
        "        await asyncio.sleep(0)\n        client.tokens += 5\nflow.then(lambda state: {'ys': [1, 2, 3]}, 'ys')\n"
        "flow.for_each('ys', ask, 'out', concurrency=3).then(lambda state: {'v1': client.tokens}, 'count')",
        {},
        ("v1", "v2"),
    ),
    "a plug-in": (
        "import importlib\nflow.then(lambda state: {'n': importlib.import_module('plug' + 'in').N})",
        {"plugin.py": "N = 1"},
        ("plugin.py", "1", "50"),
    ),
    "a module that a step imports for what it registers": (
        LAZY_RULES,
        {"registry.py": REGISTRY, "rules.py": RULES},
        ("v1", "v2"),
        ("rules.py", "return 1", "return 50"),
    ),
    "a file that was not there": (
        "import os\nflow.then(lambda state: {'local': os.path.exists('local.json')})",
        {},
        ("local.json", None, "{}"),
    ),
    "a pattern": (
        "import glob\nflow.then(lambda state: {'found': sorted(glob.glob('*.csv'))})",
        {"a.csv": "1"},
        ("b.csv", None, "2"),
    ),
    "a pattern that polars is given": (
        "import polars\nflow.then(lambda state: {'n': polars.read_csv('days/*.csv')['n'].sum()})",
        {"days/a.csv": "n\n1\n"},
        ("days/a.csv", "1", "10"),
        ("days/b.csv", None, "n\n5\n"),
    ),
    "a report that its own step replaces": (
        "def report(state):\n    open('report.txt', 'w').write('v1')\n"
        "    return {'text': open('report.txt').read()}\nflow.then(report)",
        {},
        ("v1", "v2"),
    ),
    "an output file that the top level opens": (
        "import csv\nout = open('out.csv', 'w', buffering=1)\nwriter = csv.writer(out)\n"
        "flow.then(lambda state: writer.writerow('ab') and None, 'head')\n"
        "flow.then(lambda state: {'v1': open('out.csv').read()}, 'read')",
        {},
        ("v1", "v2"),
    ),
}


def make_edit(folder, change):
    name, old, new = change if len(change) == 3 else ("job.py", *change)
    if old is None:
        write(folder, new, name)
    else:
        edit(folder / name, old, new)


@pytest.mark.parametrize("case", CASES)
def test_a_resume_gives_what_python_gives_without_the_slow_step(tmp_path, case):
    source, files, *edits = CASES[case]
    for name, text in {"job.py": START + source + END, **files}.items():
        write(tmp_path, text, name)
    assert record(tmp_path).returncode == 0
    for change in edits:
        make_edit(tmp_path, change)
        resumed = resume(tmp_path)
        assert "slow has run" not in resumed.stderr
        assert resumed.stdout == under_python(tmp_path).stdout, resumed.stderr


MAIN = """
    import argparse, functools, sys, queuety
    CONFIG = {}
    def configure():
        CONFIG["rate"] = 3
    def load(state):
        print("load has run", file=sys.stderr)
        return {"n": CONFIG["rate"] * CONFIG["size"]}
    def scale(state, options):
        return {"scaled": state["n"] * options.by + 0}
    def main():
        configure()
        CONFIG["size"] = 7
        parser = argparse.ArgumentParser()
        parser.add_argument("--by", default=2)
        flow = queuety.workflow("w").then(load).then(functools.partial(scale, options=parser.parse_args()))
        print("v1", flow.dispatch({"given": 5}).data)
    main()
"""


@pytest.mark.parametrize(
    ("old", "new", "loads"),
    [("+ 0", "+ 1", False), ("v1", "v2", False), ("=2", "=4", False), ("= 3", "= 4", True), ("= 7", "= 8", True)],
)
def test_a_step_depends_on_the_lines_of_main_that_set_up_what_it_uses(tmp_path, old, new, loads):
    file = write(tmp_path, MAIN)
    record(tmp_path)
    edit(file, old, new)
    resumed = resume(tmp_path)
    assert (resumed.stdout, "load has run" in resumed.stderr) == (under_python(tmp_path).stdout, loads)


def test_a_payload_that_was_edited_is_refused(tmp_path):
    file = write(tmp_path, MAIN)
    record(tmp_path)
    edit(file, '"given": 5', '"given": 6')
    refused = resume(tmp_path)
    assert refused.returncode == 2
    assert re.search("job.py changed since .* payload differs in 'given'", refused.stderr)


@pytest.mark.parametrize("payload", [True, False])
def test_other_text_that_is_piped_to_the_top_level_is_not_ignored(tmp_path, payload):
    step, given = ("len(state['words'])", "{'words': words}") if payload else ("len(words)", "")
    write(
        tmp_path,
        f"{START}words = sys.stdin.read().split()\nflow.then(lambda state: {{'n': {step}}})\n"
        f"print(flow.dispatch({given}).data['n'])",
    )
    record(tmp_path, input="a b")
    resumed = resume(tmp_path, input="a b c")
    assert (resumed.returncode, resumed.stdout) == ((2, "") if payload else (0, "3\n"))


def test_a_file_that_an_item_reads_in_another_process_is_an_input(tmp_path):
    source = """
        import concurrent.futures, queuety
        def read(state, name):
            return open(name).read()
        if __name__ == "__main__":
            with concurrent.futures.ProcessPoolExecutor(1) as pool:
                flow = queuety.workflow("w").for_each("names", read, "texts", executor=pool)
                print(flow.dispatch({"names": ["a.txt"]}).data["texts"])
    """
    write(tmp_path, source)
    write(tmp_path, "old", "a.txt")
    record(tmp_path)
    write(tmp_path, "new", "a.txt")
    assert resume(tmp_path).stdout == "['new']\n"


def test_a_deleted_file_that_a_later_step_reads_is_written_again(tmp_path):
    steps = "def save(state):\n    open('raw.txt', 'w').write('ab')\n"
    file = write(tmp_path, f"{START}{steps}flow.then(save).then(lambda state: {{'v1': open('raw.txt').read()}}){END}")
    record(tmp_path)
    (tmp_path / "raw.txt").unlink()
    edit(file, "v1", "v2")
    resumed = resume(tmp_path)
    assert "goes on from save: raw.txt is gone" in resumed.stderr
    assert "'v2': 'ab'" in resumed.stdout


FILLS_A_GLOBAL = """
    import os, signal, queuety
    SEEN = {}
    def fetch(state):
        SEEN[f"page {state['n']}"] = {"status": 200}
        if state["n"] == 1500 and not os.path.exists("mended"):
            os.kill(os.getpid(), signal.SIGKILL)
        return {"n": state["n"] + 1}
    flow = queuety.workflow("w").then(fetch).repeat_until("fetch", "n", 1600, max_iterations=2000)
    print(flow.then(lambda state: {"seen": len(SEEN)}).dispatch({"n": 0}).data)
"""


@pytest.mark.parametrize("history", [True, False])
def test_a_loop_that_fills_a_global_loses_none_of_it_to_a_kill(tmp_path, history):
    write(tmp_path, FILLS_A_GLOBAL.replace('{"n": 0}', f'{{"n": 0}}, history={history}'))
    assert record(tmp_path).returncode == -9
    (tmp_path / "mended").touch()
    assert resume(tmp_path).stdout == "{'n': 1600, 'seen': 1600}\n"


def test_a_value_can_be_edited_in_the_middle_of_a_loop_that_fills_a_global(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "", "mended")
    session = DebugSession(Launch(write(tmp_path, FILLS_A_GLOBAL)), save=False, terminal=False)
    try:
        debugger = session.debugger()
        debugger.breakpoints.use([Breakpoint("condition", "n == 1400")])
        agree_to_all(debugger, debugger.playback.continue_)
        debugger.fork(debugger.level.last, assign={"n": 1590})
        agree_to_all(debugger, debugger.playback.continue_)
        assert debugger.level.snapshot.data() == {"n": 1600, "seen": 1410}
    finally:
        session.close()


@pytest.mark.parametrize(
    ("source", "files", "change"),
    [
        (
            "import functools\n@functools.cache\ndef fee():\n    return open('fee.txt').read()\n"
            "flow.then(lambda state: {'fee': fee()})",
            {"fee.txt": "1"},
            ("fee.txt", "1", "50"),
        ),
        (
            "def apply(state):\n    import settings\n    return {'fee': settings.FEE}\nflow.then(apply)",
            {"fee.txt": "1", "settings.py": "FEE = open('fee.txt').read()"},
            ("fee.txt", "1", "50"),
        ),
        (
            "from registry import RULES" + LAZY_RULES,
            {"registry.py": REGISTRY, "rules.py": RULES},
            ("rules.py", "return 1", "return 50"),
        ),
    ],
)
def test_R_does_not_use_what_a_cache_or_a_module_still_holds(tmp_path, monkeypatch, source, files, change):
    monkeypatch.chdir(tmp_path)
    for name, text in {"job.py": START + source + END, **files}.items():
        write(tmp_path, text, name)
    session = DebugSession(Launch(tmp_path / "job.py"), save=False, terminal=False)
    try:
        debugger = session.debugger()
        debugger.watch_code()
        agree_to_all(debugger, debugger.playback.continue_)
        make_edit(tmp_path, change)
        agree_to_all(debugger, debugger.rerun_changed)
        assert int(debugger.level.snapshot.data()["fee"]) == 50
    finally:
        session.close()


FAILS_UNTIL_MENDED = """
import glob, os, pathlib, sys, tempfile, queuety
{top}
def first(state):
    print("first has run", file=sys.stderr)
    return {{"first": {first}}}
def second(state):
    return {{"second": os.stat("mended").st_size}}
queuety.workflow("w").then(first).then(second).dispatch({payload})
"""


@pytest.mark.parametrize(
    ("top", "first", "payload"),
    [
        ("for line in open('token.env'):\n    os.environ.setdefault(*line.split('='))", "len(os.environ['KEY'])", ""),
        (
            "FILES = glob.glob('in/*')",
            "[os.rename(name, os.path.basename(name)) for name in state['files']]",
            "{'files': FILES}",
        ),
        (
            "FOLDER = tempfile.TemporaryDirectory()\nFILE = pathlib.Path(FOLDER.name, 'f')\nFILE.write_text('1')",
            "FILE.read_text()",
            "",
        ),
    ],
)
def test_a_new_token_an_emptied_inbox_and_a_temporary_file_repeat_nothing(tmp_path, top, first, payload):
    write(tmp_path, FAILS_UNTIL_MENDED.format(top=top, first=first, payload=payload))
    write(tmp_path, "KEY=old", "token.env")
    write(tmp_path, "1", "in/a.csv")
    assert record(tmp_path).returncode == 1
    write(tmp_path, "KEY=new", "token.env")
    write(tmp_path, "", "mended")
    resumed = resume(tmp_path)
    assert (resumed.returncode, resumed.stderr) == (0, "")


@pytest.mark.parametrize("edited", [None, "rate.txt", "days/a.csv"])
def test_a_project_that_has_moved_is_compared_with_its_files_there(tmp_path, edited):
    first = "[RATE, *(open(name).read() for name in glob.glob('days/*.csv'))]"
    write(tmp_path / "old", FAILS_UNTIL_MENDED.format(top="RATE = open('rate.txt').read()", first=first, payload=""))
    for name in ("rate.txt", "days/a.csv"):
        write(tmp_path / "old", "1", name)
    record(tmp_path / "old")
    folder = (tmp_path / "old").rename(tmp_path / "new")
    for name in filter(None, ["mended", edited]):
        write(folder, "2", name)
    resumed = resume(folder)
    assert (resumed.returncode, "first has run" in resumed.stderr) == (0, edited is not None)
