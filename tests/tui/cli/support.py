"""What the command's tests share."""

import json
import signal

from tests.support.command import queuety_command

LETTERS = """
    def writes(key):
        return lambda state: {key: key.upper()}
    flow = queuety.workflow("letters").prune_state_after(2)
    for key in "abcde":
        flow.then(writes(key), name=f"step_{key}")
    flow.dispatch({"input": 1})
"""


def hear_ctrl_c():
    """A `preexec_fn`. Tests that a shell runs in the background would pass on an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def frames(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def names(done):
    return [frame["name"] for frame in frames(done)]


def final_state(*arguments, **options):
    """The user's keys at the end of `queuety run`, which must succeed."""
    done = queuety_command("run", "--json", "--state", *arguments, **options)
    assert done.returncode == 0, done.stderr
    last = frames(done)[-1]
    return {key: last["state"][key] for key in last["keys"]}


def assert_refused(done, *phrases):
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    for phrase in phrases:
        assert phrase in done.stderr
