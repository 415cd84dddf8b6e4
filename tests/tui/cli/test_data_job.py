"""What the commands print for a job with a config, a table and a window that is too small."""

import pandas
import pytest

import queuety
from tests.support.command import queuety_command, write_workflow

JOB = """
    import dataclasses

    @dataclasses.dataclass
    class Config:
        dsn: str = "postgres://etl:s3cretPassw0rd@db.test/dw"
        folder: str = "a long name " * 9

    def rate(state):
        return {"rate": 2}
    def price(state):
        return {"price": 10}
    def bill(state):
        return {"total": state["rate"] * state["price"]}
    queuety.workflow("bill").prune_state_after(1).then(rate).then(price).then(bill).dispatch({"config": Config()})
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_resume_that_mends_a_pruned_read_does_not_end_in_that_error(tmp_path):
    write_workflow(tmp_path, JOB)
    failed = queuety_command("run", "flow.py", "--record", "run.queuety")
    assert "error: pruned-read" in failed.stderr
    mended = queuety_command("run", "flow.py", "--resume", "run.queuety", "--keep", "rate")
    assert "bill: completed" in mended.stdout
    assert "+rate (keep last 1 + rate)" in mended.stdout
    assert "pruned-read" not in mended.stderr


def test_an_object_is_named_once_and_the_password_in_its_url_is_masked(tmp_path):
    done = queuety_command("run", write_workflow(tmp_path, JOB))
    assert 'B  Config(dsn="postgres://etl:[masked]@db.test/dw", ' in done.stdout


def test_diff_says_that_an_index_changed_without_quoting_its_type():
    for name, labels in [("a.queuety", [5, 7]), ("b.queuety", [8, 9])]:
        table = pandas.DataFrame({"shop": ["Bath", "York"]}, index=labels)
        queuety.workflow("w").then(len_of_table).dispatch({"table": table}, record=name)
    assert "table[index]: the rows have other labels" in queuety_command("diff", "a.queuety", "b.queuety").stdout


def len_of_table(state):
    return {"rows": len(state["table"])}
