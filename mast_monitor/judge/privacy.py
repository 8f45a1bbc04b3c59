"""Redacts a run from a file before a model reads it. A stored run was redacted on its way in, and stays as it is."""

import dataclasses
import re
from collections.abc import Sequence

from msgspec.structs import replace

from mast_monitor.findings import EarlierStep, Finding, RunResult
from mast_monitor.inputs.redaction import Redactor
from mast_monitor.judge.answers import Judgement, quoted
from mast_monitor.steps import Step, ToolCall

_PSEUDONYM = re.compile(r"<[a-z_]+:\d{12}>|\b999\d{12}\b")


def redacted(result: RunResult, steps: Sequence[Step], redactor: Redactor | None) -> tuple[RunResult, Sequence[Step]]:
    """Pseudonyms are numbered as they appear, so that a batch's import, or resumed learning, sees the same text."""
    if not redactor:
        return result, steps
    numbers: dict[str, int] = {}

    def hidden(text: str | None) -> str | None:
        if not text or (changed := redactor.text(text)) == text:
            return text
        return _PSEUDONYM.sub(numbered, changed)

    def numbered(found: re.Match[str]) -> str:
        return re.sub(r"\d{12}(?=>?\Z)", f"{numbers.setdefault(found[0], len(numbers) + 1):012d}", found[0])

    def hidden_step(step: Step) -> Step:
        calls = tuple(ToolCall(call.name, hidden(call.arguments), call.id) for call in step.calls)
        agent = hidden(step.agent) or ""
        return dataclasses.replace(step, agent=agent, to=hidden(step.to), text=hidden(step.text), calls=calls)

    def hidden_earlier(old: list[EarlierStep]) -> list[EarlierStep]:
        return [replace(one, agent=hidden(one.agent) or "", quote=hidden(one.quote) or "") for one in old]

    def hidden_finding(finding: Finding) -> Finding:
        evidence = [replace(one, quote=hidden(one.quote) or "") for one in finding.evidence]
        return replace(
            finding,
            summary=hidden(finding.summary) or "",
            evidence=evidence,
            earlier_evidence=hidden_earlier(finding.earlier_evidence),
        )

    task, hidden_steps = hidden(result.task), [hidden_step(step) for step in steps]
    findings = list(map(hidden_finding, result.findings))
    return replace(
        result, task=task, findings=findings, earlier_steps=hidden_earlier(result.earlier_steps)
    ), hidden_steps


def with_true_quotes(judgement: Judgement, steps: Sequence[Step]) -> Judgement:
    """A quote that holds a pseudonym is not in the real step; its longest piece without one is."""
    for verdict in judgement.verdicts:
        cited = verdict.evidence
        if quoted(cited.quote, steps[cited.step]) is None:
            verdict.evidence = replace(cited, quote=max(_PSEUDONYM.split(cited.quote), key=len).strip() or cited.quote)
    return judgement
