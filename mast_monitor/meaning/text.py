"""Splits text into words, in any script, and holds the one measure of how alike two texts are."""

import re
import string
from functools import cached_property, lru_cache

SCAN_LIMIT = 8000  # of a longer text only the two ends are read
BRIEF = 200  # characters: a status line or a remark, as against a document
_SAMPLED_FROM = 600
_SHORT_WORDS = 60
_MOST_IDENTIFIERS = 20
_LONG_TEXT_SIMILARITY = 0.85

_SEPARATORS = string.punctuation.encode()
_ASCII_FOLD = bytes.maketrans(
    string.ascii_uppercase.encode() + _SEPARATORS, string.ascii_lowercase.encode() + b" " * len(_SEPARATORS)
)
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")  # Thai, Lao, kana, Han, Hangul
_WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+")  # with marks, which \w leaves out
_NAME = re.compile(r"(?<=[a-z,:] )[A-Z][\w-]*|(?<!\w)['`“「]([^'\"`”」\n]{1,60})['`”」](?!\w)")
_FIGURE = re.compile(r"(?<![A-Za-z0-9])(?:[A-Za-z]+[-_]?)?\d(?:[A-Za-z0-9]|[-_.,](?=\d))*")
_IDENTIFIER = re.compile(
    r"(?<![\w.$-])(?:[A-Za-z]{1,8}[-_]?\d{3,}|\d{5,}|(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6,})(?![\w-]|[.,]\d)"
    r"|(?<![^ `])[\w/-]{3,200}+\.[a-z]{2,4}\b(?![.@/-]\w)|(?<= )#[a-z][\w-]+"
)
_DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)
_CODE_LINE = re.compile(r"^(?:(?: {2,}|\t)[^-*\s\d].*[(){}=;:]|.*[;{}]|(?:def|class|import|from) .*)$", re.MULTILINE)
_DANGLING = re.compile(r"(?: [a-z]{1,3}|[a-z],)$")
# Our tracer ends a cut text with a hash of the whole. Any other cut may hide a difference.
_HASHED_CUT = re.compile(r"\[cut [0-9a-f]+\]\W*$")


