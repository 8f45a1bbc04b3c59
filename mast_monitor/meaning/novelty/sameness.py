"""When two outcomes are the same: but for times, ids and what a harness adds."""

import re
import zlib

from rapidfuzz.distance import Postfix, Prefix

from mast_monitor.meaning.outcomes import cause, without_appendix
from mast_monitor.meaning.text import BRIEF, SCAN_LIMIT, ends
from mast_monitor.steps import Step

_MEASUREMENT = 80  # characters: in a shorter result, a duration may be what was asked for
_MOST_VOLATILE = 6  # where more ids or times differ, they are the content
_WORDS_IN_A_TIME = 4
_ECHOED_QUERY = re.compile(r"\n(?:LINE \d+: .*|\[SQL: .*| *+\^++ *+$)", re.MULTILINE)
_ELEMENT_REFERENCE = re.compile(r" \[ref=\w+\]")  # a browser's snapshot numbers its elements anew each time
_INCIDENTAL = re.compile(r"(?:seed|took|elapsed|_ms|(?:response|execution|query)_time)\W{1,3}\d[\d.]*")
_CLOCKS = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.:+Z-]*|\b\d\d:\d\d:\d\d(?:[.,]\d+)?|\b0x[0-9a-f]+"
    r"|\b\d+(?:\.\d+)? ?(?:m?s|sec\w*)\b|\b1\d{9}(?:\d{3}|\.\d+)?\b"
    r"|\b(?:req(?:uest)?|trace|correlation|chunk)[ _-]?id\W{1,4}[\w-]+|\b(?:attempt|try|retry) #?\d+"
    r"|\bpg?id\W{1,3}\d+"
)
_IDS = (
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![a-z0-9])(?:(?=[a-f]*\d)(?=\d*[a-f])|(?<=[a-z]-))[0-9a-f]{6,}\b"
)
_NOT_IN_A_WORD = r"(?:(?<![a-z0-9])|(?=\d))"  # spares trying every kind at every letter
_VOLATILE = re.compile(f"{_NOT_IN_A_WORD}(?:{_CLOCKS}|{_IDS})", re.IGNORECASE)
_ANY_FIGURE = re.compile(rf"{_NOT_IN_A_WORD}(?:{_CLOCKS}|{_IDS}|\b[a-z_-]*\d[\w-]*)", re.IGNORECASE)
_HEXADECIMAL = b"0123456789abcdef"


def gist_of(result: Step, text: str) -> str:
    """What must be the same for an outcome to be the same. It is kept, so it is a copy only where it differs."""
    text = without_appendix(text)
    may_have_incidentals = result.failed or (result.verb == "read" and len(text) > _MEASUREMENT)
    if may_have_incidentals and _INCIDENTAL.search(ends(text, 2 * BRIEF)):
        text = _INCIDENTAL.sub("", text)
    if not result.failed:
        return _ELEMENT_REFERENCE.sub("", text) if " [ref=" in text else text
    return _ECHOED_QUERY.sub("", cause(text))


def rough_key(text: str) -> int:
    """Equal for two texts that differ only in ids and figures, and quick enough for every result."""
    return zlib.crc32(ends(text, 4 * SCAN_LIMIT).encode(errors="replace").translate(None, _HEXADECIMAL))


def is_same_outcome(first: str, second: str, any_figure: bool = False) -> bool:
    """But for times and ids, or with `any_figure` for all numbers, such as the one that each new record gets."""
    if first == second:
        return True
    if abs(len(first) - len(second)) > 60 or len(first) > 4 * SCAN_LIMIT:
        return False
    if len(set(first.split()).difference(second.split())) > _WORDS_IN_A_TIME * _MOST_VOLATILE:
        return False
    start = max(0, Prefix.similarity(first, second) - BRIEF)
    end = -max(0, Postfix.similarity(first[start:], second[start:]) - BRIEF) or None
    first, second = first[start:end], second[start:end]  # the patterns are slow, and the rest is the same
    volatile = _ANY_FIGURE if any_figure else _VOLATILE
    lasting = volatile.sub("", first)
    if lasting != volatile.sub("", second) or not any(map(str.isalpha, lasting)):
        return False
    return sum(map(str.__ne__, volatile.findall(first), volatile.findall(second))) <= _MOST_VOLATILE
