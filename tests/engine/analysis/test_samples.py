import runpy

import pytest

import queuety


def sample(name):
    return runpy.run_module(f"queuety_samples.{name}", run_name="__main__")


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
class TestSamples:
    def test_silent_bug_is_wrong_until_config_is_kept(self):
        with pytest.warns(queuety.PrunedKeyWarning):
            run = sample("silent_bug")["run"]
        [finding] = run.findings
        fixed = run.fork(finding.frame - 1, keep=[finding.key]).resume()

        assert (run.status, run.data["total"]) == ("completed", 200)
        assert (finding.code, finding.key, finding.step) == ("pruned-read", "config", "apply_discount")
        assert (fixed.data["total"], fixed.findings) == (150, [])

    def test_agent_chat_has_only_its_unbounded_messages(self):
        run = sample("agent_chat")["run"]

        assert run.status == "completed"
        assert [(finding.code, finding.key) for finding in run.findings] == [("unbounded", "messages")]

    def test_a_healthy_sample_has_no_finding(self):
        assert sample("long_pipeline")["run"].findings == []
