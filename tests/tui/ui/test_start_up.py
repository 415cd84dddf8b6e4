"""What the first frame does without. The time that this saves is in the benchmarks."""

import subprocess
import sys

_LATER = [
    "pygments.lexers",
    "queuety.importers",
    "queuety.sharing",
    "queuety_tui.session.code_changes",
    "queuety_tui.tour.content",
    "queuety_tui.ui.advice.screen",
    "queuety_tui.ui.ask.prompt",
    "queuety_tui.ui.chart.pane",
    "queuety_tui.ui.compare.screen",
    "queuety_tui.ui.editing",
    "queuety_tui.ui.map.pane",
    "queuety_tui.ui.table",
    "queuety_tui.ui.time.pane",
    "queuety_tui.ui.viewer.screen",
    "textual.widgets._text_area",
]


def loaded_by(module):
    code = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_a_feature_is_imported_when_it_is_first_used():
    loaded = loaded_by("queuety_tui.cli.debug, queuety_tui.ui.main.screen")
    assert "queuety_tui.ui.main.keymap" in loaded
    assert [name for name in _LATER if name in loaded] == []


def test_the_worker_is_started_before_the_slow_imports():
    loaded = loaded_by("queuety_tui.cli.debug")
    assert "queuety_tui.session.process" in loaded
    assert loaded.isdisjoint({"asyncio", "textual"})
