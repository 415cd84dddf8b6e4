"""Asking a frame a question: the prompt, pins, and conditions, each with a real helper process."""

import os

import pytest

import queuety
from queuety_tui.launch.breakpoints import Breakpoint
from queuety_tui.session import questions
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.main.screen import DebuggerScreen
from tests.support.command import queuety_command, write_workflow

FLOW = """
import dataclasses, os, time

LIMIT = 2
SEEN = []
TRIMS = 0

@dataclasses.dataclass
class Order:
    price: int
    def doubled(self):
        return self.price * 2

def spin():
    open("spinning", "w").write(str(os.getpid()))
    while True:
        pass

def load(state):
    SEEN.append("load")
    return {"rows": [{"id": 1}, {"id": 2}, {"id": 3}], "order": Order(4), "raw text": "x"}

def trim(state):
    global TRIMS
    TRIMS += 1
    SEEN.append("trim")
    while os.path.exists("hold"):
        time.sleep(0.01)
    return {"rows": state["rows"][1:]}

def total(state):
    return {"total": len(state["rows"]), "seen": SEEN}

queuety.workflow("job").then(load).then(trim).then(total).prune_state_after(2).dispatch({"api_token": "tok-12345678"})
"""


def enter(ui, text):
    ui.app.screen.query_one("Input").value = text


async def ask(ui, text):
    enter(ui, text)
    await ui.press("enter")
    return ui.prose("#answer")


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def spinner(ui, tmp_path):
    file = tmp_path / "spinning"
    await ui.until(lambda: file.exists() and file.read_text())
    pid = int(file.read_text())
    file.unlink()
    return pid


def test_names_are_keys_then_globals_then_modules(drive):
    async def scenario(ui):
        await ui.press("s", "s", "!")
        assert await ask(ui, "len(before['rows']) - len(rows), len(before.rows)") == "= (1, 3)"
        assert await ask(ui, "order.doubled() + LIMIT + math.floor(0.5)") == "= 10"
        assert await ask(ui, "[r['id'] for r in rows if r['id'] > LIMIT]") == "= [3]"
        assert await ask(ui, "print('hello') or order") == "hello = Order(price=4)"
        assert (await ask(ui, "(r for r in rows)")).startswith("= <generator object")
        assert await ask(ui, "await asyncio.sleep(0, len(rows))") == "= 2"
        assert "Did you mean rows?" in await ask(ui, "rwos")
        assert "not a Python expression" in await ask(ui, "rows[")
        await ui.press("escape", "s", "!")
        assert "pruned after total (#3). Step #2 is the last" in await ask(ui, "order")
        assert "pruned after total" in await ask(ui, "state['order']")

    drive(FLOW, scenario)


def test_a_question_changes_nothing_and_is_no_read(drive):
    async def scenario(ui):
        await ui.press("s", "!")
        assert await ask(ui, "rows.clear(), SEEN.clear(), order.price") == "= (None, None, 4)"
        assert await ask(ui, "len(rows), SEEN") == '= (3, ["load"])'
        await ui.press("escape", "c")
        recording = ui.debugger.recording
        assert ui.debugger.level.snapshot.data()["seen"] == ["load", "trim"]
        assert [list(record.reads.found) for record in recording.records(0, 1, 4)] == [[], ["rows"], ["rows"]]
        assert len(recording.branches()) == 1

    drive(FLOW, scenario)


@pytest.mark.long
def test_a_crash_a_loop_and_a_running_step_cost_the_worker_nothing(drive, tmp_path):
    async def scenario(ui):
        worker = ui.debugger.program.worker
        (tmp_path / "hold").touch()
        await ui.press("s")
        await ui.pilot.press("s", "!")
        await ui.until(lambda: "Ask #1" in ui.text())
        for text, said in [("len(rows)", "= 3"), ("os.abort()", "crashed"), ("exit(3)", "SystemExit: 3")]:
            enter(ui, text)
            await ui.pilot.press("enter")
            await ui.see(said)
        enter(ui, "spin()")
        await ui.pilot.press("enter")
        pid = await spinner(ui, tmp_path)
        await ui.pilot.press("ctrl+c")
        await ui.see("Interrupted")
        await ui.until(lambda: not is_alive(pid))
        (tmp_path / "hold").unlink()
        await ui.press("escape", "c")
        assert ui.debugger.program.worker is worker
        assert ui.debugger.level.snapshot.data()["seen"] == ["load", "trim"]

    drive(FLOW, scenario)


