"""`run --resume` gives what a fresh run of today's code would, or says why it will not."""

import json
import sqlite3
from contextlib import closing

import pytest

import queuety
from tests.support.command import queuety_command, write_workflow
from tests.tui.scripts.support import edit

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(folder, source, *arguments):
    file = write_workflow(folder, source)
    queuety_command("run", "--record", "r.queuety", file, "--", *arguments)
    return file


def resume(*options):
    return queuety_command("run", "flow.py", "--resume", "r.queuety", *options)


def result():
    return queuety.load("r.queuety").data


SEEDED = """
    import random
    random.seed(42)
    def shuffle(state):
        return {"order": random.sample(range(99), 3)}
    def split(state):
        return {"test": random.sample(list(range(99)), 3)}
    queuety.workflow("w").then(shuffle).then(split).dispatch()
"""


def test_an_edit_that_does_nothing_gives_the_same_random_numbers(tmp_path):
    file = record(tmp_path, SEEDED)
    before = result()
    edit(file, "list(range(99))", "tuple(range(99))")
    assert "The run goes on from split: its code changed." in resume().stderr
    assert (result(), queuety.load("r.queuety").branch) == (before, 1)


def test_another_seed_runs_every_step_again(tmp_path):
    edit(record(tmp_path, SEEDED), "42", "43")
    assert "from shuffle: a seed or an option changed" in resume().stderr


def test_a_global_that_no_step_changes_is_not_recorded(tmp_path):
    source = """
        WORD = "".join(reversed("hsifdrows"))
        import threading
        CLIENT = {"word": WORD, "lock": threading.Lock(), "ask": lambda: 1}
        queuety.workflow("w").then(lambda state: {"n": len(WORD) + CLIENT["ask"]()}).dispatch()
    """
    record(tmp_path, source)
    assert [frame.record.details.hidden for frame in queuety.load("r.queuety").frames] == [None, None]


CACHED = """
    import functools, os
    {setup}
    def first(state):
        return {{"tool": {tool}}}
    def priced(state):
        return {{"price": {price}}}
    queuety.workflow("w").then(first).then(priced, cache=True).dispatch()
"""
TOOL = "class Tool:\n        def {}(self):\n            return 5"


@pytest.mark.parametrize(
    ("setup", "price", "tool"),
    [
        ("BASE = 5\n    RATE = BASE * 1", "RATE", 0),
        ("RATE = {}\n    RATE.update(eu=5)", "RATE['eu']", 0),
        ("RATE = 7\n    if 5 == 2 + 3:\n        RATE = 2 + 3", "RATE", 0),
        ("def make():\n        return 5\n    RATE = make()", "RATE", 0),
        ("def fee():\n        return 5\n    FEES = {'a': fee}", "FEES['a']()", 0),
        (
            "FEES = []\n    def fee(f):\n        FEES.append(f)\n    @fee\n    def a():\n        return 5",
            "FEES[0]()",
            0,
        ),
        (
            "@functools.singledispatch\n    def fee(x): ...\n    @fee.register\n    def _(x: int):\n        return 5",
            "fee(1)",
            0,
        ),
        (TOOL.format("fee"), "state['tool'].fee()", "Tool()"),
        (TOOL.format("__call__"), "state['tool']()", "Tool()"),
        (TOOL.format("fee"), "getattr(state['tool'], 'f' + 'ee')()", "Tool()"),
    ],
)
def test_a_cached_step_runs_when_what_it_reaches_has_changed(tmp_path, setup, price, tool):
    file = record(tmp_path, CACHED.format(setup=setup, price=price, tool=tool))
    resume("--from", "first")
    assert (result()["price"], queuety.load("r.queuety").frames[2].reused) == (5, True)
    edit(file, "5", "7")
    resume("--from", "first")
    assert result()["price"] == 7


@pytest.mark.parametrize(("setup", "price"), [("RATE = os.environ['RATE']", "RATE"), ("", "os.getenv('RATE')")])
def test_a_cached_step_runs_when_its_environment_variable_has_changed(tmp_path, monkeypatch, setup, price):
    monkeypatch.setenv("RATE", "5")
    record(tmp_path, CACHED.format(setup=setup, price=price, tool=0))
    monkeypatch.setenv("RATE", "7")
    resume("--from", "first")
    assert result()["price"] == "7"


