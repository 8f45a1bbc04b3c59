import json

import pytest

from mast_monitor.inputs.chat_formats import parse_message, parse_messages, text_of
from mast_monitor.inputs.json_text import decode, loads
from mast_monitor.steps import ToolCall

ARGS = {"order": "A"}
TEXT = '{"order":"A"}'
EXCHANGES = {
    "openai": [
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "lookup", "arguments": TEXT}}]},
        {"role": "tool", "tool_call_id": "c", "content": "shipped"},
    ],
    "responses": [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "lookup", "arguments": TEXT},
        {"type": "function_call_output", "call_id": "c", "output": "shipped"},
    ],
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "lookup", "input": ARGS}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "shipped"}]}],
        },
    ],
    "gemini": [
        {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "lookup", "args": ARGS}}]},
        {"role": "user", "parts": [{"functionResponse": {"id": "c", "name": "lookup", "response": "shipped"}}]},
    ],
    "bedrock": [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "lookup", "input": ARGS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "shipped"}]}}]},
    ],
    "langchain": [
        {"lc": 1, "kwargs": {"type": "ai", "content": "", "tool_calls": [{"id": "c", "name": "lookup", "args": ARGS}]}},
        {"type": "tool", "data": {"type": "tool", "id": "m2", "tool_call_id": "c", "content": "shipped"}},
    ],
    "vercel": [
        {
            "role": "assistant",
            "content": [{"type": "tool-call", "toolCallId": "c", "toolName": "lookup", "input": ARGS}],
        },
        {
            "role": "tool",
            "content": [{"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": "shipped"}}],
        },
    ],
}


@pytest.mark.parametrize("shape", EXCHANGES)
def test_a_call_and_its_result(shape):
    request, result = parse_messages(EXCHANGES[shape])
    assert (request.role, request.text, request.calls) == ("assistant", "", (ToolCall("lookup", TEXT, "c"),))
    assert (result.role, result.text, result.call_id) == ("tool", "shipped", "c")


def test_bundled_results_come_before_the_text_beside_them():
    failure = {"type": "tool_result", "tool_use_id": "c", "content": "no", "is_error": True}
    messages = parse_message({"role": "user", "content": [failure, {"type": "text", "text": "Try again"}]})
    assert [(m.role, m.text, m.failed) for m in messages] == [("tool", "no", True), ("user", "Try again", False)]


def test_a_tools_own_list_is_kept_whole():
    [result] = parse_message({"role": "tool", "content": [{"type": "invoice", "text": "Rent", "eur": 900}]})
    assert "900" in result.text


def test_two_images_differ():
    one, other = ([{"type": "image_url", "image_url": {"url": url}}] for url in "ab")
    assert text_of(one) != text_of(other)


@pytest.mark.parametrize("item", [None, 3, "text", [], {}, {"role": 3}, {"type": ["x"]}])
def test_what_is_no_message_gives_none(item):
    assert parse_message(item) == []


def test_json_as_python_writes_it_and_as_a_limit_cuts_it():
    assert loads(r'["\ud83d", "\ud83d\ude00", "\\ud83d", Infinity]') == ["\ufffd", "😀", r"\ud83d", float("inf")]
    assert decode('[{"text": "Hel') == ([{"text": "Hel"}], True)


LISTED = [{"type": "tool_call", "id": "c", "name": "lookup", "args": {}}]


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "tool_use", "id": "c", "name": "lookup", "input": {}}], "tool_calls": LISTED},
        {"tool_calls": json.dumps(LISTED)},
    ],
    ids=["also among the parts", "as JSON"],
)
def test_a_listed_call_is_one_call(fields):
    [message] = parse_message({"type": "ai"} | fields)
    assert message.calls == (ToolCall("lookup", "{}", "c"),)
