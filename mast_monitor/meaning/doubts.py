"""Signs that a result is less than it seems. Too weak to settle its outcome, they count only against a report."""

import re

from mast_monitor.meaning.actions import values_of
from mast_monitor.meaning.actions.written import CODE
from mast_monitor.meaning.outcomes import informs, is_a_warning, unwrapped
from mast_monitor.meaning.said import said_in
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, split
from mast_monitor.steps import Step

_HEAD = 300
_DOUBTFUL = re.compile(
    r"""^\W*\w+["']:\s*false|code["']:\s*["']?-?0*[1-9]\d{3}|^[45]\d\d """
    r"|\b(?:fail|reject|denied)|error(?!s?\W+(?:null|0|\]))",
    re.I,
)
_LABELLED = re.compile(r'\{\s*"\w+":\s*"[^"\d]{1,20}",\s*"\w+":\s*"[^"]*"\s*\}|[A-Z][a-z]+[A-Z]\w+: |\w+ [45]\d\d\b')
_RECEIPT = re.compile(r'"(?:status|state|result|ok|success)"|true|"[A-Z]+-?\d+"')
_CONFIRMATION = re.compile(r"\b(?:ok|true|success\w*)\b", re.IGNORECASE)
_OPENS_WITH_FALSE = re.compile(r'\{\s*"\w+":\s*false,\s*"\w+":\s*"[^"]* ')  # and a reason
_ERROR_CODE = re.compile(r"\b(?:ERR_\w+|ZERO_RESULTS|NOT_FOUND)\b")


def may_have_failed(result: Step) -> bool:
    """For a change that says in no usual way that it failed: whether its words or fields suggest so."""
    text = result.legible
    if len(text) > 2 * BRIEF or is_a_warning(text):
        return False
    words = said_in(values_of(text))
    if _DOUBTFUL.search(text) or words.likely(Act.FAILS | Act.REFUSES | Act.QUITS):
        return True
    gives_a_reason = any(len(split(sentence.text)) > 2 for sentence in words.sentences) and _LABELLED.match(text)
    return bool(gives_a_reason) and not (_CONFIRMATION.search(text) or words.likely(Act.CHANGED | Act.WAITS))


def reads_as_refusal(result: Step) -> bool:
    """Whether they leave little doubt."""
    text = result.legible
    if len(text) > BRIEF or result.tool == CODE:
        return False
    return bool(_OPENS_WITH_FALSE.match(text) and "true" not in text) or bool(
        said_in(values_of(text)).sure(Act.FAILS | Act.REFUSES) and not said_in(values_of(text)).sure(Act.CHANGED)
    )


def looks_like_a_look_up(result: Step) -> bool:
    """For a tool that is not understood: it was given one value, and gave back a record."""
    request, text = result.actions[0].request or "", result.legible
    fields = text.count('":')
    is_record = fields > 2 or text.count("|") > 2 or (fields > 0 and not _RECEIPT.search(text, 0, _HEAD))
    return result.verb == "run" and request.count('":') == 1 and len(request) < _HEAD and is_record


def comes_to_nothing(result: Step) -> bool:
    """Also where a short result says so in words or a code of its own."""
    if not informs(result):
        return True
    text = values_of(unwrapped(result.legible)) if len(result.legible) <= 2 * BRIEF else None
    if text is None or result.verb not in ("read", "run") or len(text) > BRIEF:
        return False
    words = said_in(text)
    return is_an_error_code(text) or (bool(words.sentences) and words.only(Act.FAILS | Act.QUITS | Act.REFUSES))


def is_an_error_code(text: str) -> bool:
    return bool(_ERROR_CODE.search(text, 0, 2 * BRIEF))
