"""`queuety eval`."""

import pytest

from tests.support.command import queuety_command, write_workflow

SHOP = """
import dataclasses, pathlib
pathlib.Path("imported").touch()

@dataclasses.dataclass
class Order:
    price: int
    def doubled(self):
        return self.price * 2
"""
FLOW = """
from shop import Order
(
    queuety.workflow("job")
    .then(lambda s: {"rows": [1, 2, 3], "raw": "a\\nb\\x1b[2J"}, "load")
    .then(lambda s: {"rows": s["rows"][1:]}, "trim")
    .then(lambda s: {"order": Order(4), "rows": s["rows"]}, "order")
    .prune_state_after(2)
    .dispatch({"api_token": "tok-1234567890", "login": {"password": "abc"}})
)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eval")
    (folder / "shop.py").write_text(SHOP)
    done = queuety_command("run", write_workflow(folder, FLOW), "--record", "r.queuety", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def ask(folder):
    (folder / "imported").unlink(missing_ok=True)

    def ask(*arguments):
        done = queuety_command("eval", "r.queuety", *arguments, cwd=folder)
        return done.returncode, done.stdout or done.stderr

    return ask


def test_it_prints_a_result_at_any_frame(ask):
    assert ask("[rows, math.isclose(1, 1.0)]") == (0, "[[2, 3], True]\n")
    assert ask('-len(before["rows"]) + len(rows)', "--at", "trim") == (0, "-1\n")
    assert ask("raw", "--at", "1") == (0, "a\nb\\x1b[2J\n")


def test_it_exits_1_if_the_expression_raises_and_says_where_a_key_went(ask):
    said = "'raw' was written by load (#1) and pruned after order (#3). Step #2 is the last that has it."
    assert ask("len(raw)") == (1, f"queuety: {said}\n")
    assert ask("order", "--at", "0") == (1, "queuety: 'order' is not written until #3.\n")
    assert ask("1 / 0") == (1, "queuety: ZeroDivisionError: division by zero\n")


def test_a_wrong_call_exits_2(ask):
    assert ask("1", "--at", "4") == (2, "queuety: There is no step 4: the steps are 0 to 3.\n")


def test_nothing_that_the_recording_names_runs_without_trust(ask, folder):
    assert ask("[order, order.price]") == (0, "[Order(price=4), 4]\n")
    status, said = ask("order.doubled()")
    assert status == 1
    assert "--trust" in said
    assert not (folder / "imported").exists()
    assert ask("order.doubled()", "--trust") == (0, "8\n")


@pytest.mark.long
def test_secrets_are_masked(ask):
    assert ask("login['password']") == (0, "[masked]\n")
    assert "1234567890" not in ask("[f'Bearer {api_token}', state]")[1]
    assert ask("print(api_token) or int(api_token)")[1].count("[masked]") == 2


@pytest.mark.long
def test_a_table_is_real_and_is_printed_in_columns(tmp_path):
    flow = """
    import pandas
    table = pandas.DataFrame({"city": ["Oslo", "Rome", "Oslo"], "n": [1, 2, 3], "password": "hunter"})
    queuety.workflow("t").then(lambda s: {"table": table}).dispatch()
    """
    queuety_command("run", write_workflow(tmp_path, flow), "--record", "r.queuety", cwd=tmp_path)
    done = queuety_command("eval", "r.queuety", "table.groupby('city').max()", cwd=tmp_path)
    assert done.stdout == "city  n  password\nOslo  3  [masked]\nRome  2  [masked]\n"
    assert queuety_command("eval", "r.queuety", "table.n.sum()", cwd=tmp_path).stdout == "6\n"
    done = queuety_command("eval", "r.queuety", "np.arange(4).reshape(2, 2)", cwd=tmp_path)
    assert done.stdout == "ndarray 2 × 2 int64\n[[0, 1], [2, 3]]\n"
    done = queuety_command("eval", "r.queuety", "table.city.unique()", cwd=tmp_path)
    assert done.stdout == "['Oslo', 'Rome']\n"
    assert queuety_command("eval", "r.queuety", "table.n.dtype", cwd=tmp_path).stdout == "dtype('int64')\n"
