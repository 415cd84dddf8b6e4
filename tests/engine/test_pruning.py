import pytest

from tests.engine.support import chain, writes


def test_the_example():
    run = chain(*"abcde").prune_state_after(2).dispatch({"input": 1})
    assert [" ".join(frame.keys) for frame in run.frames] == [
        *("input", "a input", "a b input", "b c input", "c d input", "d e input")
    ]
    assert [frame.pruned for frame in run.frames] == [[], [], [], ["a"], ["b"], ["c"]]
    assert run.state["_step_outputs"] == {"3": ["d"], "4": ["e"]}
    assert run.data == {"input": 1, "d": "D", "e": "E"}


def test_pruning_is_off_by_default():
    run = chain(*"abcde").dispatch()
    assert list(run.data) == list("abcde")
    assert "_step_outputs" not in run.state


def test_the_last_writer_owns_a_key_even_with_an_equal_value():
    run = chain("a", writes(a="A"), "c", "d").prune_state_after(2).dispatch()
    assert (run.frames[2].written, run.frames[2].added, run.frames[2].changed) == (["a"], [], [])
    assert run.frames[2].state["_step_outputs"] == {"0": [], "1": ["a"]}
    assert [frame.pruned for frame in run.frames[3:]] == [[], ["a"]]


def test_a_key_that_every_step_writes_holds_the_newest_value():
    run = chain(*(writes(data=number) for number in range(6))).prune_state_after(2).dispatch()
    assert [frame.data for frame in run.frames[1:]] == [{"data": number} for number in range(6)]


def test_a_read_does_not_renew_and_a_step_without_output_counts():
    run = chain("a", lambda state: state["a"] and None).prune_state_after(1).dispatch()
    assert run.data == {}
    assert run.state["_step_outputs"] == {"1": []}


def test_what_is_never_pruned():
    workflow = chain(writes(given=2, _mine=1, kept=1, other=1), "b", "c").prune_state_after(1, keep=["kept"])
    run = workflow.dispatch({"given": 1})
    assert run.frames[1].state["_step_outputs"] == {"0": ["other"]}
    assert run.data == {"given": 2, "_mine": 1, "kept": 1, "c": "C"}


@pytest.mark.parametrize("key", ["42", "", "a.b", "ключ", "[/"])
@pytest.mark.parametrize("value", [None, 0, ""])
def test_a_key_is_pruned_whatever_its_name_and_value(key, value):
    run = chain(writes(**{key: value}), "b").prune_state_after(1).dispatch()
    assert run.frames[1].added == run.frames[2].pruned == [key]


def test_a_change_of_type_is_a_change_and_null_is_a_value():
    run = chain(writes(flag=True), writes(flag=1.0), writes(flag=1.0, new=None)).dispatch({"flag": 1})
    assert [(frame.added, frame.changed) for frame in run.frames[1:]] == [([], ["flag"]), ([], ["flag"]), (["new"], [])]


@pytest.mark.long
def test_10000_passes_that_each_write_a_new_key_stay_flat():
    workflow = (
        chain(lambda state: {"n": state["n"] + 1, f"page_{state['n']}": "x" * 20})
        .repeat_until("step_1", "n", 20_000)
        .prune_state_after(2)
    )
    run = workflow.dispatch({"n": 10_000})
    assert len(run.frames) == 20_001
    assert sorted(run.data) == ["n", "page_19998", "page_19999"]
    assert run.frames[-1].bytes == run.frames[6].bytes
