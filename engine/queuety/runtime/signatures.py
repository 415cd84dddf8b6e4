"""A callable's parameters, without evaluating its annotations."""

import inspect
import sys
from collections.abc import Callable
from typing import Any


def signature_of(target: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """From Python 3.14, an annotation may name something that is imported only under `TYPE_CHECKING`."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(target, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF)
    return inspect.signature(target, follow_wrapped=follow_wrapped)
