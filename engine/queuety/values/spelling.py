"""Views as text, and what is inside them. Each question is passed to the view's family."""

from collections.abc import Iterator, Mapping
from typing import Any

from queuety.values.inert import Reference
from queuety.values.paths import Label, Name
from queuety.values.registry import Members, family_of

_LABEL_CHARACTERS = 200


def members(view: Any) -> Members | None:
    """What is inside a view: a mapping by name, or a sequence. None means that it is a single value."""
    family = family_of(type(view))
    return family.members(view) if family else None


def unfolds(view: Any) -> bool:
    """Whether it has at least one member."""
    family = family_of(type(view))
    return family is not None and family.unfolds(view)


def type_name(view: Any) -> str:
    family = family_of(type(view))
    return family.type_name(view) if family else type(view).__name__


def summary(view: Any) -> str | None:
    """A few words for a view that has more to it than one line, such as `[12 items]` or `DataFrame 150 × 5`."""
    family = family_of(type(view))
    return family.summary(view) if family else None


def spell(view: Any) -> Iterator[str]:
    """The view much as Python would write it, a piece at a time, so that a reader can stop early."""
    if type(view) is Reference:
        yield f"(the {type_name(view.target)} above)"
    elif family := family_of(type(view)):
        yield from family.spell(view, spell)
    else:
        yield repr(view)


def preview(view: Any, most: int) -> str:
    """The start of the view's text. It is cut with an ellipsis if it has more than `most` characters."""
    text = ""
    for piece in spell(view[: most + 1] if type(view) is str else view):
        text += piece
        if len(text) > most:
            return f"{text[: max(0, most - 1)]}…"
    return text


def named(mapping: Mapping[Any, Any], *, labels_only: bool = False) -> Mapping[Name, Any]:
    """The mapping under names that a path can hold. A string or an int is its own name."""
    if not labels_only and set(map(type, mapping)) <= {str, int}:
        return mapping if type(mapping) is dict else dict(mapping)
    by_name: dict[Name, Any] = {}
    for key, member in mapping.items():
        name = key
        if labels_only or type(key) not in (str, int):
            name = Label(preview(key, _LABEL_CHARACTERS))
        if name in by_name:
            name = Label(f"{name.text} #{len(by_name)}")
        by_name[name] = member
    return by_name
