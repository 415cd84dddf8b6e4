import asyncio
import threading
from dataclasses import dataclass
from typing import NamedTuple

import pytest

import queuety
from tests.engine.support import PATIENCE, chain, failure, writes

both_ways = pytest.mark.parametrize("concurrency", [1, 3])


def over_items(handler, concurrency=1):
    return queuety.workflow("w").for_each("items", handler, "out", concurrency=concurrency)


@both_ways
@pytest.mark.parametrize("items", [[], [None], list(range(50))])
def test_results_are_one_output_in_item_order(items, concurrency):
    run = over_items(lambda state, item: (state["tag"], item), concurrency).dispatch({"items": items, "tag": "t"})
    assert run.data["out"] == [part.output for part in run.frames[1].parts] == [("t", item) for item in items]
    assert run.frames[1].written == ["out"]
    assert run.frames[1].reads == (["items", "tag"] if items else ["items"])


@pytest.mark.parametrize("is_async", [False, True])
def test_exactly_that_many_items_run_at_once(is_async):
    barrier, running, most = threading.Barrier(3, timeout=PATIENCE), set(), []

    def plain(state, item):
        running.add(item)
        barrier.wait()
        most.append(len(running))
        running.remove(item)
        return item

    async def awaited(state, item):
        return await asyncio.to_thread(plain, state, item)

    run = over_items(awaited if is_async else plain, 3).dispatch({"items": list(range(9))})
    assert run.data["out"] == list(range(9))
    assert max(most) == 3


def test_the_list_must_be_there_and_be_a_list():
    workflow = over_items(lambda state, item: item)
    assert "'items' is not in the state" in str(failure(workflow))
    assert "'items' is of type dict" in str(failure(workflow, {"items": {}}))
    pruned = chain(writes(items=[1]), "b").for_each("items", lambda state, item: item, "out").prune_state_after(1)
    failed = failure(pruned)
    assert "pruned after b (#2)" in str(failed)
    assert failed.run.frames[-1].missed == ["items"]


@both_ways
@pytest.mark.parametrize("attempts", [1, 2])
def test_only_items_that_have_not_succeeded_run_again(concurrency, attempts):
    calls = []

    def handler(state, item):
        calls.append(item)
        if item == 1 and calls.count(1) <= 2:
            raise RuntimeError
        return item

    run = over_items(handler, concurrency).max_attempts(attempts).start({"items": [0, 1, 2, 3]})
    for _ in range(2 // attempts):
        with pytest.raises(queuety.WorkflowFailed):
            run.resume()
    assert run.resume().data["out"] == [0, 1, 2, 3]
    assert sorted(calls) == [0, 1, 1, 1, 2, 3]


def test_a_resumed_frame_reads_what_its_results_rest_on():
    keys = iter(["first", "mistake", "second"])
    run = failure(over_items(lambda state, item: state[next(keys)]), {"items": [0, 1], "first": 1, "second": 2}).run
    assert [frame.reads for frame in run.resume().frames[1:]] == [
        ["first", "items", "mistake"],
        ["first", "items", "second"],
    ]


def test_a_bad_result_is_named_by_its_place():
    assert "out[1].x is a lock" in str(
        failure(over_items(lambda state, item: item and {"x": threading.Lock()}), {"items": [0, 1]})
    )


@both_ways
@pytest.mark.parametrize("change", [lambda s, item: s.update(x=1), lambda s, item: s["items"].append(1)])
def test_the_handler_may_not_change_the_state(change, concurrency):
    failed = failure(over_items(change, concurrency), {"items": [0, 1]})
    assert "A for-each handler may not change the state" in str(failed)
    assert failed.run.data == {"items": [0, 1]}


def test_an_item_is_the_handlers_own_copy():
    data = over_items(lambda state, item: item.update(x=1) or item).dispatch({"items": [{}]}).data
    assert data == {"items": [{}], "out": [{"x": 1}]}


@dataclass
class Row:
    id: int
    done: bool = False


@both_ways
@pytest.mark.parametrize("kind", [list, tuple])
def test_a_change_to_an_item_is_written_to_the_list_across_a_resume(concurrency, kind, tmp_path):
    broken = [2]

    def mark(state, row):
        row.done = row.id != 1
        if row.id in broken:
            raise OSError
        return row.id

    workflow = over_items(mark, concurrency)
    failure(workflow, {"items": kind(map(Row, range(3)))}, record=tmp_path / "run")
    broken.clear()
    run = workflow.reopen(tmp_path / "run").resume()
    assert run.data == {"items": kind([Row(0, True), Row(1), Row(2, True)]), "out": [0, 1, 2]}
    assert [part.output for part in run.frames[-1].parts] == [0, 1, 2]
    assert list(run.frames[-1].record.details.in_place) == ["items"]


@pytest.mark.parametrize("item", [{"id": 1}, Row(1), {"at": (1, 2)}])
def test_an_item_that_is_only_read_writes_nothing(item):
    assert over_items(lambda state, row: repr(row)).dispatch({"items": [item]}).frames[1].written == ["out"]


def test_an_item_that_is_changed_and_returned_is_only_the_result():
    def mark(state, row):
        row["done"] = True
        return row

    assert over_items(mark).dispatch({"items": [{}]}).data == {"items": [{}], "out": [{"done": True}]}


class Pair(NamedTuple):
    first: dict
    second: dict


def test_a_change_that_the_sequence_cannot_take_fails_and_says_to_return_the_item():
    error = failure(over_items(lambda state, row: row.update(done=True)), {"items": Pair({}, {})})
    assert "changed item 0, and the change cannot be kept in 'items'. Return the item" in str(error)
