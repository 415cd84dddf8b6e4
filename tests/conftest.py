import compileall
import gc
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import quick_textual  # noqa: E402
from tests.support.clocks import interruptible, slept  # noqa: E402, F401
from tests.support.terminal import terminal  # noqa: E402, F401
from tests.support.ui import drive  # noqa: E402, F401


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that are marked as long")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes more than about a second, so it runs only with --long or -m long")
    quick_textual.install()
    if not hasattr(config, "workerinput"):
        # Under PYTHONDONTWRITEBYTECODE, every process that a test starts would compile the source again.
        for folder in ("engine", "queuety_tui", "sample_workflows"):
            compileall.compile_dir(config.rootpath / folder, quiet=2)


def pytest_collection_modifyitems(config, items):
    if config.getoption("long") or config.getoption("markexpr"):
        return
    for item in items:
        if item.get_closest_marker("long"):
            item.add_marker(pytest.mark.skip(reason="This test is long. Run it with --long."))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # By default the collector walks every imported module again and again.
    gc.set_threshold(20_000)
    # Let pytest cache the test files that it rewrites, even under PYTHONDONTWRITEBYTECODE.
    setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = False
    try:
        return (yield)
    finally:
        sys.dont_write_bytecode = setting
        gc.freeze()


@pytest.fixture(scope="session")
def _homes(tmp_path_factory):
    """One folder for every test's home, since `mktemp` gets slower with each folder that it has made."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def _own_world(monkeypatch, _homes):
    """No test touches the real home folder, or depends on the caller's terminal settings."""
    home = Path(tempfile.mkdtemp(dir=_homes))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    for name in (
        "NO_COLOR",
        "FORCE_COLOR",
        "TEXTUAL_THEME",
        "EDITOR",
        "VISUAL",
        "PYTHONBREAKPOINT",
        "COLUMNS",
        "LINES",
    ):
        monkeypatch.delenv(name, raising=False)
