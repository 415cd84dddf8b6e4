import json

import pytest

import queuety
from queuety_samples import agent_chat, long_pipeline, silent_bug
from tests.engine.analysis.flows import EXPORTS, flow, gets, writes
from tests.support.command import queuety_command


def test_a_silent_bug_fails_the_check_and_the_report_gives_the_fix():
    done = queuety_command("check", silent_bug.__file__)

    assert done.returncode == 1
    assert "error: pruned-read at apply_discount (#5)" in done.stdout
    assert "The smallest safe window is at least 4" in done.stdout
    assert '  .prune_state_after(2, keep=["config"])\n    peak 180 B; ends with config,' in done.stdout
    assert "lower bound" in done.stdout


def test_the_fix_passes():
    done = queuety_command("check", silent_bug.__file__, "--keep", "config")

    assert done.returncode == 0
    assert "Acme owes 150.00" in done.stdout
    assert "No findings" in done.stdout


def test_json_is_all_that_standard_output_holds_and_a_warning_passes():
    done = queuety_command("check", agent_chat.__file__, "--json")
    report = json.loads(done.stdout)

    assert (done.returncode, report["status"]) == (0, "completed")
    assert [(each["code"], each["key"], each["step"]) for each in report["findings"]] == [
        ("unbounded", "messages", "remember")
    ]
    assert list(report["advice"]) == ["smallest_safe_n", "options", "lower_bound"]
    assert "20 messages" in done.stderr


def test_a_recording_checks_as_its_run_did(tmp_path):
    path = tmp_path / "run.queuety"
    live = queuety_command("check", long_pipeline.__file__, "--prune", "off", "--record", path, "--json")
    recorded = queuety_command("check", path, "--json")

    assert json.loads(recorded.stdout) == json.loads(live.stdout)
    assert json.loads(live.stdout)["advice"]["smallest_safe_n"] == 1


def test_a_failed_run_exits_1_and_says_why(tmp_path):
    with pytest.raises(queuety.WorkflowFailed):
        flow(lambda state: 1 / 0).dispatch(record=tmp_path / "run.queuety")
    done = queuety_command("check", tmp_path / "run.queuety")

    assert done.returncode == 1
    assert "s1 (#1) failed: ZeroDivisionError" in done.stderr


def test_a_waiting_run_exits_3(tmp_path):
    flow(writes()).wait_for_signal("go").dispatch(record=tmp_path / "run.queuety")
    done = queuety_command("check", tmp_path / "run.queuety")

    assert done.returncode == 3
    assert "has not completed" in done.stdout


def test_an_export_has_findings_and_no_advice():
    done = queuety_command("check", EXPORTS / "payload_overwritten.json", "--json")
    report = json.loads(done.stdout)

    assert (done.returncode, report["advice"]) == (1, None)
    assert "lost-payload-key" in [finding["code"] for finding in report["findings"]]
    assert "No advice" in queuety_command("check", EXPORTS / "doc_prune2.json").stdout


@pytest.mark.filterwarnings("ignore::queuety.PrunedKeyWarning")
def test_many_options_are_cut_short_and_keys_stay_text(tmp_path):
    keys = [f"\x1b[2J[/{n}\n" for n in range(12)]
    flow(*[writes(**{key: 1}) for key in keys], gets(*keys), window=1).dispatch(record=tmp_path / "run.queuety")
    done = queuety_command("check", tmp_path / "run.queuety")

    assert "4 smaller windows left out" in done.stdout
    assert r".prune_state_after(11, keep=['\x1b[2J[/0\n'])" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["nowhere.queuety"], "no such file"), ([EXPORTS / "doc_prune2.json", "--prune", "3"], "nothing runs")],
)
def test_a_wrong_call_exits_2(arguments, said):
    done = queuety_command("check", *arguments)

    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
