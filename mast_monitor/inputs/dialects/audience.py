"""Whom a run serves and how it is tagged, under every dialect's names."""

from collections.abc import Iterable

from mast_monitor.inputs.dialects.attributes import fields, first
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.inputs.json_text import loads
from mast_monitor.inputs.spans import Attributes
from mast_monitor.steps import tags_of, user_id_of

USER = "user.id"
TAGS = "mast.run.tags"

_USER = (
    USER,
    "enduser.id",
    "enduser.pseudo.id",
    "langfuse.user.id",
    "langsmith.metadata.user_id",
    "traceloop.association.properties.user_id",
    "ai.telemetry.metadata.userId",
    "llm.user",
)
_TAGS = (
    TAGS,
    "tag.tags",
    "langfuse.trace.tags",
    "langsmith.span.tags",
    "logfire.tags",
    "traceloop.association.properties.tags",
    "ai.telemetry.metadata.tags",
)
_METADATA = "metadata"  # OpenInference's, in JSON
_KEYS = frozenset((*_USER, *_TAGS, _METADATA))
_LANGCHAINS_OWN = ("seq:step:", "graph:step:", "map:key:", "branch:", "langsmith:")


def read(observation: Observation, attributes: Attributes) -> None:
    if attributes.keys().isdisjoint(_KEYS):
        return
    user, metadata = first(attributes, *_USER), attributes.get(_METADATA)
    if user is None and isinstance(metadata, str) and '"user_id"' in metadata:
        user = fields(metadata).get("user_id")
    observation.user_id = user_id_of(user)
    tags = tags_of([tag for key in _TAGS for tag in _listed(attributes.get(key))])
    observation.tags = tuple(tag for tag in tags if not tag.startswith(_LANGCHAINS_OWN))


def _listed(value: object) -> Iterable[object]:
    """An array, as such or in JSON, or names between commas."""
    if isinstance(value, str):
        value = loads(value) if value.startswith("[") else value.split(",")
    return value if isinstance(value, list | tuple) else ()
