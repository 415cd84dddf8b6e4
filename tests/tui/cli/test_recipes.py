"""The recipes in the docs, run as they are written there."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.command import queuety_command

PAGE = (Path(__file__).parents[3] / "docs" / "recipes.md").read_text()
PIPELINE, TEST = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
RECORD, CHECK = (shlex.split(line) for line in re.findall(r"```sh\nqueuety (.*)\n", PAGE))


def test_the_regression_test_passes_until_the_step_changes(tmp_path):
    def run_pytest():
        command = [sys.executable, "-B", "-m", "pytest", "-q", "--disable-plugin-autoload"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    (tmp_path / "pipeline.py").write_text(PIPELINE)
    (tmp_path / "test_pipeline.py").write_text(TEST)
    assert queuety_command(*RECORD, cwd=tmp_path).returncode == 0
    assert "1 passed" in run_pytest()
    (tmp_path / "pipeline.py").write_text(PIPELINE.replace("sum(", "max("))
    assert "{'total': 100} != {'total': 150}" in run_pytest()


def test_check_fails_the_job_once_a_step_reads_a_pruned_key(tmp_path):
    (tmp_path / "pipeline.py").write_text(PIPELINE)
    assert queuety_command(*CHECK, cwd=tmp_path).returncode == 0
    later = ".then(lambda state: {}, 'a').then(lambda state: {}, 'b').then(total)"
    (tmp_path / "pipeline.py").write_text(PIPELINE.replace(".then(total)", later))
    done = queuety_command(*CHECK, cwd=tmp_path)
    assert done.returncode == 1
    assert "pruned-read at total" in done.stdout
