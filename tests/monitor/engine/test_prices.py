import json
from datetime import UTC, datetime

import genai_prices
import pytest
from pydantic import ValidationError

from mast_monitor.detectors.settings import DetectorSettings
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.prices import PriceList
from mast_monitor.engine.replay import analyse, transcript_of
from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.inputs.readers.files import Reader
from mast_monitor.inputs.readers.transcript import to_json
from mast_monitor.steps import Usage
from tests.support.runs import START_NS, healthy, looping

OWN = {"house*": {"input": 1, "output": 1}, "House-Large": {"input": 2, "output": 10, "cache-read": 0.5}}
GENAI = {"gen_ai.request.model": "house-large", "gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
PRICE = 0.003


def result_of(recording):
    return analyse(recording, Engine(DetectorSettings(prices=OWN)), "").result


def answered(spans, attributes):
    spans[-2].attributes |= attributes
    return spans


@pytest.mark.parametrize(
    ("model", "provider", "listed_as", "seller"),
    [
        ("gpt-4o-2024-08-06", "", "gpt-4o", "openai"),
        ("OpenAI/GPT-4o-mini", "litellm", "gpt-4o-mini", "openai"),
        ("claude-sonnet-4-5", "anthropic", "claude-sonnet-4-5", "anthropic"),
        ("models/gemini-2.5-pro", "openai", "gemini-2.5-pro", "google"),
        ("deepseek-chat", "", "deepseek-chat", "deepseek"),
        ("us.anthropic.claude-3-5-sonnet-20241022-v2:0", "aws.bedrock", None, "aws"),
    ],
)
@pytest.mark.parametrize(("sent", "cached"), [(1000, 0), (9000, 8000), (300_000, 50_000)])
def test_list_prices_agree_with_the_librarys_own_sums(model, provider, listed_as, seller, sent, cached):
    expected = genai_prices.calc_price(
        genai_prices.Usage(input_tokens=sent, output_tokens=500, cache_read_tokens=cached),
        listed_as or model,
        provider_id=seller,
        genai_request_timestamp=datetime.fromtimestamp(START_NS / 1e9, UTC),
    ).total_price
    cost = PriceList({}).cost(Usage(model, provider, sent, 500, cached, 0, START_NS))
    assert cost == pytest.approx(float(expected)) and cost > 0


@pytest.mark.parametrize(("model", "provider"), [("our-own", "openai"), ("deepseek-r1", "ollama"), ("/", "\0")])
def test_an_unknown_or_self_hosted_model_has_no_price(model, provider):
    assert PriceList({}).cost(Usage(model, provider, 10, 10, time_ns=2**64)) is None


@pytest.mark.parametrize(
    ("attributes", "cost"),
    [
        (GENAI, PRICE),
        (GENAI | {"gen_ai.response.model": "house-small"}, 0.0011),
        (GENAI | {"gen_ai.usage.cache_read.input_tokens": 800}, 0.0018),
        (GENAI | {"gen_ai.usage.cache_read_input_tokens": 4000}, 0.005),
        (GENAI | {"gen_ai.request.model": "unheard-of"}, None),
        ({"gen_ai.usage.input_tokens": 1000}, None),
        ({"gen_ai.request.model": "house-large"}, None),
    ],
)
def test_a_run_costs_what_its_calls_do_or_null(attributes, cost):
    result = result_of(answered(healthy("a"), attributes))
    assert (result.cost, result.cost_after_alarm) == (cost, cost and 0)


def test_one_unpriced_call_makes_the_whole_cost_unknown():
    spans = answered(healthy("a"), GENAI)
    spans[0].attributes = {"gen_ai.operation.name": "chat"} | GENAI | {"gen_ai.request.model": "unheard-of"}
    result = result_of(spans)
    assert (result.models, result.cost) == (["unheard-of", "house-large"], None)


def test_cost_user_and_tags_outlast_an_export_and_a_resend(tmp_path):
    spans = answered(looping("a"), GENAI | {"user.id": 7, "tag.tags": ["beta", "graph:step:1"]})
    spans[0].attributes["mast.run.tags"] = "eu, beta"
    transcript = transcript_of(spans, Engine())
    (tmp_path / "run.json").write_text(json.dumps(to_json(transcript)))
    [(_, read)] = Reader(pytest.fail).read([tmp_path / "run.json"])
    for result in map(result_of, (spans, read, to_spans(read, START_NS))):
        assert (result.models, result.tokens) == (["house-large"], 1100)
        assert (result.cost, result.cost_after_alarm, result.user_id, result.tags) == (
            PRICE,
            PRICE,
            "7",
            ["beta", "eu"],
        )


@pytest.mark.parametrize("price", [{"input": -1, "output": 1}, {"input": 1}, {"input": 1, "output": 1, "cached": 1}])
def test_a_faulty_price_is_refused(price):
    with pytest.raises(ValidationError):
        DetectorSettings(prices={"model": price})
