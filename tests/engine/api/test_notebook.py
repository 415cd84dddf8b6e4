"""A run as a notebook shows it."""

from xml.etree import ElementTree

from tests.engine.support import chain, failure, writes


def rows(run):
    page = ElementTree.fromstring(run._repr_html_())
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def test_it_lists_the_steps_their_keys_and_the_findings():
    def late(state):
        return {"c": state["a"]}

    run = failure(chain("a", "b", late).prune_state_after(1), {"input": 1}).run
    assert [row[:5] for row in rows(run)[:4]] == [
        ["#", "Step", "Added", "Changed", "Pruned"],
        ["0", "payload", "input", "", ""],
        ["1", "a", "a", "", ""],
        ["2", "b", "b", "", "a"],
    ]
    assert "<li><strong>error: pruned-read at late (#3)</strong>" in run._repr_html_()


def test_text_stays_text_and_secrets_are_masked():
    def refuse(state):
        raise ValueError(f"<img src=x> {state['config']['password']}")

    workflow = chain(name="<script>").then(writes(**{"<b>&": 1}), "</td>").then(refuse)
    run = failure(workflow, {"config": {"password": "hunter2-hunter2"}}).run
    assert rows(run)[2][1:3] == ["</td>", "<b>&"]
    assert rows(run)[-1] == ["refuse failed: ValueError: <img src=x> [masked]"]
    assert "&lt;script&gt;: failed" in run._repr_html_()


def test_a_long_run_shows_its_two_ends():
    table = rows(chain(*(f"s{number}" for number in range(100))).dispatch())
    assert len(table) == 22
    assert (table[11], table[-1][1]) == (["… 81 more frames …"], "s99")
