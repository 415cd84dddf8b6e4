import pytest

import queuety
from tests.engine.support import chain, fails, failure, python, writes


def noting(log, name):
    def undo(state):
        log.append((name, dict(state)))
        return f"undid {name}"

    return undo


def test_cancelling_a_failed_run_undoes_in_reverse_with_each_steps_state_and_then_cleans_up():
    log = []
    workflow = chain().then(writes(a=1), "one", undo=noting(log, "one"))
    workflow.parallel([writes(a=2), writes(b=2)], undo=noting(log, "two"))
    workflow.for_each("items", lambda state, item: item, "c", undo=noting(log, "three"))
    workflow.then(fails(9), undo=noting(log, "never")).on_cancel(lambda state: log.append("cleanup"))
    run = failure(workflow.prune_state_after(1), {"items": [3]}).run
    run.fork(1)
    assert log == []
    assert run.cancel().cancel().status == "cancelled"
    assert log == [
        ("three", {"items": [3], "a": 2, "b": 2, "c": [3]}),
        ("two", {"items": [3], "a": 2, "b": 2}),
        ("one", {"items": [3], "a": 1}),
        "cleanup",
    ]
    assert [undo.result for undo in run.timeline.undos()] == ["'undid three'", "'undid two'", "'undid one'"]


def test_one_that_fails_does_not_stop_the_rest():
    log = []

    async def release(state):
        log.append("released")

    workflow = chain().then(writes(), "hold", undo=release).then(writes(), "pay", undo=fails(1)).wait_for_signal("go")
    run = workflow.on_cancel(lambda state: log.append("cleanup")).dispatch()
    with pytest.raises(queuety.WorkflowFailed, match="the undo of pay failed"):
        run.cancel()
    assert (log, run.cancel().status) == (["released", "cleanup"], "cancelled")
    assert run.waiting_for is None


def test_each_pass_of_a_loop_and_each_step_of_a_child_is_undone_after_a_resume(tmp_path):
    log = []

    def book(state):
        if state["n"] == 2:
            raise RuntimeError

    child = chain().then(lambda state: {"n": state["n"] + 1}, "count", undo=lambda state: log.append(state["n"]))
    child.then(book, undo=lambda state: log.append("book")).on_cancel(lambda state: log.append("child"))
    workflow = chain().then(writes(), "first", undo=lambda state: log.append("first")).run_workflow("trip", child)
    workflow.repeat_while("trip", lambda state: True)
    failure(workflow, {"n": 0}, record=tmp_path / "run")
    run = workflow.reopen(tmp_path / "run").cancel()
    assert log == [2, "child", "book", 1, "first"]
    assert [undo.name for undo in run.timeline.undos()] == ["trip › count", "trip › book", "trip › count", "first"]


def test_work_that_branches_share_or_that_a_cache_gave_is_undone_once():
    log = []
    workflow = chain().then(writes(a=1), "shared", cache=True, undo=lambda state: log.append("shared"))
    workflow.then(writes(), "own", undo=lambda state: log.append(state.get("tag"))).wait_for_signal("go")
    run = workflow.dispatch()
    forks = [run.fork(1, set={"tag": "fork"}).resume(), run.fork(0, set={"tag": "cached"}).resume()]
    for each in (*forks, run):
        each.cancel()
    assert log == ["fork", "shared", "cached", None]


def test_a_step_that_is_gone_from_the_code_is_reported(tmp_path):
    chain().then(writes(), "pay", undo=print).then(writes(a=1), "b").wait_for_signal("go").dispatch(
        record=tmp_path / "run"
    )
    run = chain().then(writes(a=1), "b").wait_for_signal("go").reopen(tmp_path / "run")
    with pytest.raises(queuety.WorkflowFailed, match="Undo it by hand"):
        run.cancel()


def test_what_an_undo_says_is_masked(monkeypatch):
    secret = "sk-undo-0123456789abcdef"
    monkeypatch.setenv("SHOP_API_KEY", secret)

    def leaks(state):
        print(secret)
        return secret

    workflow = chain().then(writes(), undo=leaks).then(writes(), undo=fails(1, lambda _: OSError(secret)))
    run = workflow.wait_for_signal("go").on_cancel(leaks).dispatch()
    with pytest.raises(queuety.WorkflowFailed):
        run.cancel()
    assert len(run.timeline.undos()) == 2
    assert secret not in repr([run.timeline.undos(), run.timeline.cancellation()])


