"""Cuts a sentence into the pieces of words that the model knows."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from functools import lru_cache

from marisa_trie import Trie

from mast_monitor.meaning.speech.splitting import QUOTATION

EDGE = 0
"""The number of the piece that stands before and after each sentence."""
WORD_START = "▁"
LONGEST_PIECE = 16
_MOST_PIECES = 48  # of a sentence, to the end of a word. The teacher read about as far
_LEAST_PIECE = 2.4  # letters, on average. A long text that falls into smaller pieces is data, and no language
_NUMBER, _NAME = "0", "#"

_QUOTED = re.compile(QUOTATION)
_QUOTE_MARK = re.compile('["“„«「`]')
_IDENTIFIER = re.compile(
    r"(?<![a-z0-9])[a-z0-9]*+(?:(?:[_/@=\\]+|\.|(?<=[a-z0-9])-(?=\d))[a-z0-9]++)+|[a-z]++\d\w*", re.A
)
_DIGITS = re.compile(r"\d(?:[\d.,:/]*\d)?")
_DECORATION = re.compile("[*_~\u064b-\u0652\u0640\u0307\ufe0f\u200b-\u200f\ud800-\udfff\0]")
_BRACKET = re.compile(r"[()\[\]{}<>¿¡—–]")  # noqa: RUF001


class Vocabulary:
    def __init__(self, pieces: Sequence[str]) -> None:
        self._trie = Trie(pieces, num_tries=1)  # a dictionary of them takes 13 MB
        self._numbers = array("I", [0]) * len(pieces)
        for number, piece in enumerate(pieces):
            self._numbers[self._trie[piece]] = number
        self._word = lru_cache(maxsize=20_000)(self._cut)

    def encode(self, sentence: str) -> list[int]:
        """What is quoted becomes one piece: its words are someone else's."""
        if _QUOTE_MARK.search(sentence):
            sentence = _QUOTED.sub(' " ', sentence)
        numbers = [EDGE]
        read = 0
        for word in sentence.split():
            numbers += self._word(word)
            read += len(word) + 1 if word.isascii() else 3 * len(word)
            if len(numbers) > _MOST_PIECES:
                if read < _LEAST_PIECE * len(numbers):
                    del numbers[1:]
                break
        numbers.append(EDGE)
        return numbers

    def _cut(self, word: str) -> tuple[int, ...]:
        numbers = []
        for part in _plain(word).split():
            rest = WORD_START + part
            while rest:
                if piece := max(self._trie.prefixes(rest[:LONGEST_PIECE]), key=len, default=""):
                    numbers.append(self._numbers[self._trie[piece]])
                rest = rest[len(piece) or 1 :]
        return tuple(numbers)


def _plain(word: str) -> str:
    word = unicodedata.normalize("NFKC", word).lower()
    if word.isascii() and word.isalpha():
        return word
    word = _DIGITS.sub(_NUMBER, _IDENTIFIER.sub(_name_or_number, word))
    return _BRACKET.sub(r" \g<0> ", _DECORATION.sub("", word)).replace("’", "'")  # noqa: RUF001


def _name_or_number(identifier: re.Match[str]) -> str:
    return _NUMBER if _DIGITS.fullmatch(identifier[0]) else _NAME
