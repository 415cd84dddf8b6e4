import json

import pytest

import queuety
from queuety_samples import agent_chat, long_pipeline, silent_bug
from tests.engine.analysis.flows import EXPORTS, flow, gets, writes
from tests.support.command import queuety_command, write_workflow


def test_a_silent_bug_fails_the_check_and_the_report_gives_the_fix():
    done = queuety_command("check", silent_bug.__file__)

    assert done.returncode == 1
    assert "error: pruned-read at apply_discount (#5)" in done.stdout
    assert "The smallest safe window is at least 4" in done.stdout
    assert '  .prune_state_after(2, keep=["config"], strict=False)\n    peak 180 B; ends with config,' in done.stdout
    assert 'Recommended\n  .prune_state_after(1, keep=["config", "subtotal"], strict=False)\n' in done.stdout
    assert "No step reads invoice." in done.stdout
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
    assert report["advice"]["recommended"] in report["advice"]["options"]
    assert "cannot see what the caller reads" in report["advice"]["caveats"][-1]
    assert "40 messages" in done.stderr


@pytest.mark.long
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

    assert "3 smaller windows left out" in done.stdout
    assert r".prune_state_after(11, keep=['\x1b[2J[/0\n'], strict=False)" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["nowhere.queuety"], "no such file"), ([EXPORTS / "doc_prune2.json", "--prune", "3"], "nothing runs")],
)
def test_a_wrong_call_exits_2(arguments, said):
    done = queuety_command("check", *arguments)

    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


BILLING = """
def bill(state):
    return {"total": 200 * (1 - state.get("rate", 0))}
def build(name, window, last=bill, **options):
    flow = queuety.workflow(name).then(lambda state: {"rate": 0.25}).then(lambda state: None).then(last, "bill")
    return flow.prune_state_after(window, **options)
"""


@pytest.mark.long
@pytest.mark.parametrize("make", ["dispatch()", "start().resume()"])
def test_a_pruned_read_in_a_later_run_fails_the_check_and_names_that_run(tmp_path, make):
    script = f"for _ in range(3): build('early', 2).dispatch()\nbuild('late', 1, strict=False).{make}"
    file = write_workflow(tmp_path, BILLING + script)
    done = queuety_command("check", file)
    report = json.loads(queuety_command("check", file, "--json").stdout)

    assert done.returncode == 1
    assert "The same findings and windows hold for runs 2 and 3." in done.stdout
    assert "Run 4 of 4, late: completed at #3, keep last 1\n\n1 error" in done.stdout
    assert [(each["code"], each["run"]) for each in report["findings"]] == [("pruned-read", 4)]
    assert [each["workflow"] for each in report["runs"]] == ["early", "early", "early", "late"]


def test_json_says_what_a_whole_state_read_did_not_see(tmp_path):
    file = write_workflow(tmp_path, BILLING + "build('w', 1, lambda state: bill({**state})).dispatch()")
    done = queuety_command("check", file, "--json")
    report = json.loads(done.stdout)

    assert done.returncode == 0
    assert [(each["code"], each["key"]) for each in report["findings"]] == [("whole-state-read", "rate")]
    assert (report["advice"]["smallest_safe_n"], report["advice"]["lower_bound"]) == (2, True)
    assert report["advice"]["caveats"][0].startswith("bill read the whole state after a prune")


def test_a_script_can_make_the_warning_an_error(tmp_path):
    script = """
import warnings
warnings.simplefilter("error", queuety.PrunedKeyWarning)
build("w", 1, strict=False).dispatch()
"""
    done = queuety_command("run", write_workflow(tmp_path, BILLING + script))

    assert done.returncode == 1
    assert "PrunedKeyWarning: 'rate' was written" in done.stderr


@pytest.mark.long
def test_json_stays_small_when_the_last_of_3000_steps_reads_every_key(tmp_path):
    keys = [f"key{number}" for number in range(3000)]
    flow(*[writes(**{key: 1}) for key in keys], gets(*keys)).dispatch(record=tmp_path / "run.queuety")
    done = queuety_command("check", tmp_path / "run.queuety", "--json")
    advice = json.loads(done.stdout)["advice"]

    assert len(done.stdout) < 2_000_000
    assert (advice["smallest_safe_n"], len(advice["options"]), advice["options_left_out"]) == (3000, 16, 2984)
    assert (advice["recommended"]["n"], advice["recommended"]["keep"]) == (3000, [])