def test_tab_completes_and_the_arrows_recall(drive):
    async def scenario(ui):
        await ui.press("s", "!")
        field = ui.app.screen.query_one("Input")
        for typed, completed in [
            ("len(ro", "len(rows"),
            ("raw", 'state["raw text"]'),
            ("order.d", "order.doubled"),
            ("rows[0]['", "rows[0]['id']"),
            ("LIM", "LIMIT"),
            ("math.iscl", "math.isclose"),
            ("spin().x", "spin().x"),
        ]:
            enter(ui, typed)
            await ui.press("end", "tab")
            assert field.value == completed
        await ask(ui, "1")
        await ask(ui, "2")
        await ui.press("escape", "!", "7", "up", "up")
        assert ui.app.screen.query_one("Input").value == "1"
        await ui.press("down", "down")
        assert ui.app.screen.query_one("Input").value == "7"

    drive(FLOW, scenario)


def test_a_large_result_opens_in_a_viewer_with_secrets_masked(drive):
    async def scenario(ui):
        await ui.press("!")
        assert await ask(ui, "api_token") == "= [masked]"
        enter(ui, "'first line\\nsecond ' + api_token")
        await ui.press("enter")
        await ui.see("first line second [masked]")
        await ui.press("escape")
        assert "Ask #0" in ui.text()

    drive(FLOW, scenario)


def test_a_pin_follows_the_frame(drive):
    async def scenario(ui):
        await ui.press("s", "!", *"len(rows)", "ctrl+t", "!", *"order", "ctrl+t")
        for key, shown in [("s", "len(rows) 2 order Order"), ("s", "pruned after total"), ("<", "not written until")]:
            await ui.press(key)
            await ui.until(lambda shown=shown: shown in ui.prose("#pins"))
        await ui.press("!", "up", "ctrl+t", "s")
        await ui.until(lambda: ui.row("#pins", "len") == "len(rows) 3")
        assert ui.debugger.questions.pins.texts == ["len(rows)"]
        await ui.press("!", *"rows[0]", "enter")
        assert ui.prose("#answer") == '= {"id": 1}'

    drive(FLOW, scenario, snapshot=True)


@pytest.mark.long
def test_an_endless_pin_holds_up_neither_stepping_nor_other_pins(drive, monkeypatch):
    monkeypatch.setattr(questions, "PIN_SECONDS", 0.5)

    async def scenario(ui):
        await ui.press("!", *"spin()", "ctrl+t", "!", *"total", "ctrl+t", "s", "s", "s")
        assert "COMPLETED" in ui.header()
        await ui.until(lambda: "spin() It took too long. total 2" in ui.prose("#pins").replace("…", "?"))

    drive(FLOW, scenario)


@pytest.mark.long
@pytest.mark.parametrize(
    ("condition", "frame", "said"),
    [
        ("len(rows) == LIMIT and isinstance(order, Order)", 2, "Stopped when"),
        ("total != 5", 3, "Stopped when"),  # Until then, `total` is the step's function.
        ("rwos", 3, "needs 'rwos', and nothing has had that name. Did you mean rows?"),
        ("state['rwos']", 3, "needs 'rwos'"),
        ("lenght(rows)", 1, "raised NameError"),
        ("rows and os.abort()", 1, "crashed"),
    ],
)
def test_a_condition_means_the_same_live_and_recorded(drive, condition, frame, said):
    async def scenario(ui):
        ui.debugger.breakpoints.use([Breakpoint("condition", condition)])
        for keys in ["c"], ["<", "c"]:
            await ui.press(*keys)
            assert ui.debugger.level.cursor == frame
            assert said in ui.prose()
        assert ui.debugger.program.is_idle

    drive(FLOW, scenario)


@pytest.mark.parametrize("condition", ["'trim' in SEEN", "TRIMS == 1"])
def test_a_live_condition_sees_globals_change(drive, condition):
    async def scenario(ui):
        ui.debugger.breakpoints.use([Breakpoint("condition", condition)])
        await ui.press("c")
        assert "#2 trim" in ui.header()

    drive(FLOW, scenario)


@pytest.mark.long
def test_an_endless_condition_is_interrupted_live_and_recorded(drive, tmp_path):
    async def scenario(ui):
        ui.debugger.breakpoints.use([Breakpoint("condition", "rows and spin()")])
        for keys in ["c"], ["<", "c"]:
            await ui.pilot.press(*keys)
            pid = await spinner(ui, tmp_path)
            assert pid not in (os.getpid(), ui.debugger.program.worker.pid)
            await ui.press("ctrl+c")
            await ui.until(lambda pid=pid: not is_alive(pid))
            assert ui.debugger.program.is_idle
            assert ui.debugger.root.last == 1

    drive(FLOW, scenario)


def test_playing_over_recorded_frames_stops_at_a_condition(drive):
    async def scenario(ui):
        await ui.press("c", "<")
        ui.debugger.breakpoints.use([Breakpoint("condition", "len(rows) == 2")])
        ui.debugger.playback.set_speed(100)
        await ui.press("p")
        assert "#2 trim" in ui.header()

    drive(FLOW, scenario)


