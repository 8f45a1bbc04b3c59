"""Keys with a shape of their own: a vendor's prefix, a JSON Web Token, a private key."""

import re
from collections.abc import Iterator

from mast_monitor.inputs.secrets.text import START, Secret

LONG_WORD = b"w" * 19

_PREFIXES = (
    r"sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-|glsa_|xox[abeprs]-|xapp-|xai-|gsk_|hf_|npm_|pypi-"
    r"|tvly-|pplx-|lsv2_|whsec_|AIza|GOCSPX-|do[opr]_v1_|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|lin_api_|ntn_|dckr_pat_"
    r"|r8_|sbp_|nvapi-|ATATT3|AGE-SECRET-KEY-|dapi(?=[0-9a-f]{32})|hv[sb]\.|ya29\.|SG\.[\w-]{22}\."
)
_OPENING = re.compile(f"{_PREFIXES}|A[KS]IA|eyJ")
_LONGEST_DOTTED_PREFIX = 5
_REACH = 60  # how far into a word a key may start
_KEY = re.compile(
    rf"{START}(?:(?:{_PREFIXES})(?P<body>[\w-]{{16,}}+)"
    r"|A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"
    r"|(?<![_-])eyJ[\w-]{10,}+\.[\w-]{10,}+\.[\w-]*+"  # a JSON Web Token
    r")",
    re.ASCII,
)
_ONLY_WORDS = re.compile(r"(?:(?:[a-z]{1,15}+[0-9]{0,3}+|[0-9]{1,4}+[a-z]?)(?:[_-]++|\Z))++")  # hf_model_name_v2

_ARMOUR = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PLAIN_BODY = re.compile(r"(?:[A-Za-z0-9+/=\s]|\\{1,8}[nr/]){16,}+")
_LINE_BREAKS = re.compile(r"\\+[nr]?|\s")
_BASE64 = re.compile(r"(?P<run>(?:[A-Za-z0-9+/=]|\\{1,8}/)++)(?P<ends_line>(?=\\+[nr]|[\r\n\"']))?|\\++(?:u.{4}|.)?")
_FULL_LINE = 40
_LONGEST_KEY = 20_000


def prefixed_keys(text: str, shape: bytes) -> Iterator[Secret]:
    at = shape.find(LONG_WORD)
    while at >= 0:
        end = shape.find(b" ", at)
        end = len(text) if end < 0 else end
        start = max(0, at - _LONGEST_DOTTED_PREFIX) if text[at - 1] == "." else at
        for opening in _OPENING.finditer(text, start, min(end + 1, at + _REACH)):
            key = _KEY.match(text, opening.start())
            if key and not (key["body"] and _ONLY_WORDS.fullmatch(key["body"])):
                yield Secret(key.start(), key.end(), "key", key[0])
                end = max(end, key.end())
                break
        at = shape.find(LONG_WORD, end)


def private_keys(text: str) -> Iterator[Secret]:
    """Also one whose first or last lines are not shown."""
    marks = list(_ARMOUR.finditer(text))
    for before, after in zip([None, *marks], [*marks, None], strict=True):
        opening = before if before and before[1] == "BEGIN" else None
        closing = after if after and after[1] == "END" else None
        start, end = before.end() if before else 0, after.start() if after else len(text)
        if opening and closing and _PLAIN_BODY.fullmatch(text, start, end):
            yield Secret(
                opening.start(), closing.end(), "key", _LINE_BREAKS.sub("", text[opening.start() : closing.end()])
            )
        elif opening:
            yield from _key_lines(text, start, end, range(start, start + _LONGEST_KEY))
        elif closing:
            yield from _key_lines(text, start, end, range(end - _LONGEST_KEY, end))


def _key_lines(text: str, start: int, end: int, reach: range) -> Iterator[Secret]:
    """Line by line, as a viewer, `grep` or a diff puts something before each. The last lines are short."""
    short_lines_left = 0
    for found in _BASE64.finditer(text, start, end):
        if not (run := found["run"]) or found.start() not in reach:
            continue
        is_short_line = found["ends_line"] is not None and ("=" in run or run != run.lower())
        if len(run) >= _FULL_LINE or (is_short_line and short_lines_left):
            short_lines_left = 2 if len(run) >= _FULL_LINE else short_lines_left - 1
            yield Secret(found.start(), found.end(), "key", run.replace("\\", ""))
