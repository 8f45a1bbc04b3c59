"""Who acts in a LangGraph graph, by the metadata that both OpenInference and OpenLLMetry pass on."""

from mast_monitor.inputs.dialects.attributes import string
from mast_monitor.inputs.spans import Attributes

# The nodes of the prebuilt agents are parts of one agent.
_PARTS = {"agent", "model", "tools", "pre_model_hook", "post_model_hook", "generate_structured_response", "__start__"}


def agent(metadata: Attributes) -> str | None:
    if name := string(metadata, "lc_agent_name"):
        return name
    path = string(metadata, "langgraph_checkpoint_ns", "langgraph_node") or ""
    nodes = (segment.partition(":")[0] for segment in reversed(path.split("|")))
    return next((node for node in nodes if node and node not in _PARTS), None)


def graph_name(name: str, metadata: Attributes) -> str | None:
    """An unnamed graph or chain goes by its class, which says nothing of who it is."""
    is_class = name.startswith(("LangGraph", "Runnable", "AgentExecutor"))
    return None if is_class or name in _PARTS or "langgraph_node" in metadata else name
