"""Chat messages as a transcript. The classes here have the fields of the libraries' own."""

import re
from pathlib import Path
from types import SimpleNamespace as Object

import pytest

from queuety_tui.common.conversations import Conversation, is_conversation
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.viewer.transcript import Transcript, conversation_preview

OSLO = {"city": "Oslo"}
OSLO_TEXT = '{"city": "Oslo"}'
QUESTION = {"role": "user", "content": [{"type": "text", "text": "Cold?"}, {"type": "image_url", "image_url": "AAAA"}]}
LIBRARIES = {
    "OpenAI chat": [
        QUESTION,
        Object(
            choices=[
                Object(
                    message=Object(
                        role="assistant",
                        content=None,
                        reasoning_content="AAAA",
                        tool_calls=[Object(id="c", function=Object(name="weather", arguments=OSLO_TEXT))],
                    )
                )
            ],
            usage=Object(prompt_tokens=30, completion_tokens=5),
        ),
        {"role": "tool", "tool_call_id": "c", "content": "12°"},
    ],
    "OpenAI responses": [
        QUESTION,
        Object(
            object="response",
            output=[
                Object(type="reasoning", summary=[], content=None),
                Object(type="function_call", id="item", call_id="c", name="weather", arguments=OSLO_TEXT),
            ],
            usage=Object(input_tokens=30, output_tokens=5),
        ),
        {"type": "function_call_output", "call_id": "c", "output": "12°"},
    ],
    "Anthropic": [
        QUESTION,
        Object(
            role="assistant",
            content=[
                Object(type="thinking", thinking="AAAA"),
                Object(type="tool_use", id="c", name="weather", input=OSLO),
            ],
            usage=Object(
                input_tokens=10, cache_read_input_tokens=20, cache_creation_input_tokens=None, output_tokens=5
            ),
        ),
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "12°"}]}],
        },
    ],
    "LangChain": [
        Object(type="human", content=["Cold?", {"type": "image", "base64": "AAAA"}], additional_kwargs={}),
        Object(
            type="ai",
            content=[{"type": "reasoning"}, {"type": "tool_use", "id": "c", "name": "weather", "input": OSLO}],
            additional_kwargs={},
            tool_calls=[{"id": "c", "name": "weather", "args": OSLO, "type": "tool_call"}],
            usage_metadata={"input_tokens": 30, "output_tokens": 5},
            response_metadata={"token_usage": {"prompt_tokens": 30, "completion_tokens": 5}},
        ),
        Object(type="tool", content="12°", tool_call_id="c", status="success", additional_kwargs={}),
    ],
    "Pydantic AI": [
        Object(
            kind="request",
            parts=[Object(part_kind="user-prompt", content=["Cold?", Object(kind="binary", media_type="image/png")])],
        ),
        Object(
            kind="response",
            parts=[
                Object(part_kind="thinking", content="AAAA"),
                Object(part_kind="tool-call", tool_name="weather", args=OSLO, tool_call_id="c", id="item"),
            ],
            usage=Object(input_tokens=30, output_tokens=5),
        ),
        Object(kind="request", parts=[Object(part_kind="tool-return", content="12°", tool_call_id="c")]),
    ],
}

AGENT = """
import dataclasses

@dataclasses.dataclass
class Reply:
    content: str | None = None
    refusal: str | None = None
    role: str = "assistant"
    tool_calls: list = dataclasses.field(default_factory=list)
    usage: dict | None = None

def call(id, city):
    weather = {"id": id, "function": {"name": "weather", "arguments": '{"city": "%s"}' % city}}
    return Reply(tool_calls=[weather], usage={"prompt_tokens": 1200, "completion_tokens": 15})

def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}

def first(state):
    advice = "It is 12° in Oslo, and rain is on its way from the west, so take a coat and leave the bicycle at home."
    question = {"role": "user", "content": "Is Oslo cold?"}
    return {"messages": [question, call("a", "Oslo"), result("a", "12°"), Reply(advice)]}

def second(state):
    new = [{"role": "user", "content": "And Rome and Bern?"}, call("b", "Rome"), result("b", "24°"), call("c", "Bern")]
    return {"messages": queuety.append(*new, keep_last=6)}

queuety.workflow("agent").then(first).then(second).dispatch()
"""


def lines(view, *old):
    return [f"{line.mark}{line.text}".strip() for line in Transcript(Subject.of("m", view, *old)).lines()]


