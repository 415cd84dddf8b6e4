"""What a pandas job looks like at 80 columns, from its tables' rows to a re-run."""

import pytest

JOB = """
import pandas

def load(dsn):
    return pandas.DataFrame({"shop": ["Bath", "York"] * 6_000, "amount": range(12_000), "note": "", "day": 1})

def clean(orders):
    return orders[orders.amount >= 1_500].drop(columns=["note", "day"]).astype({"shop": "category"})

flow = queuety.workflow("sales").prune_state_after(3)
flow.then(queuety.step(load, output="orders")).then(queuety.step(clean, output="orders")).then(print)
flow.dispatch({"dsn": "postgres://etl:s3cretPassw0rd@db.test/dw"})
"""
TOO_SOON = """
def rate(state):
    return {"rate": 2}
def price(state):
    return {"price": 10}
def bill(state):
    return {"total": state["rate"] * state["price"]}
queuety.workflow("bill").prune_state_after(1).then(rate).then(price).then(bill).dispatch()
"""


def test_a_tables_shape_and_counts_are_not_cut_by_the_end_of_its_row(drive):
    async def scenario(ui):
        await ui.press("s")
        assert "DataFrame 12,000 × 4 3 left" in ui.row("#state", "orders")
        await ui.press("s")
        await ui.until(lambda: "-1,500 rows -2 columns … 3 left" in ui.row("#state", "orders"))

    drive(JOB, scenario)


@pytest.mark.long
def test_a_pin_shows_the_cells_of_a_series_or_an_array(drive):
    async def scenario(ui):
        await ui.press("s", "!", *"orders.groupby('shop').size()", "ctrl+t", "!", *"np.arange(3)", "ctrl+t")
        await ui.until(lambda: "Bath: 6000, York: 6000" in ui.prose("#pins") and "0, 1, 2" in ui.prose("#pins"))

    drive(JOB, scenario, size=(100, 24))


def test_the_password_in_a_url_is_masked_until_it_is_revealed(drive):
    async def scenario(ui):
        assert "postgres://etl:[masked]@db.test" in ui.row("#state", "dsn")
        await ui.press("s", "g")
        assert "dsn came with the payload, and was read by load (#1)." in ui.prose()
        await ui.press("*")
        assert "s3cretPassw0rd" in ui.row("#state", "dsn")

    drive(JOB, scenario, size=(120, 24))


def test_a_key_that_was_kept_is_still_kept_after_a_rerun_from_an_earlier_step(drive):
    async def scenario(ui):
        await ui.press("c", "K", "c")
        ui.debugger.rerun(1)
        await ui.settle()
        await ui.press("c")
        assert ui.debugger.branch == 2
        assert ui.debugger.level.snapshot.data() == {"rate": 2, "total": 20}

    drive(TOO_SOON, scenario)


@pytest.mark.long
def test_an_answer_has_plain_numbers_and_its_key_columns_name(drive):
    async def scenario(ui):
        await ui.press("s", "!", *"np.float64(-86), [np.int8(2)]", "ctrl+t")
        await ui.until(lambda: "(-86.0, [2])" in ui.prose("#pins"))
        await ui.press("!", *"orders.groupby('shop').size()", "enter")
        await ui.until(lambda: "2 rows × 1" in ui.text())
        assert ui.text().splitlines()[1].split()[0] == "shop"

    drive(JOB, scenario, size=(100, 24))
