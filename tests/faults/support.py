"""What the fault tests share. `make faults` runs their long form."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import queuety
from tests.support.command import QUEUETY, queuety_command, wait_until

PIPELINE = str(Path(__file__).with_name("pipeline.py"))
LONG = os.environ.get("QUEUETY_FAULTS") == "long"
long_form = pytest.mark.skipif(not LONG, reason="Only in the long form: make faults.")
needs_proc = pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="Processes are found through /proc.")


def capped(*, megabytes=None, cpu_seconds=None, file_bytes=None):
    """The start of a command line that runs `queuety` under these limits."""
    limits = {"v": megabytes and megabytes * 1024, "t": cpu_seconds, "f": file_bytes and file_bytes // 512}
    caps = "".join(f"ulimit -{flag} {limit}; " for flag, limit in limits.items() if limit is not None)
    return ["/bin/sh", "-c", caps + 'exec "$@"', "sh", QUEUETY]


def run_capped(*arguments, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, **limits):
    command = [*capped(**limits), *arguments]
    return subprocess.run(command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=1800)


def processes(folder):
    """The command line of each process that a test started in its folder, by id."""
    found = {}
    for record in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(record.name) != os.getpid() and (record / "cwd").readlink() == folder:
                found[int(record.name)] = (record / "cmdline").read_bytes().replace(b"\0", b" ").decode()
    return found


def worker(folder):
    return next((pid for pid, command in processes(folder).items() if "queuety_tui.worker" in command), None)


def assert_no_process_is_left(folder):
    wait_until(lambda: not processes(folder), lambda: str(processes(folder)))


def history(recording):
    """Each completed frame's name and state. A crash may add a failed frame, and nothing else."""
    return [(frame.name, frame.state) for frame in queuety.load(recording).frames if frame.status == "completed"]


def assert_sound_and_resumable(recording, unbroken, *, at_least):
    """It opens, holds that many frames and no half step, and goes on to what an unbroken run gives."""
    expected, found = history(unbroken), history(recording)
    assert len(found) >= at_least
    assert found == expected[: len(found)]

    resumed = queuety_command("run", PIPELINE, "--resume", recording)
    assert resumed.returncode == 0, resumed.stderr
    assert history(recording) == expected
    assert [path.name for path in recording.parent.glob(f"{recording.name}*")] == [recording.name]
