import json
import threading
from contextlib import aclosing

import jsonschema
import pytest

from mast_monitor.judge.client import Client
from mast_monitor.judge.requests import Fault, Usage
from mast_monitor.judge.reviewer import Reviewer
from mast_monitor.judge.settings import JudgeSettings
from tests.monitor.judge.helpers import CLAIM, REFUND, long_turns, run_of
from tests.support.collector import free_port
from tests.support.judge import CLEAN, Raw, anthropic_message, completion, flags

KEY = "sk-test-0123456789abcdef"


async def review(run=None, **given):
    settings, run = JudgeSettings(judge_api_key=KEY, **given), run or run_of()
    async with aclosing(Client(settings)) as client:
        return (await Reviewer(settings).review(run.result, run.steps, client.ask)).review


async def fault_of(**given):
    with pytest.raises(Fault) as raised:
        await review(**given)
    return raised.value


def error(status, message, **headers):
    return Raw(status, {"error": {"message": message}}, {name.replace("_", "-"): v for name, v in headers.items()})


@pytest.mark.parametrize("ending", ["", "/v1/", "/v1/chat/completions"])
async def test_openai(model, ending):
    model.script = flags(CLAIM)
    found = await review(judge_url=model.url.removesuffix("/v1") + ending)
    [seen] = model.seen
    assert (found.modes, found.succeeded, found.mistake.step, found.tokens) == (["2.6"], False, 1, 1000)
    assert (seen.path, seen.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    jsonschema.validate(model.script(seen), seen.body["response_format"]["json_schema"]["schema"])


async def test_anthropic(model):
    model.script = flags(CLAIM)
    found = await review(judge_api="anthropic")
    [seen] = model.seen
    assert (found.modes, found.tokens) == (["2.6"], 1000)
    assert (seen.path, seen.headers["x-api-key"], seen.headers["anthropic-version"]) == (
        "/v1/messages",
        KEY,
        "2023-06-01",
    )
    assert seen.body.keys() == {"model", "system", "messages", "max_tokens", "output_config"}


async def test_the_request_adapts_to_what_the_server_refuses(model):
    model.first = [
        error(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
        error(400, "'response_format' of type 'json_schema' is not supported with this model."),
    ]
    assert (await review()).succeeded
    assert model.seen[-1].body.keys() == {"model", "messages", "max_completion_tokens"}


async def test_a_refusal_that_names_no_parameter_is_tried_without_the_schema(model):
    model.script = lambda seen: error(400, "Bad request") if "response_format" in seen.body else CLEAN
    assert (await review(run_of(long_turns(20)), judge_window=6000)).parts == len(model.seen) - 1 > 1


async def test_one_refused_run_does_not_cost_the_others_their_schema(model):
    model.first = [error(400, "This text is not allowed in a json_schema request")] * 2
    settings, run = JudgeSettings(), run_of()
    async with aclosing(Client(settings)) as client:
        with pytest.raises(Fault, match="not allowed"):
            await Reviewer(settings).review(run.result, run.steps, client.ask)
        await Reviewer(settings).review(run.result, run.steps, client.ask)
    assert ["response_format" in seen.body for seen in model.seen] == [True, False, True]


@pytest.mark.parametrize(
    ("reply", "reason", "usage"),
    [
        (error(429, "Slow down"), "rate_limited", Usage()),
        (error(401, f"Incorrect API key: {KEY[:12]}***"), "denied", Usage()),
        (error(404, f"No such model for {KEY}"), "denied", Usage()),
        (Raw(307, "", {"Location": "/elsewhere"}), "denied", Usage()),
        (Raw(500, f"<html>\x1b[2J{KEY}"), "server_error", Usage()),
        (error(529, "Overloaded"), "unreachable", Usage()),
        (error(400, "json_schema is all wrong"), "rejected", Usage()),
        (error(400, "max_completion_tokens is all wrong"), "rejected", Usage()),
        (error(400, f"API key not valid: {KEY[:12]}"), "denied", Usage()),
        (error(400, "Your credit balance is too low to access the API."), "denied", Usage()),
        (error(400, "Invalid model name passed in model=gpt"), "denied", Usage()),
        (error(400, "You have reached your specified API usage limits. You will regain access."), "denied", Usage()),
        (error(400, "You have reached your specified workspace API usage limits."), "denied", Usage()),
        (Raw(400, [{"error": {"code": 400, "message": "API key expired."}}]), "denied", Usage()),
        (Raw(429, {"error": {"message": "Check your plan", "code": "insufficient_quota"}}), "denied", Usage()),
        (error(429, "Too many tokens, please wait before trying again."), "rate_limited", Usage()),
        (error(429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000"), "rate_limited", Usage()),
        (Raw(400, {"error": {"message": "Try again", "code": "schema_enforcement_failed"}}), "invalid", None),
        (Raw(400, {"error": {"message": "Filtered", "code": "content_filter"}}), "refusal", Usage()),
        (Raw(200, {"error": {"message": "The provider is down", "code": 502}}), "unreachable", Usage()),
        (error(409, "Conflict"), "server_error", Usage()),
        (Raw(200, completion(None, refusal="No.")), "refusal", Usage(900, 100)),
        (Raw(200, completion(CLEAN, "content_filter")), "refusal", Usage(900, 100)),
        (Raw(200, completion(CLEAN, "length")), "cut_off", Usage(900, 100)),
        (Raw(200, completion("Looks fine to me")), "invalid", Usage(900, 100)),
        (Raw(200, "\n<html>Sign in</html>"), "denied", Usage()),
        (Raw(200, "OK"), "invalid", None),
        (Raw(200, {"choices": []}), "invalid", None),
        (Raw(200, " " * 5_000_000), "invalid", None),
        (Raw(200, "{", {"Content-Length": 50}), "server_error", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_faults_are_named_and_never_show_the_key(model, reply, reason, usage):
    model.script = lambda _: reply
    fault = await fault_of()
    assert (fault.reason, fault.usage) == (reason, usage)
    assert KEY[:12] not in str(fault) and str(fault).isprintable()


@pytest.mark.parametrize(("stop", "reason"), [("refusal", "refusal"), ("max_tokens", "cut_off")])
async def test_anthropic_stop_reasons(model, stop, reason):
    model.first = [Raw(200, anthropic_message(json.dumps(CLEAN), stop))]
    assert (await fault_of(judge_url=f"{model.url}/messages")).reason == reason


@pytest.mark.parametrize(("value", "seconds"), [("7", 7), ("Mon, 02 Mar 2026 10:00:30 GMT", 30), ("nan", None)])
async def test_retry_after(model, value, seconds):
    model.first = [error(429, "", Retry_After=value, Date="Mon, 02 Mar 2026 10:00:00 GMT")]
    assert (await fault_of()).retry_after == seconds


async def test_a_silent_and_a_dead_endpoint(model):
    released = threading.Event()
    model.script = lambda _: released.wait(60) and CLEAN
    assert (await fault_of(judge_timeout_seconds=0.05)).reason == "timeout"
    released.set()
    fault = await fault_of(judge_url=f"http://me:hunter2@127.0.0.1:{free_port()}/v1?key={KEY}")
    assert fault.reason == "unreachable" and "hunter2" not in str(fault) and KEY not in str(fault)


@pytest.mark.parametrize(
    "overflow",
    [
        error(400, "This model's maximum context length is 4096 tokens."),
        error(400, "The input token count (9000) exceeds the maximum number of tokens allowed (4096)."),
        error(403, "Input token count + max_tokens must be less than the context length."),
        error(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 4000, Requested 9000."),
        Raw(200, completion(CLEAN, usage=(4096, 9))),
    ],
    ids=["refused", "gemini", "together", "tokens a minute", "silently cut"],
)
async def test_a_window_smaller_than_the_settings_say_is_found_out(model, overflow):
    model.script = lambda seen: overflow if len(seen.system + seen.user) > 14_000 else flags(CLAIM)(seen)
    found = await review(run_of([*long_turns(30), *REFUND]))
    assert found.parts > 1 and found.mistake.step == 31


async def test_a_count_near_a_power_of_two_is_no_proof_of_a_cut(model):
    model.script = lambda _: Raw(200, completion(CLEAN, usage=(2047, 9)))
    assert (await review()).succeeded and len(model.seen) == 1
    model.first = [Raw(200, completion(CLEAN, usage=(count, 9))) for count in (2047, 2140)]
    assert (await review(run_of(long_turns(30)))).parts == 1 and len(model.seen) == 3
