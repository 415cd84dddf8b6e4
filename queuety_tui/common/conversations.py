"""A list of chat messages, read as who said what, with each tool call beside its result.

Messages are recognised by their fields, so a dict and an object read alike, and no library is imported. The fields are
those of OpenAI's chat and responses APIs, Anthropic, LangChain and Pydantic AI.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from queuety import comparing, values, words

Fields = Mapping[Any, Any]

_SAMPLED = 12  # So many items decide whether a list is a conversation.
_LONGEST_VALUE = 10_000_000
_ROLES = {"system", "developer", "user", "assistant", "tool"}
_OTHER_ROLE_NAMES = {
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "model": "assistant",
    "function": "tool",
    "request": "user",
    "response": "assistant",
}
_CONTENT = ("content", "text", "parts")
_CALL_IDS = ("tool_call_id", "tool_use_id", "call_id", "id")
_ARGUMENTS = ("arguments", "args", "input", "action")
_TEXT_ENDINGS = ("text", "message", "refusal", "_prompt", "_feedback")
_RESULT_ENDINGS = ("tool_result", "tool_return", "_call_output")
_CALL_ENDINGS = ("tool_use", "_call")
# Anthropic counts the cached part of a prompt apart from the rest.
_INPUT_TOKENS = ("input_tokens", "prompt_tokens", "request_tokens")
_CACHED_TOKENS = ("cache_read_input_tokens", "cache_creation_input_tokens")
_OUTPUT_TOKENS = ("output_tokens", "completion_tokens", "response_tokens")


@dataclass(eq=False, slots=True)
class Part:
    """One thing in a message. `path` leads from the message to `value`, which is a text, arguments or a result.

    An attachment is something that is named and not shown, such as an image or the model's thinking.
    """

    kind: Literal["text", "attachment", "call", "result"]
    role: str
    path: values.Path
    value: Any
    name: str = ""
    call_id: str = ""
    is_error: bool = False
    is_hosted: bool = False  # The service ran this tool itself, so the program owes it no result.

    @property
    def text(self) -> str:
        """The whole part as text, which is not yet printable."""
        if self.kind == "call":
            return f"{self.name}({_spell_arguments(self.value)})"
        if self.kind == "attachment":
            return f"[{self.name}]"
        if isinstance(self.value, str):
            return self.value
        if _are_blocks(self.value):
            return "\n".join(part.text for part in _content_parts(self.value, self.role, ()))
        return values.preview(self.value, _LONGEST_VALUE)


class Tokens(NamedTuple):
    input: int = 0
    output: int = 0

    def __str__(self) -> str:
        return f"{self.input:,} tokens in, {self.output:,} out"


class Message(NamedTuple):
    """It has at least one part."""

    parts: list[Part]
    tokens: Tokens = Tokens()
    author: str = ""

    @property
    def role(self) -> str:
        return self.parts[0].role


class Conversation:
    """Every item of a list as a message. An item that is no message is shown as it is, under the role `?`."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.messages = [read_message(item) or Message([Part("text", "?", (), item)]) for item in items]
        self.tokens = Tokens(
            sum(message.tokens.input for message in self.messages),
            sum(message.tokens.output for message in self.messages),
        )
        self.call_count = 0
        self.results: dict[Part, tuple[int, Part]] = {}  # For each call, its result and the index of that message.
        self.answers: set[Part] = set()  # The results that have a call.
        self.without_call: dict[Part, int] = {}  # Each with the index of its message.
        self.without_result: dict[Part, int] = {}
        self._pair()

    def facts(self) -> list[str]:
        """What sums it up, the most telling first."""
        facts = [words.plural(len(self.messages), "message")]
        if self.call_count:
            facts.append(words.plural(self.call_count, "tool call"))
        if any(self.tokens):
            facts.append(str(self.tokens))
        return facts

    def problems(self) -> list[str]:
        """What a service would refuse the conversation for."""
        kinds = [(self.without_call, "result", "call"), (self.without_result, "call", "result")]
        return [f"{words.plural(len(parts), noun)} with no {lacking}" for parts, noun, lacking in kinds if parts]

    def _pair(self) -> None:
        """A result answers the earliest waiting call that has its id. Some programs reuse ids, and some have none."""
        waiting: dict[str, deque[Part]] = {}
        for index, message in enumerate(self.messages):
            for part in message.parts:
                if part.kind == "call":
                    self.call_count += 1
                    waiting.setdefault(part.call_id, deque()).append(part)
                    if not part.is_hosted:
                        self.without_result[part] = index
                elif part.kind == "result" and waiting.get(part.call_id):
                    call = waiting[part.call_id].popleft()
                    self.results[call] = index, part
                    self.answers.add(part)
                    self.without_result.pop(call, None)
                elif part.kind == "result" and part.call_id:  # With no id, its call may be in fields of any name.
                    self.without_call[part] = index


