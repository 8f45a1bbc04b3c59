"""A history that is spread over numbered attributes. Every call sends it again, so each message is parsed once."""

import threading
from collections.abc import Callable

from cachetools import LRUCache

from mast_monitor.inputs.dialects.attributes import unflatten
from mast_monitor.inputs.spans import Attributes
from mast_monitor.steps import Message, Role

_REMEMBERED_BYTES = 16 * 2**20
_OVERHEAD_BYTES = 1000

_parsed = LRUCache[tuple[object, ...], tuple[list[Message], int]](_REMEMBERED_BYTES, lambda entry: entry[1])
_remembering = threading.Lock()


def numbered_history(
    attributes: Attributes, prefix: str, parse: Callable[[Attributes, Role], list[Message]]
) -> tuple[Message, ...]:
    """The messages are shared, and must not be changed."""
    history: list[Message] = []
    with _remembering:
        for item in unflatten(attributes, prefix):
            texts = [value if isinstance(value, str) else f"\0{value!r}" for value in item.values()]
            if not (entry := _parsed.get(key := (parse, *item, *texts))):
                entry = parse(item, "user"), _OVERHEAD_BYTES + sum(map(len, texts))
                if entry[1] <= _REMEMBERED_BYTES:
                    _parsed[key] = entry
            history += entry[0]
    return tuple(history)
