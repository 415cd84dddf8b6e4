"""Executing steps: the runner, the step kinds, the state that handlers see, and fingerprints of code."""

from queuety.runtime.code.identity import codes_in
from queuety.runtime.code.index import WHOLE_FILE, CodeIndex, comparable_uses, trace_uses
from queuety.runtime.code.module import ARGUMENT, CHAIN, LAMBDA, Module, digest_of, fingerprint, name_of, shown_name
from queuety.runtime.failures import describe_error, is_users_file
from queuety.runtime.kinds.call import Call
from queuety.runtime.kinds.child import Child
from queuety.runtime.kinds.for_each import ForEach
from queuety.runtime.kinds.parallel import Parallel
from queuety.runtime.kinds.parts import late_parts
from queuety.runtime.kinds.repeat import Repeat
from queuety.runtime.kinds.waits import Delay, Wait
from queuety.runtime.output.capture import Printed, capturing_everywhere, capturing_logs
from queuety.runtime.output.masking import MaskedPrompt, mask_reopened_streams, mask_streams, release_streams
from queuety.runtime.outside.effects import MISSING, STANDARD_INPUT, Watch, is_input_piped, stamp_of
from queuety.runtime.outside.handles import CURRENT_FIGURE, DRAWS, drop_library_handles, library_handles_in
from queuety.runtime.outside.hidden_state import (
    ENVIRONMENT,
    LibrarySettings,
    OwnModules,
    Slot,
    is_definition,
    is_slot,
    is_users,
    own_slots,
    slots_inside,
    words_of,
)
from queuety.runtime.outside.live_values import SLOW_SECONDS, TOGETHER, LiveValues, handles_in, members_of
from queuety.runtime.outside.observations import Findings, Known, Mention, is_table
from queuety.runtime.outside.rerun import (
    QUICK_SECONDS,
    Remade,
    Repeated,
    Rerun,
    changed_files,
    changed_inputs,
    changed_payload_files,
    effects_in_words,
    first_details,
    had_other_arguments,
)
from queuety.runtime.outside.restoring import Recorded, put_slot
from queuety.runtime.outside.together import restore_together
from queuety.runtime.outside.top_level_files import PAYLOAD, PAYLOAD_CODE, TopLevelFiles
from queuety.runtime.outside.watching import StepWatcher
from queuety.runtime.resuming.going_back import plan_going_back, spoiled_handle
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
    "CURRENT_FIGURE",
    "DRAWS",
    "ENVIRONMENT",
    "LAMBDA",
    "MISSING",
    "PAYLOAD",
    "PAYLOAD_CODE",
    "QUICK_SECONDS",
    "SLOW_SECONDS",
    "STANDARD_INPUT",
    "TOGETHER",
    "WHOLE_FILE",
    "Backoff",
    "Call",
    "Child",
    "ChildRun",
    "CodeIndex",
    "Definition",
    "Delay",
    "Findings",
    "ForEach",
    "Handler",
    "ItemHandler",
    "ItemUndoHandler",
    "Known",
    "LibrarySettings",
    "LiveValues",
    "MaskedPrompt",
    "Mention",
    "Module",
    "OwnModules",
    "Parallel",
    "Printed",
    "Recorded",
    "Remade",
    "Reopening",
    "Repeat",
    "Repeated",
    "Rerun",
    "RetryOn",
    "Runner",
    "Runtime",
    "Scope",
    "Settings",
    "Slot",
    "StateView",
    "Step",
    "StepHandler",
    "StepWatcher",
    "Suspended",
    "TopLevelFiles",
    "Wait",
    "Watch",
    "branches_at",
    "capturing_everywhere",
    "capturing_logs",
    "changed_files",
    "changed_inputs",
    "changed_payload_files",
    "check_backoff",
    "check_int",
    "check_name",
    "check_options",
    "check_reusable",
    "codes_in",
    "comparable_uses",
    "describe_error",
    "digest_of",
    "drive",
    "drop_library_handles",
    "effects_in_words",
    "fingerprint",
    "first_details",
    "forget_sources",
    "had_other_arguments",
    "handles_in",
    "is_definition",
    "is_input_piped",
    "is_slot",
    "is_table",
    "is_users",
    "is_users_file",
    "late_parts",
    "library_handles_in",
    "mask_reopened_streams",
    "mask_streams",
    "members_of",
    "name_of",
    "own_slots",
    "plan_going_back",
    "put_slot",
    "release_streams",
    "restore_together",
    "shown_name",
    "slots_inside",
    "spoiled_handle",
    "stamp_of",
    "step",
    "thread_stacks",
    "todays_path",
    "trace_uses",
    "words_of",
]
