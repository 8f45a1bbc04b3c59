"""Finds the secrets in a text. A few quick passes show where one could be, and the patterns run only there."""

import string

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from mast_monitor.inputs.secrets import commands, keys, labelled, names, personal
from mast_monitor.inputs.secrets.text import Secret

_WORD_CHARACTERS = (string.ascii_letters + string.digits + "_-").encode()
_WORD_SHAPE = bytes(ord("w") if byte in _WORD_CHARACTERS else ord(" ") for byte in range(256))
_DIGIT_SHAPE = bytes.maketrans(f"123456789-{string.ascii_uppercase}".encode(), b"000000000 " + b"A" * 26)
_HINTS = (*names.STEMS, *commands.OPENINGS)
_find_hints = BytesAhoCorasick([hint.encode() for hint in _HINTS], MatchKind.LeftmostLongest).find_matches_as_indexes


def secrets_in(text: str) -> list[Secret]:
    """In order, and none inside another."""
    plain = text.encode("ascii", "replace")  # a byte for each character, so that positions agree
    words, digits = plain.translate(_WORD_SHAPE), plain.translate(_DIGIT_SHAPE)
    found: list[Secret] = []
    if keys.LONG_WORD in words:
        found += keys.prefixed_keys(text, words)
    if "-" in text and "PRIVATE KEY" in text:
        found += keys.private_keys(text)
    if b"0" in digits:
        found += personal.ibans(text, digits)
        found += personal.cards(text, digits)
    done = 0
    for hint, start, end in _find_hints(plain.lower()):
        if start >= done:
            is_name = hint < len(names.STEMS)
            new = labelled.after_name(text, start) if is_name else commands.after_opening(text, _HINTS[hint], end)
            for secret in new:
                found.append(secret)
                done = secret.end
    if "@" in text or "%40" in text:
        found += personal.emails(text)
    return _apart(found) if len(found) > 1 else found


def _apart(found: list[Secret]) -> list[Secret]:
    kept: list[Secret] = []
    for secret in sorted(found, key=lambda secret: (secret.start, secret.kind == "email", -secret.end)):
        if not kept or secret.start >= kept[-1].end:
            kept.append(secret)
        elif secret.end > kept[-1].end and secret.kind != "email":
            kept[-1] = kept[-1]._replace(end=secret.end)
    return kept
