"""An OTLP request to spans. One bad span costs only itself; a bad body raises `UndecodableError`."""

import json
from typing import Literal

from mast_monitor.inputs.otlp import from_json, from_protobuf
from mast_monitor.inputs.otlp.batch import Batch, TooManyItemsError, UndecodableError

Encoding = Literal["protobuf", "json"]

_CONTAINERS_PER_ITEM = 20


def decode_traces(body: bytes, encoding: Encoding, max_items: int | None = None) -> Batch:
    if encoding == "protobuf":
        return from_protobuf.traces(body, max_items)
    return from_json.traces(_parsed(body, max_items), max_items)


def decode_logs(body: bytes, encoding: Encoding, max_items: int | None = None) -> Batch:
    if encoding == "protobuf":
        return from_protobuf.logs(body, max_items)
    return from_json.logs(_parsed(body, max_items), max_items)


def _parsed(body: bytes, max_items: int | None) -> object:
    # Parsed, an empty list takes twenty times the room that it takes in the body.
    if max_items and body.count(b"{") + body.count(b"[") > (most := _CONTAINERS_PER_ITEM * max_items):
        raise TooManyItemsError(f"the JSON holds over {most:,} objects and lists; send smaller batches")
    try:
        return json.loads(body.decode("utf-8-sig", errors="replace").strip() or "{}")
    except RecursionError:
        raise UndecodableError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise UndecodableError(f"not JSON: {error}") from error
