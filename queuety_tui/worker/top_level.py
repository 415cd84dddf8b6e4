"""Which of the user's functions the top level has called. Those have had their effect, so new code needs a restart."""

import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from queuety.runtime import Printed

_MONITORING_TOOL = 4  # One of the two ids that Python reserves for nobody.


class TopLevelCalls:
    """It listens while the script is outside its dispatch(), and while a step imports a local module."""

    def __init__(self, is_loaded: Callable[[str], bool]) -> None:
        self.codes: dict[int, CodeType] = {}  # By id, since equal code can come from different files.
        self.complete = True  # False once another tool has taken over the tracing.
        self._is_loaded = is_loaded
        self._outside_dispatch = False
        self._listening = False
        self._modules: dict[int, CodeType] = {}  # The code of the modules that steps imported, by id.
        if sys.version_info >= (3, 12):
            sys.monitoring.use_tool_id(_MONITORING_TOOL, "queuety")
            sys.monitoring.register_callback(_MONITORING_TOOL, sys.monitoring.events.PY_START, self._on_start)

    def leave_dispatch(self) -> None:
        self._outside_dispatch = True
        self._listen()

    def enter_dispatch(self) -> None:
        self._outside_dispatch = False
        if not self._stop():
            self.complete = False

    def step_ended(self) -> None:
        if self._modules and not self._outside_dispatch:
            self._stop()

    def module_begins(self, code: CodeType) -> None:
        if not self._outside_dispatch or Printed.current():
            self._modules[id(code)] = code
            self._listen()

    def _called(self, frame: FrameType) -> None:
        if (self._outside_dispatch and not Printed.current()) or self._is_importing(frame):
            self.codes[id(frame.f_code)] = frame.f_code
        elif not self._outside_dispatch and threading.current_thread() is threading.main_thread():
            self._stop()

    def _is_importing(self, frame: FrameType | None) -> bool:
        while frame and self._modules:
            if id(frame.f_code) in self._modules:
                return True
            frame = frame.f_back
        return False

    if sys.version_info >= (3, 12):

        def _listen(self) -> None:
            sys.monitoring.set_events(_MONITORING_TOOL, sys.monitoring.events.PY_START)

        def _stop(self) -> bool:
            sys.monitoring.set_events(_MONITORING_TOOL, 0)
            return True

        def _on_start(self, code: CodeType, offset: int) -> Any:
            if not self._is_loaded(code.co_filename) or id(code) in self.codes:
                return sys.monitoring.DISABLE
            self._called(sys._getframe(1))
            return None

    else:

        def _listen(self) -> None:
            self._listening = True
            if sys.gettrace() is None:
                sys.settrace(self._on_call)
                threading.settrace(self._on_call)

        def _stop(self) -> bool:
            """Returns whether the trace function was still ours. pdb and coverage put their own in its place."""
            self._listening = False
            was_ours = sys.gettrace() == self._on_call
            if was_ours:
                sys.settrace(None)
                threading.settrace(None)
            return was_ours

        def _on_call(self, frame: FrameType, event: str, argument: object) -> None:
            if not self._listening:  # This thread began while the others were traced.
                sys.settrace(None)
            elif self._is_loaded(frame.f_code.co_filename):
                self._called(frame)
