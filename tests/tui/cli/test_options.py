"""The options that go with a workflow file, and the mistakes that they refuse."""

import pytest

from tests.support.command import queuety_command, write_workflow
from tests.tui.cli.support import LETTERS, assert_refused, final_state, frames

PAYLOAD = '{"city": "Zürich", "n": 9007199254740993}'


@pytest.fixture(autouse=True)
def _letters(tmp_path, monkeypatch):
    write_workflow(tmp_path, LETTERS)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_payload_file_replaces_the_scripts_payload(tmp_path, encoding):
    (tmp_path / "p.json").write_text(PAYLOAD + "\r\n", encoding=encoding)

    assert final_state("flow.py", "--payload", "p.json") == {"city": "Zürich", "n": 2**53 + 1, "d": "D", "e": "E"}


@pytest.mark.parametrize("pipe", ["-", "/dev/stdin"])
def test_set_goes_on_top_of_a_payload_from_a_pipe(pipe):
    state = final_state("flow.py", "--payload", pipe, "--set", "n=[1, null]", "--set", 'sum="a=b"', input=PAYLOAD)

    assert state == {"city": "Zürich", "n": [1, None], "sum": "a=b", "d": "D", "e": "E"}


@pytest.mark.long
@pytest.mark.parametrize(
    ("options", "keys"),
    [
        (["--set", "z=0"], "d e input z"),
        (["--prune", "1"], "e input"),
        (["--prune", "off"], "a b c d e input"),
        (["--keep", "a", "--keep", "b"], "a b d e input"),
    ],
)
def test_what_is_left_at_the_end(options, keys):
    assert sorted(final_state("flow.py", *options)) == keys.split()


def test_no_wait_skips_delays_and_backoffs(tmp_path):
    write_workflow(
        tmp_path,
        """
        divisors = [1, 0]
        flow = queuety.workflow("w").delay(days=1).then(lambda state: {"x": 1 / divisors.pop()})
        flow.max_attempts(2, backoff=3600).dispatch()
        """,
    )
    done = queuety_command("run", "flow.py", "--no-wait", "--json")

    assert [(frame["kind"], frame["status"]) for frame in frames(done)[1:]] == [
        ("delay", "completed"),
        ("step", "completed"),
    ]


@pytest.mark.long
@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--prune", "0"], "a window of 1 or more, auto or off, not '0'"),
        (["--prune", "-1"], "not '-1'"),
        (["--prune", "2.5"], "not '2.5'"),
        (["--prune", "²"], "not '²'"),
        (["--set", "day"], "--set takes KEY=JSON"),
        (["--set", "day=monday"], "--set 'day=\"text\"'"),
        (["--set", "x=NaN"], "holds NaN"),
        (["--set", "x=1e999"], "too large for a float"),
        (["--set", "_steps=1"], "the engine's own keys"),
        (["--set", "\udcff=1"], "surrogate"),
        (["--signal", "go"], "--signal takes NAME=JSON"),
        (["--signal", "go=1"], "no step waits for 'go'"),
        (["--payload", "gone.json"], "Cannot read gone.json"),
        (["--payload", "-"], "standard input is empty"),
        (["--record", "flow.py"], "flow.py already exists"),
        (["--record", "gone/r.queuety"], "Use a folder that exists"),
        (["--resume", "gone.queuety"], "there is no such file"),
        (["--resume", "flow.py"], "is not a recording"),
        (["--resume", "a", "--record", "b"], "Leave out --record"),
        (["--resume", "a", "--payload", "b"], "the recorded payload holds"),
        (["--from", "step_a"], "Add --resume"),
        (["--verbose"], "The script's own options go after --."),
    ],
)
def test_a_mistake_is_refused_before_any_step(tmp_path, options, said):
    done = queuety_command("run", "flow.py", *options)

    assert_refused(done, said)
    assert done.stdout == ""
    assert [path.name for path in tmp_path.iterdir()] == ["flow.py"]


@pytest.mark.parametrize("options", [["--record", "flow.py"], ["--resume", "gone.queuety"]])
def test_a_bad_recording_is_refused_before_the_script_starts(tmp_path, options):
    write_workflow(tmp_path, "print('emptying the table')")
    done = queuety_command("run", "flow.py", *options)

    assert (done.returncode, done.stdout) == (2, "")