@pytest.mark.long
@pytest.mark.parametrize("trust", [False, True])
def test_a_recording_alone_restores_objects_only_with_trust(drive, tmp_path, trust):
    shop = "open('imported', 'w')\nclass Order:\n    def doubled(self):\n        return self.price * 2\n"
    (tmp_path / "shop.py").write_text(shop)
    flow = "import shop\no = shop.Order()\no.price = 4\nqueuety.workflow('w').then(lambda s: {'order': o}).dispatch()"
    queuety_command("run", write_workflow(tmp_path, flow), "--record", "r.queuety", cwd=tmp_path)
    (tmp_path / "imported").unlink()

    async def scenario(ui):
        await ui.press("s", "!")
        assert await ask(ui, "[order]") == "= [Order(price=4)]"
        assert await ask(ui, f"os.getpid() - {os.getpid()}") != "= 0"
        assert ("= 8" if trust else "--trust") in await ask(ui, "order.doubled()")

    drive(lambda: DebuggerScreen(Debugger(queuety.load("r.queuety").recording, trust=trust)), scenario)
    assert (tmp_path / "imported").exists() == trust


@pytest.mark.long
def test_polars_which_hangs_in_a_fork_works_with_the_scripts_globals(drive):
    flow = """
    import dataclasses, polars as pl
    LIMIT = 5

    @dataclasses.dataclass
    class Box:
        size: int

    def over(table):
        return table.filter(pl.col("a") > LIMIT).group_by("b").len()["len"].sum()

    def make(state):
        table = pl.DataFrame({"a": range(100_000), "b": [1, 2] * 50_000})
        return {"table": table, "n": over(table), "box": Box(1)}

    queuety.workflow("w").then(make).then(lambda s: None).dispatch()
    """

    async def scenario(ui):
        ui.debugger.breakpoints.use([Breakpoint("condition", "over(table) == n")])
        await ui.press("c", "!")
        assert await ask(ui, "over(table), box.size + isinstance(box, Box)") == "= (99994, 2)"
        assert ui.debugger.level.cursor == 1

    drive(flow, scenario)


@pytest.mark.long
def test_without_a_fork_only_the_globals_that_are_used_need_copying(drive):
    flow = """
    import dataclasses, functools, sqlite3, sys, typing, xml.dom.minidom
    sys.modules["torch"] = type(sys)("torch")  # Beside it, the helper is never a fork.
    DB = sqlite3.connect(":memory:")
    TAX = 2
    Cents = typing.NewType("Cents", int)

    @functools.cache
    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)

    class Priced:
        def net(self):
            return sum(self.prices)

    @dataclasses.dataclass
    class Order(Priced):
        prices: list[Cents]

        @property
        def total(self):
            return super().net() * TAX

        @functools.cached_property
        def largest(self):
            return max(price * TAX for price in self.prices)

        @functools.lru_cache
        def tag(name="a"):
            return xml.dom.minidom.parseString(f"<{name}/>").firstChild.tagName

        def save(self):
            DB.execute("SELECT 1")

    class Unset:
        def __reduce__(self):
            return "UNSET"

    UNSET = Unset()
    queuety.workflow("w").then(lambda state: {"order": Order([1, 2])}).dispatch()
    """

    async def scenario(ui):
        await ui.press("c", "!")
        assert await ask(ui, "order.total, order.largest, fib(30), Order.tag()") == '= (6, 4, 832040, "a")'
        assert await ask(ui, "Order([5]).total") == "= 10"
        assert "The script's DB cannot be copied" in await ask(ui, "order.save()")
        assert "The script's UNSET cannot be copied" in await ask(ui, "UNSET")

    drive(flow, scenario)


def test_it_works_inside_a_sub_workflow_of_an_async_script_and_after_the_script_has_ended(drive):
    flow = """
    import asyncio
    LIMIT = 10

    async def dig(state):
        return {"deep": state["n"] + 1}

    child = queuety.workflow("child").then(dig).then(lambda s: None)
    asyncio.run(queuety.workflow("w").run_workflow("nested", child).dispatch_async({"n": 1}))
    """

    async def scenario(ui):
        ui.debugger.breakpoints.use([Breakpoint("condition", "deep < LIMIT and 'deep' not in before")])
        await ui.press("c", "!")
        assert await ask(ui, "deep + LIMIT, list(before)") == '= (12, ["n"])'
        ui.debugger.breakpoints.use([])
        await ui.press("escape", "c", "c", "!")
        assert ui.debugger.program.exited
        assert await ask(ui, "deep") == "= 2"
        assert "no value, global or module is named 'LIMIT'" in await ask(ui, "LIMIT")

    drive(flow, scenario)
