"""JSON that travels inside a string, where it may be broken or cut off by a length limit."""

import re
from typing import Any

import msgspec
from pydantic_core import from_json

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=str).encode
_ESCAPE = re.compile(r"(\\ud[89ab]..\\ud[c-f]..|\\\\)|\\ud[89a-f]..", re.IGNORECASE)
_OPENING = re.compile(r'\{\s*"|\[\s*[{"]')


def loads(value: Any) -> Any:
    """The object or list that a string holds. Any other value, and a broken string, comes back as it is."""
    if not isinstance(value, str) or not value.startswith(("{", "[")):
        return value
    try:
        return _decode(value)
    except (ValueError, RecursionError):
        return _lenient(value, partial=False)


def unquoted(value: Any) -> Any:
    """The text that a JSON string holds. Any other value comes back as it is."""
    listed = loads(f"[{value}]") if isinstance(value, str) and value.startswith('"') else None
    return listed[0] if isinstance(listed, list) else value


def decode(value: Any) -> tuple[Any, bool]:
    """Like `loads`, but also as much as can be read of JSON that lost its end, and whether it did."""
    parsed = loads(value.lstrip() if isinstance(value, str) else value)
    if not isinstance(parsed, str):
        return parsed, False
    if not parsed.lstrip("[ \n").startswith(('{"', "{\n")):
        return value if parsed else None, False
    kept = _lenient(parsed, partial=True)
    return None if isinstance(kept, str) else kept, True


def is_cut(text: str) -> bool:
    return _OPENING.match(text) is not None and not text.rstrip().endswith(("}", "]"))


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return _encode(value).decode()


def _lenient(text: str, partial: bool) -> Any:
    """Python's `json` writes NaN and halves of emoji, which strict parsers refuse."""
    whole_characters = _ESCAPE.sub(lambda found: found[1] or "\ufffd", text)
    try:
        return from_json(whole_characters, allow_partial="trailing-strings" if partial else False)
    except (ValueError, TypeError):
        return text
