"""The installed command on Queuety's exports. What the reader makes of each is in tests/engine/exports."""

import json
from importlib.resources import files

import pytest

from tests.engine.importers.php.support import document, expected_states, path_of
from tests.support.command import queuety_command


@pytest.mark.long
@pytest.mark.parametrize("name", ["doc_prune2", "rewound", "rewound_not_yet_resumed", "v0.14.0_mixed", "list_output"])
def test_show_all_gives_every_completed_step_in_order(name):
    done = queuety_command("show", "--all", "--json", "--state", path_of(name))
    frames = [json.loads(line) for line in done.stdout.splitlines()]
    public = [{key: value for key, value in frame["state"].items() if key[:1] != "_"} for frame in frames]
    assert done.returncode == 0
    assert [(frame["index"], state) for frame, state in zip(frames, public, strict=True)][1:] == expected_states(name)


def test_show_gives_a_failure_and_exits_0():
    done = queuety_command("show", path_of("failed_for_good"))
    assert done.returncode == 0
    assert "RuntimeException: Warehouse refused the batch" in done.stdout


def test_show_says_what_is_inferred_and_what_is_missing():
    assert "inferred" in queuety_command("show", path_of("sub_workflow_parent")).stdout
    done = queuety_command("show", path_of("upgraded_no_events"))
    assert "no events" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "status", "findings"),
    [
        ("doc_prune2", 0, []),
        ("null_output", 0, [("never-pruned", "nothing", 3, "StepC")]),
        ("key_rewritten", 1, [("lost-fresh-key", "result", 3, "FinalResult")]),
    ],
)
def test_check_reports_findings_and_no_advice(name, status, findings):
    done = queuety_command("check", "--json", path_of(name))
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["advice"]) == (status, "completed", None)
    assert [(each["code"], each["key"], each["frame"], each["step"]) for each in report["findings"]] == findings


def test_the_demo_has_its_finding():
    done = queuety_command("check", files("queuety_samples") / "php_export.json")
    assert done.returncode == 1
    assert "prune_state_after(3)" in done.stdout


def test_diff_compares_exports_across_versions():
    assert queuety_command("diff", path_of("doc_prune2"), path_of("v0.12.0_doc_prune2")).returncode == 0
    done = queuety_command("diff", path_of("doc_prune1"), path_of("doc_prune2"))
    assert done.returncode == 1
    assert "First difference: StepB" in done.stdout


@pytest.mark.parametrize("command", ["show", "check"])
def test_a_damaged_export_exits_2_with_its_cause(tmp_path, command):
    path = tmp_path / "run.json"
    path.write_text("PHP Notice:  Undefined index\n" + json.dumps(document("doc_prune2")))
    done = queuety_command(command, path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "run.json has a PHP notice before the JSON, at line 1" in done.stderr
    assert "Traceback" not in done.stderr
