"""Steps that fork, copy the recording's folder or print from C, and workflows in a process pool."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import queuety
from tests.support.command import QUEUETY, queuety_command, write_workflow


def as_python(file, *options):
    return subprocess.run([sys.executable, file, *options], capture_output=True, text=True, timeout=120)


@pytest.mark.long
def test_a_reader_does_not_harm_a_run_whose_step_copied_its_folder(tmp_path):
    """The copy drops the run's SQLite locks. A reader must still leave the run's shared memory as large as it is."""
    file = write_workflow(
        tmp_path,
        f"""
        import os, random, shutil, subprocess
        def large(state):
            return {{"large": random.randbytes(40_000_000)}}
        def copy(state):
            shutil.copytree("records", "copy")
            size = os.path.getsize("records/r.queuety-shm")
            status = subprocess.run([{QUEUETY!r}, "show", "records/r.queuety"]).returncode
            return {{"shown": status, "shrank": os.path.getsize("records/r.queuety-shm") < size}}
        os.mkdir("records")
        flow = queuety.workflow("w").then(large).then(lambda state: None).then(copy).then(large)
        flow.dispatch(record="records/r.queuety")
        """,
    )
    done = as_python(file)

    assert done.returncode == 0, done.stderr
    run = queuety.load("records/r.queuety")
    assert (run.status, run.data["shown"], run.data["shrank"]) == ("completed", 0, False)


FORKS = """
import os, pathlib, sys
def forks(state):
    for each in pathlib.Path().glob("r.queuety*"):  # This drops the locks that would keep a child from tidying up.
        each.read_bytes()
    if (child := os.fork()) == 0:
        os.write(1, state["text"][:5].encode() + b"\\n")
        {ending}
    return {{"child": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}}
flow = queuety.workflow("w").then(lambda state: {{"text": "hello" * 999}}, name="first").then(forks)
flow.then(lambda state: {{"journal": os.path.exists("r.queuety-wal")}}, name="last").max_attempts(2)
flow.dispatch(record="r.queuety" if "record" in sys.argv else None)
"""
# How the child ends, its status, and the last line that it leaves on standard error.
ENDINGS = [
    ("sys.exit()", 0, ""),
    ("sys.exit(7)", 7, ""),
    ("sys.exit('no luck')", 1, "no luck"),
    ("os._exit(3)", 3, ""),
    ("raise ValueError('bad')", 1, "ValueError: bad"),
    ("return None", 1, "End it with os._exit()."),
]


def assert_unharmed(run, status):
    assert [(frame.name, frame.status) for frame in run.frames[1:]] == [
        (name, "completed") for name in ("first", "forks", "last")
    ]
    assert (run.data["child"], run.data["journal"]) == (status, True)


@pytest.mark.long
@pytest.mark.parametrize(("ending", "status", "said"), ENDINGS)
@pytest.mark.parametrize("command", [pytest.param("python", marks=pytest.mark.long), "run"])
def test_a_forked_child_ends_as_under_python(tmp_path, command, ending, status, said):
    file = write_workflow(tmp_path, FORKS.format(ending=ending))
    done = as_python(file, "record") if command == "python" else queuety_command("run", file, "--", "record")

    assert done.returncode == 0, done.stderr
    assert done.stderr.strip().endswith(said) if said else done.stderr == ""
    assert done.stdout.splitlines().count("hello") == 1
    assert done.stdout.count("#1 ") == (command == "run")
    assert_unharmed(queuety.load("r.queuety"), status)


@pytest.mark.long
@pytest.mark.parametrize(("ending", "status", "said"), [ENDINGS[1], *ENDINGS[4:]])
def test_a_forked_child_in_the_debugger(drive, ending, status, said):
    async def scenario(ui):
        await ui.press("c")
        assert "COMPLETED" in ui.header()

    drive(FORKS.format(ending=ending), scenario, record=Path("r.queuety").absolute())

    run = queuety.load("r.queuety")
    assert_unharmed(run, status)
    printed = run.frames[2].printed
    assert printed.strip().endswith(said) if said else printed == "hello\n"


def test_a_child_that_the_top_level_forks(tmp_path):
    source = """
        import os, sys
        if (child := os.fork()) == 0:
            sys.exit(5)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(queuety.workflow("w").then(lambda state: {"child": status}).dispatch().data)
        """
    done = queuety_command("run", write_workflow(tmp_path, source))

    assert (done.returncode, done.stderr) == (0, "")
    assert "{'child': 5}" in done.stdout


def test_a_failure_in_a_process_pool_reaches_the_caller(tmp_path):
    source = """
        import threading
        from concurrent.futures import ProcessPoolExecutor
        class Odd(Exception):
            def __init__(self, code, text):
                super().__init__(text)
        def step(state):
            raise [KeyError("plain"), OSError(threading.Lock()), Odd(1, "odd")][state["kind"]]
        def job(kind):
            queuety.workflow("w").then(step).dispatch({"kind": kind})
        if __name__ == "__main__":
            with ProcessPoolExecutor(1) as pool:
                for kind in range(3):
                    error = pool.submit(job, kind).exception()
                    print(type(error).__name__, str(error)[:21], repr(error.cause)[:23], hasattr(error, "run"))
        """
    done = as_python(write_workflow(tmp_path, source))

    assert done.stdout.splitlines() == [
        "WorkflowFailed Step step (#1) failed KeyError('plain') False",
        "WorkflowFailed Step step (#1) failed RuntimeError('OSError:  False",
        "WorkflowFailed Step step (#1) failed RuntimeError('Odd: odd' False",
    ]


@pytest.mark.parametrize(
    "error",
    [
        queuety.FinishedWorkChanged("It changed.", "pay", can_keep=False),
        queuety.NoSuchStep("It is gone.", "pay"),
        queuety.PrunedKeyError("rate", "It was pruned."),
    ],
)
def test_every_error_can_cross_to_another_process(error):
    copy = pickle.loads(pickle.dumps(error))

    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_a_run_says_why_it_cannot():
    with pytest.raises(TypeError, match="Use its data"):
        pickle.dumps(queuety.workflow("w").then(lambda state: None).dispatch())


@pytest.mark.parametrize("size", [1_200_000, *(pytest.param(n, marks=pytest.mark.long) for n in (10**5, 3 * 10**7))])
def test_c_code_that_prints_while_it_holds_the_interpreters_lock(drive, size):
    source = f"""
        import ctypes, fcntl
        def loud(state):
            if {sys.platform == "linux"}:
                fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 16_384)  # As small as on macOS.
            print("before")
            text = b"<" + b"." * {size - 2} + b">"
            ctypes.PyDLL(None).write(1, text, len(text))
            print("after")
        flow = queuety.workflow("w").then(loud).then(lambda state: print("next"))
        """

    async def scenario(ui):
        await ui.press("c")
        assert "COMPLETED" in ui.header()

    drive(source, scenario, record=Path("r.queuety").absolute())

    _, loud, following = (frame.printed for frame in queuety.load("r.queuety").frames)
    assert (loud[:9], loud[-8:], following) == ("before\n<.", ".>after\n", "next\n")
    left_out = int(loud.partition("[… ")[2].partition(" ")[0].replace(",", "") or 0)
    assert loud.count(".") + left_out == size - 2
