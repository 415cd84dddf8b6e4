"""Checks of the builder's arguments. Each returns the plain value, or raises an error that names it."""

from queuety.values import ENGINE_KEYS


def check_name(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a string, not {value!r}.")
    if not value:
        raise ValueError(f"{what} must not be empty.")
    return value.encode().decode()


def check_key(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be the name of a key, not {value!r}.")
    if value in ENGINE_KEYS:
        raise ValueError(f"{what} cannot be {value!r}, which is one of the engine's own keys.")
    return value.encode().decode()


def check_int(value: object, what: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{what} must be an int, not {value!r}.")
    if not least <= value < 2**63:
        raise ValueError(f"{what} must be {least} or more, within 64 bits, not {value}.")
    return int(value)


def check_time(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{what} must be a number, not {value!r}.")
    if not 0 <= value < 1e9:
        raise ValueError(f"{what} must be 0 or more, and less than a billion, not {value}.")
    return float(value)
