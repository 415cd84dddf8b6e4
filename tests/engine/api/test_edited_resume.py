"""Editing a workflow between a failure and a resume never repeats or skips a side effect."""

import random
from collections import Counter
from functools import partial

import pytest

import queuety
from tests.engine.support import failure

done = []
broken = set()


@pytest.fixture(autouse=True)
def _fresh():
    done.clear()
    broken.clear()


def effect(who):
    if who in broken:
        raise RuntimeError(who)
    done.append(who)


def pay(who, state):
    effect(who)


def pay_order(order, state):
    effect(order["to"])


def pay_item(who, state, item):
    effect(f"{who}{item}")


class Payer:
    def __init__(self, who):
        self.who = who

    def handle(self, state):
        effect(self.who)


STYLES = {
    "lambda": lambda who: eval(f"lambda state: effect({who!r})"),
    "closure": lambda who: lambda state: effect(who),
    "default": lambda who: lambda state, who=who: effect(who),
    "partial": lambda who: partial(pay, who),
    "partial of a dict": lambda who: partial(pay_order, {"to": who}),
    "object": Payer,
    "adapted": lambda who: queuety.step(partial(effect, who)),
}


def paying(everyone, style):
    workflow = queuety.workflow("w")
    for who in everyone:
        workflow.then(STYLES[style](who))
    return workflow


def fail_at(who, workflow, path, payload=None):
    broken.add(who)
    failure(workflow, payload, record=path)
    broken.clear()


@pytest.mark.long
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("today", "paid"), [("abc", "abc"), ("xabc", "abc"), ("bc", "abc"), ("bac", "abc"), ("abxc", "abxc")]
)
def test_three_unnamed_steps_each_pay_once(tmp_path, style, today, paid):
    fail_at("c", paying("abc", style), tmp_path / "r")
    run = paying(today, style).reopen(tmp_path / "r").resume()
    assert (run.status, "".join(done)) == ("completed", paid)
    assert bool(run.remarks) == (today == "xabc")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("today", ["acb", "cab", "axc"])
def test_a_resume_that_could_repeat_or_skip_is_refused(tmp_path, style, today):
    fail_at("c", paying("abc", style), tmp_path / "r")
    with pytest.raises(queuety.NoSuchStep):
        paying(today, style).reopen(tmp_path / "r")
    assert (done, len(queuety.load(tmp_path / "r").frames)) == (["a", "b"], 4)


@pytest.mark.parametrize("style", STYLES)
def test_the_failed_step_may_be_rewritten(tmp_path, style):
    fail_at("c", paying("abcd", style), tmp_path / "r")
    paying("xabCd", style).reopen(tmp_path / "r").resume()
    assert "".join(done) == "abCd"


@pytest.mark.long
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("today", ["cab", "bc", "xcba"])
def test_reordered_branches_each_pay_once(tmp_path, style, today):
    def group(everyone):
        return queuety.workflow("w").parallel([STYLES[style](who) for who in everyone])

    fail_at("c", group("abc"), tmp_path / "r")
    run = group(today).reopen(tmp_path / "r").resume()
    assert sorted(done) == sorted({*"abc", *today})
    assert [part.status for part in run.frames[-1].parts] == ["completed"] * len(today)


class Plan:
    """A random workflow as nested lists of `(kind, who, style or members)`, which can be edited and built."""

    def __init__(self, chance):
        self.chance = chance
        self.count = 0
        self.steps = [self.new_step() for _ in range(chance.randint(2, 5))]

    def new_step(self, kinds=("plain", "plain", "plain", "named", "group", "each", "child")):
        self.count += 1
        kind, who = self.chance.choice(kinds), f"p{self.count}."
        if kind == "group":
            return kind, who, [self.new_step(["plain"]) for _ in range(self.chance.randint(2, 3))]
        if kind == "child":
            return kind, who, [self.new_step(["plain", "group", "each"]) for _ in range(2)]
        return kind, who, self.chance.choice(list(STYLES))

    def lists(self, steps, kind="top"):
        yield kind, steps
        for inner, _, members in steps:
            if isinstance(members, list):
                yield from self.lists(members, inner)

    def edit(self):
        kind, steps = self.chance.choice(list(self.lists(self.steps)))
        how = self.chance.choice(["add", "remove", "move"])
        if how == "add" or len(steps) == 1:
            step = self.new_step(["plain"]) if kind == "group" else self.new_step()
        else:
            step = steps.pop(self.chance.randrange(len(steps)))
            if how == "remove":
                return
        steps.insert(self.chance.randint(0, len(steps)), step)

    def effects(self):
        members = [step for _, steps in self.lists(self.steps) for step in steps]
        single = {who for kind, who, _ in members if kind in ("plain", "named")}
        return single | {f"{who}{item}" for kind, who, _ in members if kind == "each" for item in range(3)}

    def build(self, steps=None):
        workflow = queuety.workflow("w")
        for kind, who, rest in steps or self.steps:
            if kind == "group":
                workflow.parallel([STYLES[style](branch) for _, branch, style in rest])
            elif kind == "child":
                workflow.run_workflow(who, self.build(rest))
            elif kind == "each":
                workflow.for_each("items", partial(pay_item, who), "out")
            else:
                workflow.then(STYLES[rest](who), who if kind == "named" else None)
        return workflow


@pytest.mark.parametrize("seeds", [range(100, 125), pytest.param(range(125, 300), marks=pytest.mark.long)])
def test_after_random_edits_each_side_effect_happens_once_or_the_resume_is_refused(tmp_path, seeds):
    outcomes = Counter()
    for seed in seeds:
        done.clear()
        plan, path = Plan(random.Random(seed)), tmp_path / f"{seed}.queuety"
        wanted = plan.effects()
        fail_at(plan.chance.choice(sorted(wanted)), plan.build(), path, {"items": [0, 1, 2]})
        for last_round in (False, True):
            for _ in range(plan.chance.randint(0, 2)):
                plan.edit()
            wanted &= plan.effects()
            if not last_round and (left := sorted(wanted - set(done))):
                broken.add(plan.chance.choice(left))
            try:
                outcome = plan.build().reopen(path).resume().status
            except queuety.WorkflowFailed:
                outcome = "failed"
            except (queuety.NoSuchStep, queuety.FinishedWorkChanged):
                outcome = "refused"
            broken.clear()
            assert len(done) == len(set(done)), seed
            if outcome != "failed":
                break
        assert outcome == "refused" or wanted <= set(done), seed
        outcomes[outcome] += 1
    assert outcomes["completed"] > 3 * outcomes["refused"] > 0
