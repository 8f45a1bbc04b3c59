"""Outcome: whether an action worked, as tools and runtimes say it."""

import re

from mast_monitor.meaning.said import said_in
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, ends, read
from mast_monitor.steps import Outcome, Step, Verb

TRACEBACK = "Traceback (most recent call last)"
_APPENDICES = ("\nLast output from code snippet:\nNone", "<environment_details>")  # smolagents; Cline and its forks
_HEAD = 300
_TAIL = 600

_WRAPPER = re.compile(
    r"(?:\s*(?:<(?!\w*error)\w+>|0</\w+>|\[\w+ for [^\n]{1,200}?\] Result:"
    r"|(?=[A-Z][\w\[\] ]{2,60}+:\s)(?![^:]*?(?:[eE]rror|[fF]ail|Exception))[^:]*:)){1,3}"
)
_OPENS_WITH_ERROR = re.compile(
    r"""\W{0,6}(?:
        (?:\w+:?[ _]){0,3}(?:error|exception|fatal|failure|failed|fehler|erreur|errore?|ошибка)
            (?:\W?[ ]?\d*[:!(\[>]|[.]?\s*$|[ ](?:to|while|when|executing|calling|fetching|in[ ](?:tool|code)|at[ ]line
                |code[ :]+\d+|occurred|with|due|from[ ]server|\d{3})\b)
      | [\w.]{0,60}(?-i:[A-Za-z]Error|Exception)\b
      | (?:\w+>\W*){0,3}[45]\d\d[ :-]+(?:bad|unauth|forbid|not[ ]found|too[ ]many|internal|service|gateway|conflict)
      | HTTP\S*[ ][45]\d\d\b
      | (?:\S+:[ ]){0,3}(?:(?:permission|access)[ ]denied|command[ ]not[ ]found|no[ ]such[ ]file)
      | (?:request[ ])?timed[ ]out | (?:could[ ]not|couldn't|unable[ ]to|cannot|can't)[ ] | invalid[ ]\w+
      | [1-9]\d*[ ]validation[ ]errors?
      | 错误 | 失败 | エラー | 오류
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_NO_ERROR = re.compile(r"\W{0,6}(?:no|0|without|zero) |\W*errors?\W{1,4}(?:none|null|false|0)\b", re.IGNORECASE)
_ERROR_FIELD = re.compile(
    r"""["'](?:errors?["']:\s*(?:["'][^"']|[{\[]\s*["'{]|true)|(?:success|ok|valid|passed)["']:\s*false
    |is_?error["']:\s*true
    |status["']:\s*["']error|(?:status_?(?:code)?|code)["']:\s*[45]\d\d\b|(?:exit_?code|returncode)["']:\s*-?[1-9])""",
    re.IGNORECASE | re.VERBOSE,
)
_REFUSED = re.compile(r"""["'](?:status|result|state)["']:\s*["'](?:fail|declined|denied|rejected)""", re.IGNORECASE)
_EXIT_CODE = re.compile(r"(?:\b[eE]xit(?:ed with)? ?(?:[cC]ode|status)|<returncode>):? ?-?[1-9]")
_FAILING_TESTS = re.compile(
    r"\b[1-9]\d* (?:tests? |checks? )?(?:failed|failing|failures?)\b|^(?:--- )?FAIL(?:ED)?\b|BUILD FAIL"
    r"|\b(?:[Ff]ailures|[Ff]ailed)\"?[:=] ?[1-9]|\b(?:Build|Tests?|[cC]ompilation|Validation) failed",
    re.MULTILINE,
)
_BROKEN_BUILD = re.compile(r"\b[1-9]\d* errors?\b| ERR! |\berror(?: \w+|\[\w+\])?: ")
_WARNING = re.compile(r"warning:", re.IGNORECASE)
_EXCEPTION_LINE = re.compile(r"^[\w.]*(?:Error|Exception|Timeout|Exceeded)\b.*", re.MULTILINE)
_RAW_ERROR = re.compile(
    r"Error (?:code:|calling\b)|API (?:Error:|Request Failed)|[\w.]{0,60}[A-Za-z](?:Error|Exception)[:(]|Traceback \("
)
_NOTHING = re.compile(
    r"""^[\s\[\]{}"']*(?:null|None)?$
    |\b(?:no|0|zero)[ ](?:\w+[ ]){0,2}(?:results?|match\w*|found|hits|records?|rows|items)\b
    |not[ _]found|no[ ]such|nothing[ ]found|does[ ]not[ ]exist|\b404\b|^\{"\w+":[ ]?\[\]\}$""",
    re.IGNORECASE | re.VERBOSE,
)
_PENDING = re.compile(
    r"running|pending|queued|progress|processing|waiting|start(?:ed|ing)|not.?(?:yet|ready)|\b202\b"
    r"|^[^%]*(?<![\d.,])\d{1,3} ?%[^%]*$|% (?:complete|done)"
    r"""|(?:status|state|phase)\W{1,4}\w+ing\b|(?-i:[a-z][A-Z][a-z]+ing\b)|^\w+ing(?: \w+)?\W*$""",
    re.IGNORECASE,
)
_SETTLED = re.compile(r"done|complete|finished|succe|shipped|delivered|cancel|closed|failed", re.IGNORECASE)
_BUSY = re.compile(
    r"\b(?:429|50[234]|529)\b|rate.?limit|too many requests|time.?d?.?out|unavailable|overloaded|temporar|try again"
    r"|connection.?(?:refused|reset|error)",
    re.IGNORECASE,
)
_PROVIDER_FAULT = re.compile(r"InternalServerError|ServerError|Error code: 5\d\d|insufficient_quota")
_SYSTEM_FAULT = re.compile(
    r"\b(?:40[13]|5\d\d|down)\b|[a-z](?-i:Error|Exception)|internal|database|server|service|backend|upstream|connect"
    r"|corrupt|config|unauthori|permission|api.?key",
    re.IGNORECASE,
)
_DONE_BEFORE = re.compile(r"\balready\b", re.IGNORECASE)


def outcome_of(result: Step) -> Outcome:
    text, verb = result.legible, result.verb
    if result.failed or reports_failure(text, verb):
        reason = cause(text)[: 3 * BRIEF]
        return "busy" if _BUSY.search(reason) else "pending" if _is_not_ready(reason) else "failed"
    if result.text is None or result.opaque or len(text) > 3 * BRIEF:
        return "worked"
    body = unwrapped(text)
    if len(body) < BRIEF and verb in ("read", "run") and _NOTHING.search(body):
        return "empty"
    is_a_status = verb not in ("change", "hand over", "note") and len(body) <= _HEAD
    return "pending" if is_a_status and _PENDING.search(body) else "worked"


def _is_not_ready(reason: str) -> bool:
    return len(reason) < BRIEF and ("not ready" in reason or "not yet" in reason or "still " in reason)


def unwrapped(result: str) -> str:
    """Without the tags and labels that a harness puts around all output."""
    wrapper = _WRAPPER.match(result := without_appendix(result), 0, _HEAD)
    body = (result[wrapper.end() :] if wrapper else result).strip()
    return body[: body.rfind("</")].strip() if wrapper and body.endswith(">") and "</" in body[-30:] else body


def without_appendix(result: str) -> str:
    for appendix in _APPENDICES:
        result = result.partition(appendix)[0]
    return result


def reports_failure(result: str, verb: Verb = "run") -> bool:
    """Only the ends of a result are read: a page or a log that mentions errors has not failed."""
    start = result[: 2 * _HEAD]
    head = unwrapped(start)[:_HEAD]
    if head[:1] == "{":
        fields = head.partition("[{")[0]
        if _ERROR_FIELD.search(head if '"errors"' in fields else fields) or (
            verb == "change" and _REFUSED.search(fields)
        ):
            return True
    elif _opens_with_error(head) or TRACEBACK in head or (head[:9] != start[:9] and _opens_with_error(start)):
        return True
    if ("xit" in start or "<ret" in start) and _EXIT_CODE.search(start, 0, _HEAD):
        return True
    return verb not in ("read", "note", "steer", "finish") and _ends_badly(result, head, verb)


def _opens_with_error(text: str) -> bool:
    return bool(_OPENS_WITH_ERROR.match(text)) and not _NO_ERROR.match(text)


def _ends_badly(result: str, head: str, verb: Verb) -> bool:
    tail = result[-_TAIL:].rstrip()
    if reports_failing_tests(result) or ("xit" in tail and _EXIT_CODE.search(tail[-80:])):
        return True
    if TRACEBACK in result and _EXCEPTION_LINE.match(unwrapped(cause(result))) and cause(result) in tail[-BRIEF:]:
        return True
    if verb in ("check", "change") and _BROKEN_BUILD.search(tail if verb == "check" else tail[-BRIEF:]):
        return True
    if verb != "change" or is_a_warning(result):
        return False
    is_prose = head[:1].isalpha() and (head.count(" ") > 2 or not head.isascii())
    return is_prose and said_in(head.partition("\n")[0]).sure(Act.FAILS | Act.REFUSES) is not None


def reports_failing_tests(result: str) -> bool:
    text = ends(result, _TAIL + _HEAD)
    return ("fail" in text or "Fail" in text or "FAIL" in text) and bool(_FAILING_TESTS.search(text))


def reports_passing_tests(result: str) -> bool:
    tail = result[-BRIEF:]
    return " pass" in tail or "PASS" in tail or tail.startswith("ok ")


def reports_nothing(result: str) -> bool:
    """For a failure: whether it only says that the thing asked for is not there, as it would of any other."""
    body = unwrapped(result[: 3 * BRIEF]).removeprefix("<returncode>1</returncode>")
    return bool(_NOTHING.search(unwrapped(body))) or (len(result) < 30 and bool(_EXIT_CODE.search(result)))


def is_a_warning(result: str) -> bool:
    return bool(_WARNING.search(result, 0, 100))


def is_settled(status: str) -> bool:
    return bool(_SETTLED.search(status))


def was_done_before(result: str) -> bool:
    return bool(_DONE_BEFORE.search(result, 0, _HEAD))


def is_raw_error(message: str) -> bool:
    """Whether an agent's message is an exception that a framework posted in its name."""
    return bool(_RAW_ERROR.match(message))


def is_outage(error: str) -> bool:
    return bool(_BUSY.search(error) or _PROVIDER_FAULT.search(error))


def is_system_fault(error: str) -> bool:
    """As against a tool's verdict on the item that it was given."""
    return is_outage(error) or bool(_SYSTEM_FAULT.search(error, 0, _TAIL))


def cause(result: str) -> str:
    """The part of a failed result that stays the same when other code dies of the same error."""
    if TRACEBACK in result and (lines := _EXCEPTION_LINE.findall(result[-4000:])):
        return str(lines[-1]).strip()
    return result.strip()


def informs(result: Step) -> bool:
    """Whether a result tells the run something, and does not only give back the words that it was called with."""
    if result.outcome not in ("worked", "pending") or result.verb in ("note", "finish", "wait"):
        return False
    request = result.actions[0].request if result.actions else None
    if not result.legible or result.verb != "run" or request is None or len(result.legible) > len(request):
        return True
    return bool(read(unwrapped(result.legible)).words - read(request).words)
