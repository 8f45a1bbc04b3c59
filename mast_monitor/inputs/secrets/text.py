"""What the finders share. Text is often JSON, escaped once or several times, and no find may split an escape."""

import re
from typing import NamedTuple

# Where a word starts, also right after an escape such as \n, but never inside one.
START = r"(?:(?<=\\[nrtbf])|(?<=\\u[0-9a-fA-F]{4})|(?<![A-Za-z0-9])(?!(?<=\\)(?:[nrtbf]|u[0-9a-fA-F]{4})))"
ESCAPED_LETTER = r"\\{1,8}u[0-9a-fA-F]{4}"

_ESCAPED_LETTER = re.compile(ESCAPED_LETTER)


class Secret(NamedTuple):
    start: int
    end: int
    kind: str  # "number" is a secret that stands in JSON without quotes
    value: str  # in its one canonical spelling


def unescaped(text: str) -> str:
    return _ESCAPED_LETTER.sub(lambda code: chr(int(code[0][-4:], 16)), text) if "\\" in text else text
