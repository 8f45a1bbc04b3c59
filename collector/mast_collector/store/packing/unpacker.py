"""Puts packed spans together again."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
import zstandard
from cachetools import LRUCache

from mast_collector.store.packing import format
from mast_monitor.inputs.spans import Attributes, Span

Fetch = Callable[[Collection[bytes]], Mapping[bytes, bytes]]  # bodies by digest, without those that are gone

_PAYLOADS_AT_ONCE = 64
_REMEMBERED_BYTES = 16 * 2**20
_OVERHEAD_BYTES = 200


class _LostError(Exception):
    """The message was on a damaged page."""


class _Group(list[Any]):
    pass


class Unpacker:
    """Not thread-safe. What it gives out shares its values, which must not be changed."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._remembered = LRUCache[bytes, tuple[Any, int]](_REMEMBERED_BYTES, lambda entry: entry[1])
        self._named: list[bytes] = []
        self._decode_span = msgspec.msgpack.Decoder(Span, ext_hook=self._note).decode
        self._decode = msgspec.msgpack.Decoder(ext_hook=self._note).decode
        self._decompress = zstandard.ZstdDecompressor().decompress
        # For the payloads in hand:
        self._forms: dict[bytes, tuple[Any, int]] = {}
        self._values: dict[bytes, tuple[Any, int]] = {}
        self._used_bytes = 0
        self._payloads_ahead = 0  # whose messages are in hand too

    def fetch_ahead(self, payloads: Sequence[bytes]) -> None:
        """The messages of the spans that come next, in a few requests for them all."""
        self._named, self._forms, self._values, self._payloads_ahead = [], {}, {}, len(payloads)
        for payload in payloads:
            if payload.startswith(format.HAS_REFERENCES):
                with suppress(ValueError):  # it fails in its own turn
                    self._decode_span(payload[1:])
        self._load_named()

    def spans(self, payloads: Iterable[bytes]) -> Iterator[Span]:
        """An attribute whose message is lost is left out, as if it had not been captured."""
        for span, has_references in self._decoded(payloads, self._decode_span):
            if has_references:
                span.attributes = self._attributes(span.attributes)
                for event in span.events:
                    if isinstance(body := event.body, list) and body[:1] == [format.EVENT]:
                        event.body = None
                        with suppress(_LostError):
                            event.attributes, event.body = self._resolved(body[1])
            yield span

    def records(self, payloads: Iterable[bytes]) -> Iterator[Attributes]:
        """The dictionaries that `pack_value` was given."""
        for record, has_references in self._decoded(payloads, self._decode):
            yield self._attributes(record) if has_references else record

    def _decoded(self, payloads: Iterable[bytes], decode: Callable[[bytes], Any]) -> Iterator[tuple[Any, bool]]:
        remaining = iter(payloads)
        while some := list(islice(remaining, _PAYLOADS_AT_ONCE)):
            self._named = []
            forms = [decode(payload.removeprefix(format.HAS_REFERENCES)) for payload in some]
            self._load_named()
            for form, payload in zip(forms, some, strict=True):
                yield form, payload.startswith(format.HAS_REFERENCES)
            self._payloads_ahead -= len(some)
            if self._payloads_ahead <= 0:
                self._forms, self._values = {}, {}

    def _note(self, _code: int, data: memoryview) -> bytes:
        self._named.append(digest := bytes(data))
        return digest

    def _load_named(self) -> None:
        """One request for each level of references."""
        while self._named:
            named, self._named = set(self._named).difference(self._forms, self._values), []
            self._values |= {digest: entry for digest in named if (entry := self._remembered.get(digest))}
            if wanted := named.difference(self._values):
                for digest, body in self._fetch(wanted).items():
                    with suppress(ValueError, zstandard.ZstdError):
                        plain = self._decompress(body) if body.startswith(zstandard.FRAME_HEADER) else body
                        self._forms[digest] = self._decode(plain), len(plain)

    def _attributes(self, forms: Attributes) -> Attributes:
        attributes: Attributes = {}
        for key, form in forms.items():
            try:
                if isinstance(form, list) and form[:1] == [format.NUMBERED]:
                    for number, item in enumerate(self._items(form[3:]), form[2]):
                        opening = f"{form[1]}{number}."
                        for name, value in item.items():
                            attributes[opening + name] = value
                else:
                    attributes[key] = self._resolved(form)
            except _LostError:
                continue
        return attributes

    def _resolved(self, form: Any) -> Any:
        if isinstance(form, bytes):
            return self._message(form)
        if isinstance(form, dict):
            return {key: self._resolved(item) for key, item in form.items()}
        if not isinstance(form, list) or not form:
            return form
        match form[0]:
            case format.TEXT:
                return "".join(self._items(form[1:]))
            case format.LIST:
                return self._items(form[1:])
            case format.GROUP:
                return _Group(self._items(form[1:]))
            case format.ASCII_LITERAL | format.LITERAL:
                return json.dumps(self._resolved(form[1]), ensure_ascii=form[0] == format.ASCII_LITERAL)
        return self._items(form)

    def _items(self, forms: Sequence[Any]) -> list[Any]:
        items: list[Any] = []
        for value in map(self._resolved, forms):
            items += value if isinstance(value, _Group) else (value,)
        return items

    def _message(self, digest: bytes) -> Any:
        """It weighs as much as all that it refers to, which it keeps in memory."""
        if entry := self._values.get(digest):
            self._used_bytes += entry[1]
            return entry[0]
        if digest not in self._forms:
            raise _LostError
        before, (form, size) = self._used_bytes, self._forms[digest]
        value = self._resolved(form)
        self._used_bytes += size + _OVERHEAD_BYTES
        self._values[digest] = entry = value, self._used_bytes - before
        if entry[1] <= _REMEMBERED_BYTES:
            self._remembered[digest] = entry
        return value
