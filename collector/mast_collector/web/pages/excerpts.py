"""The parts of a text that deserve the space: its evidence, and where it differs from another."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel, Postfix, Prefix

from mast_collector.web.pages.formats import clip

_LINE = 90
_AROUND_QUOTE = 120
_LEAST_OMITTED = 120
_AROUND_CHANGE = 40
_LONGEST_CHANGE = 160
_MOST_CHANGES = 8
_MOST_COMPARED = 4000
_TOKEN = re.compile(r"\w+|\s+|.")


class Piece(NamedTuple):
    kind: Literal["plain", "evidence", "omitted", "removed", "added"]
    text: str = ""


def excerpt(text: str, quotes: Iterable[str], lines: int | None) -> list[Piece]:
    """The text with its quotes set apart. Of a long one: about so many `lines`, and the surroundings of each quote."""
    found = _joined((at, at + len(quote)) for quote in quotes if quote and (at := text.find(quote)) >= 0)
    wanted = [(start - _AROUND_QUOTE, end + _AROUND_QUOTE) for start, end in found]
    shown = _joined(
        [(0, len(text) if lines is None else _head(text, lines)), *wanted, (len(text), len(text))], _LEAST_OMITTED
    )
    pieces: list[Piece] = []
    for start, end in shown:
        position = max(start, 0)
        if pieces:
            pieces.append(Piece("omitted"))
        for first, last in found:
            if start <= first < end:
                pieces += [Piece("plain", text[position:first]), Piece("evidence", text[first:last])]
                position = last
        pieces.append(Piece("plain", text[position:end]))
    return [piece for piece in pieces if piece.text or piece.kind == "omitted"]


def _head(text: str, lines: int) -> int:
    return len("\n".join(text[: lines * _LINE].split("\n")[:lines]).rstrip())


def _joined(ranges: Iterable[tuple[int, int]], gap: int = 0) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1] + gap:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def differences(before: str, after: str) -> list[Piece]:
    """The first changed words, each with a little of what surrounds it. Empty only if the texts are equal."""
    if before == after:
        return []
    # Equal ends go first, so that a small change is found however deep in a long text it is.
    head = max(Prefix.similarity(before, after) - 2 * _AROUND_CHANGE, 0)
    tail = max(Postfix.similarity(before[head:], after[head:]) - 2 * _AROUND_CHANGE, 0)
    old, new = (_TOKEN.findall(text[head : len(text) - tail][:_MOST_COMPARED]) for text in (before, after))
    changes = _changes(old, new)
    pieces, position = [], 0
    for old_start, old_end, new_start, new_end in changes[:_MOST_CHANGES]:
        same = "".join(old[position:old_start])
        pieces += _context(same, _AROUND_CHANGE if position else 0, _AROUND_CHANGE)
        pieces.append(Piece("removed", _shortened(old[old_start:old_end])))
        pieces.append(Piece("added", _shortened(new[new_start:new_end])))
        position = old_end
    pieces += (
        [Piece("omitted")] if len(changes) > _MOST_CHANGES else _context("".join(old[position:]), _AROUND_CHANGE, 0)
    )
    return [piece for piece in pieces if piece.text or piece.kind == "omitted"]


def _changes(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """Ranges of tokens in each. Changes with no more than a space between them read better as one."""
    changes: list[tuple[int, int, int, int]] = []
    for edit in Indel.opcodes(old, new):
        if edit.tag == "equal":
            continue
        old_start, new_start = edit.src_start, edit.dest_start
        if changes and not "".join(old[changes[-1][1] : old_start]).strip():
            old_start, _, new_start, _ = changes.pop()
        changes.append((old_start, edit.src_end, new_start, edit.dest_end))
    return changes


def _context(same: str, first: int, last: int) -> list[Piece]:
    if len(same) <= first + last:
        return [Piece("plain", same)]
    return [Piece("plain", same[:first]), Piece("omitted"), Piece("plain", same[len(same) - last :])]


def _shortened(tokens: list[str]) -> str:
    return clip("".join(tokens), _LONGEST_CHANGE)