def is_conversation(view: Any) -> bool:
    """Whether it is a list of which most items are messages."""
    if type(view) not in (list, tuple, deque) or not view:
        return False
    items = [view[index] for index in comparing.sample_of(range(len(view)), _SAMPLED)]
    return any(map(is_surely_message, items)) and 2 * sum(read_message(item) is not None for item in items) > len(items)


def may_be_message(fields: Sequence[Any]) -> bool:
    """Whether a record with these fields is worth reading, to see if it is a message."""
    return any(name in fields for name in (*_CONTENT, "tool_calls", "choices"))


def is_surely_message(view: Any) -> bool:
    """Whether it could hardly be anything else. A pair, or a `phone_call`, is a message only among others."""
    kind = _text_of(_fields(view), "type")
    if type(view) is tuple or (kind.endswith("_call") and kind != "function_call"):
        return False
    message = read_message(view)
    return message is not None and message.role in _ROLES


def read_message(view: Any) -> Message | None:
    """None means that the view is no message."""
    if type(view) is tuple and len(view) == 2 and isinstance(view[0], str) and _role_named(view[0]) in _ROLES:
        return Message([Part("text", _role_named(view[0]), (1,), view[1])])
    fields = _fields(view)
    parts = _message_parts(fields, ())
    return Message(parts, _tokens(fields), _text_of(fields, "name") if "content" in fields else "") if parts else None


def _message_parts(fields: Fields, path: values.Path) -> list[Part]:
    # These two are OpenAI's whole replies, which are where it keeps the counts of tokens.
    if type(choices := fields.get("choices")) is list and choices:
        return _message_parts(_fields(_fields(choices[0]).get("message")), (*path, "choices", 0, "message"))
    if _text_of(fields, "object") == "response":
        return list(_content_parts(fields.get("output"), "assistant", (*path, "output")))
    role = _role(fields)
    if not role:
        kind = _text_of(fields, "type")
        is_call = kind.endswith(("_call", "_call_output")) and _text_of(fields, "call_id", "id")
        is_item = is_call or (kind == "reasoning" and "summary" in fields)
        return list(_block_parts(fields, "assistant", path)) if is_item else []
    content = _first_set(fields, *_CONTENT, "refusal")
    if content is None and "tool_calls" not in fields and "function_call" not in fields:
        return []
    if role == "tool":
        return [_result(fields, path, _text_of(fields, "tool_call_id", "call_id"))]
    parts = list(_content_parts(fields.get(content), role, (*path, content or "content")))
    # LangChain lists a call both among the content's blocks and in `tool_calls`, which is the one that it sends.
    calls = list(_listed_calls(fields, role, path))
    listed = {call.call_id for call in calls}
    parts = [part for part in parts if part.kind != "call" or part.call_id not in listed] + calls
    if _text_of(fields, "reasoning_content", "reasoning"):
        parts.insert(0, Part("attachment", role, path, None, "thinking"))
    return parts or [Part("text", role, (*path, content) if content else path, "")]


def _role(fields: Fields) -> str:
    """LangChain has the role as a message's `type`, and Pydantic AI as its `kind`."""
    if role := _text_of(fields, "role"):
        return _role_named(role)
    if "additional_kwargs" in fields or _text_of(fields, "type") in ("human", "ai") or "tool_call_id" in fields:
        return _role_named(_text_of(fields, "type"))
    kind = _text_of(fields, "kind")
    return _role_named(kind) if kind in ("request", "response") and "parts" in fields else ""


def _role_named(name: str) -> str:
    return _OTHER_ROLE_NAMES.get(name, name)


def _listed_calls(fields: Fields, role: str, path: values.Path) -> Iterator[Part]:
    for name in ("tool_calls", "invalid_tool_calls"):
        if type(calls := fields.get(name)) in (list, tuple):
            for index, call in enumerate(calls or ()):
                yield _call(_fields(call), role, (*path, name, index))
    if call := _fields(fields.get("function_call")):
        yield _call(call, role, (*path, "function_call"))


def _content_parts(content: Any, role: str, path: values.Path) -> Iterator[Part]:
    if type(content) in (list, tuple):
        for index, block in enumerate(content):
            if fields := _fields(block):
                yield from _block_parts(fields, role, (*path, index))
            else:
                yield Part("text", role, (*path, index), block)
    elif content is not None and (not isinstance(content, str) or content):
        yield Part("text", role, path, content)


