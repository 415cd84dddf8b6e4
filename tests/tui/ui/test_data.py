"""What a step did to the data, as the tree shows it."""

import pytest

from queuety_tui.ui.workspace import Workspace

CHAT = """
PROMPT = "You are a careful assistant for a garden centre.\\n\\n" + "Greet the customer warmly. " * 6
PROMPT += "Answer {} and name your sources.\\n\\tNever guess. " + "Thank them for coming. " * 6

def begin(state):
    said = [{"role": ["user", "assistant"][n % 2], "content": f"Message {n}"} for n in range(30)]
    return {"prompt": PROMPT.format("briefly"), "messages": said}
def trim(state):
    return {"prompt": PROMPT.format("fully"), "messages": state["messages"][1:]}
def count(state):
    return {"first": state["messages"][0]["content"], "count": len(state["messages"]), "same": state["prompt"]}
queuety.workflow("chat").then(begin).then(trim).then(count).dispatch()
"""


def test_dropped_duplicates_are_struck_through_where_they_stood(drive):
    async def scenario(ui):
        await ui.press(*"sssss")
        assert "-2 rows" in ui.row("#state", "rows")
        assert ui.row("#state", "[45]").startswith('- ▸ [45] order: "A1002", shop: "AMS-1"')
        assert ui.row("#state", "48 unchanged")
        await ui.press("l", "G")
        rows = [row[:10] for row in map(" ".join, map(str.split, ui.text("#state").replace("│", "").splitlines()))]
        start = rows.index("▸ [44] ord")
        assert rows[start + 1 : start + 4] == ["- ▸ [45] o", "- ▸ [46] o", "▸ [45] ord"]

    drive("etl_orders", scenario, snapshot=True)


def test_a_trim_removes_the_first_message_and_a_changed_word_shows_in_context(drive):
    async def scenario(ui):
        await ui.press("s", "s")
        assert ui.row("#state", "[0]") == "- ▸ [0] user Message 0"
        assert "Answer brieflyfully and" in ui.row("#state", "prompt")

    drive(CHAT, scenario, snapshot=True)


def test_a_removed_item_is_put_back_in_its_place(drive):
    async def scenario(ui):
        await ui.press("s", "s", "g", "j", "j", "Delete")
        assert "is not there at this step" in ui.prose()
        await ui.press("e", "s")
        state = ui.debugger.level.snapshot.data()
        assert (state["first"], state["count"]) == ("Message 0", 30)

    drive(CHAT, scenario)


def test_a_value_that_the_user_folded_stays_folded(drive):
    async def scenario(ui):
        await ui.press(*"sss")
        assert ui.row("#state", "[0]")
        await ui.press("space", "s")
        assert ui.row("#state", "rows").startswith("~ ▸ rows")
        await ui.press("0")
        assert ui.row("#state", "[48]") == '~ ▸ [48] quantity: "two" → "TWO"'
        await ui.press("j", "j", "j", "enter")
        assert ui.row("#state", "[1]")

    drive("etl_orders", scenario)


@pytest.mark.long
def test_a_wide_terminal_previews_the_selected_value(drive):
    async def scenario(ui):
        await ui.press(*"ssssssss", "s")
        assert ui.row("#state", "A1002").startswith("~ ▸ A1002 total.net: 15800 → 14220")
        await ui.press("Preview")
        assert not ui.screen.query_one("#value").display
        await ui.press("Preview", *"SSSS")
        assert ui.row("#value", "shop") == "order shop customer sku quantity"
        assert ui.row("#value", "- 45") == "- 45 A1002 AMS-1 C-115 BEANS-1K 4"

    drive("etl_orders", scenario, size=(170, 46), snapshot=True)


@pytest.mark.long
@pytest.mark.parametrize("size", [(80, 24), (150, 40)], ids=["narrow", "wide"])
def test_a_text_opens_as_text_with_its_changed_words(drive, size):
    async def scenario(ui):
        await ui.press("s", "g", "enter")
        lines = [line.strip() for line in ui.text("DocumentList").splitlines()]
        assert lines[:2] == ["You are a careful assistant for a garden centre.", ""]
        assert set(" ".join(lines[2:4]).split()) <= set(CHAT.replace('"', " ").split()) | {"briefly", "sources."}
        await ui.press("s", "/", *"THANK", "enter", "n")
        assert "Answer brieflyfully and" in ui.prose("DocumentList")
        assert "Matching row 2 of" in ui.prose("#message")
        await ui.press("D")
        assert "Answer fully and" in ui.prose("DocumentList")
        await ui.press("D")

    drive(CHAT, scenario, size=size, snapshot=True)


