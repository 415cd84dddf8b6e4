"""A view as `--json` prints it. Plain JSON stays as it is, and any other value is an object with `$type`."""

from typing import Any

from queuety.values.inert import Reference
from queuety.values.packing import Packer
from queuety.values.registry import TYPE, family_of
from queuety.values.spelling import type_name


class _JsonPacker(Packer):
    """Every value is written out where it stands, with no numbers that point elsewhere."""

    keeps_sharing = False

    def remember(self, value: Any, *, is_object: bool = False) -> None:
        pass

    def _pack_other(self, value: Any) -> Any:
        if type(value) is Reference:
            return {TYPE: "reference", "to": type_name(value.target)}
        family = family_of(type(value))
        assert family, "A view holds only values of known families."
        return family.as_json(value, self)


def as_json(view: Any) -> Any:
    """A dict of the user's that has a `$type` key is written as a `dict` with `entries`, so it is never mistaken."""
    return _JsonPacker().pack(view)
