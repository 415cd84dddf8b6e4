"""Exceptions as recorded text, showing the user's frames and none of the engine's."""

import os
import re
import sysconfig
import traceback
from collections.abc import Iterator

from queuety import words
from queuety.errors import RuleError
from queuety.records import Failure
from queuety.secrets import environment_secrets

_ENGINE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
# Told by name, since packages also come from the user's own folder and from environments beneath this one.
# A compiled package's Cython sources are named without their folder.
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]|\.px[di]$|\.pyx$")
_FOLDER = os.path.dirname(traceback.__file__) + os.sep
_PLUMBING = (f"{_FOLDER}asyncio{os.sep}", f"{_FOLDER}contextlib.py", "<frozen ")
_MAX_CHARACTERS = 100_000
_CARRIED = "_queuety_failure"
_REMARK = "_queuety_remark"


def is_users_file(file: str) -> bool:
    """Whether code from this file is the user's own, and not ours, Python's or an installed package's."""
    return not (file.startswith((_ENGINE, _STANDARD_LIBRARY, "<frozen ")) or _INSTALLED.search(file))


def original_error(error: BaseException) -> BaseException:
    """What the handler raised. Python replaces a `StopIteration` that passes through our coroutines."""
    if isinstance(error.__cause__, StopIteration) and error.args == ("coroutine raised StopIteration",):
        return error.__cause__
    return error


def carry_failure(error: BaseException, failure: Failure) -> None:
    """Have an error from another process described as it was there, since its traceback did not come with it."""
    vars(error)[_CARRIED] = failure._replace(message=_recorded(failure.message), traceback=_recorded(failure.traceback))
    if failure.traceback:
        _add_note(error, f"In the executor's worker:\n{failure.traceback.rstrip()}")


def add_remark(error: BaseException, remark: str) -> None:
    """Have the error's recorded message end with a sentence of ours. Its traceback gets it as a note."""
    if vars(error).get(_REMARK) != remark:
        vars(error)[_REMARK] = remark
        _add_note(error, remark)


def _add_note(error: BaseException, note: str) -> None:
    """`add_note` itself would fail on an error that is a frozen dataclass."""
    vars(error).setdefault("__notes__", []).append(note)


def describe_error(error: BaseException, hide: tuple[str, ...] = ()) -> Failure:
    """The error as a recording holds it. `hide` names more folders whose frames are not the user's."""
    failure = _describe(error, hide)
    if remark := vars(error).get(_REMARK):
        said = failure.message.removesuffix(".")
        return failure._replace(message=f"{said}. {_recorded(remark)}" if said else _recorded(remark))
    return failure


def _describe(error: BaseException, hide: tuple[str, ...]) -> Failure:
    if isinstance(carried := vars(error).get(_CARRIED), Failure):
        return carried
    report = traceback.TracebackException.from_exception(error)
    for one in _chain(report):
        one.stack[:] = [frame for frame in one.stack if not frame.filename.startswith((_ENGINE, *_PLUMBING, *hide))]
    message = _recorded(str(report))
    first = report
    while first.exceptions:
        first = first.exceptions[0]
    if first is not report:  # A group's own message only counts its errors.
        message = _recorded(f"{report}, first {''.join(first.format_exception_only()).strip()}")
    if isinstance(error, SystemExit):
        message = _recorded(f"the step called sys.exit({'' if error.code is None else repr(error.code)})")
    # A broken rule's message says it all; its class name would only be noise.
    name = "" if isinstance(error, RuleError) else type(error).__name__
    if not report.stack:
        return Failure(name, message)
    own = [frame for frame in (*report.stack, *first.stack) if is_users_file(frame.filename)]
    where = (own or report.stack)[-1]
    text = _recorded("".join(report.format()))
    return Failure(name, message, text, _recorded(where.filename), where.lineno or 0, _recorded(where.line or ""))


def _chain(report: traceback.TracebackException) -> Iterator[traceback.TracebackException]:
    pending = [report]
    while pending:
        one = pending.pop()
        yield one
        pending += filter(None, [one.__cause__, one.__context__, *(one.exceptions or ())])


def _recorded(text: str) -> str:
    """The text as it is recorded: with the environment's secrets masked, and then of a bounded length."""
    text = environment_secrets().mask(text)
    half = _MAX_CHARACTERS // 2
    return words.storable(text if len(text) <= _MAX_CHARACTERS else f"{text[:half]}\n[…]\n{text[-half:]}")
