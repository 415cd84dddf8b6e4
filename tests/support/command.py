"""The installed command, and workflow files to give it."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

PATIENCE = (
    120  # The seconds after which a wait fails its test. A busy machine can be ten times slower than an idle one.
)
QUEUETY = str(Path(sys.executable).with_name("queuety"))


def queuety_command(*arguments, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        [QUEUETY, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=120, **options
    )


def obeying_permissions(*command):
    """The same command, for which a file's mode holds. Root gives up its exemption, and stays the files' owner.

    Another user might be unable to reach this clone or this Python.
    """
    command = [str(word) for word in command]
    if os.geteuid() != 0:
        return command
    setpriv = shutil.which("setpriv")
    prefix = [setpriv, "--inh-caps=-all", "--bounding-set=-dac_override,-dac_read_search"]
    if not setpriv or subprocess.run([*prefix, QUEUETY, "--version"], capture_output=True).returncode:
        pytest.skip("Root may read and write any file, and cannot give that up here.")
    return [*prefix, *command]


def write_workflow(folder, source, name="flow.py"):
    """A workflow file, with `import queuety` as its first line."""
    path = folder / name
    path.write_text("import queuety\n" + textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
    return path


def wait_until(condition, describe=lambda: "", seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting.\n{describe()}"
        time.sleep(0.01)
    return result
