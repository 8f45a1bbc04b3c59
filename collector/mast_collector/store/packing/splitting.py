"""Where a history divides into messages. Any division gives the same value back; a good one finds the repeats."""

import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from mast_collector.store.packing.format import ASCII_LITERAL, LITERAL
from mast_monitor.inputs.spans import Attributes

_SHORTEST_PIECE = 200  # a shorter one would take less room than its row
_SHORTEST_PASSAGE = 8000
_LINES_IN_A_PASSAGE = 128
_SPEAKER_KEYS = ("role", "lc", "human", "source")
_NAMES_A_SPEAKER = re.compile(rf'"(?:{"|".join(_SPEAKER_KEYS)})\\*+"')
_BETWEEN_OBJECTS = re.compile(r'\},\s*+\{\s*+\\*+"')
_JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NUMBERED_KEY = re.compile(r"(.+?\.)(0|[1-9][0-9]{0,8})\.", re.DOTALL)
_decode_string = msgspec.json.Decoder(str).decode


def json_messages(text: str) -> list[str]:
    """JSON text, cut between its messages. The bracket that ends a list stands alone, as the list may grow."""
    if not _NAMES_A_SPEAKER.search(text):
        return [text]
    pieces, start = [], 0
    for gap in _BETWEEN_OBJECTS.finditer(text):
        if (end := gap.start() + 1) - start >= _SHORTEST_PIECE:
            pieces.append(text[start:end])
            start = end
    return [*pieces, text[start:-1], "]"] if text.endswith("}]") else [*pieces, text[start:]]


def is_message_list(value: list[Any]) -> bool:
    are_objects = all(isinstance(item, dict) for item in value)
    return are_objects and any(key in item for item in value[:1] for key in _SPEAKER_KEYS)


def long_literals(text: str, shortest: int) -> Iterator[tuple[int, int, bytes, str]]:
    """The long strings in a piece of JSON that can be written again exactly: start, end, how, and the string."""
    for found in _JSON_STRING.finditer(text):
        if found.end() - found.start() >= shortest:
            try:
                string = _decode_string(found[0])
            except ValueError:
                continue
            is_ascii = found[0].isascii()
            if len(string) >= shortest and json.dumps(string, ensure_ascii=is_ascii) == found[0]:
                yield found.start(), found.end(), ASCII_LITERAL if is_ascii else LITERAL, string


def passages(text: str) -> list[str]:
    """Plain text, cut after lines that their own content picks, so that a prompt that grows is cut as before."""
    pieces, start = [], 0
    end = text.find("\n", _SHORTEST_PASSAGE) + 1
    while end and (following := text.find("\n", end) + 1):
        if zlib.crc32(text[end:following].encode()) % _LINES_IN_A_PASSAGE:
            end = following
        else:
            pieces.append(text[start:following])
            start, end = following, text.find("\n", following + _SHORTEST_PASSAGE) + 1
    return [*pieces, text[start:]]


@dataclass(slots=True)
class Numbered:
    """Neighbouring attributes `prefix.0.a`, `prefix.0.b`, `prefix.1.a`, as the items `{a, b}` and `{a}`."""

    prefix: str
    first: int
    items: list[Attributes] = field(default_factory=list)


def with_numbered_gathered(attributes: Attributes) -> Attributes:
    """Each `Numbered` stands under the first of its keys."""
    gathered: Attributes = {}
    series: Numbered | None = None
    item: Attributes = {}
    opening = ""  # of the keys of `item`
    for key, value in attributes.items():
        if series and key.startswith(opening):
            item[key[len(opening) :]] = value
        elif found := _NUMBERED_KEY.match(key):
            prefix, number, opening = found[1], int(found[2]), found[0]
            if not (series and prefix == series.prefix and number == series.first + len(series.items)):
                series = gathered[key] = Numbered(prefix, number)
            series.items.append(item := {key[len(opening) :]: value})
        else:
            gathered[key], series = value, None
    return gathered
