import pytest

UNDOES = """
def release(state):
    print("calling the hotel")
    return f"released {state['room']}"
def refund(state):
    raise ConnectionError("no answer")
flow = queuety.workflow("trip").then(lambda state: {"room": 214}, "hold", undo=release, timeout=5, attempts=2)
flow.then(lambda state: {"paid": 90}, "pay", undo=refund).then(lambda state: 1 / 0, "confirm").dispatch()
"""


def test_each_undo_and_its_result_is_shown(drive):
    async def scenario(ui):
        await ui.press("shift+tab", "j")
        assert "It gets 2 attempts. Its timeout is" in ui.prose()
        assert "release undoes it." in ui.prose()
        await ui.press("c", "Cancel run")
        assert "The completed steps will be undone" in ui.prose(None)
        await ui.press("enter")
        await ui.see("hold was undone: 'released 214'")
        assert "pay was not undone: ConnectionError: no answer" in ui.prose()
        assert "calling the hotel" in ui.prose()
        assert ui.row("#steps", "hold").endswith("undone")
        assert ui.row("#steps", "2 pay").endswith("undo ✗")

    drive(UNDOES, scenario, snapshot=True)


def test_each_items_undo_is_shown_and_so_are_the_items_that_have_none(drive):
    source = """
    def release(state, seat, ticket):
        return 1 / (seat == "A")
    flow = queuety.workflow("trip").for_each("seats", lambda state, seat: seat, "held", name="hold", undo_item=release)
    flow.for_each("seats", lambda state, seat: 1 / (seat == "A"), "paid", name="pay").dispatch({"seats": ["A", "B"]})
    """

    async def scenario(ui):
        await ui.press("shift+tab", "j")
        assert "release undoes each finished item." in ui.prose()
        await ui.press("c", "Cancel run", "enter")
        await ui.see("hold › item 0 was undone")
        assert "hold › item 1 was not undone: ZeroDivisionError" in ui.prose()
        assert "In pay, item 0 had finished, and was not undone." in ui.prose()
        assert ui.row("#steps", "hold").endswith("undo ✗")

    drive(source, scenario)


def test_cancelling_again_goes_on_after_an_undo_took_the_worker_down(drive):
    async def scenario(ui):
        await ui.press("c", "Cancel run", "enter")
        await ui.see("pay may not be undone")
        await ui.press("Cancel run", "enter", "enter")  # The second agrees to a restart.
        await ui.see("hold was undone")

    drive("import os\n" + UNDOES.replace('raise ConnectionError("no answer")', "os._exit(1)"), scenario)


def test_a_stream_shows_while_it_runs(drive, tmp_path):
    source = """
    import os, time
    def reply():
        yield "Once "
        yield "upon"
        while not os.path.exists("go"):
            time.sleep(0.01)
    queuety.workflow("story").then(queuety.step(reply, output="words")).dispatch()
    """

    async def scenario(ui):
        await ui.pilot.press("s")
        await ui.see("Once upon")
        assert "reply is running" in ui.prose()
        (tmp_path / "go").touch()
        await ui.settle()
        assert "(streamed 2 chunks)" in ui.prose()

    drive(source, scenario)


def test_an_append_shows_what_came_and_what_fell_off(drive):
    source = """
    def note(state):
        return {"log": queuety.append("third", keep_last=2)}
    queuety.workflow("notes").then(note).dispatch({"log": ["first", "second"]})
    """

    async def scenario(ui):
        await ui.press("s")
        assert "appended 1 item to log, and 1 fell off" in ui.prose()
        await ui.press("g", "right")
        assert ui.row("#state", "first").startswith("-")
        assert ui.row("#state", "third").startswith("+")

    drive(source, scenario, snapshot=True)


def test_an_append_is_not_told_as_a_read(drive):
    source = """
    def note(state):
        return {"log": queuety.append(state["topic"])}
    def again(state):
        return {"log": queuety.append("more")}
    queuety.workflow("notes").then(note).then(again).dispatch({"topic": "tea"})
    """

    async def scenario(ui):
        await ui.press("s")
        assert "Read topic." in ui.prose()
        assert "Did not find" not in ui.prose()
        await ui.press("s")
        assert "appended 1 item to log" in ui.prose()
        assert "Read" not in ui.prose()
        ui.screen.state.go_to(("log",))
        ui.screen.detail.action_tab("Key")
        await ui.settle()
        assert "log was appended to by again (#2)" in ui.prose()
        assert "#1 note + appended 1 item" in ui.prose()
        assert "#2 again ~ appended 1 item" in ui.prose()
        assert "· read it" not in ui.prose()

    drive(source, scenario, size=(100, 40))


def test_a_change_in_place_is_called_that(drive):
    source = """
    def count(state):
        state["rows"].pop()
        return {"total": len(state["rows"])}
    queuety.workflow("sums").then(count).dispatch({"rows": [1, 2, 3], "total": 0})
    """

    async def scenario(ui):
        await ui.press("s")
        assert "changed total; changed rows in place" in ui.prose()
        ui.screen.state.go_to(("rows",))
        ui.screen.detail.action_tab("Key")
        await ui.settle()
        assert "#1 count ~ changed it in place" in ui.prose()

    drive(source, scenario, size=(100, 40))


@pytest.mark.long
def test_a_pools_items_print_once_and_are_listed(drive):
    async def scenario(ui):
        await ui.press("s", "s")
        assert ui.debugger.root.timeline[2].printed.count("1,229 primes from 0") == 1
        await ui.press("shift+tab", "space", "j")
        assert "1,229 primes from 0" in ui.prose()

    drive("every_core", scenario)
