"""The Python that `Y` copies must lead to the selected value."""

import pandas
import polars
import pyarrow

import queuety
from queuety import values

STATE = {
    "frame": pandas.DataFrame({"a": [5, 6]}, index=["p", "q"]),
    "series": pandas.Series([5, 6], name="n", index=[3, 4]),
    "polars": polars.DataFrame({"a": [5, 6]}),
    "polars_series": polars.Series("n", [5, 6]),
    "arrow": pyarrow.table({"a": [5, 6]}),
    "pairs": {(1, 2): 6},
    "tags": {"new"},
}
PATHS = {
    ("frame", "a", 1): "state['frame']['a'].iloc[1]",
    ("frame", values.INDEX, 1): "state['frame'].index[1]",
    ("series", "n", 1): "state['series'].iloc[1]",
    ("polars", "a", 1): "state['polars']['a'][1]",
    ("polars_series", "n", 1): "state['polars_series'][1]",
    ("arrow", "a", 1): "state['arrow']['a'][1]",
    ("pairs", values.Label("(1, 2)")): "state['pairs'][(1, 2)]",
}


def test_a_copied_path_is_python_for_that_kind_of_value(drive, tmp_path):
    async def scenario(ui):
        for path, code in PATHS.items():
            ui.screen.state.go_to(path)
            await ui.press("Copy path")
            assert ui.app.clipboard == code
            assert str(eval(code, {"state": STATE})) == ("q" if values.INDEX in path else "6")
        ui.screen.state.go_to(("tags",))
        await ui.press("l", "l", "Copy path")
        assert "A set's members have no path" in ui.prose()

    queuety.workflow("w").then(lambda state: None).dispatch(STATE, record=tmp_path / "run.queuety")
    drive(tmp_path / "run.queuety", scenario)
