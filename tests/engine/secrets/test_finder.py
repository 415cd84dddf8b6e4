"""Finding a recording's secrets without decoding what holds none."""

import pandas
import pytest

import queuety
from queuety import values
from queuety.recording import Blobs, SecretFinder
from queuety.secrets import MASK, Secrets
from tests.engine.support import chain, writes

PADDING = "." * 300


@pytest.fixture
def decoded(monkeypatch):
    texts = []
    view_part = Blobs.view_part
    monkeypatch.setattr(Blobs, "view_part", lambda blobs, part: texts.append(part.text) or view_part(blobs, part))
    return texts


def finder_of(run):
    finder = SecretFinder(run.recording, Secrets())
    finder.catch_up()
    return finder


def test_only_a_value_with_a_secret_name_is_decoded_and_only_once(decoded):
    child = chain(writes(usage={"tokens": 312, "note": "a password" + PADDING}))
    run = chain("a").run_workflow("sub", child).dispatch({"config": {"password": "hunter22", "note": PADDING}})
    finder = finder_of(run)
    finder.catch_up()
    assert finder.secrets.found == {"hunter22"}
    assert len(decoded) == 1


def test_it_takes_in_new_frames_forks_and_signals():
    run = chain(writes(token="first-secret"), writes(token="second-secret"), "c").start()
    finder = finder_of(run)
    run.step()
    run.step()
    run.signal("later", {"api_key": "third-secret"}).fork(0, set={"cookie": "fourth-secret"})
    finder.catch_up()
    assert finder.secrets.found == {"first-secret", "second-secret", "third-secret", "fourth-secret"}


def test_in_a_large_recording_the_payload_and_the_latest_values_come_first():
    def large(number):
        return {"token": f"secret-{number}", "rows": "." * 7_000_000}

    run = chain(*(writes(page=large(number)) for number in range(1, 6))).dispatch({"page": large(0)})
    finder = finder_of(run)
    assert finder.secrets.found == {"secret-0", "secret-5", "secret-4"}
    while finder.is_behind:
        finder.search_more()
    assert len(finder.secrets) == 6


def test_a_summary_and_a_tables_cells_are_masked():
    table = pandas.DataFrame({"password": ["hunter22", "pw"], "note": ["is hunter22", "none"], "n": [1, 2]})
    run = chain("a").dispatch({"users": table, "token": "ab " * 100, "long": "." * 113 + "hunter22" + PADDING})
    finder, written = finder_of(run), run.timeline[0].written
    assert finder.summary("token", written["token"]) == MASK
    assert finder.summary("long", written["long"]).endswith(f'.{MASK}…"')
    columns = finder.view("users", written["users"]).columns.values()
    assert [list(values.members(column)) for column in columns] == [[MASK, MASK], [f"is {MASK}", "none"], [1, 2]]


def test_every_version_of_an_appended_list_is_masked():
    items = ["plain", {"token": "ab"}, "later"]
    run = chain(*(writes(log=queuety.append(item)) for item in items)).dispatch()
    finder = finder_of(run)
    views = [finder.view("log", record.written["log"]) for record in run.timeline.records(1)]
    assert views == [["plain"], ["plain", {"token": MASK}], ["plain", {"token": MASK}, "later"]]
