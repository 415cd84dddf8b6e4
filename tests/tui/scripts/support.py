"""What the tests of scripts share."""

import subprocess
import sys
import textwrap

import queuety
from tests.support.command import queuety_command


def write(folder, source, name="job.py"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
    return path


def edit(path, old, new):
    source = path.read_text()
    assert old in source
    path.write_text(source.replace(old, new, 1))


def under_python(folder, *arguments, name="job.py", **options):
    options.setdefault("input", "")
    command = [sys.executable, name, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=120, **options)


def record(folder, *arguments, name="job.py", **options):
    return queuety_command("run", "--quiet", "--record", "r.queuety", name, "--", *arguments, cwd=folder, **options)


def resume(folder, *options, name="job.py", **process):
    return queuety_command("run", "--quiet", name, "--resume", "r.queuety", *options, cwd=folder, **process)


def frames_of(folder, source):
    """Record a script, and return its frames."""
    write(folder, source)
    done = record(folder)
    assert "queuety" not in done.stderr, done.stderr
    return queuety.load(folder / "r.queuety").frames


def on_line(frames, line):
    return next(frame for frame in frames if frame.line == line)
