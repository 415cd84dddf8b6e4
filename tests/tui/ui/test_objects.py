"""Objects and tables in the tree, and editing them."""

import pytest

from queuety import values

FLOW = """
import dataclasses, datetime, decimal, numpy

@dataclasses.dataclass
class Order:
    total: decimal.Decimal
    tags: set
    weights: object

def make(state):
    order = Order(decimal.Decimal("1.50"), {"new"}, numpy.arange(400.0))
    return {"order": order, "by_day": {datetime.date(2026, 3, 1): 2}}

def use(state):
    order = state["order"]
    return {"said": f"{type(order).__name__} {order.total!r} {sorted(order.tags)} {order.weights.sum()}"}

queuety.workflow("w").then(make).then(use).dispatch()
"""


def select(ui, *path):
    ui.screen.state.go_to(path)


def test_objects_unfold_by_field_with_their_changes_marked(drive):
    async def scenario(ui):
        await ui.press("s", "s", "s", "s", "3")
        assert ui.row("#state", "[0]") == "~ ▾ [0] Invoice (4 fields)"
        assert ui.row("#state", "amount") == "~ amount Decimal('120.10') → Decimal('135.10')"
        assert ui.row("#state", "status") == "~ status Status.OPEN → Status.LATE"
        assert ui.row("#state", "due") == "due date(2026-01-20)"

    drive("real_objects", scenario, size=(120, 36))


def test_a_field_is_edited_as_a_python_literal_and_the_step_gets_the_real_object(drive):
    async def scenario(ui):
        await ui.press("s")
        for field, typed in (("total", "Decimal('9.99')"), ("tags", "{'a', 'b'}")):
            select(ui, "order", field)
            await ui.press("e")
            ui.app.screen.query_one("TextArea").text = typed
            await ui.press("ctrl+s")
        await ui.press("s")
        said = ui.debugger.level.snapshot.data()["said"]
        assert said == "Order Decimal('9.99') ['a', 'b'] 79800.0"

    drive(FLOW, scenario)


@pytest.mark.long
def test_search_paths_and_conditions_reach_inside_objects(drive):
    async def scenario(ui):
        await ui.press("s", "s", "/")
        await ui.type("1.50")
        await ui.press("enter", "Copy path")
        assert ui.app.clipboard == "state['order'].total"
        await ui.press("/")
        await ui.type("2026-03")
        await ui.press("enter")
        assert ui.row("#state", "2026").startswith("date(2026-03")
        await ui.press("<", "Breakpoints", "!")
        await ui.type("order.total > 1 and order.weights.sum() > 0")
        await ui.press("enter", "escape", "c")
        assert ui.debugger.level.cursor == 1

    drive(FLOW, scenario, size=(120, 36))


@pytest.mark.long
def test_a_pandas_and_scikit_learn_pipeline_steps_prunes_rewinds_and_forks(drive):
    async def scenario(ui):
        await ui.press("c")
        weak = ui.debugger.level.snapshot.data()["accuracy"]
        await ui.press("S")
        assert ui.row("#state", "wines").startswith("- ▸ wines DataFrame 178 × 14")
        await ui.press("S")
        select(ui, "strength")
        await ui.press("e")
        ui.app.screen.query_one("TextArea").text = "0.0001"
        await ui.press("ctrl+s", "c", "enter")
        assert ui.debugger.branch == 1
        assert ui.debugger.level.snapshot.data()["accuracy"] < weak

    drive("train_model", scenario, size=(170, 46))


JOB = """
class Job:
    def __init__(self, tries):
        self._client = {"host": "example"}
        self.error = None
        self._tries = tries
        self.tags = []
        self.name = "load"
        self.rows = 0

def make(state):
    return {"job": Job(1), "after": 1}

def retry(state):
    return {"job": Job(2)}

queuety.workflow("w").then(make).then(retry).dispatch()
"""


def inside(ui):
    """The names in the rows of the State pane's first key."""
    tree = ui.screen.state.view
    paths = [tree.row(index).path for index in range(len(tree))]
    return [getattr(path[-1], "value", path[-1]) for path in paths if path[0] == "job" and path[1:]]


@pytest.mark.long
def test_private_and_empty_fields_are_folded_unless_changed_or_sought(drive):
    async def scenario(ui):
        await ui.press("s", "1")
        assert 'Job name: "load", rows: 0, …' in ui.row("#state", "job")
        job = ui.screen.state.view.value(ui.screen.state.view.key_node("job"))
        assert values.preview(job, 40).startswith('Job(name="load", rows=0, _client=')
        await ui.press("3")
        assert inside(ui) == ["name", "rows", "private or empty"]
        assert ui.row("#state", "private") == "▸ 4 private or empty"
        await ui.press("s")
        assert inside(ui) == ["_tries", "name", "rows", "private or empty"]
        assert ui.row("#state", "_tries") == "~ _tries 1 → 2"
        await ui.press("/")
        await ui.type("example")
        await ui.press("enter")
        assert ui.screen.state.node.path == ("job", "_client", "host")
        assert inside(ui)[3:] == ["private or empty", "_client", "host", "error", "tags"]
        await ui.press("up", "up", "space")
        assert ui.row("#state", "private") == "▸ 3 private or empty"

    drive(JOB, scenario, size=(120, 36))


@pytest.mark.long
def test_every_row_is_found_where_it_is_drawn_among_folded_fields(drive):
    async def scenario(ui):
        for key in "ss234560":
            await ui.press(key)
            for path in (("after",), ("job", 1, "_client", "host")):
                select(ui, *path)
                tree = ui.screen.state.view
                assert tree.row(tree.find(path)).path == path
                assert [tree.find(tree.row(index).path) for index in range(len(tree))] == list(range(len(tree)))

    drive(JOB.replace("Job(1)", "[Job(Job(1)), Job(1)]").replace("Job(2)", "[Job(Job(2)), Job(1)]"), scenario)
