"""Redacts spans and takes their messages out. A message that has been here before costs only its hash."""

import hashlib
import threading
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import zstandard
from cachetools import LRUCache

from mast_collector.store.packing import format, splitting
from mast_collector.store.packing.format import Packed, PackedSpan, StoredMessage, encode
from mast_monitor.inputs.redaction import Redactor
from mast_monitor.inputs.spans import Attributes, Event, Span

SMALL_SPAN_BYTES = 2048  # up to here, a span is stored whole
_SMALL_RECORD_BYTES = 512  # a log record is one message, and each call sends it again
_LONG_TEXT = 1024
_VERY_LONG_TEXT = 32_000
_SHORTEST_COMPRESSED = 128
_GROUP_SIZE = 8
_REMEMBERED_BYTES = 16 * 2**20
_OVERHEAD_BYTES = 400  # of one remembered message


class _Reference:
    """`msgspec` would write the message itself."""

    __slots__ = ("message",)

    def __init__(self, message: StoredMessage) -> None:
        self.message = message


class Packer:
    """Thread-safe."""

    def __init__(self, redactor: Redactor | None = None, remembered_bytes: int = _REMEMBERED_BYTES) -> None:
        self._redactor = redactor
        self._known = LRUCache[bytes, _Reference](remembered_bytes, lambda known: _weight(known.message))
        self._remembering = threading.Lock()

    def span(self, span: Span) -> PackedSpan:
        """Uses `span` up."""
        if len(encode(span)) > (_SMALL_RECORD_BYTES if span.about else SMALL_SPAN_BYTES):
            packed = _packed(self._without_messages(span))
            return PackedSpan(span.run_id, span.span_id, span.service, packed.payload, packed.messages)
        if self._redactor:
            self._redactor.span(span)
        return PackedSpan(span.run_id, span.span_id, span.service, encode(span))

    def _without_messages(self, span: Span) -> Span:
        attributes = span.attributes = splitting.with_numbered_gathered(span.attributes)
        taken = {key: form for key, value in attributes.items() if (form := self._attribute(key, value))}
        attributes.update(dict.fromkeys(taken))
        contents = [self._content(event) for event in span.events]
        if self._redactor:
            self._redactor.span(span)
        attributes.update(taken)
        for event, content in zip(span.events, contents, strict=True):
            event.body = content or event.body
        return span

    def _attribute(self, key: str, value: Any) -> Any:
        """None for one that stays in the span."""
        if isinstance(value, splitting.Numbered):
            items = [self._once(value.prefix, item, self._fields) for item in value.items]
            return [format.NUMBERED, value.prefix, value.first, *_grouped(items)]
        if isinstance(value, str) and len(value) >= _LONG_TEXT:
            return _joined(value, lambda piece: self._once(key, piece, self._piece))
        if isinstance(value, list | dict) and len(encode(value)) >= _LONG_TEXT:
            if isinstance(value, list) and splitting.is_message_list(value):
                return [format.LIST, *_grouped([self._once(key, item, self._value) for item in value])]
            return self._once(key, value, self._value)
        return None

    def _content(self, event: Event) -> Any:
        if len(encode(event)) < _SMALL_RECORD_BYTES // 2:
            return None
        content, event.attributes, event.body = [event.attributes, event.body], {}, None
        return [format.EVENT, self._once("", content, self._value)]

    def _once(self, name: str, value: Any, form_of: Callable[[str, Any], Any]) -> _Reference:
        key = hashlib.sha256(encode((form_of.__name__, name, value))).digest()
        with self._remembering:
            known = self._known.get(key)
        if not known:
            known = _stored(form_of(name, value))
            if _weight(known.message) <= self._known.maxsize:
                with self._remembering:
                    self._known[key] = known
        return known

    def _piece(self, name: str, text: str) -> Any:
        return _piece_form(self._redacted(name, text))

    def _value(self, name: str, value: Any) -> Any:
        return _form(self._redacted(name, value))

    def _fields(self, _prefix: str, fields: Attributes) -> Any:
        return {name: self._value(name, value) for name, value in fields.items()}

    def _redacted(self, name: str, value: Any) -> Any:
        """With its name, which may be what marks it as a secret."""
        return self._redactor.value({name: value}).popitem()[1] if self._redactor else value


