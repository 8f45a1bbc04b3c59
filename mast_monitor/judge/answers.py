"""Checks a model's answers against the run, and keeps what the run bears out."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from mast_monitor.common.times import rfc3339
from mast_monitor.findings import Evidence, Review, RunResult, Severity, Suspect
from mast_monitor.judge.checks import Check, named
from mast_monitor.judge.codebook import Codebook
from mast_monitor.steps import Step
from mast_monitor.taxonomy import MODES

_MAX_TEXT = 400
_MAX_QUOTE = 300
_SHORTEST_QUOTE = 4  # anything shorter is found in almost any step


class Citation(Struct, kw_only=True):
    step: int | None = None
    quote: str | None = None
    reason: str | None = None
    agent: str | None = None


class Claim(Citation, kw_only=True):
    mode: str | float
    code: str | int | None = None
    event: int | str | None = None
    harm: str | None = None


class Breach(Citation, kw_only=True):
    name: str


class Answer(Struct, kw_only=True):
    """`failures` and `succeeded` have no default, so that `{}` is an invalid answer and not a clean run."""

    summary: str | None = None
    failures: list[Claim]
    checks: list[Breach] | None = None
    succeeded: bool | None
    mistake: Citation | None = None

    def __post_init__(self) -> None:
        # Under other keys, every verdict would be void and the run would count as clean.
        if self.failures and all(claim.quote is None or claim.step is None for claim in self.failures):
            raise ValueError("no entry of `failures` has a `step` and a `quote`")


class Verdict(Struct, kw_only=True):
    mode: str
    code: str | None
    name: str
    agent: str
    reason: str
    evidence: Evidence
    time: str | None
    event: str | None = None  # the same for the verdicts on one incident
    severity: Severity | None = None  # None: as the settings say
    check: str | None = None  # the name of a team's own check
    remedy: str = ""


class Judgement(Struct, kw_only=True):
    """All that is kept of one review. The collector stores it, so fields are only ever added."""

    review: Review
    verdicts: list[Verdict] = []
    coded: int = 0  # failures that were held against a learned taxonomy
    uncovered: int = 0  # those of them that no code fits


class Checked(NamedTuple):
    agent: str
    reason: str
    evidence: Evidence


def failed(model: str, error: str) -> Judgement:
    return Judgement(review=Review(model=model, error=error))


def conclude(
    answers: Sequence[Answer],
    result: RunResult,
    steps: Sequence[Step],
    codebook: Codebook | None,
    model: str,
    checks: Sequence[Check] = (),
) -> Judgement:
    """Joins the answers for the parts of a run, which are in order."""
    last = answers[-1]
    review = Review(model=model, summary=(last.summary or "")[:_MAX_TEXT], steps=len(steps), parts=len(answers))
    verdicts: dict[tuple[str, str | None], Verdict] = {}
    for part, answer in enumerate(answers):
        saw_the_end = answer is last and result.status == "finished"
        for claim in answer.failures:
            if not (verdict := _verdict(claim, part, steps, codebook)):
                review.voided += 1
            elif saw_the_end or verdict.code or verdict.mode != "3.1":
                earlier = verdicts.get(kind := (verdict.mode, verdict.code))
                if not earlier or (earlier.severity and not verdict.severity):
                    verdicts[kind] = verdict
    review.modes, review.harmless = modes_of(list(verdicts.values()))
    review.succeeded = None if result.status == "running" else last.succeeded
    if review.succeeded is not True:
        mistakes = [check(answer.mistake, steps) for answer in answers if answer.mistake]
        review.voided += mistakes.count(None)
        if first := min(filter(None, mistakes), key=lambda mistake: mistake.evidence.step, default=None):
            review.mistake = Suspect(agent=first.agent, step=first.evidence.step, reasons=[first.reason])
    breaches = [_breach(breach, steps, checks) for answer in answers for breach in answer.checks or ()]
    review.voided += breaches.count(None)
    first_breaches = {verdict.check: verdict for verdict in reversed(breaches) if verdict}
    judgement = Judgement(review=review, verdicts=[*verdicts.values(), *first_breaches.values()])
    if codebook:
        judgement.coded, judgement.uncovered = _coverage(list(verdicts), review)
    return judgement


def modes_of(verdicts: Sequence[Verdict]) -> tuple[list[str], list[str]]:
    """All that are flagged, and those of them that did no harm. A team's checks are no part of MAST's rates."""
    flagged = {verdict.mode for verdict in verdicts if not verdict.check}
    harmful = {verdict.mode for verdict in verdicts if not verdict.check and verdict.severity != "info"}
    return sorted(flagged), sorted(flagged - harmful)


def _coverage(kinds: Sequence[tuple[str, str | None]], review: Review) -> tuple[int, int]:
    coded_modes = {mode for mode, code in kinds if code}
    codes = [code for mode, code in kinds if code or mode not in coded_modes]
    if not codes and review.succeeded is False:  # a failure that neither taxonomy has a word for
        codes = [None]
    return len(codes), codes.count(None)


def _breach(breach: Breach, steps: Sequence[Step], checks: Sequence[Check]) -> Verdict | None:
    if not (own := named(breach.name, checks)) or not (checked := check(breach, steps)):
        return None
    return Verdict(
        mode=own.mode,
        code=None,
        name=own.name,
        agent=checked.agent,
        reason=checked.reason or own.rule,
        evidence=checked.evidence,
        time=rfc3339(steps[checked.evidence.step].time_ns),
        severity=own.severity,
        check=own.name,
        remedy=own.remedy,
    )


def _verdict(claim: Claim, part: int, steps: Sequence[Step], codebook: Codebook | None) -> Verdict | None:
    code = codebook and codebook.get(str(claim.code))
    mode = MODES.get((code and code.mast_mode) or mode_named(claim.mode) or "")
    if not mode or not (checked := check(claim, steps)):
        return None
    return Verdict(
        mode=mode.code,
        code=code.id if code else None,
        name=code.name if code else mode.name,
        agent=checked.agent,
        reason=checked.reason or mode.definition,
        evidence=checked.evidence,
        time=rfc3339(steps[checked.evidence.step].time_ns),
        event=f"step {claim.step}" if claim.event is None else f"part {part}: {str(claim.event)[:20]}",
        severity="info" if (claim.harm or "").strip().lower() == "none" else None,
    )


def mode_named(name: str | float) -> str | None:
    """Without a schema to hold it, a model may write 1.3, "FM-1.3" or "1.3 Step repetition"."""
    number = re.search(r"\b\d\.\d\b", str(name))
    return number[0] if number and number[0] in MODES else None


def check(citation: Citation, steps: Sequence[Step]) -> Checked | None:
    """None unless the quote is in the cited step. An agent that the run does not have becomes that step's."""
    if citation.step is None or not 0 <= citation.step < len(steps):
        return None
    step = steps[citation.step]
    if (quote := quoted(citation.quote or "", step)) is None:
        return None
    agent = next((other.agent for other in steps if other.agent == citation.agent), step.agent)
    evidence = Evidence(step=step.index, span_id=step.span_id, quote=quote[:_MAX_QUOTE])
    return Checked(agent, (citation.reason or "")[:_MAX_TEXT], evidence)


def quoted(quote: str, step: Step) -> str | None:
    """The step's own characters that `quote` stands for. Only white space may differ."""
    wanted = " ".join(quote.split())
    if step.opaque:
        return None
    if not wanted:
        return "" if step.text is not None and not step.text.strip() and not step.calls else None
    for text in (step.text, *(piece for call in step.calls for piece in (call.name, call.arguments))):
        spaced = " ".join((text or "").split())
        if text and (start := spaced.find(wanted)) >= 0 and (len(wanted) >= _SHORTEST_QUOTE or wanted == spaced):
            visible = [at for at, character in enumerate(text) if not character.isspace()]
            first = start - spaced.count(" ", 0, start)
            return text[visible[first] : visible[first + len(wanted) - wanted.count(" ") - 1] + 1]
    return None
