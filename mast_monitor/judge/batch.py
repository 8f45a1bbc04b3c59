"""Requests and answers as lines of OpenAI's Batch files.

A line's `custom_id` holds all that the import needs: `mast-RUN-CONTENT-PART-PARTS-FOLDED`, with hashes of the run's id
and of its steps. So nothing is kept between export and import, and an answer never lands on a run that has changed.
For second opinions it is `ask-RUN-CONTENT-SUSPICIONS-COUNT`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import msgspec

from mast_monitor.findings import Opinion, RunResult
from mast_monitor.judge.answers import Answer, Judgement, conclude, failed
from mast_monitor.judge.apis import OpenAI, Quirks
from mast_monitor.judge.checks import Check
from mast_monitor.judge.codebook import Codebook
from mast_monitor.judge.opinions import Opinions, Question, suspicions_of
from mast_monitor.judge.prompt import Plan
from mast_monitor.judge.requests import AnswerT, Fault, Request, digest, parse
from mast_monitor.steps import Step

MAX_REQUESTS = 50_000
MAX_BYTES = 200 * 10**6
_CHANGED = "the run has changed since it was exported"
_CUSTOM_ID = re.compile(r"mast-([0-9a-f]{16})-([0-9a-f]{16})-(\d{1,6})-([1-9]\d{0,5})-(\d{1,9})")
_QUESTION_ID = re.compile(r"ask-([0-9a-f]{16})-([0-9a-f]{16})-[0-9a-f]{8}-(\d)")


class _Export(NamedTuple):
    content: str
    parts: int
    folded: int


@dataclass(frozen=True, slots=True)
class _Outcome(Generic[AnswerT]):
    model: str
    answer: AnswerT | None
    tokens: int = 0
    error: str = ""


def _content(steps: Sequence[Step]) -> str:
    return digest(*(repr((step.agent, step.text, [(c.name, c.arguments) for c in step.calls])) for step in steps))


def review_requests(run_id: str, steps: Sequence[Step], plan: Plan) -> dict[str, Request[Any]]:
    """By `custom_id`."""
    prefix, ending = f"mast-{digest(run_id)}-{_content(steps)}", f"{len(plan.requests)}-{plan.folded}"
    return {f"{prefix}-{number}-{ending}": request for number, request in enumerate(plan.requests, 1)}


def question_requests(run_id: str, steps: Sequence[Step], questions: Sequence[Question]) -> dict[str, Request[Any]]:
    """By `custom_id`."""
    prefix = f"ask-{digest(run_id)}-{_content(steps)}"
    return {
        f"{prefix}-{digest(*(one.id for one in question.suspicions))[:8]}-{len(question.suspicions)}": question.request
        for question in questions
    }


def request_line(custom_id: str, request: Request[Any], model: str) -> bytes:
    body = OpenAI().body(request, model, Quirks())
    line = {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions", "body": body}
    return json.dumps(line, ensure_ascii=False, separators=(",", ":")).encode(errors="replace") + b"\n"


class Answers:
    """The lines of a batch's output and error files, in any order."""

    def __init__(self) -> None:
        self._by_run: defaultdict[str, dict[_Export, dict[int, _Outcome[Answer]]]] = defaultdict(dict)
        self._opinions: defaultdict[str, dict[str, _Outcome[Opinions]]] = defaultdict(dict)
        self._matched: set[str] = set()

    @property
    def unmatched(self) -> int:
        """How many of the answered runs have not been asked for."""
        return len((self._by_run.keys() | self._opinions.keys()) - self._matched)

    @property
    def has_opinions(self) -> bool:
        return bool(self._opinions)

    def add(self, line: str) -> None:
        """Raises `ValueError` with the cause. Of two answers to one request, a usable one is kept."""
        if not line.strip():
            return
        try:
            entry = msgspec.json.decode(line)
        except (ValueError, RecursionError):
            raise ValueError("not a whole line of JSON") from None
        custom_id = str(_object(entry).get("custom_id"))
        if not (named := _CUSTOM_ID.fullmatch(custom_id) or _QUESTION_ID.fullmatch(custom_id)):
            raise ValueError("no custom_id from `judge export`")
        if "response" not in entry and "error" not in entry:
            raise ValueError("a request, not an answer: import the batch's output file")
        if named.re is _QUESTION_ID:
            _keep(self._opinions[named[1]], custom_id, _outcome(entry, Opinions))
        else:
            outcomes = self._by_run[named[1]].setdefault(_Export(named[2], int(named[4]), int(named[5])), {})
            _keep(outcomes, int(named[3]), _outcome(entry, Answer))

    def reviews(self, run_id: str) -> bool:
        return digest(run_id) in self._by_run

    def gives_opinions(self, run_id: str) -> bool:
        return digest(run_id) in self._opinions

    def opinions(self, result: RunResult, steps: Sequence[Step]) -> tuple[dict[str, Opinion], str | None]:
        """By the finding's id, and the reason if a question has no answer."""
        self._matched.add(run := digest(result.run_id))
        content, error = _content(steps), None
        found: dict[str, Opinion] = {}
        for custom_id, outcome in self._opinions[run].items():
            _, _, exported, _, count = custom_id.split("-")
            if exported != content:
                error = _CHANGED
            elif not outcome.answer:
                error = outcome.error
            else:
                found |= (some := outcome.answer.about(suspicions_of(result), outcome.model))
                if len(some) < int(count):
                    error = "an answer leaves a suspicion undecided, or the detectors have changed since the export"
        return found, error

    def judgement(
        self, result: RunResult, steps: Sequence[Step], codebook: Codebook | None, checks: Sequence[Check]
    ) -> Judgement:
        self._matched.add(run := digest(result.run_id))
        content = _content(steps)
        judgements = [
            _judgement(export, outcomes, result, steps, codebook, checks)
            for export, outcomes in self._by_run[run].items()
            if export.content == content
        ]
        changed = failed("", _CHANGED)
        return min(judgements, key=lambda judgement: judgement.review.error is not None, default=changed)


