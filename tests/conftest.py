import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.terminal import terminal  # noqa: E402, F401
from tests.support.ui import drive  # noqa: E402, F401


@pytest.fixture(autouse=True)
def _own_world(monkeypatch, tmp_path_factory):
    """No test touches the real home folder, or depends on the caller's terminal settings."""
    home = tmp_path_factory.mktemp("home")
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
