"""The values of secret environment variables are masked before they are recorded."""

import logging
import sys

import numpy
import pandas
import pytest

import queuety
from queuety.records import SecretsStored
from queuety.runtime.output.capture import MAX_PRINTED_BYTES
from queuety.secrets import MASK
from queuety.sharing import write_copy
from tests.engine.support import chain, everything, failure, python, writes

KEY = "sk-live-4f9a8b7c6d5e"


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)


def leak(state, *item):
    for character in f"using {KEY}\n":
        sys.stdout.write(character)
    raise OSError(f"401 for https://shop.test/?key={KEY}")


def test_output_and_errors_are_masked_in_frames_attempts_parts_and_children(capsys):
    child = queuety.workflow("child").for_each("items", leak, "results")
    run = failure(queuety.workflow("parent").max_attempts(2).run_workflow("inner", child), {"items": [1]}).run
    recorded = "".join(everything(run.frames))
    assert KEY not in recorded
    assert run.frames[-1].error.message == f"401 for https://shop.test/?key={MASK}"
    assert run.frames[-1].children[-1].parts[0].printed == f"using {MASK}\n"
    assert KEY in capsys.readouterr().out


def test_a_cleanup_is_masked():
    run = chain("a").on_cancel(leak).start()
    with pytest.raises(queuety.WorkflowFailed):
        run.cancel()
    cancelled = run.timeline.cancellation()
    assert cancelled.printed == f"using {MASK}\n"
    assert KEY not in repr(cancelled)


def test_a_variable_that_a_step_loads_counts_and_the_state_keeps_the_true_value(monkeypatch):
    def load(state):
        monkeypatch.setenv("LATE_TOKEN", "loaded-later-77")
        monkeypatch.setenv("DATABASE_URL", "postgres://ada:in-the-url-9@db/shop")
        monkeypatch.setenv("MAX_TOKENS", "128000")
        logging.getLogger("shop").warning("loaded-later-77 ada:in-the-url-9@db 128000")
        return {"copy": KEY}

    run = chain(load).dispatch()
    assert run.frames[1].printed.endswith(f"{MASK} ada:{MASK}@db 128000\n")
    assert run.data["copy"] == KEY


def test_no_part_is_left_where_long_output_is_cut():
    half = MAX_PRINTED_BYTES // 2

    def flood(state):
        sys.stdout.write("." * (half - 60) + KEY + "." * half + KEY + "." * (half - 10))

    printed = chain(flood).dispatch().frames[1].printed
    assert printed.count(MASK) == 2
    assert KEY[:6] not in printed
    assert KEY[-6:] not in printed


def listed_in(run):
    run.resume()
    return [secret for event in run.recording.events(0, SecretsStored, 0, 0) for secret in event.secrets]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: text,
        lambda text: {"long": "." * 5000 + text},
        queuety.append,
        lambda text: numpy.array([text * 20]),
        lambda text: pandas.DataFrame({"command": [text]}),
    ],
)
def test_one_that_a_step_copies_into_a_value_is_listed_once(wrap):
    def copy(state):
        return {"command": wrap(f"fetch {KEY}")}

    assert listed_in(queuety.workflow("w").then(copy).then(copy, "again").start()) == [KEY]


def test_only_what_the_values_hold_anyway_is_listed(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "wren")
    monkeypatch.setenv("SHOP_AUTHORIZATION", "Bearer 0a1b2c3d4e5f")
    run = chain("a").start({"text": "wrench, 0a1b2c3d4e5f"})
    assert listed_in(run) == ["0a1b2c3d4e5f"]


def test_one_that_comes_late_in_a_growing_list_or_in_a_signal_is_listed(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "kestrel")
    lines = ["." * 30_000, "then kestrel"]
    run = chain(writes(lines=lines[:1]), writes(lines=lines)).wait_for_signal("go").dispatch()
    assert listed_in(run.signal("go", {"said": KEY})) == ["kestrel", KEY]


def test_a_copy_made_in_another_environment_lacks_one_that_a_plain_dispatch_recorded(tmp_path):
    code = """
    import os, queuety
    os.environ["DB_PASSWORD"] = "sparrowhawk"
    queuety.workflow("w").then(lambda state: {"login": "ada " + os.environ["DB_PASSWORD"]}).dispatch(record=PATH)
    """
    done = python(code.replace("PATH", repr(str(tmp_path / "run.queuety"))))
    assert done.returncode == 0, done.stderr
    write_copy(queuety.load(tmp_path / "run.queuety").recording, tmp_path / "copy.queuety")
    assert queuety.load(tmp_path / "copy.queuety").data == {"login": "ada [masked 1]"}
