"""Objects and tables in the tree, and editing them."""

import pytest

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
        await ui.press("enter", "Y")
        assert ui.app.clipboard == "state['order'].total"
        await ui.press("/")
        await ui.type("2026-03")
        await ui.press("enter")
        assert ui.row("#state", "2026").startswith("date(2026-03")
        await ui.press("<", "L", "c")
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
