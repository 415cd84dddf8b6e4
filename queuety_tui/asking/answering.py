"""Running an expression. This is the user's code, so the screen's process never calls it."""

from __future__ import annotations

import inspect
import io
from collections.abc import Mapping, MappingView
from contextlib import redirect_stderr, redirect_stdout
from itertools import islice
from traceback import extract_tb
from types import ModuleType
from typing import Any

from queuety import QueuetyError, values, words
from queuety.values import Encoded, Form, Purpose
from queuety_tui.asking.expression import FILE, Expression, parse
from queuety_tui.asking.messages import Parcel, Part, Question, Reply
from queuety_tui.asking.namespace import AbsentKey, Fetch, Namespace
from queuety_tui.common.wording import did_you_mean

_MOST_CHARACTERS = 100_000  # Of a message, and of what was printed.
_MOST_ITEMS = 5_000


def answer(question: Question, fetch: Fetch, script: ModuleType | None = None) -> Reply:
    """Whatever the expression raises, but for `KeyboardInterrupt`, becomes the reply's `problem`."""
    expression = parse(question.expression)
    namespace = Namespace(expression, question, fetch, script)
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        try:
            namespace.fill()
            reply = _reply(question, _evaluate(expression, namespace), namespace)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            reply = _failure(error, question, expression, namespace)
    reply.printed = _whole_or_none(printed.getvalue())
    reply.unknown += namespace.unknown()
    reply.uses_script = namespace.uses_script
    return reply


def _evaluate(expression: Expression, namespace: Namespace) -> Any:
    result = eval(expression.code, namespace.variables)
    if expression.code.co_flags & inspect.CO_COROUTINE:  # It has an `await`.
        import asyncio  # Few expressions need it, and it is slow to import.

        return asyncio.run(result)
    return result


def _reply(question: Question, result: Any, namespace: Namespace) -> Reply:
    if question.goal == "truth":
        return Reply(holds=bool(result))
    if question.goal == "names":
        return _completions(result, namespace)
    if isinstance(result, MappingView):
        result = list(result)  # type: ignore[call-overload]
    encoded = _encode(result, namespace)
    if encoded is None and _is_from_data_library(result) and hasattr(result, "tolist"):
        encoded = _encode(result.tolist(), namespace)
    is_repr = encoded is None
    encoded = encoded or values.encode(("result",), repr(result))
    chunks = {digest: bytes(chunk) for digest, chunk in encoded.chunks.items()}
    return Reply(Parcel([Part(encoded.text, encoded.form)], chunks), is_repr)


def _encode(result: Any, namespace: Namespace) -> Encoded | None:
    """None means that it cannot be encoded, or would show only a library's insides, as an index or a dtype would."""
    try:
        encoded = values.encode_edit(("result",), result, namespace.originals)
    except Exception:
        return None
    if encoded.form is Form.OBJECTS and _is_from_data_library(result):
        view = values.decode(encoded.text, Purpose.VIEW, lambda digest: bytes(encoded.chunks[digest]))
        return encoded if isinstance(view, values.Table | values.Array | values.Scalar) else None
    return None if isinstance(result, ModuleType) else encoded


def _is_from_data_library(result: Any) -> bool:
    return str(type(result).__module__).partition(".")[0] in ("numpy", "pandas", "polars", "pyarrow")


def _completions(owner: Any, namespace: Namespace) -> Reply:
    """The attributes and the string keys of a value. `...` stands for no value, where a new name begins."""
    if owner is Ellipsis:
        return Reply(names=_strings(namespace.visible()))
    if isinstance(owner, values.Opaque):
        return Reply(names=_strings(owner.fields), items=_strings(owner.fields))
    items = owner if isinstance(owner, Mapping) else ()
    if hasattr(type(owner), "columns"):
        items = getattr(owner, "column_names", owner.columns)
    return Reply(names=_strings(dir(owner)), items=_strings(items))


def _strings(names: Any) -> list[str]:
    return [words.storable(name) for name in islice(names, _MOST_ITEMS) if isinstance(name, str)]


def _failure(error: BaseException, question: Question, expression: Expression, namespace: Namespace) -> Reply:
    """A condition that needs a key which this frame lacks does not hold. For a question, that is an error."""
    is_condition = question.goal == "truth"
    if isinstance(error, AbsentKey):
        if is_condition:
            return Reply(unknown=[] if error.missing.is_known else [error.key])
        return _problem(error.missing.why)
    if isinstance(error, NameError) and error.name and extract_tb(error.__traceback__)[-1].filename == FILE:
        name = error.name
        if is_condition and name not in expression.called:
            return Reply()
        if name in namespace.absent:
            return _problem(namespace.absent[name].why)
        hint = did_you_mean(name, namespace.visible(), cutoff=0.7)
        return _problem(f"NameError: no value, global or module is named {name!r}.{hint}", has_raised=True)
    if isinstance(error, QueuetyError):
        return _problem(str(error))
    # An inert object's advice is written for a program.
    message = str(error).replace("load(path, trust=True)", "the workflow file, or --trust")
    return _problem(f"{type(error).__name__}: {message}" if message else type(error).__name__, has_raised=True)


def _problem(text: str, *, has_raised: bool = False) -> Reply:
    return Reply(problem=_whole_or_none(text), has_raised=has_raised)


def _whole_or_none(text: str) -> str:
    """Secrets are masked later, by the screen, which would not know one that had been cut in two."""
    return words.storable(text) if len(text) <= _MOST_CHARACTERS else f"[{len(text):,} characters, too many to show]"
