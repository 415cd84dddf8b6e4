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
