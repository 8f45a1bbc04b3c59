"""What OpenInference's spans of LlamaIndex mean. It records every method, with printed Python objects as content."""

import re
from typing import Any

from mast_monitor.inputs.chat_formats import text_of
from mast_monitor.inputs.dialects.attributes import fields, string
from mast_monitor.inputs.spans import Span

_ACTING = re.compile(r"""current_agent_name='([^'\\]+)'\)"}\Z""")


def is_preparation(span: Span) -> bool:
    """Every method of a model's class is marked as a model call."""
    return "._prepare" in span.name


def agent(span: Span) -> str | None:
    """The name ends the event that the step around a model call is given."""
    if not span.name.endswith(".run_agent_step"):
        return None
    acting = _ACTING.search((string(span.attributes, "input.value") or "")[-300:])
    return acting[1] if acting else None


def tool_result(output: Any) -> Any:
    """The text of a whole `ToolOutput`. Any other value comes back as it is."""
    if isinstance(output, str) and output.startswith('{"blocks"'):
        return text_of(fields(output).get("blocks")) or output
    return output