def _block_parts(fields: Fields, role: str, path: values.Path) -> Iterator[Part]:
    kind = _block_kind(fields)
    content = _first_set(fields, "text", "content", "refusal")
    if kind.endswith(_RESULT_ENDINGS) or (kind == "retry_prompt" and _text_of(fields, "tool_name")):
        yield _result(fields, path, _text_of(fields, *_CALL_IDS))
    elif kind.endswith(_CALL_ENDINGS):
        yield _call(fields, role, path)
    elif content and (not kind or kind.endswith(_TEXT_ENDINGS)):
        yield from _content_parts(fields[content], "system" if kind == "system_prompt" else role, (*path, content))
    elif not kind:
        yield Part("text", role, path, fields)
    elif "thinking" in kind or "reasoning" in kind:
        yield Part("attachment", role, path, None, "thinking")
    else:
        is_image = "image" in kind or _text_of(fields, "media_type", "_media_type").startswith("image/")
        yield Part("attachment", role, path, None, "image" if is_image else kind.replace("_", " "))


def _block_kind(fields: Fields) -> str:
    return _text_of(fields, "part_kind", "type", "kind").replace("-", "_")


def _are_blocks(content: Any) -> bool:
    """Whether a tool's result is texts and images, as against data of its own."""
    if type(content) is not list or not content:
        return False
    kinds = (_block_kind(_fields(block)) for block in content)
    return all(kind.removeprefix("input_") in ("text", "image", "image_url") for kind in kinds)


def _call(fields: Fields, role: str, path: values.Path) -> Part:
    call_id = _text_of(fields, *_CALL_IDS)
    kind = _block_kind(fields)
    is_hosted = kind.endswith("_call") and kind != "tool_call" and "call_id" not in fields
    for holder in ("function", "custom"):
        if inner := _fields(fields.get(holder)):
            fields, path = inner, (*path, holder)
    name = _text_of(fields, "name", "tool_name") or kind.removesuffix("_call")
    key = _first_set(fields, *_ARGUMENTS)
    return Part("call", role, (*path, key) if key else path, fields.get(key), name, call_id, is_hosted=is_hosted)


def _result(fields: Fields, path: values.Path, call_id: str) -> Part:
    key = _first_set(fields, "output", *_CONTENT)
    is_error = (
        fields.get("is_error") is True
        or _text_of(fields, "status", "outcome") in ("error", "failed", "retried", "denied")
        or _block_kind(fields) == "retry_prompt"
    )
    name = _text_of(fields, "name", "tool_name")
    return Part("result", "tool", (*path, key) if key else path, fields.get(key), name, call_id, is_error)


def _spell_arguments(arguments: Any) -> str:
    """As keywords. A text that is no JSON object, as when a reply was cut short, stays as it is."""
    named = arguments
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            named = json.loads(arguments)
        if type(named) is not dict:
            return arguments
    if named is not None and not comparing.is_record(named):
        return values.preview(named, _LONGEST_VALUE)
    unset = values.minor_fields(named)
    pairs = ((getattr(name, "text", name), value) for name, value in _fields(named).items() if name not in unset)
    return ", ".join(f"{name}={values.preview(value, _LONGEST_VALUE)}" for name, value in pairs)


def _tokens(fields: Fields) -> Tokens:
    metadata = _fields(fields.get("response_metadata"))
    places = fields.get("usage_metadata"), fields.get("usage"), metadata.get("token_usage"), metadata.get("usage")
    usage = next(filter(None, map(_fields, places)), None)
    if usage is None:
        return Tokens()

    def counts(names: Sequence[str]) -> list[int]:
        return [usage[name] for name in names if type(usage.get(name)) is int]

    return Tokens(
        max(counts(_INPUT_TOKENS), default=0) + sum(counts(_CACHED_TOKENS)), max(counts(_OUTPUT_TOKENS), default=0)
    )


def _fields(view: Any) -> Fields:
    """The fields of a dict or an object. Anything else has none."""
    if type(view) is dict:
        return view
    if view is None or isinstance(view, str | list | values.Table | values.Column | values.Array):
        return {}
    members = values.members(view)
    return members if isinstance(members, Mapping) else {}


def _text_of(fields: Fields, *names: str) -> str:
    """The first of these fields that holds some text."""
    for name in names:
        if isinstance(text := fields.get(name), str) and text:
            return text
    return ""


def _first_set(fields: Fields, *names: str) -> str | None:
    """The first of these names whose field is not None, or else the first that is there at all."""
    present = [name for name in names if name in fields]
    return next((name for name in present if fields[name] is not None), present[0] if present else None)
