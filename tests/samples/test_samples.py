import importlib
import pkgutil
import runpy
import shutil
import subprocess
import sys

import pytest

import queuety
import queuety_samples

SAMPLES = [module.name for module in pkgutil.iter_modules(queuety_samples.__path__)]
# These are there to show a finding.
FAULTY = {"silent_bug", "agent_chat"}


@pytest.fixture
def main(monkeypatch, slept):
    """Run a sample as a script, without its sleeps, and give its run."""

    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *arguments])
        result = runpy.run_path(importlib.import_module(f"queuety_samples.{name}").__file__, run_name="__main__")
        return next(value for value in result.values() if isinstance(value, queuety.Run))

    return run


@pytest.mark.long
@pytest.mark.parametrize("name", SAMPLES)
def test_a_copy_runs_with_plain_python_and_leaves_nothing(name, tmp_path):
    module = importlib.import_module(f"queuety_samples.{name}")
    copy = shutil.copy(module.__file__, tmp_path)
    result = subprocess.run([sys.executable, copy], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert result.stdout
    assert name in FAULTY or result.stderr == ""
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("name", SAMPLES)
def test_the_summary_fits_a_line_of_the_list(name):
    assert 0 < len(importlib.import_module(f"queuety_samples.{name}").__doc__.splitlines()[0]) < 70


@pytest.mark.long
@pytest.mark.parametrize("name", sorted(set(SAMPLES) - FAULTY - {"sales_script"}))
def test_a_healthy_sample_prunes_and_has_no_finding(name, main):
    run = main(name, "--approve")
    assert run.status == "completed"
    assert any(frame.pruned for frame in run.frames)
    assert run.findings == []


def test_etl_orders_adds_up(main):
    run = main("etl_orders")
    lines = run.data["stats"]["lines"]
    assert lines["dropped"] == {"duplicate": 2, "bad_quantity": 1, "unknown_sku": 1}
    assert lines["kept"] == lines["read"] - 4
    assert sum(run.data["summary"]["by_shop"].values()) == run.data["stats"]["orders"]["gross"]
    assert run.frames[10].data["priced"]["A1025"]["total"] == {"net": 1900, "vat": 361, "gross": 2261}


def test_paging_loop_stays_flat(main):
    run = main("paging_loop")
    assert run.data["totals"]["pages"] == 200
    assert max(frame.bytes for frame in run.frames) < 1.1 * run.frames[3].bytes


def test_approval_waits_then_pays_declines_or_cleans_up(main):
    run = main("approval")
    assert (run.status, run.waiting_for) == ("waiting", "approval")
    paid = run.fork(2).signal("approval", {"approved": True}).resume()
    assert [frame.name for frame in paid.frames[4:]] == ["decide", "cooling_off", "pay", "notify"]
    assert "paid 113.00 EUR" in paid.data["message"]
    assert "declined" in run.fork(2).signal("approval", {"approved": False}).resume().data["message"]
    assert run.cancel().timeline.cancellation().result == "'released H-A1017'"


def test_flaky_step_is_as_flaky_when_run_again(main):
    run = main("flaky_step")
    assert len(run.frames[2].attempts) == len(run.fork(1).step().attempts) == 3
