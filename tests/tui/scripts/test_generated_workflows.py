"""Generated workflows, each edited at a random place. Going on must give what `python` gives for the new code."""

import random
import re

import pytest

import queuety
from queuety_tui.launch.options import Launch
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.notices import PlanNeeded, RerunPlanned, RestartNeeded
from tests.support.command import wait_until
from tests.tui.scripts.support import record, resume, under_python

# Each `@` becomes a number, and an edit changes one of those.
TOP = """
import functools, random
import numpy
import queuety
import shelf

random.seed(@)
numpy.random.seed(@)
STEP = @
with open("fee.txt") as file:
    FEE = int(file.read())
log = [@]
alias = log
nest = {"log": log}
grid = numpy.arange(6) * @
corner = grid[2:4]
tickets = (n * @ for n in range(99))
dice = random.Random(@)
count = @

class Tally:
    total = @
    def __init__(self):
        self.rows = [@]
    def grow(self, state):
        self.rows = [row * @ for row in self.rows] + [state["n"]]
        return {"n": sum(self.rows) % 997}

def remember(n, seen=[]):
    seen.append(n + @)
    return sum(seen)

def counter(start):
    def counted(state):
        nonlocal start
        start += @
        return {"n": state["n"] + start}
    return counted

def added(state, into):
    into.append(state["n"] + @)
    return {"n": sum(into) % 997}

tally = Tally()
counted = counter(@)
basket = functools.partial(added, into=[@])
"""
SHELF = """
RATE = @
sold = []
def sell(n):
    sold.append(n * RATE + @)
    return sum(sold)
"""
BODIES = [
    "n += random.randrange(100) * @",
    "n += int(numpy.random.randint(100)) * @",
    "n += dice.randrange(100) * @",
    "alias.append(n + @); n += len(log)",
    "n += sum(nest['log']) * @",
    "corner[0] += @",
    "n += int(grid.sum()) * @",
    "n += next(tickets) + @",
    "global count; count += @; n += count * STEP",
    "Tally.total += @; n += Tally.total",
    "n += remember(@)",
    "n += shelf.sell(@)",
    "n += int(open('rate.txt').read()) * @",
    "n += len(tally.rows) * @",
    "n += FEE * @",
]
HANDLERS = ["tally.grow", "counted", "basket"]


def generate(chance):
    """A project's files, before and after one edit."""
    source, chain = TOP, ""
    for number, body in enumerate(chance.choices(BODIES + HANDLERS * 2, k=14)):
        if body not in HANDLERS:
            source += f"def step{number}(state):\n    n = state['n']\n    {body}\n    return {{'n': n % 9973}}\n"
        chain += f".then({body if body in HANDLERS else f'step{number}'}, 'step{number}')"
    source += "def last(state):\n    return {'all': [state['n'], log, grid.tolist(), tally.rows, shelf.sold, @]}\n"
    source += f"print(queuety.workflow('w'){chain}.then(last).dispatch({{'n': 1}}).data['all'])\n"
    templates = {"job.py": source, "shelf.py": SHELF, "rate.txt": "@", "fee.txt": "@"}
    before = {name: re.sub("@", lambda _: str(chance.randrange(2, 9)), text) for name, text in templates.items()}
    places = [(name, found.start()) for name, text in templates.items() for found in re.finditer("@", text)]
    in_steps = [(name, at) for name, at in places if at > len(TOP)]
    name, at = chance.choice(chance.choice([places, in_steps]))
    return before, {name: f"{before[name][:at]}19{before[name][at + 1 :]}"}


def write_all(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(10))
def test_a_resume_gives_what_python_gives(tmp_path, seed):
    before, edited = generate(random.Random(seed))
    write_all(tmp_path, before)
    assert record(tmp_path).returncode == 0
    write_all(tmp_path, edited)
    resumed = resume(tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert f"{queuety.load(tmp_path / 'r.queuety').data['all']}\n" == under_python(tmp_path).stdout


FEES = """
import json, queuety
FEES = json.load(open("fees.json"))
def first(state):
    return {"n": 2}
def priced(state):
    return {"all": state["n"] * FEES["each"]}
queuety.workflow("w").then(first).then(priced).dispatch({"given": json.load(open("given.json"))})
"""


def agree_to_all(debugger, command):
    try:
        command()
    except RestartNeeded as needed:
        debugger.restart(needed, from_start=False)
    while wait_until(lambda: debugger.tick() or not debugger.busy) and (prompt := debugger.notices.take_prompt()):
        match prompt:
            case RestartNeeded():
                debugger.restart(prompt, from_start=False)
            case PlanNeeded():
                debugger.accept_plan(prompt)
            case RerunPlanned():
                debugger.accept_rerun(prompt)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(10, 15))
def test_R_gives_what_python_gives(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    before, edited = generate(random.Random(seed))
    write_all(tmp_path, before)
    session = DebugSession(Launch(tmp_path / "job.py"), save=False, terminal=False)
    try:
        debugger = session.debugger()
        debugger.watch_code()
        agree_to_all(debugger, debugger.playback.continue_)
        write_all(tmp_path, edited)
        if debugger.latest_changes().first_stale:
            agree_to_all(debugger, debugger.rerun_changed)
        if debugger.navigation.status() == "paused":
            agree_to_all(debugger, debugger.playback.continue_)
        assert f"{debugger.level.snapshot.data()['all']}\n" == under_python(tmp_path).stdout
    finally:
        session.close()


@pytest.mark.long
def test_R_restarts_when_a_file_that_the_top_level_read_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_all(tmp_path, {"job.py": FEES, "fees.json": '{"each": 5}', "given.json": "1"})
    session = DebugSession(Launch(tmp_path / "job.py"), save=False, terminal=False)
    try:
        debugger = session.debugger()
        debugger.watch_code()
        agree_to_all(debugger, debugger.playback.continue_)
        write_all(tmp_path, {"fees.json": '{"each": 7}'})
        assert debugger.latest_changes().first_stale == (2, "priced")
        agree_to_all(debugger, debugger.rerun_changed)
        assert debugger.level.snapshot.data()["all"] == 14
        assert debugger.latest_changes().notice is None

        write_all(tmp_path, {"given.json": "2"})
        assert "The payload was read from given.json, which has changed" in str(debugger.latest_changes().notice.phrase)
    finally:
        session.close()
