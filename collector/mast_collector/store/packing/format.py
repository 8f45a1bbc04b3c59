"""The stored form of a value. It is MessagePack, as in format 1, with two additions that no attribute can hold.

An extension value refers to a message by its digest. A list that starts with one of the tags below stands for something
put together from its other items. A message's body is such a form too, so messages can refer to messages.
"""

import msgspec
from msgspec import Raw, Struct

from mast_monitor.inputs.spans import UNKNOWN_SERVICE

REFERENCE = 1  # the extension's code
HAS_REFERENCES = b"\x01"  # in front of a payload that has any

TEXT = b"t"  # the items, joined
LIST = b"l"  # the items
GROUP = b"g"  # the items, spliced into the list that holds this one
ASCII_LITERAL = b"a"  # the item as a JSON string, with all but ASCII escaped
LITERAL = b"u"  # the item as a JSON string
NUMBERED = b"n"  # a prefix, a first number, and for each number the attributes `prefix.number.name`
EVENT = b"e"  # in place of an event's body: its attributes and its body

encode = msgspec.msgpack.Encoder().encode


class StoredMessage(Struct, array_like=True, gc=False):
    digest: bytes
    body: bytes
    size: int  # before compression
    parts: tuple["StoredMessage", ...]  # those that it refers to


class Packed(Struct, array_like=True, gc=False):
    payload: bytes
    messages: tuple[StoredMessage, ...] = ()


class PackedSpan(Struct, gc=False):
    run_id: str
    span_id: str
    service: str
    payload: bytes
    messages: tuple[StoredMessage, ...] = ()
    added_bytes: int = 0  # of the messages that were new to its run; storing it fills this in


class Head(Struct, array_like=True, gc=False):
    """The first fields of a `Span`, which can be read without the rest."""

    trace_id: str = ""
    span_id: str = ""
    parent_id: str | None = None
    name: Raw = Raw()
    start_ns: int = 0
    end_ns: int = 0
    attributes: Raw = Raw()
    service: str = UNKNOWN_SERVICE


_decode_head = msgspec.msgpack.Decoder(Head).decode


def head_of(payload: bytes) -> Head:
    """An empty one for a damaged payload, which the analysis then sets aside."""
    try:
        return _decode_head(payload.removeprefix(HAS_REFERENCES))
    except ValueError:
        return Head()
