"""Which model a span paid for, and with what kinds of token, under every dialect's names."""

from mast_monitor.inputs.dialects.attributes import count, string
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.inputs.spans import Attributes
from mast_monitor.steps import Usage

MODEL = "gen_ai.request.model"
PROVIDER = "gen_ai.provider.name"
INPUT = "gen_ai.usage.input_tokens"
OUTPUT = "gen_ai.usage.output_tokens"
CACHE_READ = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE = "gen_ai.usage.cache_creation.input_tokens"

_LONGEST_NAME = 200
# The reply's name comes first: a request may name a deployment or an alias.
_MODEL = ("gen_ai.response.model", "llm.model_name", "ai.response.model", MODEL, "ai.model.id")
_PROVIDER = (PROVIDER, "llm.provider", "gen_ai.system", "llm.system", "ai.model.provider")
_INPUT = (INPUT, "llm.token_count.prompt", "gen_ai.usage.prompt_tokens", "ai.usage.inputTokens")
_OUTPUT = (OUTPUT, "llm.token_count.completion", "gen_ai.usage.completion_tokens", "ai.usage.outputTokens")
_CACHE_READ = (
    CACHE_READ,
    "llm.token_count.prompt_details.cache_read",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
    "ai.usage.cachedInputTokens",
)
_CACHE_WRITE = (
    CACHE_WRITE,
    "llm.token_count.prompt_details.cache_write",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
)


def read(observation: Observation, attributes: Attributes) -> None:
    if model := string(attributes, *_MODEL):
        observation.usage = Usage(
            model[:_LONGEST_NAME],
            (string(attributes, *_PROVIDER) or "")[:_LONGEST_NAME],
            count(attributes, *_INPUT),
            count(attributes, *_OUTPUT),
            count(attributes, *_CACHE_READ),
            count(attributes, *_CACHE_WRITE),
            observation.end_ns,
        )
