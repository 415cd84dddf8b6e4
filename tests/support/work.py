"""Counting work, so that a test of growth needs no clock."""

import sqlite3
import sys

import pytest

_INSTRUCTIONS_A_CALL = 10


def work_of(function, *arguments):
    """How many calls a function makes, with the instructions that SQLite runs for it counted in."""
    count = 0
    real_connect = sqlite3.connect

    def tick(*_):
        nonlocal count
        count += 1

    def connect(*given, **options):
        connection = real_connect(*given, **options)
        connection.set_progress_handler(tick, _INSTRUCTIONS_A_CALL)
        return connection

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect)
        sys.setprofile(tick)
        try:
            function(*arguments)
        finally:
            sys.setprofile(None)
    return count


def assert_linear(job, size):
    """The work of `job(n)` grows no faster from `2 * size` to `4 * size` than it does from `size` to `2 * size`."""
    job(1)  # Imports and caches are not part of it.
    small, middle, large = (work_of(job, times * size) for times in (1, 2, 4))
    assert large - middle <= 2.1 * (middle - small), (small, middle, large)