def rows(ui):
    return [" ".join(row.split()) for row in ui.text("MessageList").splitlines() if row.strip()]


def said(role, content):
    return {"role": role, "content": content}


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_reads_alike(library):
    assert lines(LIBRARIES[library]) == [
        "user  [0]",
        "Cold?",
        "[image]",
        "assistant  [1] · 30 tokens in, 5 out",
        "[thinking]",
        'weather(city="Oslo") → 12°',
    ]
    assert Conversation(LIBRARIES[library]).problems() == []


@pytest.mark.parametrize(
    "view",
    [
        [],
        [{"name": "Ann", "role": "user"}],
        [{"role": "Hamlet", "text": "To be"}],
        [{"type": "tool", "text": "hammer"}],
        [{"type": "phone_call", "id": "7", "minutes": 3}],
        [("user", "ann"), ("system", "root")],
        [said("user", "Hi"), 1, 2],
    ],
)
def test_other_lists_are_no_conversation(view):
    assert not is_conversation(view)


def test_odd_messages_are_shown_as_they_are():
    cut_short = {"role": "assistant", "tool_calls": [{"id": "a", "name": "f", "args": '{"ci'}, None]}
    failed = {"role": "tool", "tool_call_id": "a", "content": {"code": 4}, "status": "error"}
    assert lines([said("critic", ""), None, cut_short, failed]) == [
        *("critic  [0]", "(empty)", "?  [1]", "None", "assistant  [2]"),
        *('f({"ci) → error: {"code": 4}', "()", "! This call has no result."),
    ]


def test_a_changed_result_is_marked_beside_its_call():
    new = LIBRARIES["OpenAI chat"]
    assert lines(new, new[:2])[-2:] == ['weather(city="Oslo")', "+→ 12°"]
    old = [*new[:2], {**new[2], "content": "11°"}]
    assert lines(new, old)[-3:] == ['weather(city="Oslo")', "~→", "~1112°"]


def test_a_value_that_is_no_longer_a_conversation_has_no_messages():
    assert lines({"a": 1}, {"a": 2}) == lines([OSLO], [QUESTION]) == []


def test_the_preview_has_the_latest_messages():
    subject = Subject.of("m", [said("user", f"Number {number}") for number in range(10_000)])
    shown = [row.plain.strip() for row in conversation_preview(subject, 40, 5)]
    assert shown == ["user  [9998]", "│ Number 9998", "user  [9999]", "│ Number 9999"]
    assert conversation_preview(Subject.of("m", [OSLO]), 40, 5) is None


def test_the_manual_trims_no_call_from_its_result():
    manual = (Path(__file__).parents[3] / "docs" / "agents.md").read_text(encoding="utf-8")
    agent = {}
    exec(re.search(r"import queuety.*?(?=run = )", manual, re.S)[0], agent)
    messages = []
    for _ in range(12):
        messages.append(said("user", "And now?"))
        for _ in range(2):
            messages = agent["act"](messages, agent["think"](messages))["messages"].onto("messages", messages)
            assert messages[0]["role"] == "user"
            assert Conversation(messages).problems() == []
    assert len(messages) == 20


@pytest.mark.long
@pytest.mark.parametrize("size", [(80, 24), (170, 40)], ids=["narrow", "wide"])
def test_a_transcript_marks_what_was_added_trimmed_and_left_alone(drive, size):
    async def scenario(ui):
        await ui.press("s")
        assert "4 messages" in ui.row("#state", "messages")
        assert ui.row("#state", "[0]").startswith("+ ▸ [0] user Is Oslo cold?")
        await ui.press("s")
        assert re.search("6 messages.* -2 [+]4", ui.row("#state", "messages"))
        await ui.press("enter")
        shown = rows(ui)
        assert shown[:7] == [
            *("- user [0]", "- │ Is Oslo cold?", "- assistant [1] · 1,200 tokens in, 15 out", '- weather(city="Oslo")'),
            *("tool [0]", "→ 12°", "! This result's call is missing: a"),
        ]
        assert '+ weather(city="Rome") → 24°' in shown
        assert shown[-2:] == ['+ weather(city="Bern")', "+ ! This call has no result."]
        assert ui.header().endswith("+4 messages -2 messages")
        assert "6 messages · 1 result with no call · 1 call with no result" in ui.text(".status")

    drive(AGENT, scenario, size=size, snapshot=True)


