import os
import signal
from contextlib import suppress

import pytest

from tests.faults.support import PIPELINE, processes
from tests.support.command import queuety_command


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    """Every process of a test starts in its folder, which is how a failing test's strays are found and ended."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    yield
    for pid in processes(tmp_path):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """A recording of the pipeline when nothing goes wrong."""
    folder = tmp_path_factory.mktemp("unbroken")
    assert queuety_command("run", PIPELINE, "--record", "whole.queuety", cwd=folder).returncode == 0
    return folder / "whole.queuety"
