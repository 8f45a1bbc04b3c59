"""Attribute values of any type, read as what the conventions mean them to be."""

from typing import Any

from mast_monitor.inputs.json_text import loads
from mast_monitor.inputs.spans import Attributes

# What instrumentations write in place of content that they were told to hide.
HIDDEN = ("__REDACTED__", "<redacted>", "<REDACTED>", "[REDACTED]", "<elided>")


def first(attributes: Attributes, *keys: str) -> Any:
    for key in keys:
        if (value := attributes.get(key)) is not None and value not in HIDDEN:
            return value
    return None


def string(attributes: Attributes, *keys: str) -> str | None:
    for key in keys:
        if (value := attributes.get(key)) and isinstance(value, str):
            return value
    return None


def count(attributes: Attributes, *keys: str) -> int:
    for key in keys:
        value = attributes.get(key)
        if isinstance(value, str) and len(value) < 10 and value.isdecimal():
            return int(value)
        if isinstance(value, int | float) and 0 < value < 10**9:
            return int(value)
    return 0


def fields(value: Any) -> Attributes:
    """An object, structured or as JSON; an empty one for anything else."""
    parsed = loads(value)
    return parsed if isinstance(parsed, dict) else {}


def unflatten(attributes: Attributes, prefix: str) -> list[Attributes]:
    """`prefix.0.a.b`, `prefix.1.a.b`… as a list of `{"a.b": …}`, in order, whichever indices are missing."""
    items: dict[int, Attributes] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            index, _, rest = key[len(prefix) :].partition(".")
            if len(index) < 10 and index.isdecimal():
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]
