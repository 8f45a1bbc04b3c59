"""What the model was told each tool does. Instrumentations mix their names for it, so all are tried on any span."""

from functools import lru_cache

from mast_monitor.inputs.chat_formats import described, tool_descriptions
from mast_monitor.inputs.dialects.attributes import fields, first, string
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.inputs.json_text import loads
from mast_monitor.inputs.spans import Attributes

_MOST_TOOLS = 256


def read(observation: Observation, attributes: Attributes) -> None:
    if call := observation.call:
        if description := string(attributes, "gen_ai.tool.description", "tool.description"):
            [observation.call] = described(
                (call,), tool_descriptions([{"name": call.name, "description": description}])
            )
    elif not observation.outputs or any(message.calls for message in observation.outputs):
        observation.tool_descriptions = observation.tool_descriptions or _offered(attributes) or None


def _offered(attributes: Attributes) -> dict[str, str]:
    listed = first(attributes, "gen_ai.tool.definitions", "ai.prompt.tools")
    if isinstance(listed, str):
        return _parsed(listed)
    if request := attributes.get("gcp.vertex.agent.llm_request"):
        listed = listed or fields(fields(request).get("config")).get("tools")
    return tool_descriptions(listed or _numbered(attributes))


@lru_cache(maxsize=16)  # each of an agent's calls repeats the list
def _parsed(definitions: str) -> dict[str, str]:
    return tool_descriptions(loads(definitions))


def _numbered(attributes: Attributes) -> list[object]:
    """OpenInference's and OpenLLMetry's."""
    tools: list[object] = []
    for number in range(_MOST_TOOLS):
        if schema := attributes.get(f"llm.tools.{number}.tool.json_schema"):
            tools.append(schema)
        elif name := attributes.get(f"llm.request.functions.{number}.name"):
            tools.append({"name": name, "description": attributes.get(f"llm.request.functions.{number}.description")})
        else:
            break
    return tools
