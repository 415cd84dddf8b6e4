"""A script's secrets stay off the terminal and out of a shared copy."""

import os

import pytest

import queuety
from tests.support.command import queuety_command
from tests.tui.scripts.support import edit, record, write

pytestmark = pytest.mark.long

FROM_ENVIRONMENT = "env-9f8e7d6c5b4a39281706"
IN_SOURCE = "hunter2hunter2"


def everything_in(path):
    """Every frame, part and source of a recording, as text."""
    run = queuety.load(path)
    frames = [frame.as_dict(state=True) for frame in run.frames]
    return f"{frames} {run.recording.spec(run.frames[-1].record.spec).sources} {[f.record for f in run.frames]}"


def test_secrets_in_the_source_and_the_environment_are_masked(tmp_path):
    write(tmp_path, "import os\nKEY = os.environ['SHOP_TOKEN']\n", "config.py")
    write(
        tmp_path,
        f"""
        import config
        password = "{IN_SOURCE}"
        def connect(word):
            return [{{"url": "db/" + word + "/" + config.KEY}}]
        rows = connect(password)
        print(rows)
        """,
    )
    environment = os.environ | {"SHOP_TOKEN": FROM_ENVIRONMENT}
    assert IN_SOURCE in record(tmp_path, env=environment).stdout
    shown = queuety_command("show", "r.queuety", "--state", cwd=tmp_path, env=environment).stdout
    loud = queuety_command("run", "job.py", cwd=tmp_path, env=environment).stdout
    assert queuety_command("share", "r.queuety", "copy.queuety", cwd=tmp_path, env=environment).returncode == 0
    for text in (shown, loud, everything_in(tmp_path / "copy.queuety")):
        assert "rows" in text
        assert IN_SOURCE not in text
        assert FROM_ENVIRONMENT not in text


def test_a_dropped_variable_goes_from_arguments_and_chains_too(tmp_path):
    write(tmp_path, "Ada Lovelace", "names.txt")
    write(
        tmp_path,
        """
        def same(records):
            return list(records)
        people = [{"name": open("names.txt").read()}]
        count = len(same(people))
        """,
    )
    record(tmp_path)
    assert "Lovelace" in everything_in(tmp_path / "r.queuety")
    queuety_command("share", "r.queuety", "copy.queuety", "--drop", "people", cwd=tmp_path)
    assert "Lovelace" not in everything_in(tmp_path / "copy.queuety")


def test_a_module_s_secret_is_not_recorded_and_a_re_run_still_has_it(tmp_path):
    write(tmp_path, "import os\nSETTINGS = {'url': os.environ['SHOP_TOKEN'], 'tries': 1}\n", "config.py")
    path = write(tmp_path, "import config\nn = len(config.SETTINGS['url'])\nprint(n)\n")
    environment = os.environ | {"SHOP_TOKEN": FROM_ENVIRONMENT}
    record(tmp_path, env=environment)
    edit(path, "print(n)", "print(n, len(config.SETTINGS['url']))")
    done = queuety_command("run", "--quiet", "job.py", "--resume", "r.queuety", cwd=tmp_path, env=environment)
    assert done.stdout == "24 24\n"
    assert FROM_ENVIRONMENT.encode() not in (tmp_path / "r.queuety").read_bytes()
