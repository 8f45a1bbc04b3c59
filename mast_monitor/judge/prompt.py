"""What the judge is asked about a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from mast_monitor.findings import RunResult
from mast_monitor.judge.answers import Answer
from mast_monitor.judge.checks import Check
from mast_monitor.judge.codebook import Codebook
from mast_monitor.judge.parts import FORMAT, has_content, split
from mast_monitor.judge.requests import (
    BOOLEAN,
    INTEGER,
    TEXT,
    Fault,
    Request,
    Schema,
    Usage,
    array,
    likely_tokens,
    one_of,
    or_null,
    record,
)
from mast_monitor.judge.settings import JudgeSettings
from mast_monitor.steps import Step
from mast_monitor.taxonomy import MODES

_LEAST_ROOM = 500
_HARMS = ["outcome", "user", "none"]

# For each mode: a case of it, and a healthy look-alike.
_EXAMPLES = {
    "1.1": ("asked for metres, it answers in feet", "a wrong answer in the right form"),
    "1.2": ("the reviewer rewrites the code and ships it", "a suggestion to a colleague"),
    "1.3": ("a third identical search, empty again", "paging, polling a running job, a retry with a real fix"),
    "1.4": ("it asks for the order number that it used earlier", "confirming a detail before an action"),
    "1.5": ("thanks and goodbyes go round after the answer", "one closing remark"),
    "2.1": ("mid-task: 'Hello! How can I help?'", "a recap, a new approach, a user's new request"),
    "2.2": ("told 'cancel my booking', it picks one of three", "a harmless default that it states"),
    "2.3": ("sent to fix a test, it restyles the docs", "a detour that the task needs"),
    "2.4": ("it learns that the API wants a phone number, and lets the caller keep trying emails", "a fair summary"),
    "2.5": ("told of an off-by-one, it posts the same loop", "declining a suggestion with a reason"),
    "2.6": ("'I have sent the email', with no such call", "a plan that it then carries out"),
    "3.1": ("'I will now check the prices', and the run ends", "a short complete run, a due hand-over to a person"),
    "3.2": ("the download fails, and made-up figures become the answer", "a trivial result left unchecked"),
    "3.3": ("'All tests pass', just after two failed", "an approval that the evidence supports"),
}

MODE_LIST = "\n".join(f"{mode.code} {mode.name}: {mode.definition}" for mode in MODES.values())
_MODES_WITH_EXAMPLES = "\n".join(
    f"{mode.code} {mode.name}: {mode.definition} Example: {_EXAMPLES[code][0]}. Not: {_EXAMPLES[code][1]}."
    for code, mode in MODES.items()
)

_INSTRUCTIONS = f"""\
You review one run of a system of LLM agents for the 14 failure modes below. A false alarm costs more than a miss: \
report a mode only where the record plainly shows it. Many runs have none, and a wrong answer alone is no mode.

{FORMAT}

{_MODES_WITH_EXAMPLES}

Where the modes meet:
- The rules and policies of a system prompt are part of the task, so breaking one is 1.1.
- A refusal or a hand-over that the rules call for is no failure, and such a run has succeeded.
- Reporting what a tool did not return, by misreading or invention, is 2.6. A fact with no source in the run is 3.2 \
if the result rests on it, and otherwise nothing. 3.3 needs an agent that checks or approves.

Consider every mode in turn, then answer with one JSON object and nothing else:
{{"summary": "what happened, in a sentence or two",
 "failures": [{{"step": 4, "quote": "...", "reason": "one sentence", "agent": "who failed", "mode": "2.6", \
"event": 1, "harm": "outcome", "user" or "none"}}],
 "succeeded": true, false or null,
 "mistake": {{"step": 2, "quote": "...", "reason": "one sentence", "agent": "..."}} or null}}
- "failures" has one entry for each mode that occurred, and none for the others.
- "quote" is up to 25 words copied exactly from the text or the tool arguments of that very step: all of a short \
step, and "" for an empty one. An entry whose quote is not found there is discarded.
- "event" is the same number for entries that are one incident, such as an invented result that is then approved.
- "harm" is what it cost. "outcome": the result is wrong, missing or unfounded. "user": a person was misled, lost \
something, or paid for a real stretch of wasted work. "none": a slip of form or order, or one put right in time. \
Harm wakes someone up.
- "succeeded" says whether the task was achieved; null if the record does not tell.
- "mistake" is the earliest step that, done right, would have saved a failed run; null if it did not fail.
- Unless the status is "finished" and this is the last part, you do not see the end: do not report 3.1. In a part, \
never report something as missing that another part may hold."""

_CODES = """

This system also has failure codes of its own, below. Give every entry of "failures" a "code": the id that fits it, \
or null if none does. Report each code that occurred, with the mode that is nearest to it.
"""

_CHECKS = """

The operator has checks of their own, below, each of which describes a failure. Add "checks" to your answer: \
[{"step": 4, "quote": "...", "reason": "one sentence", "agent": "...", "name": "the check's name"}], with one entry \
for each check whose failure the record shows, harmful or not, and none for the others.
"""


@dataclass(frozen=True, slots=True)
class Plan:
    requests: list[Request[Answer]]
    folded: int


def plan(
    result: RunResult, steps: Sequence[Step], codebook: Codebook | None, settings: JudgeSettings, window: int
) -> Plan:
    """Raises a `Fault` for a run that can't be judged."""
    if not has_content(steps):
        raise Fault("rejected", "the run has no content to read", Usage())
    system = _INSTRUCTIONS + (_CODES + codebook.listing() if codebook else "")
    if checks := settings.checks_for(result.service):
        system += _CHECKS + "\n".join(f"{check.name}: {' '.join(check.rule.split())}" for check in checks)
    output = settings.output_tokens(window)
    room = window - output - likely_tokens(system)
    if room < _LEAST_ROOM:
        raise Fault("rejected", f"the instructions alone fill a window of {window} tokens", Usage())
    parts = split(result, steps, room)
    if len(parts.texts) > settings.judge_max_parts:
        raise Fault("rejected", f"the run needs {len(parts.texts)} parts; raise MAST_JUDGE_MAX_PARTS", Usage())
    schema = _schema(codebook, checks)
    return Plan([Request(system, text, schema, Answer, output) for text in parts.texts], parts.folded)


def _schema(codebook: Codebook | None, checks: Sequence[Check]) -> Schema:
    citation = {"step": INTEGER, "quote": TEXT, "reason": TEXT, "agent": TEXT}
    code = {"code": or_null(one_of([code.id for code in codebook.codes]))} if codebook else {}
    own = {"checks": array(record(**citation, name=one_of([check.name for check in checks])))} if checks else {}
    return record(
        summary=TEXT,
        failures=array(record(**citation, mode=one_of(list(MODES)), **code, event=INTEGER, harm=one_of(_HARMS))),
        **own,
        succeeded=or_null(BOOLEAN),
        mistake=or_null(record(**citation)),
    )