def test_a_cached_step_runs_when_it_is_named_or_its_file_has_changed(tmp_path):
    (tmp_path / "rate.txt").write_text("5")
    record(tmp_path, CACHED.format(setup="", price="open('rate.txt').read()", tool=0))
    resume("--from", "priced")
    assert not queuety.load("r.queuety").frames[2].reused
    (tmp_path / "rate.txt").write_text("7")
    assert "from priced: rate.txt changed" in resume().stderr
    assert result()["price"] == "7"


def test_a_fixed_method_of_an_object_in_the_state_is_a_change_to_a_partly_done_step(tmp_path):
    source = """
        class Scale:
            def of(self, n):
                return n if n < 3 else n / 0
        def each(state, item):
            return state["scale"].of(item)
        queuety.workflow("w").for_each("items", each, "out").dispatch({"items": [1, 2, 3, 4], "scale": Scale()})
    """
    edit(record(tmp_path, source), "n if n < 3 else n / 0", "n * 100")
    refused = resume()
    assert (refused.returncode, "has changed since 2 items finished" in refused.stderr) == (2, True)


def test_other_arguments_are_refused_if_they_make_another_payload(tmp_path):
    source = """
        import os, sys, uuid
        def report(state):
            return {"report": state["day"] + os.environ["MISSING_AT_FIRST"]}
        queuety.workflow("w").then(report).dispatch({"day": sys.argv[1], "id": str(uuid.uuid4())})
    """
    edit(record(tmp_path, source, "monday"), 'os.environ["MISSING_AT_FIRST"]', '"!"')
    refused = resume("--", "tuesday")
    assert (refused.returncode, "differs in 'day'" in refused.stderr) == (2, True)
    assert (resume("--", "monday").returncode, result()["report"]) == (0, "monday!")


def test_an_insert_that_was_never_committed_is_not_lost(tmp_path):
    source = """
        import sqlite3
        db = sqlite3.connect("shop.db")
        db.execute("CREATE TABLE IF NOT EXISTS sales (n)")
        def insert(state):
            db.execute("INSERT INTO sales VALUES (1)")
        def finish(state):
            1 / 0
            db.commit()
        queuety.workflow("w").then(insert).then(finish).dispatch()
    """
    edit(record(tmp_path, source), "1 / 0", "pass")
    refused = resume()
    assert (refused.returncode, "never committed" in refused.stderr, "add --from insert" in refused.stderr) == (
        2,
        True,
        True,
    )
    assert resume("--from", "insert").returncode == 0
    with closing(sqlite3.connect("shop.db")) as database:
        assert database.execute("SELECT n FROM sales").fetchall() == [(1,)]


def test_going_back_past_an_outside_effect_needs_the_user_s_word(tmp_path):
    source = """
        def total(state):
            return {"total": 5}
        def send(state):
            open("sent.txt", "a").write(str(state["total"]))
        queuety.workflow("w").then(total).then(send).dispatch()
    """
    edit(record(tmp_path, source), "5", "7")
    refused = resume()
    assert "send writes sent.txt. To allow it, add --from total, or --keep-finished" in refused.stderr
    assert (refused.returncode, queuety.load("r.queuety").branch) == (2, 0)
    assert (resume("--keep-finished").returncode, result()["total"]) == (0, 5)
    assert (resume("--from", "total").returncode, (tmp_path / "sent.txt").read_text()) == (0, "57")


def test_a_step_that_is_added_before_the_end_runs(tmp_path):
    file = record(tmp_path, SEEDED)
    edit(file, ".then(split)", '.then(lambda state: {"new": 1}, "new").then(split)')
    assert "from new: that step is new" in resume().stderr
    assert result()["new"] == 1


def test_a_list_that_main_gave_to_a_step_is_restored_in_place(tmp_path):
    source = """
        import functools
        def note(state, log, n):
            log.append(10 // n)
        def main():
            log = []
            flow = queuety.workflow("w").then(functools.partial(note, log=log, n=1), "a")
            flow.then(functools.partial(note, log=log, n=0), "b").dispatch()
            print("log:", log)
        main()
    """
    edit(record(tmp_path, source), "n=0", "n=2")
    assert "log: [10, 5]" in resume().stdout