def _keep(outcomes: dict[Any, _Outcome[AnswerT]], key: object, outcome: _Outcome[AnswerT]) -> None:
    if outcome.answer or key not in outcomes:
        outcomes[key] = outcome


def _judgement(
    export: _Export,
    outcomes: dict[int, _Outcome[Answer]],
    result: RunResult,
    steps: Sequence[Step],
    codebook: Codebook | None,
    checks: Sequence[Check],
) -> Judgement:
    model = max(outcome.model for outcome in outcomes.values())
    answers = []
    for number in range(1, export.parts + 1):
        outcome = outcomes.get(number, _Outcome(model, None, error=f"no answer to part {number} of {export.parts}"))
        if not outcome.answer:
            return failed(model, outcome.error)
        answers.append(outcome.answer)
    judgement = conclude(answers, result, steps, codebook, model, checks)
    judgement.review.folded = export.folded
    judgement.review.tokens = sum(outcome.tokens for outcome in outcomes.values())
    return judgement


def _outcome(entry: dict[str, Any], answer_type: type[AnswerT]) -> _Outcome[AnswerT]:
    response = _object(entry.get("response"))
    body = _object(response.get("body"))
    model = str(body.get("model") or "")[:200]
    error = entry.get("error") or body.get("error")
    if error or response.get("status_code", 200) not in (200, "200"):
        cause = _object(error).get("message") or error or f"status {response['status_code']}"
        return _Outcome(model, None, error=f"the batch failed this request: {str(cause)[:300]}")
    try:
        reply = OpenAI().reply(json.dumps(body).encode(), likely_input=0)
        return _Outcome(model, parse(reply, answer_type), reply.usage.total)
    except Fault as fault:
        return _Outcome(model, None, error=str(fault))


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
