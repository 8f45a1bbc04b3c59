"""Takes the secrets out of a result before it is written, as reports end up in CI logs.

The analysis reads a file as it is, so that findings keep their ids from one replay to the next.
"""

import dataclasses
import re
from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace
from rapidfuzz.distance import Prefix

from mast_monitor.engine.replay import Replayed
from mast_monitor.findings import EarlierStep, Finding, Suspect
from mast_monitor.inputs.secrets import secrets_in
from mast_monitor.steps import Step

_Suspect = TypeVar("_Suspect", bound=Suspect)
_SHORTEST_PART = 4
_CUTS = ("…", "...")
_MASK = re.compile("<(?:key|email|card|iban)>")


def masked(run: Replayed, *, verbatim_quotes: bool = False) -> Replayed:
    """With `verbatim_quotes`, a quote stays a part of its step: the longest that holds no secret."""
    result = run.result
    cited = {step for f in result.findings for step in (f.step, f.raised_at, *(e.step for e in f.evidence))}
    cited |= {result.blame.step} if result.blame else set()
    earlier = [Step.of(message, 0) for turn in run.earlier for message in turn.messages.values()]
    known = _secrets_of([*(run.steps[index] for index in sorted(cited) if index < len(run.steps)), *earlier])

    def hide(text: str) -> str:
        text = mask(text)
        for secret, kind in known:
            text = _without(secret, text, kind)
        return text

    def quote(text: str) -> str:
        hidden = hide(text)
        return max(_MASK.split(hidden), key=len).strip() or hidden if verbatim_quotes and hidden != text else hidden

    def earlier_steps(old: list[EarlierStep]) -> list[EarlierStep]:
        return [replace(each, agent=mask(each.agent), quote=hide(each.quote)) for each in old]

    def finding(old: Finding) -> Finding:
        evidence = [replace(each, quote=quote(each.quote)) for each in old.evidence]
        texts = {name: hide(getattr(old, name)) for name in ("summary", "remedy", "signature")}
        return replace(
            old, agent=mask(old.agent), evidence=evidence, earlier_evidence=earlier_steps(old.earlier_evidence), **texts
        )

    def suspect(old: _Suspect) -> _Suspect:
        return replace(old, agent=mask(old.agent), reasons=list(map(hide, old.reasons)))

    blame = result.blame and replace(suspect(result.blame), runners_up=list(map(suspect, result.blame.runners_up)))
    result = replace(
        result,
        task=result.task and mask(result.task),
        session_id=result.session_id and mask(result.session_id),
        agents=list(map(mask, result.agents)),
        findings=list(map(finding, result.findings)),
        blame=blame,
        earlier_steps=earlier_steps(result.earlier_steps),
    )
    stored = run.stored and replace(run.stored, findings=list(map(finding, run.stored.findings)))
    return dataclasses.replace(run, result=result, stored=stored)


def mask(text: str) -> str:
    pieces, done = [], 0
    for secret in secrets_in(text):
        pieces += [text[done : secret.start], _label(secret.kind)]
        done = secret.end
    return "".join([*pieces, text[done:]])


def _label(kind: str) -> str:
    return "<key>" if kind == "number" else f"<{kind}>"


def _secrets_of(steps: Iterable[Step]) -> list[tuple[str, str]]:
    """Longest first. A quote may hold a secret without the name that gives it away, or one line of it."""
    found = {}
    for step in steps:
        calls = (*step.calls, step.answers) if step.answers else step.calls
        for text in filter(None, (step.text, *(call.arguments for call in calls))):
            for secret in secrets_in(text):
                written = text[secret.start : secret.end]
                for part in (secret.value, *re.split(r"\\+[nr]|\s*\n\s*", written)):
                    found[part] = _label(secret.kind)
    return sorted(
        ((part, kind) for part, kind in found.items() if len(part) >= _SHORTEST_PART), key=lambda pair: -len(pair[0])
    )


def _without(secret: str, text: str, label: str) -> str:
    """Also where a length limit has cut the text inside the secret."""
    text = text.replace(secret, label)
    if len(core := text.strip("…. ")) >= 2 * _SHORTEST_PART and core in secret:
        return label
    text = _without_opening(secret, text, label)
    return _without_opening(secret[::-1], text[::-1], label[::-1])[::-1]


def _without_opening(secret: str, text: str, label: str) -> str:
    at = text.find(secret[:_SHORTEST_PART])
    while at >= 0:
        end = at + Prefix.similarity(secret, text[at : at + len(secret)])
        if end == len(text) or text.startswith(_CUTS, end):
            text, at = text[:at] + label + text[end:], at + len(label)
        at = text.find(secret[:_SHORTEST_PART], at + 1)
    return text
