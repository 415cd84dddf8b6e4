"""What the table says of how its rows were matched."""

import queuety


def test_the_status_names_the_key_that_mends_a_poor_match(drive, tmp_path):
    old = [{"name": f"old{n}", "price": n + 0.25} for n in range(9)]
    new = [{"name": f"new{n}", "price": n + 0.5} for n in range(6)]

    async def scenario(ui):
        await ui.press("s", "enter", "s")
        assert "6 rows × 2 · matched by content · u picks a column" in ui.text()
        await ui.press("s")
        assert "matched by" not in ui.text()

    flow = queuety.workflow("w")
    for rows in (old, new, new[1:]):
        flow.then(lambda state, rows=rows: {"rows": rows})
    flow.dispatch(record=tmp_path / "run.queuety")
    drive(tmp_path / "run.queuety", scenario)
