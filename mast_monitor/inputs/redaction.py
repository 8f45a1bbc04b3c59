"""Replaces secrets with keyed pseudonyms: equal values stay equal, others differ.

Text is often JSON, escaped once or several times. A value gets the same pseudonym at every depth, and no replacement
splits an escape or adds a character that JSON would need escaped.
"""

import hashlib
import json
import secrets
from functools import lru_cache
from typing import Any

from pydantic import Field, SecretStr

from mast_monitor.common.settings import Settings
from mast_monitor.inputs.secrets import secrets_in
from mast_monitor.inputs.secrets.names import what_it_holds
from mast_monitor.inputs.spans import RUN_ID, Span

_SHORT = 80  # names and labels, which come again in span after span
_LONG = 2000
_BETWEEN_MESSAGES = '{"role"'
_MAX_CLEAN = 50_000


class Redactor:
    def __init__(self, key: bytes | None = None) -> None:
        """Without a key, pseudonyms hold for this object alone."""
        self._key = hashlib.blake2b(key or secrets.token_bytes(32)).digest()
        self._short_text = lru_cache(maxsize=4096)(self._text)
        self._short_field = lru_cache(maxsize=4096)(self._field)
        self._clean: set[int] = set()  # the hashes of texts that held nothing

    def text(self, text: str) -> str:
        if len(text) <= _SHORT:
            return self._short_text(text)
        if len(text) <= _LONG:
            return self._text(text)
        # Each model call sends the whole history again. No secret reaches across this word.
        return _BETWEEN_MESSAGES.join([self._message(part) for part in text.split(_BETWEEN_MESSAGES)])

    def value(self, value: Any) -> Any:
        """Anything that JSON can hold. It gets the pseudonyms that its JSON text would."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            # Kubernetes and HTTP archives list a name and its value as two fields.
            label = str(value.get("name") or value.get("key")) if "value" in value else ""
            return {
                self.text(name): self._field(label if name == "value" else name, item) for name, item in value.items()
            }
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, int) and 10**13 < abs(value) < 10**16:
            return int(self.text(f"[{value}]")[1:-1])
        return value

    def span(self, span: Span) -> None:
        """In place. Ids and the service's name stay, as runs are looked up by them."""
        attributes = span.attributes
        for name, value in attributes.items():
            if name != RUN_ID:
                is_short = isinstance(value, str) and len(name) + len(value) <= _SHORT
                attributes[name] = (self._short_field if is_short else self._field)(name, value)
        span.name = self.text(span.name)
        span.error = span.error and self.text(span.error)
        for event in span.events:
            event.name = self.text(event.name)
            event.attributes, event.body = self.value(event.attributes), self.value(event.body)

    def _field(self, name: str, value: Any) -> Any:
        name = name[-_SHORT:]
        if not what_it_holds(name):
            return self.value(value)
        if isinstance(value, list):
            return [self._field(name, item) for item in value]
        if isinstance(value, str | int):
            [redacted] = json.loads(self._text(json.dumps({name: value}, ensure_ascii=False))).values()
            return redacted
        return self.value(value)

    def _message(self, text: str) -> str:
        if hash(text) in self._clean:
            return text
        if (redacted := self._text(text)) is text:
            if len(self._clean) >= _MAX_CLEAN:
                self._clean.clear()
            self._clean.add(hash(text))
        return redacted

    def _text(self, text: str) -> str:
        if not (found := secrets_in(text)):
            return text
        pieces: list[str] = []
        done = 0
        for start, end, kind, value in found:
            pieces += text[done:start], self._pseudonym(kind, value)
            done = end
        return "".join([*pieces, text[done:]])

    def _pseudonym(self, kind: str, value: str) -> str:
        digest = hashlib.blake2b(value.encode(errors="replace"), key=self._key, digest_size=8).digest()
        digits = f"{int.from_bytes(digest) % 10**12:012d}"
        # Digits, as the detectors tell items apart by their numbers. A JSON number has to stay a number.
        return f"999{digits}" if kind == "number" else f"<{kind}:{digits}>"


class RedactionSettings(Settings):
    redact: bool = Field(True, description="Replace keys, card numbers and e-mail addresses with pseudonyms.")
    redaction_key: SecretStr | None = Field(None, description="The pseudonyms' key. By default, a random one.")

    def redactor(self, default_key: bytes | None = None) -> Redactor | None:
        key = self.redaction_key.get_secret_value().encode() if self.redaction_key else default_key
        return Redactor(key) if self.redact else None
