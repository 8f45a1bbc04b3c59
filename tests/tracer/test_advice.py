"""The advice on missing content is followed to the letter, on the real emitter, and a loop then shows."""

import re
from pathlib import Path

import pytest

from tests.support.collector import eventually
from tests.support.scripted_model import Call, ScriptedModel
from tests.tracer.programs import python_of, run_program
from tests.tracer.scripts import STUCK

pytestmark = pytest.mark.frameworks

PROGRAM = Path(__file__).with_name("ways") / "own_telemetry.py"
LOGGING_ON, LOGGING_OFF = {"turn_off_message_logging": "False"}, {"turn_off_message_logging": "True"}
# The name that the advice must give, the environment, the program, and the settings under which content is missing.
EMITTERS = [
    ("Anthropic", "stacks", "anthropic", {}),
    ("LiteLLM", "stacks", "litellm", LOGGING_OFF),
    ("LiteLLM", "stacks", "litellm", LOGGING_ON | {"LITELLM_OTEL_V2": "true"}),
    ("Pydantic AI", "stacks", "pydantic_ai", {"include_content": "False"}),
    ("Strands", "stacks", "strands", {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_unredacted_attributes="}),
    ("Microsoft Agent Framework", "stacks", "agent_framework", {}),
    ("Google ADK", "stacks", "google_adk", {"ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "false"}),
    ("AG2", "ag2", "ag2", {"capture_content": "False"}),
    (
        "OpenInference",
        "openai-agents",
        "openinference.instrumentation.openai",
        {"OPENINFERENCE_HIDE_INPUTS": "true", "OPENINFERENCE_HIDE_OUTPUTS": "true"},
    ),
    ("OpenLLMetry", "openai-agents", "opentelemetry.instrumentation.openai", {"TRACELOOP_TRACE_CONTENT": "false"}),
    ("OpenTelemetry", "openai-agents", "opentelemetry.instrumentation.openai_v2", {}),
]


def followed(advice, settings):
    unset = re.findall(r"\w+", " ".join(re.findall(r"[Uu]nset ([^.]*)", advice)))
    return {name: value for name, value in settings.items() if name not in unset} | dict(
        re.findall(r"(\w+)=(\w+)", advice)
    )


@pytest.mark.parametrize(("emitter", "environment", "name", "settings"), EMITTERS)
def test_the_advice_names_the_emitter_and_works(emitter, environment, name, settings, collector, tmp_path):
    def run(service, variables):
        variables = variables | {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_SERVICE_NAME": service}
        with ScriptedModel(
            lambda asked: Call("search_flights", {"city": "Lyons"}) if asked.number < 6 else STUCK
        ) as model:
            done = run_program([python_of(environment), PROGRAM, name], tmp_path, collector.url, model, **variables)
        assert done.returncode == 0, done.stderr
        [result] = eventually(lambda: collector.runs(service=service, status="finished"))
        return result

    before = run("before", settings)
    advice = " ".join(spot["fix"] for spot in before["unchecked"])
    result = run("after", followed(advice, settings))

    assert (result["unchecked"], result["tool_calls"]) == ([], 6)
    assert "1.3" in {finding["mode"] for finding in result["findings"] if finding["severity"] != "info"}
    assert emitter in advice
    assert "1.3" not in {finding["mode"] for finding in before["findings"] if finding["severity"] != "info"}