@pytest.mark.parametrize(
    "source",
    [
        'def now(state):\n    return {"now": time.time()}\nqueuety.workflow("w").then(now).dispatch()',
        "del queuety\nnow = time.time()",
    ],
)
def test_a_step_that_gives_another_result_from_the_same_input_says_so(tmp_path, source):
    file = write_workflow(tmp_path, f"import time\n{source}")
    options = ["--from", "now"] if "dispatch" in source else ["--script", "--from", "line:4"]
    queuety_command("run", "--record", "r.queuety", *options[:-2], file)
    assert "same code and input as on main, but another result" in resume(*options).stdout
    frames = [json.loads(line) for line in resume("--json", *options).stdout.splitlines()]
    assert frames[-1]["differs_from_branch"] == 1


def test_what_the_finished_steps_of_a_failed_sub_workflow_changed_is_restored(tmp_path):
    source = """
        import os
        seen = []
        def note(state):
            seen.append(len(seen))
        def risky(state):
            seen.append("tried")
            os.stat("mended")
            return {"seen": seen}
        inner = queuety.workflow("inner").then(note).then(risky)
        queuety.workflow("w").then(note).run_workflow("inner", inner).dispatch()
    """
    record(tmp_path, source)
    (tmp_path / "mended").touch()
    assert (resume().returncode, result()) == (0, {"seen": [0, 1, "tried"]})


def test_finished_items_are_not_repeated_unasked_when_an_earlier_step_has_changed(tmp_path):
    source = """
        def listed(state):
            return {"items": [2, 1, 0]}
        queuety.workflow("w").then(listed).for_each("items", lambda state, n: 4 // n, "out", name="each").dispatch()
    """
    edit(record(tmp_path, source), "0]", "4]")
    refused = resume()
    assert (refused.returncode, "That would repeat what 'each' had finished" in refused.stderr) == (2, True)
    assert (resume("--from", "listed").returncode, result()["out"]) == (0, [2, 4, 1])


TOP_LEVEL_FILE = """
    import functools, glob, pathlib, sys
    {top}
    def first(state):
        return {{"n": 2}}
    def priced(state, rate=None):
        return {{"price": state["n"] * (rate or RATE)}}
    def last(state):
        return {{"last": 1}}
    queuety.workflow("w").then(first).then({priced}, "priced").then(last).dispatch()
"""


@pytest.mark.parametrize(
    ("top", "priced"),
    [
        ("RATE = int(open('rate.csv').read())", "priced"),
        ("with open(sys.argv[1]) as file:\n        text = file.read()\n    RATE = int(text)", "priced"),
        ("def load(name):\n        return int(pathlib.Path(name).read_text())\n    RATE = load('rate.csv')", "priced"),
        ("RATE = sum(int(open(name).read()) for name in glob.glob('*.csv'))", "priced"),
        ("import polars\n    PATH = 'rate.csv'\n    RATE = polars.read_csv(PATH, has_header=False).item()", "priced"),
        ("from rates import RATE", "priced"),
        ("", "functools.partial(priced, rate=int(open('rate.csv').read()))"),
    ],
)
def test_a_file_that_the_top_level_read_is_an_input_of_the_steps_that_use_it(tmp_path, top, priced):
    (tmp_path / "rates.py").write_text("RATE = int(open('rate.csv').read())")
    (tmp_path / "rate.csv").write_text("5")
    record(tmp_path, TOP_LEVEL_FILE.format(top=top, priced=priced), "rate.csv")
    assert "goes on from" not in resume("--", "rate.csv").stderr
    (tmp_path / "rate.csv").write_text("7")
    assert "The run goes on from priced: rate.csv changed." in resume("--", "rate.csv").stderr
    assert result()["price"] == 14


