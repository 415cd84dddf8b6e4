"""Files of other kinds, and a Python without the modules that only Unix has."""

import subprocess
import sys

import pytest

from tests.support.command import queuety_command, write_workflow


@pytest.mark.long
@pytest.mark.parametrize("command", ["check", "show"])
@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("job.json", '{\n "cells": [],\n "nbformat": 4\n}', "a Jupyter notebook"),
        ("rows.jsonl", '{"a": 1}\n{"a": 2}\n', "JSON lines"),
        ("rows.json", '{"a": 1}\r\n{"a": 2}\r\n', "JSON lines"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, command, name, text, kind):
    (tmp_path / name).write_text(text)
    done = queuety_command(command, tmp_path / name)
    assert done.returncode == 2
    assert f"seems to be {kind}" in done.stderr
    assert "Give a recording" in done.stderr


def without_unix(code, folder):
    """Locking is the library's affair, so it is loaded first. This is no stand-in for running on Windows."""
    prelude = """
import asyncio, click, filelock, os, sys
sys.modules.update(dict.fromkeys(["fcntl", "termios", "tty", "pty", "pwd", "grp", "resource"]))
del os.register_at_fork, os.fork
"""
    return subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True, cwd=folder)


def test_the_library_records_and_resumes_without_the_unix_modules(tmp_path):
    code = """
import queuety
flow = queuety.workflow("w").then(lambda state: {"a": 1}).wait_for_signal("go")
flow.dispatch(record="run.queuety")
flow.reopen("run.queuety").signal("go", {"b": 2}).resume()
print(queuety.load("run.queuety").data)
"""
    done = without_unix(code, tmp_path)
    assert (done.stdout, done.stderr) == ("{'a': 1, 'b': 2}\n", "")


def test_on_windows_the_debugger_says_that_it_needs_wsl(tmp_path):
    write_workflow(tmp_path, "")
    code = "from queuety_tui.cli import debug, main\nsys.platform = 'win32'\nsys.argv[1:] = ['flow.py']\nmain.main()"
    done = without_unix(code, tmp_path)
    assert done.returncode == 2
    assert "the debugger needs WSL" in done.stderr
