"""What a team can tune in the detectors, and the rules that it declares. Each key can be set again for one service."""

import json
import re
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt
from pydantic_settings import NoDecode

from mast_monitor.common.prices import Price
from mast_monitor.common.settings import Settings

_JSON_LIST = re.compile(r'\s*\[\s*["\]]')  # and not a stop word like [DONE]


def _listed(value: object) -> object:
    if not isinstance(value, str):
        return value
    if _JSON_LIST.match(value):
        return json.loads(value)
    return [name.strip() for name in value.split(",") if name.strip()]


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)]


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


class Policy(BaseModel):
    """The settings that hold for one run."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=lambda key: key.replace("_", "-"), populate_by_name=True
    )

    repeat_limit: int = Field(3, ge=2, le=20, description="How many times a call or message comes before it is a loop.")
    repeat_similarity: float = Field(
        0.5, gt=0, le=1, description="The share of words that two short texts have in common if one rewords the other."
    )
    poll_limit: int = Field(60, ge=2, description="How many times a job may report, unchanged, that it is running.")
    idle_limit: int = Field(3, ge=2, description="How many turns that add nothing may follow finished work.")
    exempt_tools: Names = Field((), description="Tools that may be repeated freely. `*` matches any characters.")
    stop_words: Names = Field((), description="Text by which your agents signal that the work is done.")
    disabled_detectors: Names = Field((), description="Detectors that do not run, by name.")
    allowed_tools: dict[str, Names] = Field(
        {}, description="For each agent, the tools that it may call. The agent `*` stands for all that are not listed."
    )
    required_tools: Names = Field((), description="Tools that must each succeed once before a run ends.")
    required_agents: Names = Field((), description="Agents that must each take a turn before a run ends.")
    tool_prerequisites: dict[str, Names] = Field(
        {}, description="For each tool, the tools that must have succeeded before it is called."
    )
    budget_steps: PositiveInt | None = Field(None, description="The most steps that a run may take.")
    budget_tool_calls: PositiveInt | None = Field(None, description="The most tool calls that a run may make.")
    budget_tokens: PositiveInt | None = Field(None, description="The most tokens that a run may use.")
    budget_seconds: PositiveFloat | None = Field(None, description="The longest time from first step to last.")


class DetectorSettings(Settings, Policy):
    model_config = Settings.model_config | {"alias_generator": None}

    prices: dict[str, Price] = Field(
        {}, description="For each model, dollars for a million tokens: `input`, `output`, `cache_read`, `cache_write`."
    )
    services: dict[str, Policy] = Field({}, description="For each service name, the settings that differ.")

    def for_service(self, service: str) -> Policy:
        own = self.services[service]
        return self.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})
