"""The worker as a program. `session/process.py` starts it, and its arguments are the five descriptors below."""

import faulthandler
import signal
import sys
import warnings

from queuety_tui.launch.protocol import Load
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.evaluating import offer_helpers
from queuety_tui.worker.script import ScriptDebuggee
from queuety_tui.worker.workflow import WorkflowDebuggee

commands, events, output, overflow, helpers = map(int, sys.argv[1:])
signal.signal(signal.SIGINT, signal.default_int_handler)
faulthandler.enable(2, all_threads=False)  # A crash then shows the step's line.
if sys.version_info >= (3, 12):  # The worker's own threads would earn every script that forks this warning.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
channel = Channel(commands, events)
offer_helpers(helpers)
if isinstance(load := channel.work.get(), Load):
    debuggee = ScriptDebuggee if load.launch.is_script else WorkflowDebuggee
    debuggee(channel, load, output, overflow).main()
