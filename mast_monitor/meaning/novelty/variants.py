"""When two attempts are the same, also in other words, and what the second then counts for."""

import re
from dataclasses import dataclass

from mast_monitor.meaning import outcomes
from mast_monitor.meaning.actions import values_of
from mast_monitor.meaning.actions.written import CODE
from mast_monitor.meaning.novelty.sameness import is_same_outcome
from mast_monitor.meaning.text import BRIEF, SCAN_LIMIT, ends, likeness, read, rewords, split, swaps_item
from mast_monitor.steps import Action, Step

# What a repeat counts for. At the default limit, a loop takes 3, 4, 5 or 7 times.
PLAIN, LIKELY, DOUBTFUL, FAINT = 1.0, 0.67, 0.5, 0.34
ROUTINE = 30  # characters: a result this short costs nothing to fetch again
BARE_REQUEST = 20
_ACKNOWLEDGEMENT = 20
_SPECIFIC_ERROR = 100
_SAME_COMMAND = 0.5
_SAME_HITS = 0.6
_SAME_PROGRAM = 0.6
_LONG_REQUEST = 12  # stems
_QUOTED = re.compile(r"""(?<= )(["'`])([^"'`\n]{6,80})\1""")
_CALL_WITH_TEXT = re.compile(r'\w\((?:\w+ ?= ?)?"[^"]*"')


@dataclass(slots=True)
class Attempt:
    action: Action
    request: str
    result: Step
    gist: str  # of a failure its cause, else the result

    @property
    def values(self) -> str:
        return values_of(self.request)

    @property
    def query(self) -> str:
        """The longest argument of a call, also of one in code. Of a command, all of it."""
        if self.request[:1] == "{":
            return max(self.values.split("\n"), key=len)
        return max(self.request.split('"')[1::2], key=len) if _CALL_WITH_TEXT.search(self.request) else self.request

    @property
    def culprits(self) -> set[str]:
        """The ids of the request that its error names. No wait and no person makes such an error go away."""
        if not self.result.failed or len(self.gist) >= BRIEF:
            return set()
        shared = read(self.gist).words & read(self.values).words
        return {word for word in shared if len(word) > 2 and not word.isalpha()}


def has_same_outcome(before: Attempt, attempt: Attempt) -> bool:
    result = attempt.result
    longest_value = ROUTINE * (2 if attempt.request in ("", "{}") else result.verb == "run")
    if result.opaque or (len(attempt.gist) < longest_value and not result.failed):
        return before.gist == attempt.gist  # a time or an id on its own is what was asked for
    creates = result.verb in ("change", "hand over") and len(attempt.request) > BARE_REQUEST and not result.failed
    return is_same_outcome(before.gist, attempt.gist, creates and before.request == attempt.request)


def weight_of_variant(before: Attempt, attempt: Attempt, similarity: float) -> float:
    """For two different requests. 0: the second asks something else, or brought something new."""
    result, first, second = attempt.result, before.values, attempt.values
    is_same = before.result.outcome == result.outcome == "empty" or has_same_outcome(before, attempt)
    if is_same and result.failed:
        return _same_error(first, second, attempt)
    if result.verb == "steer":
        is_same_page = is_same and attempt.gist.count("\n") > 2
        return PLAIN if is_same_page and likeness(_letters(first), _letters(second)) >= similarity else 0
    is_same_answer = is_same and len(attempt.gist) >= _ACKNOWLEDGEMENT
    if is_same_answer and result.tool != CODE and split(first) == split(second):
        return PLAIN
    asks_an_agent = result.verb == "run" and is_same_answer and _is_prose(second)
    if result.verb == "read" or result.outcome == "empty" or asks_an_agent:
        is_phrase = " " in second.strip() or read(second).is_unspaced
        return _same_search(before, attempt, is_same) if is_phrase and rewords(first, second, similarity) else 0
    if result.verb == "change" and before.gist != attempt.gist and (weight := _same_order(first, second)):
        return weight if _is_another_copy(before, attempt) and not swaps_item(first, second) else 0
    # A short result is an acknowledgement, which is the same for any action.
    is_variant = is_same and len(attempt.gist) > BRIEF and likeness(first, second) >= _SAME_PROGRAM
    return DOUBTFUL if is_variant and not swaps_item(first, second) else 0


def _same_search(before: Attempt, attempt: Attempt, is_same: bool) -> float:
    query = attempt.query
    if query == before.query or any(map(query.__contains__, ("\n", " -", "/"))):
        return DOUBTFUL if is_same else 0  # other flags or options ask something else
    if is_same:
        return PLAIN
    has_same_hits = likeness(_letters(before.gist), _letters(attempt.gist)) >= _SAME_HITS
    return LIKELY if has_same_hits and not swaps_item(before.query, query) else 0


def _same_order(first: str, second: str) -> float:
    """The same words, or the same figures with a word more or less."""
    if likeness(first, second) == 1:
        return PLAIN
    a, b = read(first), read(second)
    is_padded = len(first) < BRIEF and len(a.words ^ b.words) == 1 and len(a.figures) > 1 and a.figures == b.figures
    return LIKELY if is_padded else 0


def _is_another_copy(before: Attempt, attempt: Attempt) -> bool:
    """Each copy gets an id of its own, and its result may echo the request."""
    if is_same_outcome(before.gist, attempt.gist, any_figure=True):
        return True
    first, second = (_letters(each.gist, but=each.values) for each in (before, attempt))
    return len(attempt.values) < BRIEF and first == second


def _same_error(first: str, second: str, attempt: Attempt) -> float:
    """An error as plain as "not found" fits any item. One that names the culprit, or a program's own, does not."""
    a, b, error = read(first), read(second), attempt.gist
    if outcomes.TRACEBACK in attempt.result.legible or _without_flags(first) == _without_flags(second):
        return PLAIN
    quoted = [piece for _, piece in _QUOTED.findall(error, 0, BRIEF) if piece in first and piece in second]
    if quoted and (" " in "".join(quoted) or not swaps_item(first, second)):
        return PLAIN
    if not (attempt.culprits.isdisjoint(a.words) or (outcomes.reports_nothing(error) and swaps_item(first, second))):
        return PLAIN
    has_same_files = len(second) < BRIEF and set() < _files(first) == _files(second)
    if has_same_files and len(error) > _SPECIFIC_ERROR and likeness(first, second) >= _SAME_COMMAND:
        return PLAIN
    if outcomes.reports_nothing(error):
        return FAINT if rewords(first, second, _SAME_PROGRAM) else 0
    if min(len(a.stems), len(b.stems)) >= _LONG_REQUEST and likeness(first, second) >= _SAME_PROGRAM:
        return LIKELY
    return 0 if swaps_item(first, second) else DOUBTFUL


def _letters(text: str, but: str = "") -> str:
    """Its words without figures and ids, and without those of `but`."""
    known = read(but).words
    return " ".join(word for word in split(ends(text, SCAN_LIMIT)) if word.isalpha() and word not in known)


def _without_flags(command: str) -> list[str]:
    return split(" ".join(word for word in command[:SCAN_LIMIT].split() if not (word[0] == "-" and word[1:].isalpha())))


def _is_prose(request: str) -> bool:
    return request.count(" ") > 3 and set(request).isdisjoint("\n(=|")


def _files(request: str) -> set[str]:
    return {name for word in request.split() if "." in (name := word.rpartition("/")[2]).strip(".")}
