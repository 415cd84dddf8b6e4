"""The package as a user gets it: in a fresh environment, far from this source tree."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import write_workflow
from tests.tui.cli.support import LETTERS

pytestmark = pytest.mark.skipif(
    not os.environ.get("QUEUETY_TEST_INSTALL"), reason="It needs the package index: set QUEUETY_TEST_INSTALL=1."
)

ROOT = Path(__file__).parents[3]
PACKAGES = ["engine/queuety", "sample_workflows/queuety_samples", "queuety_tui"]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.fixture(autouse=True)
def _own_world():
    """Here pip keeps the caller's home folder, for its settings. The installed command gets another."""


@pytest.fixture(params=["wheel", "git"])
def environment(request, tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    call(sys.executable, "-m", "venv", environment)
    pip = environment / "bin" / "pip"
    if request.param == "wheel":
        call(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        [wanted] = tmp_path.glob("*.whl")
    else:
        for command in ("init", "add .", "-c user.name=test -c user.email= commit -m source"):
            call("git", *command.split(), cwd=source, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})
        wanted = f"git+{source.as_uri()}"
    call(pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", wanted)

    [installed] = environment.glob("lib/python*/site-packages")
    for package in PACKAGES:  # Styles, lessons and the sample export are not Python, and are easily left out.
        assert files(installed / Path(package).name) == files(source / package)
    shutil.rmtree(source)
    return environment


def test_a_fresh_install_runs_the_samples_and_a_users_file(environment, tmp_path, terminal):
    command, home = environment / "bin" / "queuety", tmp_path / "home"
    home.mkdir()
    file = write_workflow(home, LETTERS)
    env = {"HOME": str(home), "XDG_STATE_HOME": str(home)}

    assert "letters: completed" in call(command, "run", file, cwd=environment)
    for arguments in (["demo"], ["demo", "php_export"], [file]):
        term = terminal(*arguments, command=command, env=env)
        term.see("State: the payload")
        term.send("c")
        term.see("COMPLETED")
        term.send("q")
        assert term.exit_status() == 0
