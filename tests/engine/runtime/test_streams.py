from dataclasses import dataclass

import pytest

import queuety
from tests.engine.support import chain, failure


def reply(prompt):
    yield from (f"{word} " for word in prompt.split())


async def reply_async(prompt):
    for chunk in reply(prompt):
        yield chunk


def progress(state):
    yield {"done": 1, "log": queuety.append("a")}
    yield {"done": 2, "log": queuety.append("b")}


async def progress_async(state):
    for chunk in progress(state):
        yield chunk


@pytest.mark.parametrize("function", [reply, reply_async])
def test_under_step_the_list_of_chunks_is_the_output(function, capsys):
    run = chain(queuety.step(function, output="reply")).dispatch({"prompt": "to be"})
    assert run.data["reply"] == ["to ", "be "]
    assert (run.frames[1].printed, run.frames[1].record.details.chunks) == ("to be ", 2)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("handler", [progress, progress_async])
def test_a_plain_handlers_chunks_merge_in_order_in_a_step_or_a_branch(handler):
    for workflow in (chain(handler), chain().parallel([handler])):
        assert workflow.dispatch().data == {"done": 2, "log": ["a", "b"]}


def test_an_items_result_is_the_list_of_its_chunks():
    run = chain().for_each("items", lambda state, item: reply(item), "out").dispatch({"items": ["a b", "c"]})
    assert run.data["out"] == [["a ", "b "], ["c "]]
    assert [part.printed for part in run.frames[1].parts] == ["a b ", "c "]


def test_chunks_are_recorded_and_nothing_is_written_if_the_step_then_fails(tmp_path):
    def breaks(state):
        yield {"rows": 10}
        raise ConnectionError

    failure(chain(breaks), record=tmp_path / "run")
    frame = queuety.load(tmp_path / "run").frames[1]
    assert (frame.data, frame.error.type) == ({}, "ConnectionError")
    assert "rows" in frame.printed
    assert "10" in frame.printed


def test_a_chunk_that_is_no_mapping_is_refused_and_the_generator_is_closed():
    closed = []

    def words(state):
        try:
            yield "word"
        finally:
            closed.append(True)

    assert 'queuety.step(fn, output="name")' in str(failure(chain(words)))
    assert closed


def test_a_pruned_read_between_chunks_fails_the_step():
    def late(state):
        yield {}
        yield {"seen": state.get("a")}

    assert isinstance(failure(chain("a", "b", late).prune_state_after(1)).cause, queuety.PrunedKeyError)


@dataclass
class Login:
    password: str


def test_secrets_in_chunks_are_masked_even_when_split(monkeypatch):
    secret = "sk-stream-0123456789abcdef"
    monkeypatch.setenv("MODEL_API_KEY", secret)

    def leaks():
        yield from (secret[:9], secret[9:], {"url": "x" * 1975 + secret}, Login("hunter2-hunter2"))

    printed = chain(queuety.step(leaks, output="out")).dispatch().frames[1].printed
    assert "Login" in printed
    assert "sk-stream" not in printed
    assert "hunter2" not in printed


def test_a_mapping_that_a_generator_returns_after_its_text_is_merged():
    def answer(state=None):
        yield "Hello"
        return {"tokens": 1}

    assert chain(queuety.step(answer, output="chunks")).dispatch().data == {"chunks": ["Hello"], "tokens": 1}
    run = chain(answer).dispatch()
    assert (run.data, run.frames[1].printed) == ({"tokens": 1}, "Hello")


def test_a_return_value_that_has_no_place_fails_the_step():
    def answer(state=None, item=None):
        yield "Hello"
        return 1

    assert "type int, which would be lost" in str(failure(chain(queuety.step(answer, output="chunks"))))
    assert "Yield it instead" in str(failure(chain().for_each("items", answer, "out"), {"items": [1]}))
