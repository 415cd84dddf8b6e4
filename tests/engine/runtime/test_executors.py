import asyncio
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import queuety
from tests.engine.support import PATIENCE, chain, failure, python, writes

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def cluster():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    # With no dashboard the scheduler still opens a port for HTTP, which must be on the loopback too.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as client:
        yield client


def new_pool():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


@pytest.fixture(scope="module", params=["pool", "dask"])
def executor(request):
    with new_pool() if request.param == "pool" else request.getfixturevalue("cluster").get_executor() as made:
        yield made


@dataclass
class Rate:
    factor: int


class HttpError(Exception):
    def __init__(self, status, url):
        super().__init__(f"{url} gave {status}")
        self.status = status
        self.connection = threading.Lock()


def first_call(state, item):
    """Note a call in a file, which every process can see, and say whether it is the item's first."""
    path = Path(state["folder"], f"calls-{item}")
    with path.open("a") as file:
        file.write("x")
    return path.read_text() == "x"


def calls(folder):
    return [len(path.read_text()) for path in sorted(folder.glob("calls-*"))]


def scale(state, item):
    print(f"scaling {item}")
    logging.getLogger("shop").warning("slow")
    state.get("never")
    return Rate(item * state["rate"].factor), os.getpid()


def flaky(state, item):
    if first_call(state, item) and item == 1:
        raise HttpError(state["status"], "/orders")
    return item


def dies(state, item):
    if first_call(state, item) and item == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return item


def each(handler, executor, *before, **options):
    return chain(*before).for_each("items", handler, "out", executor=executor, **options)


def test_results_reads_and_printed_text_come_back_as_for_a_local_item(executor):
    payload = {"items": [1, 2, 2], "rate": Rate(10), "unread": 1}
    run, local = (each(scale, one).dispatch(payload) for one in (executor, None))
    assert [rate for rate, _ in run.data["out"]] == [Rate(10), Rate(20), Rate(20)]
    assert os.getpid() not in [pid for _, pid in run.data["out"]]
    assert run.frames[1].reads == local.frames[1].reads == ["items", "never", "rate"]
    assert [part.printed for part in run.frames[1].parts] == [f"scaling {item}\nslow\n" for item in (1, 2, 2)]


def test_a_pruned_read_fails_the_step(executor):
    workflow = each(lambda state, item: state.get("a"), executor, "a", "b").prune_state_after(1)
    error = failure(workflow, {"items": [1]})
    assert isinstance(error.cause, queuety.PrunedKeyError)
    assert [finding.code for finding in error.run.findings] == ["pruned-read"]


def test_an_error_keeps_its_class_and_line_and_a_resume_runs_only_what_is_left(executor, tmp_path):
    workflow = each(flaky, executor, attempts=3, retry_on=lambda error: error.status == 503)
    error = failure(workflow, {"items": [0, 1, 2], "folder": str(tmp_path), "status": 401}, record=tmp_path / "run")
    assert (type(error.cause), str(error.cause)) == (HttpError, "/orders gave 401")
    assert error.run.frames[1].error.source.startswith("raise HttpError")
    assert workflow.reopen(tmp_path / "run").resume().data["out"] == [0, 1, 2]
    assert calls(tmp_path) == [1, 2, 1]


def test_it_retries_in_a_child_in_a_loop_and_on_a_fork(executor, tmp_path):
    workflow = chain(lambda state: {"n": state["n"] + 1}).run_workflow("child", each(flaky, executor, attempts=2))
    payload = {"n": 0, "items": [0, 1], "folder": str(tmp_path), "status": 503}
    run = workflow.repeat_until("step_1", "n", 2).dispatch(payload)
    assert calls(tmp_path) == [2, 3]
    assert run.fork(3, set={"items": [5]}).resume().data["out"] == [5]


def test_async_and_streaming_items(executor):
    async def words(state, item):
        await asyncio.sleep(0)
        for word in item.split():
            yield word

    assert each(words, executor).dispatch({"items": ["a b"]}).data["out"] == [["a", "b"]]


def test_what_cannot_be_done_there_is_refused_clearly(executor):
    lock = threading.Lock()
    payload = {"items": [1], "rows": []}
    for handler, message in [
        (lambda state, item: state["rows"].append(item), "may not change the state, but it changed 'rows'"),
        (lambda state, item: lock.locked(), "The handler cannot be sent to the executor's workers"),
        (lambda state, item: {"lock": threading.Lock()}, "lock is a lock, which cannot be stored"),
    ]:
        assert message in str(failure(each(handler, executor), payload))


def test_a_secret_that_only_this_process_knows_is_masked(executor, monkeypatch):
    each(lambda state, item: item, executor).dispatch({"items": [1, 2]})
    secret = "sk-pool-0123456789abcdef"
    monkeypatch.setenv("POOL_API_KEY", secret)

    def leaks(state, item):
        print(secret)
        raise OSError(secret)

    frame = failure(each(leaks, executor), {"items": [1]}).run.frames[1]
    assert frame.error.type == "OSError"
    assert secret not in repr([frame.as_dict(), frame.parts])


