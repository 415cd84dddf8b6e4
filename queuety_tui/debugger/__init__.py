"""The debugger as a plain object: no widget, no terminal. A `Workbench` makes one for a workflow file."""

from queuety_tui.debugger.debugger import Debugger

__all__ = ["Debugger"]