def pack_value(value: Any) -> Packed:
    """Of what is redacted already. A long text in it is the same message as in the span that it came from."""
    return _packed(_form(value))


def _form(value: Any) -> Any:
    if isinstance(value, str):
        return value if len(value) < _LONG_TEXT else _joined(value, lambda piece: _stored(_piece_form(piece)))
    if isinstance(value, dict):
        return {key: _form(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) > _GROUP_SIZE and splitting.is_message_list(value):
        return [format.LIST, *_grouped([_stored(_form(item)) for item in value])]
    return [_form(item) for item in value]


def _joined(text: str, stored: Callable[[str], _Reference]) -> Any:
    *pieces, last = splitting.json_messages(text)
    if not pieces:
        return stored(last)
    return [format.TEXT, *_grouped([stored(piece) for piece in pieces]), last if last == "]" else stored(last)]


def _piece_form(text: str) -> Any:
    """A tool's result stands in its own span as it is, and in later histories as a JSON string. It is stored once."""
    if len(text) < _LONG_TEXT:
        return text
    parts: list[Any] = []
    done = 0
    if text.startswith(("[", "{", ",")):
        for start, end, tag, string in splitting.long_literals(text, _LONG_TEXT):
            parts += text[done:start], [tag, _form(string)]
            done = end
    if parts:
        return [format.TEXT, *parts, text[done:]]
    if len(text) > _VERY_LONG_TEXT and len(pieces := splitting.passages(text)) > 1:
        return [format.TEXT, *map(_stored, pieces)]
    return text


def _grouped(references: list[_Reference]) -> list[_Reference]:
    """A few references that stand for all. Digests pick where groups end, so a history that grows keeps its groups."""
    ungrouped: list[_Reference] = []
    while len(references) > _GROUP_SIZE:
        groups, group = [], []
        for reference in references:
            group.append(reference)
            if len(group) == 4 * _GROUP_SIZE or (len(group) > 1 and not reference.message.digest[0] % _GROUP_SIZE):
                groups.append(_stored([format.GROUP, *group], compresses=False))
                group = []
        references, ungrouped = groups, group + ungrouped
    return references + ungrouped


def _stored(form: Any, compresses: bool = True) -> _Reference:
    if isinstance(form, _Reference):
        return form
    plain, parts = _encoded(form)
    body = min(plain, _compress(plain), key=len) if compresses and len(plain) >= _SHORTEST_COMPRESSED else plain
    return _Reference(StoredMessage(hashlib.sha256(plain).digest()[:16], body, len(plain), parts))


def _packed(form: Any) -> Packed:
    payload, messages = _encoded(form)
    return Packed(format.HAS_REFERENCES + payload if messages else payload, messages)


def _encoded(form: Any) -> tuple[bytes, tuple[StoredMessage, ...]]:
    messages = []

    def refer(reference: _Reference) -> msgspec.msgpack.Ext:
        messages.append(reference.message)
        return msgspec.msgpack.Ext(format.REFERENCE, reference.message.digest)

    return msgspec.msgpack.encode(form, enc_hook=refer), tuple(messages)


def _weight(message: StoredMessage) -> int:
    return _OVERHEAD_BYTES + len(message.body) + sum(map(_weight, message.parts))


def with_all_parts(messages: Iterable[StoredMessage]) -> dict[bytes, bytes]:
    """The bodies, by digest."""
    bodies: dict[bytes, bytes] = {}
    for message in messages:
        bodies |= {message.digest: message.body} | with_all_parts(message.parts)
    return bodies


class _Compressors(threading.local):
    def __init__(self) -> None:
        self.own = zstandard.ZstdCompressor()


_compressors = _Compressors()


def _compress(plain: bytes) -> bytes:
    return _compressors.own.compress(plain)
