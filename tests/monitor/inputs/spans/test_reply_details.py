"""Why a reply ended, and what its tools are for, from every source and through every export."""

import json

import pytest

from mast_monitor.engine.replay import transcript_of
from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.inputs.chat_formats import parse_conversation, tool_descriptions
from mast_monitor.inputs.readers.files import Reader
from mast_monitor.inputs.readers.transcript import to_json
from mast_monitor.inputs.spans import Event
from tests.support.traces import ENGINE, Trace, calls, says, user

REPLY = {"role": "assistant", "content": "It is"}
TOOL = {"name": "lookup", "description": "Reads an order."}
CHAT = {"gen_ai.operation.name": "chat"}


@pytest.mark.parametrize(
    "response",
    [
        {"choices": [{"message": REPLY, "finish_reason": "length"}]},
        REPLY | {"stop_reason": "max_tokens"},
        REPLY | {"finish_reason": "FinishReason.MAX_TOKENS"},
        {"output": [REPLY], "incomplete_details": {"reason": "max_output_tokens"}},
        {"type": "ai", "data": {"type": "ai", "content": "It is", "response_metadata": {"finish_reason": "length"}}},
    ],
)
def test_every_api_has_its_own_word_for_the_output_limit(response):
    assert [message.finish_reason for message in parse_conversation(response, "assistant")] == ["length"]


@pytest.mark.parametrize("tool", [TOOL, {"function": TOOL}, {"toolSpec": TOOL}, {"function_declarations": [TOOL]}])
def test_every_api_has_its_own_shape_for_a_tool(tool):
    assert tool_descriptions([tool, 7, {"function": None}]) == {"lookup": "Reads an order."}


def first_reply(attributes, **fields):
    trace = Trace()
    trace.span(attributes, **fields)
    return next(message for message in transcript_of(trace.spans, ENGINE).messages if message.role == "assistant")


@pytest.mark.parametrize(
    ("attributes", "fields"),
    [
        (CHAT | {"gen_ai.output.messages": [says()], "gen_ai.response.finish_reasons": ["max_tokens"]}, {}),
        (CHAT | {"gen_ai.output.messages": [says() | {"finish_reason": "length"}]}, {}),
        (CHAT, {"events": (Event("gen_ai.choice", 1, {"finish_reason": "length", "message": json.dumps(REPLY)}),)}),
        (
            {
                "gen_ai.completion.0.content": "It is",
                "gen_ai.completion.0.finish_reason": "length",
                "llm.request.type": "chat",
            },
            {},
        ),
        (
            {
                "openinference.span.kind": "LLM",
                "llm.output_messages.0.message.content": "It is",
                "output.value": '{"stop_reason":"max_tokens"}',
            },
            {},
        ),
        (
            {
                "ai.operationId": "ai.generateText.doGenerate",
                "ai.response.text": "It is",
                "ai.response.finishReason": "length",
            },
            {},
        ),
        (
            CHAT | {"gcp.vertex.agent.llm_response": json.dumps({"content": REPLY, "finish_reason": "MAX_TOKENS"})},
            {"scope": "gcp.vertex.agent"},
        ),
    ],
)
def test_each_dialect_says_that_a_reply_was_cut_off(attributes, fields):
    assert first_reply(attributes, **fields).finish_reason == "length"


@pytest.mark.parametrize(
    "offered",
    [
        {"gen_ai.tool.definitions": json.dumps([TOOL])},
        {"ai.prompt.tools": [json.dumps(TOOL)]},
        {"llm.tools.0.tool.json_schema": json.dumps({"function": TOOL})},
        {"llm.request.functions.0.name": "lookup", "llm.request.functions.0.description": "Reads an order."},
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "lookup",
            "gen_ai.tool.description": "Reads an order.",
        },
    ],
)
def test_each_dialect_describes_its_tools(offered):
    reply = first_reply(CHAT | {"gen_ai.output.messages": [calls("c1")]} | offered)
    assert reply.calls[0].description == "Reads an order."


def test_both_survive_export_and_sending(tmp_path):
    def read(run):
        (tmp_path / "run.json").write_text(json.dumps(run))
        [(_, transcript)] = Reader(pytest.fail).read([tmp_path / "run.json"])
        return transcript

    given = read({"tools": [TOOL], "messages": [user(), calls("c1") | {"finish_reason": "length"}]})
    for kept in (given, read(to_json(given)), transcript_of(to_spans(given, 10**18), ENGINE)):
        assert (kept.messages[1].finish_reason, kept.messages[1].calls[0].description) == ("length", "Reads an order.")