@pytest.mark.long
@pytest.mark.parametrize("size", [(80, 24), (150, 40)], ids=["narrow", "wide"])
def test_any_other_value_opens_in_colour_with_its_texts_as_text(drive, size):
    source = """
    import dataclasses, datetime
    @dataclasses.dataclass
    class Reply:
        text: str
        tokens: int
    def ask(state):
        reply = Reply("Two things:\\n1. Water early.\\n2. Mulch [b]well[/b].\\x1b[31m", 12)
        return {"call": {"day": datetime.date(2026, 3, 1), "ok": True, "tags": ["a", "b"], "reply": reply, "old": None}}
    def fix(state):
        call = state["call"]
        call["reply"] = Reply(call["reply"].text.replace("early", "late"), 13)
        call["tags"].insert(0, "new")
        del call["old"]
    queuety.workflow("calls").then(ask).then(fix).dispatch()
    """

    async def scenario(ui):
        await ui.press("s", "s", "enter")
        lines = [" ".join(line.split()) for line in ui.text("DocumentList").splitlines()]
        expected = ["ok: True", '+ [0] "new"', "│ Two things:", "~ │ 1. Water earlylate.", "~ tokens: 12 → 13"]
        assert {*expected, "│ 2. Mulch [b]well[/b].\\x1b[31m", "- old: None"} <= set(lines)

    drive(source, scenario, size=size, snapshot=True)


@pytest.mark.long
def test_a_text_is_edited_as_it_reads(drive):
    async def scenario(ui):
        await ui.press("s", "s", "g", "enter", "e")
        await ui.see("Type the text")
        before = ui.debugger.level.snapshot.data()["prompt"]
        assert ui.app.screen.query_one("TextArea").text == before
        await ui.press('"', "enter", "ctrl+s", "s")
        assert ui.debugger.level.snapshot.data()["same"] == f'"\n{before}'
        await ui.press("/", *"first", "enter", "e", "ctrl+t")
        await ui.see("Type JSON")
        ui.app.screen.query_one("TextArea").text = "7"
        await ui.press("enter")
        assert ui.debugger.level.snapshot.data()["first"] == 7

    drive(CHAT, scenario)


def test_the_step_tab_follows_a_reply_that_is_printed_word_by_word(drive):
    source = """
    import time
    def reply(state):
        for number in range(150):
            print(f"word{number}", end=" ", flush=True)
        time.sleep(30)
    queuety.workflow("stream").then(reply).dispatch()
    """

    async def scenario(ui):
        await ui.type("s")
        await ui.see("word149")
        await ui.press("ctrl+c")

    drive(source, scenario)


@pytest.mark.parametrize("lines", [200, 20_000], ids=["short", "long"])
def test_an_edit_after_a_search_begins_at_the_match(drive, monkeypatch, lines):
    """The step removes a match, which the viewer still shows. A long text goes straight to the user's editor."""
    commands = []
    monkeypatch.setenv("EDITOR", "true")
    monkeypatch.setattr(Workspace, "run_editor", lambda self, command: commands.append(command))

    async def scenario(ui):
        await ui.press("s", "s", "enter", "/", *"needle", "enter", "n", "n", "e")
        await ui.see("Type the text")
        if lines == 200:
            assert ui.app.screen.query_one("TextArea").cursor_location == (120, 2)
            assert "a Needle 120" in ui.text()
            await ui.press("ctrl+o")
        await ui.until(lambda: commands)
        assert commands[0][1] == "+121"

    source = f"""
        def text(*places):
            return "\\n".join(f"a Needle {{n}}" if n in places else f"a straw {{n}}" for n in range({lines}))
        flow = queuety.workflow("w").then(lambda state: {{"text": text(10, 60, 120, 180)}})
        flow.then(lambda state: {{"text": text(60, 120, 180)}}).dispatch()
        """
    drive(source, scenario)
