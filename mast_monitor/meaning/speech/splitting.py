"""Cuts a message into the speaker's own sentences, in any script."""

import re

FIRST, LAST = 4, 8
"""How many sentences are kept from each end of a long message."""
LONGEST = 240  # characters, as many as a finding quotes
_PROSE_AT_EACH_END = 2_000

QUOTATION = (
    r"""(?<![\w"])(?<!":\ )(?<!":)"[^"\n]{1,300}"|[“„][^“”\n]{1,300}[“”]"""
    r"|«[^«»\n]{1,300}»|「[^「」\n]{1,300}」|`[^`\n]{1,300}`"
)
_FENCE = re.compile(r"```+|~~~+")
_SENTENCE = re.compile(
    rf"""
    ^[ \t]*>.*
    | (?:\d{{1,3}}[.)][ ]+)?
      (
        (?=[\w"“„«「`¿¡])
        (?:
            [^.!?。！？؟।\n\r"“„«「`]+
          | {QUOTATION}
          | ["“„«「`]
          | [.!?](?=[\w/=(\[])
          | \.(?=[ ][a-zß-öø-ÿа-я]|,)
          | (?:(?<=\b[A-Z])|(?<=\b(?:Mr|Ms|Dr|Sr|Nr|St|vs))|(?<=\b(?:Mrs|Sra|Dra|e\.g|i\.e)))\.(?=[ ]\w)
        )++
        [.!?。！？؟।]*
      )
    """,  # noqa: RUF001
    re.VERBOSE | re.MULTILINE,
)
_LETTER = re.compile(r"[^\W\d_]")


def split(text: str) -> list[str]:
    prose = _outside_fences(text)
    if len(prose) <= 2 * _PROSE_AT_EACH_END:
        found = _sentences(prose)
        return found if len(found) <= FIRST + LAST else found[:FIRST] + found[-LAST:]
    start = len(prose) - _PROSE_AT_EACH_END
    line = prose[prose.rfind("\n", 0, start) + 1 :][:20]
    tail = _sentences((">" if line.lstrip().startswith(">") else "") + prose[start:])
    return _sentences(prose[:_PROSE_AT_EACH_END])[:FIRST] + tail[-LAST:]


def _outside_fences(text: str) -> str:
    if "```" not in text and "~~~" not in text:
        return text
    return "\n".join(_FENCE.split(text)[::2])


def _sentences(prose: str) -> list[str]:
    return [found[:LONGEST].rstrip() for found in _SENTENCE.findall(prose) if _LETTER.search(found)]
