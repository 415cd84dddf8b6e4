"""What a step logs is in its frame once, and still goes where it went."""

import io
import logging
import sys

import pytest

import queuety
from tests.engine.support import chain


@pytest.fixture
def log():
    logger = logging.Logger("job", logging.INFO)
    yield logger
    for handler in logger.handlers:
        handler.close()


def test_a_console_and_a_file_both_get_the_line_and_the_frame_has_it_once(log, tmp_path, capsys):
    log.addHandler(logging.StreamHandler(sys.stderr))
    log.addHandler(logging.FileHandler(tmp_path / "job.log"))
    log.handlers[0].setFormatter(logging.Formatter("%(levelname)s %(message)s"))
    handle = logging.Handler.handle
    run = chain(lambda state: print("before") or log.info("%d rows", 3) or print("after")).dispatch()
    assert run.frames[1].printed == "before\nINFO 3 rows\nafter\n"
    assert capsys.readouterr().err == "INFO 3 rows\n"
    assert (tmp_path / "job.log").read_text() == "3 rows\n"
    assert logging.Handler.handle is handle


def test_a_handler_that_a_step_makes_and_the_last_resort_are_not_doubled(log):
    def configure(state):
        log.warning("no handler yet")
        log.addHandler(logging.StreamHandler())
        log.info("with one")

    assert chain(configure).dispatch().frames[1].printed == "no handler yet\nwith one\n"


def test_what_every_handler_refuses_is_not_recorded(log):
    handler = logging.StreamHandler(io.StringIO())
    handler.setLevel(logging.WARNING)
    handler.addFilter(lambda record: "password" not in record.msg)
    log.addHandler(handler)
    run = chain(lambda state: log.info("quiet") or log.error("password") or log.error("kept")).dispatch()
    assert run.frames[1].printed == "kept\n"


def test_parallel_branches_log_into_their_step(log):
    log.addHandler(logging.StreamHandler(io.StringIO()))
    run = queuety.workflow("w").parallel([lambda state: log.info("a"), lambda state: log.info("b")]).dispatch()
    assert sorted(run.frames[1].printed.split()) == ["a", "b"]