class Passage:
    """A text and its words, worked out when first needed. Get one from `read`, so that each text is split once."""

    def __init__(self, text: str) -> None:
        self.is_whole = len(text) <= SCAN_LIMIT
        self.text = ends(text, SCAN_LIMIT)
        self.is_unspaced = not text.isascii() and bool(_UNSPACED.search(self.text))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(split(self.text))

    @cached_property
    def stems(self) -> frozenset[str]:
        """Five letters stand for a word, which drops endings in most languages. The shortest words say little."""
        return frozenset(
            word[:5] if word.isalpha() else word
            for word in self.words
            if len(word) > 3 or not word.isalpha() or _UNSPACED.match(word)
        )

    @cached_property
    def figures(self) -> frozenset[str]:
        """Numbers and ids, as they are written."""
        return frozenset(_FIGURE.findall(self.text) if any(digit in self.text for digit in string.digits) else ())

    @cached_property
    def names(self) -> frozenset[str]:
        """Words that are quoted, capitalised inside a sentence, or have a digit."""
        named = {word for found in _NAME.finditer(self.text) for word in split(found[1] or found[0])}
        return frozenset(named.union(word for word in self.words if not word.isalpha()))

    @cached_property
    def code(self) -> str:
        """The fenced code, or the whole text if it is bare code, without blank lines and trailing spaces."""
        text = self.text
        if "```" in text:
            text = "\n".join(block.partition("\n")[2] for block in text.split("```")[1::2])
        elif (lines := text.count("\n")) < 3 or len(_CODE_LINE.findall(text)) * 4 <= lines:
            return ""
        return "\n".join(line.rstrip() for line in text.splitlines() if line.strip())

    @cached_property
    def sample(self) -> list[str]:
        middle = self.text[len(self.text) // 2 :][:100].split()[1:-1]
        return sorted(middle, key=len)[-3:] if len(self.text) >= _SAMPLED_FROM and len(middle) >= 3 else []


_read = lru_cache(maxsize=256)(Passage)


def read(text: str) -> Passage:
    return _read(text) if len(text) <= 2 * SCAN_LIMIT else Passage(text)


def ends(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}\n{text[-length // 2 :]}"


def whole(text: str | None, is_truncated: bool) -> str | None:
    """The text if equal text means equal content, else None."""
    return None if text is None or (is_truncated and not _HASHED_CUT.search(text[-80:])) else text


def split(text: str) -> list[str]:
    """Lower-case words. In scripts that use no spaces, each pair of neighbouring characters is a word."""
    if text.isascii():
        return text.encode().translate(_ASCII_FOLD).decode().split()
    return _WORD.findall(_UNSPACED.sub(_pairs, text.casefold()))


def _pairs(run: re.Match[str]) -> str:
    letters = run[0]
    return f" {' '.join(letters[i : i + 2] for i in range(max(1, len(letters) - 1)))} "


def likeness(first: str, second: str) -> float:
    """The share of all their stems that both texts have."""
    a, b = read(first).stems, read(second).stems
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if shared else 0.0


def shares_a_subject(first: str, second: str) -> bool:
    """Words of four letters or fewer are mostly grammar."""
    return any(len(stem) > 4 or not stem.isascii() for stem in read(first).stems & read(second).stems)


def rewords(first: str, second: str, similarity: float) -> bool:
    """Whether two texts say the same about the same things."""
    a, b = read(first), read(second)
    # A look at three words tells most long texts apart without splitting either.
    if not (a.is_whole and b.is_whole) or 2 * sum(map(b.text.__contains__, a.sample)) < len(a.sample):
        return False
    if min(len(a.words), len(b.words)) > _SHORT_WORDS and not a.is_unspaced:
        similarity = max(similarity, _LONG_TEXT_SIMILARITY)  # long texts on one subject share most of their words
    return likeness(first, second) >= similarity and a.code == b.code and not swaps_item(first, second)


def swaps_item(first: str, second: str) -> bool:
    """Whether two texts are one template filled in twice: another number, another name, or one slot swapped."""
    a, b = read(first), read(second)
    if a.names - b.words and b.names - a.words:
        return True
    mine, theirs = (frozenset(a.text), frozenset(b.text)) if a.is_unspaced else (a.words, b.words)
    if mine <= theirs or theirs <= mine:
        return False
    before, after = split(a.text), split(b.text)
    start = _common_start(before, after)
    end = _common_start(before[start:][::-1], after[start:][::-1])
    return max(len(before), len(after)) - start - end <= (6 if a.is_unspaced else 2)


def _common_start(a: list[str], b: list[str]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def labelled_figures(text: str) -> list[tuple[str, frozenset[str]]]:
    """Each id or longer number, with the stems of the last two words before it in its clause."""
    labelled = []
    for found in _FIGURE.finditer(text):
        if len(found[0]) > 2:
            clause = re.split(r"[.,;!?。，\n]", text[max(0, found.start() - 40) : found.start()])[-1]  # noqa: RUF001
            words = [word[:5] for word in split(clause) if word[:5] in read(clause).stems]
            labelled.append((found[0], frozenset(words[-2:])))
    return labelled


def identifiers(text: str) -> list[str]:
    """Ids, file names and channels, in the order of the text. Amounts and dates are none."""
    may_have_any = any(map(text.__contains__, "0123456789#."))
    return _IDENTIFIER.findall(text, 0, SCAN_LIMIT)[:_MOST_IDENTIFIERS] if may_have_any else []


def shape(identifier: str) -> str:
    """The same for two ids of one kind."""
    is_scrambled = identifier.isalnum() and not identifier.rstrip(string.digits).isalpha() and not identifier.isdigit()
    return "?" * len(identifier) if is_scrambled else identifier.translate(_DIGITS_AS_ZERO)


def breaks_off(text: str) -> bool:
    """Whether prose stops in the middle of a sentence, or code in the middle of its block."""
    if text.count("```") == 1 and "\n" in text.rpartition("```")[2].strip():
        return True
    line = text.rstrip().rpartition("\n")[2]
    is_prose = len(text) > BRIEF and len(line) > _SHORT_WORDS and line[0].isalpha() and (". " in text or ".\n" in text)
    return is_prose and bool(_DANGLING.search(line[-8:]))
