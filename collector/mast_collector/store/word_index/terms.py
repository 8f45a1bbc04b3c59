"""Splits text into the terms that are indexed. Stored digests rest on this, so it must not change.

A term is a word, or two neighbours in a compound such as `find_order`, `src/app.py` or `A-17`. In scripts that have no
spaces, each character counts as a word of one long compound.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mast_collector.store.word_index.postings import without_repeats
from mast_monitor.steps import Step

_JOINT = b"_"
_JOINTS = re.compile(b"__+")
_FACTOR, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_MASKS = np.array([256**length - 1 for length in range(9)], np.uint64)
_ESCAPE = re.compile(r"\\+(?:[nrt]|u([0-9a-fA-F]{4}))")  # arguments and results are often JSON
_THAI_TO_KHMER, _KANA_AND_HAN, _HANGUL = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff", "\u3040-\u9fff", "\uac00-\ud7af"
_UNSPACED = re.compile(f"([{_THAI_TO_KHMER}{_KANA_AND_HAN}{_HANGUL}\U00020000-\U0003ffff])")
_FOREIGN_SIGN = re.compile(r"[^\w\x00-\x7f]")
_PLAIN = bytes(
    byte if byte > 127 else ord(sign.lower() if sign.isalnum() else "_" if sign in "_-./:@" else " ")
    for byte, sign in enumerate(map(chr, range(256)))
)


def text_of(step: Step) -> str:
    if step.opaque:
        return ""
    return "\n".join([step.text or "", *(f"{call.name} {call.arguments or ''}" for call in step.calls)])


def terms_of(text: str) -> set[bytes]:
    return _terms(_plain(text))


def digests_of(terms: Iterable[bytes]) -> list[int]:
    listed = list(terms)
    edges = np.cumsum([0, *map(len, listed)])
    return [int(digest) for digest in _digests(b"".join(listed), edges[:-1], edges[1:])]


def packed_digests(texts: Iterable[str]) -> bytes:
    """Those of `terms_of`, with no object made for any word: that took a third of the analysis's time."""
    plain = _JOINTS.sub(_JOINT, _plain("\n".join(["", *texts, ""])))
    codes = np.frombuffer(plain, np.uint8)
    is_gap = (codes == ord(" ")) | (codes == ord(_JOINT))
    edges = (is_gap[:-1] != is_gap[1:]).nonzero()[0] + 1
    starts, ends = edges[::2], edges[1::2]
    if _JOINT in plain:
        is_pair = (starts[1:] - ends[:-1] == 1) & (codes[ends[:-1]] == ord(_JOINT))
        starts, ends = np.concatenate([starts, starts[:-1][is_pair]]), np.concatenate([ends, ends[1:][is_pair]])
    digests = _digests(plain, starts, ends)
    digests.sort()
    return without_repeats(digests).astype("<u4", copy=False).tobytes()


def _digests(plain: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> NDArray[np.uint32]:
    """Of each stretch's length and its first, middle and last 8 bytes. A search checks its hits against the text."""
    eights = np.ndarray(len(plain), "<u8", plain + bytes(7), strides=(1,))
    lengths = ends - starts
    rest, mask = np.maximum(lengths - 8, 0), _MASKS.take(lengths, mode="clip")
    digests = lengths.astype(np.uint64)
    for places in (starts, starts + (rest >> 1), starts + rest):
        digests += eights[places] & mask
        digests *= _FACTOR
        digests ^= digests >> _HALF
    return digests.astype(np.uint32)


def has_terms(text: str, terms: Collection[bytes]) -> bool:
    plain = _plain(text)
    may_have = all(word in plain for term in terms for word in term.split(_JOINT))  # far quicker than splitting
    return may_have and bool(terms) and _terms(plain).issuperset(terms)


def _plain(text: str) -> bytes:
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    if not text.isascii():
        text = _FOREIGN_SIGN.sub(_in_place_of_sign, unicodedata.normalize("NFKC", text).casefold())
        text = "_".join(_UNSPACED.split(text))
    return text.encode().translate(_PLAIN)


def _in_place_of_sign(sign: re.Match[str]) -> str:
    is_part_of_letter = unicodedata.category(sign[0]).startswith("M") and not "\ufe00" <= sign[0] <= "\ufe0f"
    return sign[0] if is_part_of_letter else " "


def _terms(plain: bytes) -> set[bytes]:
    terms, joint = set(plain.split()), ord(_JOINT)
    for compound in [term for term in terms if joint in term] if joint in plain else ():
        words = list(filter(None, compound.split(_JOINT)))
        terms.update(words, map(_JOINT.join, pairwise(words)))
        if len(words) != 2 or compound != _JOINT.join(words):
            terms.remove(compound)
    return terms