def test_after_a_crash_the_rest_are_undone_and_none_twice(tmp_path):
    script = """
    import os, sys, queuety

    def crashes(state):
        print("two", flush=True)
        os._exit(1)

    flow = queuety.workflow("saga").then(lambda s: {}, "one", undo=lambda s: print("one", flush=True))
    flow.then(lambda s: {}, "two", undo=crashes).then(lambda s: {}, "three", undo=lambda s: print("three", flush=True))
    flow.wait_for_signal("go").on_cancel(lambda s: print("cleanup"))
    run = flow.reopen(sys.argv[1]) if os.path.exists(sys.argv[1]) else flow.dispatch(record=sys.argv[1])
    run.cancel().cancel()
    """
    assert [python(script, tmp_path / "run").stdout.split() for _ in range(2)] == [["three", "two"], ["one", "cleanup"]]
    assert [undo.has_ended for undo in queuety.load(tmp_path / "run").timeline.undos()] == [True, False, True]


def reserving(log, *, full="", **options):
    def reserve(state, seat):
        if seat in full:
            raise LookupError(seat)
        return f"ticket {seat}"

    def release(state, seat, ticket):
        log.append((state["flight"], seat, ticket))

    workflow = chain().then(writes(flight=7), "pick", undo=lambda state: log.append("pick"))
    return workflow.for_each("seats", reserve, "tickets", undo_item=release, **options).wait_for_signal("go")


SEATS = {"seats": ["A", "B", "C"]}
RELEASED = [(7, "C", "ticket C"), (7, "B", "ticket B"), (7, "A", "ticket A"), "pick"]


@pytest.mark.parametrize("concurrency", [1, 3])
def test_the_items_of_a_completed_for_each_are_undone_after_the_step_and_last_first(concurrency):
    log = []
    workflow = reserving(log, concurrency=concurrency, undo=lambda state: log.append(len(state["tickets"])))
    run = workflow.dispatch(SEATS).cancel()
    assert log == [3, *RELEASED]
    assert [undo.name for undo in run.timeline.undos()][:2] == ["reserve", "reserve › item 2"]
    assert all(undo.has_worked for undo in run.timeline.undos())


@pytest.mark.parametrize("is_child", [False, True])
def test_the_finished_items_of_a_failed_for_each_are_undone_once_after_a_reopen(is_child, tmp_path):
    log = []
    workflow = reserving(log, full="C", attempts=2)
    if is_child:
        workflow = chain().run_workflow("trip", workflow)
    failure(workflow, SEATS, record=tmp_path / "run")
    with pytest.raises(queuety.WorkflowFailed):
        workflow.reopen(tmp_path / "run").resume()
    for _ in range(2):
        workflow.reopen(tmp_path / "run").cancel()
    assert log == RELEASED[1:]


def test_items_that_finished_before_an_interrupt_are_undone():
    def reserve(state, seat):
        if seat == "C":
            raise KeyboardInterrupt

    log = []
    run = chain().for_each("seats", reserve, "out", undo_item=lambda state, seat, result: log.append(seat)).start(SEATS)
    with pytest.raises(KeyboardInterrupt):
        run.resume()
    run.cancel()
    assert log == ["B", "A"]


def test_an_item_that_was_carried_to_another_branch_is_undone_once(tmp_path):
    log = []
    failure(reserving(log, full="C"), SEATS, record=tmp_path / "run")
    first = reserving(log, full="C").reopen(tmp_path / "run")
    branch = first.branch
    head = first.runner.head
    second = queuety.Run.reopen(
        reserving(log).define(), head, first.runner.runtime, assign={"x": 1}, keep_finished=True
    )
    assert second.resume().branch != branch
    second.cancel()
    first.cancel()
    assert log == RELEASED


def test_an_items_undo_that_fails_is_named_and_does_not_stop_the_rest():
    log = []

    async def release(state, row, result):
        log.append(row)
        if row["id"] == 2:
            raise ConnectionError

    workflow = chain().for_each("rows", lambda state, row: row.update(held=True), "out", undo_item=release)
    run = workflow.wait_for_signal("go").dispatch({"rows": [{"id": 1}, {"id": 2}]})
    with pytest.raises(queuety.WorkflowFailed, match="the undo of for_each › item 1 failed"):
        run.cancel()
    assert log == [{"id": 2, "held": True}, {"id": 1, "held": True}]


def test_cancelling_names_the_finished_items_and_branches_that_nothing_undoes(capsys):
    workflow = chain().for_each("n", lambda state, n: 1 / n, "out", name="reserve")
    failure(workflow, {"n": [1, 2, 0]}).run.cancel()
    assert capsys.readouterr().err == "In reserve, item 0 and item 1 had finished, and were not undone.\n"
    failure(chain().parallel([writes(a=1), fails(1)], "both")).run.cancel()
    assert capsys.readouterr().err == "In both, branch_1 had finished, and was not undone.\n"


def test_the_items_of_a_for_each_that_went_on_to_complete_are_not_named(capsys):
    flaky = fails(1)
    workflow = chain().for_each("n", lambda state, n: n or flaky(state), "out", undo=print).wait_for_signal("go")
    failure(workflow, {"n": [1, 0]}).run.resume().cancel()
    assert capsys.readouterr().err == ""
