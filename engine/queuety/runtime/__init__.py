"""Executing steps: the runner, the step kinds, the state that handlers see, and fingerprints of code."""

from queuety.runtime.code.module import ARGUMENT, CHAIN, LAMBDA, Module, digest_of, fingerprint, name_of
from queuety.runtime.code.uses import WHOLE_FILE, comparable_uses, trace_uses
from queuety.runtime.failures import describe_error, is_users_file
from queuety.runtime.kinds.call import Call
from queuety.runtime.kinds.child import Child
from queuety.runtime.kinds.for_each import ForEach
from queuety.runtime.kinds.parallel import Parallel
from queuety.runtime.kinds.parts import late_parts
from queuety.runtime.kinds.repeat import Repeat
from queuety.runtime.kinds.waits import Delay, Wait
from queuety.runtime.output.capture import Printed, capturing_logs
from queuety.runtime.output.masking import MaskedPrompt, mask_reopened_streams, mask_streams, release_streams
from queuety.runtime.resuming.reopening import Reopening
from queuety.runtime.resuming.reuse import branches_at, check_reusable, todays_path
from queuety.runtime.runner import Runner
from queuety.runtime.steps.arguments import check_int, check_name
from queuety.runtime.steps.context import Suspended
from queuety.runtime.steps.definition import Definition, Settings, Step
from queuety.runtime.steps.environment import Runtime, drive
from queuety.runtime.steps.handlers import Handler, ItemHandler, ItemUndoHandler, StepHandler, forget_sources, step
from queuety.runtime.steps.options import Backoff, RetryOn, check_backoff, check_options
from queuety.runtime.steps.scope import ChildRun, Scope
from queuety.runtime.steps.state import StateView
from queuety.runtime.threads import thread_stacks

__all__ = [
    "ARGUMENT",
    "CHAIN",
    "LAMBDA",
    "WHOLE_FILE",
    "Backoff",
    "Call",
    "Child",
    "ChildRun",
    "Definition",
    "Delay",
    "ForEach",
    "Handler",
    "ItemHandler",
    "ItemUndoHandler",
    "MaskedPrompt",
    "Module",
    "Parallel",
    "Printed",
    "Reopening",
    "Repeat",
    "RetryOn",
    "Runner",
    "Runtime",
    "Scope",
    "Settings",
    "StateView",
    "Step",
    "StepHandler",
    "Suspended",
    "Wait",
    "branches_at",
    "capturing_logs",
    "check_backoff",
    "check_int",
    "check_name",
    "check_options",
    "check_reusable",
    "comparable_uses",
    "describe_error",
    "digest_of",
    "drive",
    "fingerprint",
    "forget_sources",
    "is_users_file",
    "late_parts",
    "mask_reopened_streams",
    "mask_streams",
    "name_of",
    "release_streams",
    "step",
    "thread_stacks",
    "todays_path",
    "trace_uses",
]