def test_a_file_that_the_top_level_also_writes_or_that_no_step_uses_is_no_input(tmp_path):
    source = """
        import pathlib
        STARTS = len(pathlib.Path("starts.txt").read_text())
        pathlib.Path("starts.txt").write_text("x" * (STARTS + 1))
        GREETING = open("greeting.txt").read()
        queuety.workflow("w").then(lambda state: {"starts": STARTS}).dispatch()
    """
    for name in ("starts.txt", "greeting.txt"):
        (tmp_path / name).write_text("x")
    record(tmp_path, source)
    (tmp_path / "greeting.txt").write_text("hello")
    assert (resume().returncode, result(), queuety.load("r.queuety").branch) == (0, {"starts": 1}, 0)


def test_a_payload_whose_file_has_changed_is_refused(tmp_path):
    source = """
        import os
        rows = open("rows.txt").read().split()
        queuety.workflow("w").then(lambda state: {"n": os.stat("mended").st_size}).dispatch({"rows": rows})
    """
    (tmp_path / "rows.txt").write_text("a b")
    record(tmp_path, source)
    (tmp_path / "mended").touch()
    (tmp_path / "rows.txt").write_text("a b c")
    refused = resume()
    assert refused.returncode == 2
    assert "rows.txt changed since" in refused.stderr
    assert "its payload differs in 'rows'" in refused.stderr
    assert (resume("--keep-finished").returncode, result()) == (0, {"rows": ["a", "b"], "n": 0})


@pytest.mark.parametrize("read", ["input()", "sys.stdin.readline().strip()", "next(stdin).strip()"])
def test_text_that_is_piped_in_again_is_read_from_its_start(tmp_path, read):
    source = f"""
        import sys
        from sys import stdin
        def a(state):
            return {{"a": {read}}}
        def b(state):
            return {{"b": {read} * 1}}
        def c(state):
            return {{"c": 3}}
        queuety.workflow("w").then(lambda state: {{}}, "slow").then(a).then(b).then(c).dispatch()
    """
    file = write_workflow(tmp_path, source)
    queuety_command("run", "--record", "r.queuety", file, input="x\ny\n")
    edit(file, "* 1", "* 2")
    resumed = queuety_command("run", "flow.py", "--resume", "r.queuety", input="x\ny\n")
    assert "goes on from a: it used the standard input" in resumed.stderr
    assert result() == {"a": "x", "b": "yy", "c": 3}

    edit(file, '"c": 3', '"c": 4')
    assert "goes on from c" in resume().stderr  # With nothing piped in, what was read is kept.
    assert result() == {"a": "x", "b": "yy", "c": 4}


LATE_CHANGE = """
    import os
    STOCK = {{number: [number] for number in range(5000)}}
    def sell(state):
        if state["n"] == {at}:
            STOCK[7].append(0)
        if state["n"] == 400 and not os.path.exists("mended"):
            raise OSError
        return {{"n": state["n"] + 1, "stock": len(STOCK[7])}}
    def report(state):
        return {{"report": len(STOCK[7]) * 10}}
    flow = queuety.workflow("w").then(sell).repeat_until("sell", lambda state: state["n"] == 500, max_iterations=999)
    flow.then(report).dispatch({{"n": 0}})
"""


@pytest.mark.parametrize("at", [250, 399, 499])
def test_a_large_global_that_a_late_pass_changes_is_never_lost(tmp_path, at):
    file = record(tmp_path, LATE_CHANGE.format(at=at))
    (tmp_path / "mended").touch()
    assert (resume().returncode, result()["report"]) == (0, 20)
    edit(file, "* 10", "* 11")
    assert (resume().returncode, result()["report"]) == (0, 22)


def test_a_large_global_that_is_only_read_makes_no_pass_run_again(tmp_path):
    record(tmp_path, LATE_CHANGE.format(at=-1))
    (tmp_path / "mended").touch()
    assert "goes on from" not in resume().stderr
    assert (result()["report"], queuety.load("r.queuety").branch) == (10, 0)


def test_steps_whose_closures_share_a_list_go_on_with_it_as_it_was(tmp_path):
    source = """
        def noting(number, log):
            return lambda state: log.append(number)
        log = []
        flow = queuety.workflow("w")
        for number in range(200):
            flow.then(noting(number, log), f"step{number}")
        flow.then(lambda state: {"log": log}, "last").dispatch()
    """
    record(tmp_path, source)
    assert (resume("--from", "step150").returncode, result()) == (0, {"log": list(range(200))})
