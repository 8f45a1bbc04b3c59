"""Puts a judgement into a run's result, beside the detectors' findings."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from mast_monitor.findings import Finding, RunResult, Severity
from mast_monitor.judge.answers import Judgement, Verdict, modes_of, quoted
from mast_monitor.judge.requests import digest
from mast_monitor.steps import Step
from mast_monitor.taxonomy import MODES

CHECK = "check:"
"""With its name, the `detector` of a finding by a team's own check."""
_ONCE_A_RUN = ("1.5", "3.1")


def merge(result: RunResult, judgement: Judgement, severity: Severity) -> None:
    """A failure that a detector has found stays that detector's finding: the judge only confirms it."""
    findings = [finding for finding in result.findings if finding.source != "judge"]
    events: defaultdict[str, set[int]] = defaultdict(set)
    for verdict in sorted(judgement.verdicts, key=lambda verdict: verdict.code is None):
        own_severity = verdict.severity or severity
        at = next((at for at, finding in enumerate(findings) if _is_same(finding, verdict)), len(findings))
        if at == len(findings):
            findings.append(_finding(result.run_id, verdict, own_severity))
        else:
            findings[at] = _confirmed(findings[at], verdict, own_severity)
        if verdict.event:
            events[verdict.event].add(at)
    for places in events.values():
        _chain(findings, places)
    result.findings = findings
    result.judge = judgement.review


def _confirmed(twin: Finding, verdict: Verdict, severity: Severity) -> Finding:
    if not twin.is_alarm and severity != "info":  # the whole run tells more than a second opinion saw
        twin = replace(twin, severity=severity, opinion=None)
    return replace(twin, code=twin.code or verdict.code)


def _chain(findings: list[Finding], places: set[int]) -> None:
    """A detector's alarm heads its event, since people have been told of it; else the earliest alarm does."""

    def rank(at: int) -> tuple[bool, bool, int, str]:
        return not findings[at].is_alarm, findings[at].source == "judge", findings[at].step, findings[at].mode

    for cause, effect in pairwise(sorted(places, key=rank)):
        if not findings[effect].follows and findings[effect].id not in _ancestry(findings[cause], findings):
            findings[effect] = replace(findings[effect], follows=findings[cause].id)


def _ancestry(finding: Finding, findings: Sequence[Finding]) -> list[str]:
    causes, line = {one.id: one.follows for one in findings}, [finding.id]
    while (cause := causes.get(line[-1])) and cause not in line:
        line.append(cause)
    return line


def _is_same(finding: Finding, verdict: Verdict) -> bool:
    if verdict.check or finding.detector.startswith(CHECK):
        return False
    if finding.mode != verdict.mode or (finding.code and verdict.code):
        return False
    is_within = finding.step <= verdict.evidence.step <= max([finding.raised_at, *finding.repeats])
    return is_within or finding.agent == verdict.agent or verdict.mode in _ONCE_A_RUN


def _finding(run_id: str, verdict: Verdict, severity: Severity) -> Finding:
    detector = CHECK + verdict.check if verdict.check else "judge"
    kind = (detector,) if verdict.check else (detector, verdict.mode, verdict.code or "")
    return Finding(
        id=digest(run_id, *kind),
        mode=verdict.mode,
        code=verdict.code,
        name=verdict.name,
        severity=severity,
        source="judge",
        detector=detector,
        agent=verdict.agent,
        step=verdict.evidence.step,
        raised_at=verdict.evidence.step,
        summary=verdict.reason,
        remedy=verdict.remedy or MODES[verdict.mode].tactical_remedy,
        evidence=[verdict.evidence],
        signature=digest(*kind, "" if verdict.check else verdict.agent),
        time=verdict.time,
    )


def relocated(judgement: Judgement, steps: Sequence[Step]) -> Judgement:
    """For a run that has changed since it was read: late spans move its steps, and may remove a quoted one."""
    verdicts = []
    for verdict in judgement.verdicts:
        cited = verdict.evidence
        holders = [
            step.index for step in steps if step.span_id == cited.span_id and quoted(cited.quote, step) is not None
        ]
        if holders:
            _, nearest = min((abs(index - cited.step), index) for index in holders)
            verdicts.append(replace(verdict, evidence=replace(cited, step=nearest)))
    mistake = judgement.review.mistake
    if mistake and not (mistake.step < len(steps) and steps[mistake.step].agent == mistake.agent):
        mistake = None
    modes, harmless = modes_of(verdicts)
    review = replace(judgement.review, modes=modes, harmless=harmless, mistake=mistake)
    return replace(judgement, review=review, verdicts=verdicts)