@pytest.mark.long
def test_it_steps_and_opens_a_table_or_a_whole_message(drive):
    async def scenario(ui):
        await ui.press("s", "s", "enter", "S")
        assert 'weather(city="Oslo") → 12°' in rows(ui)
        assert ui.text(".status").strip() == "4 messages · 1 tool call · 1,200 tokens in, 15 out"
        await ui.press("v")
        assert ui.header().startswith("TABLE messages")
        await ui.press("escape", "G", "enter")
        assert ui.header().startswith("VALUE messages[3]")
        assert "refusal: None" in ui.text()
        await ui.press("escape", "S", "e", "v", "enter")
        assert "not in the state" in ui.header()
        assert rows(ui) == []

    drive(AGENT, scenario)


@pytest.mark.long
def test_what_is_at_the_cursor_is_edited_on_a_new_branch(drive):
    async def scenario(ui):
        await ui.press("s")
        first = ui.debugger.branch
        for keys, text in ((["down"] * 3, "-3°"), (["G"], "Stay in.")):
            ui.screen.state.go_to(("messages",))
            await ui.press("enter", *keys, "e")
            ui.app.screen.query_one("TextArea").text = text
            await ui.press("ctrl+s")
        messages = ui.debugger.level.snapshot.data()["messages"]
        assert (messages[2]["content"], messages[3].content) == ("-3°", "Stay in.")
        assert ui.debugger.branch != first

    drive(AGENT, scenario)


@pytest.mark.long
def test_a_script_has_it_too_with_secrets_masked_and_text_left_as_text(drive, tmp_path):
    script = tmp_path / "chat.py"
    script.write_text(
        'api_key = "sk-" + "9fK2" * 8\n'
        'messages = [{"role": "user", "content": "[bold]你好[/] \\x1b[2J " + api_key}]\n'
        'messages.append({"role": "assistant", "tool_calls": [{"id": "a", "name": "f", "args": {"k": api_key}}]})\n'
        'messages.append({"role": "tool", "tool_call_id": "a", "content": "line\\n" * 50 + "needle"})\n',
        encoding="utf-8",
    )

    async def scenario(ui):
        await ui.press("s", "s", "s", "s")
        ui.screen.state.go_to(("messages",))
        await ui.press("enter")
        assert "[bold]你好[/] \\x1b[2J" in ui.text()
        assert "9fK2" not in ui.text()
        assert rows(ui)[-1] == "+ … 197 more characters"
        await ui.press("*")
        assert ui.text().count("sk-9fK2") == 2
        await ui.press("/")
        await ui.type("needle")
        await ui.press("enter")
        assert rows(ui)[-1].startswith("+ │ needle")

    drive(script, scenario, is_script=True)


@pytest.mark.long
@pytest.mark.parametrize(("settings", "calls"), [({}, 10), ({"keep_last": 8}, 2)])
def test_the_agent_sample_shows_each_call_with_its_result(drive, settings, calls):
    async def scenario(ui):
        await ui.press("c")
        ui.screen.state.go_to(("messages",))
        await ui.press("enter", "G")
        assert 'almanac(topic="storage") → check it every week' in ui.prose(None)
        assert f"{calls} tool calls" in ui.prose(None)
        assert "with no" not in ui.prose(None)

    drive("agent_chat", scenario, size=(120, 30), assign=settings)


@pytest.mark.long
def test_a_conversation_has_messages_in_every_pane_and_other_records_have_rows(drive, tmp_path):
    job = tmp_path / "job.py"
    job.write_text(
        "def trim(m): return m[-2:]\n"
        "def make(role): return [{'role': role, 'content': str(n)} for n in range(4)]\n"
        "staff = make('admin')\n"
        "chat = make('user')\n"
        "chat = trim(chat)\n"
    )

    async def scenario(ui):
        await ui.press("c")
        assert "4 rows" in ui.row("#steps", "staff =")
        assert "4 messages" in ui.row("#steps", "chat = make")
        assert "4 → 2 messages" in ui.row("#steps", "chat = trim")
        assert "trim(chat) 2 messages 4 → 2 messages" in ui.prose()
        assert "2 messages" in ui.row("#state", "chat")

    drive(job, scenario, size=(120, 30), is_script=True)