def test_a_large_state_is_not_sent_once_for_each_item(executor):
    sizes = []

    class Weighing(Executor):
        def submit(self, function, *arguments):
            sizes.append(sum(len(argument) for argument in arguments if argument))
            return executor.submit(function, *arguments)

    workflow = each(lambda state, item: len(state["text"]), Weighing(), concurrency=2)
    assert workflow.dispatch({"items": list(range(60)), "text": "x" * 10**6}).data["out"] == [10**6] * 60
    assert sum(sizes) < 30 * 10**6  # It is usually sent twice, but the executor chooses which worker gets it.


def test_an_item_that_times_out_is_never_run_twice_at_once(executor, tmp_path):
    def slow_at_first(state, item):
        if first_call(state, item):
            time.sleep(PATIENCE)
        return item

    workflow = each(slow_at_first, executor, timeout=2, attempts=2)  # A worker has the real clock, so this is ample.
    payload = {"items": [1], "folder": str(tmp_path)}
    if isinstance(executor, ProcessPoolExecutor):
        first = workflow.dispatch(payload).frames[1].attempts[0]
        assert (first.error.type, first.error.source) == ("TimeoutError", "time.sleep(PATIENCE)")
        return
    error = failure(workflow, payload)  # Dask runs it on a thread, which cannot be stopped.
    assert error.run.frames[1].error.source == "time.sleep(PATIENCE)"
    with pytest.raises(queuety.WorkflowFailed, match="not tried again while it runs"):
        error.run.resume()
    assert calls(tmp_path) == [1]


def test_a_killed_worker_breaks_a_pool_and_a_new_one_does_the_rest(tmp_path):
    with new_pool() as pool:
        payload = {"items": [0, 1, 2, 3], "folder": str(tmp_path)}
        error = failure(each(dies, pool, concurrency=1), payload, record=tmp_path / "run")
    assert error.run.frames[1].error.type == "BrokenProcessPool"
    with new_pool() as pool:
        assert each(dies, pool).reopen(tmp_path / "run").resume().data["out"] == [0, 1, 2, 3]
    assert calls(tmp_path) == [1, 1, 1, 2]


def test_dask_gives_a_killed_workers_item_to_another(cluster, tmp_path):
    payload = {"items": list(range(6)), "folder": str(tmp_path), "large": "x" * 10**5}
    assert each(dies, cluster.get_executor()).dispatch(payload).data["out"] == list(range(6))
    assert calls(tmp_path)[3] == 2


def test_items_are_recorded_as_they_end(executor, tmp_path):
    def waits_for_the_first(state, item):
        deadline = time.monotonic() + PATIENCE
        while item and time.monotonic() < deadline:
            if any(hasattr(event, "label") for _, _, event in queuety.load(state["path"]).recording.all_events()):
                return True
            time.sleep(0.02)
        return False

    run = each(waits_for_the_first, executor).dispatch(
        {"items": [0, 1], "path": str(tmp_path / "run")}, record=tmp_path / "run"
    )
    assert run.data["out"] == [False, True]


def test_a_scripts_own_functions_classes_and_initializer_work_on_a_forked_pool():
    done = python("""
    import multiprocessing, queuety
    from concurrent.futures import ProcessPoolExecutor

    MODEL = None

    def load():
        global MODEL
        MODEL = 7

    def score(state, item):
        print("scored\\n", end="")  # In one write, since two processes print at once.
        return item * MODEL

    with ProcessPoolExecutor(2, multiprocessing.get_context("fork"), load) as pool:
        run = queuety.workflow("w").for_each("items", score, "out", executor=pool).dispatch({"items": [1, 2]})
    print(run.data["out"], run.frames[1].printed.split())
    """)
    assert done.stdout == "scored\nscored\n[7, 14] ['scored', 'scored']\n", done.stderr


def test_a_change_to_an_item_and_a_dicts_view_come_back_as_without_a_pool(executor):
    def mark(state, row):
        row["done"] = True
        return row.keys()

    there, here = (each(mark, pool).dispatch({"items": [{"id": 1}]}).data for pool in (executor, None))
    assert there["items"] == here["items"] == [{"id": 1, "done": True}]
    assert [list(keys) for keys in there["out"]] == [list(keys) for keys in here["out"]] == [["id", "done"]]


def test_a_class_that_comes_back_from_a_worker_is_untouched(executor):
    rates = {"vat": 1}

    class Price:
        def rate(self):
            return rates["vat"]

    method = Price.rate
    run = each(lambda state, item: Price(), executor).dispatch({"items": [1, 2]})
    rates["vat"] = 2
    assert Price.rate is method
    assert [(type(price), price.rate()) for price in run.data["out"]] == [(Price, 2)] * 2


@pytest.mark.skipif(sys.version_info < (3, 14), reason="It is new in Python 3.14.")
def test_a_pool_of_interpreters_is_refused():
    from concurrent.futures import InterpreterPoolExecutor

    with InterpreterPoolExecutor() as pool, pytest.raises(TypeError, match=r"Use ProcessPoolExecutor\(\)"):
        each(scale, pool)


def test_a_thread_pool_needs_no_pickling():
    lock = threading.Lock()
    with ThreadPoolExecutor(2, "mine") as pool:
        workflow = each(lambda state, item: lock and threading.current_thread().name[:4], pool, writes(items=[1, 2]))
        assert workflow.dispatch().data["out"] == ["mine", "mine"]


def test_anything_but_an_executor_is_refused_at_the_builders_call():
    with pytest.raises(TypeError, match=r"client\.get_executor\(\)"):
        each(scale, ProcessPoolExecutor)
