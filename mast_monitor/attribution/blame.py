"""If this run failed, where? Each step of an agent is scored, and the scores are shared out as probabilities."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mast_monitor.attribution.weights import Vector, dot
from mast_monitor.findings import Blame, Finding, Suspect
from mast_monitor.meaning.outcomes import cause, is_outage
from mast_monitor.steps import Fact, Step

# In a long run, only the steps around the first alarm are weighed, or without one those at the two ends.
_REACH = 40
_RUNNERS_UP = 2
_REASONS = 3
_TELLING = 0.3  # what a feature must add to a score to be given as a reason


class Feature(NamedTuple):
    prior: float  # the weight before training, which holds where the labelled runs say little
    reason: str
    is_evidence: bool = False  # the run shows something wrong there, and not only where the step stands


FEATURES = {
    "alarm": Feature(2.0, "The run's first alarm begins here.", True),
    "invents": Feature(1.5, "It claims or assumes what no tool showed.", True),
    "first_failure": Feature(0.5, "It led to the run's first error.", True),
    "fails": Feature(0.0, "It led to an error.", True),
    "stalls": Feature(0.5, "The orchestrator saw no progress after it.", True),
    "writes": Feature(1.0, "It changes something outside the run."),
    "acts": Feature(0.5, "It runs code or calls a tool."),
    "first_act": Feature(0.0, "It is the first code or call, on which the rest builds."),
    "first_turn": Feature(0.0, "It is the first turn after the request, and sets the approach."),
    "debut": Feature(0.0, "It is this agent's first contribution."),
    "early": Feature(0.0, "It comes early, so later work depends on it."),
    "feeds_answer": Feature(0.5, "It is the last piece of work before the answer."),
    "concludes": Feature(0.0, "It gives the answer."),
    "last_word": Feature(0.0, "It is the last turn before the run ends."),
    "request": Feature(-2.0, "It states the task."),
    "directs": Feature(0.0, "It is an orchestrator's instruction."),
    "length": Feature(0.0, "It carries much of the work."),
}
_OUTAGE = "An outage: the model's provider, or another service, was unavailable. No agent or person is at fault."
_INVENTING = ("2.6", "3.2")
_ENDINGS = ("3.1", "1.5")  # these show where a run ended, not what brought it there

Candidate = tuple[Step, Vector]


def outage(last: Step, findings: Iterable[Finding]) -> Blame | None:
    """A run that was healthy until a service went down has no mistake to look for."""
    if last.kind != "speech" or not last.failed or not is_outage(cause(last.legible)):
        return None
    if any(finding.is_alarm and finding.mode not in _ENDINGS for finding in findings):
        return None
    return Blame(agent=last.agent, step=last.index, reasons=[_OUTAGE], has_evidence=True)


def places_weighed(count: int, findings: Iterable[Finding]) -> Sequence[int]:
    places = range(count)
    if count <= 4 * _REACH:
        return places
    if (alarm := next((index for index, mark in _marks(findings).items() if "alarm" in mark), None)) is None:
        return [*places[: 3 * _REACH], *places[-_REACH:]]
    return places[max(0, alarm - _REACH // 4) : alarm + _REACH]


def candidates(steps: Sequence[Step], findings: Collection[Finding]) -> list[Candidate]:
    marks, last = _marks(findings), steps[-1]
    steps = [steps[place] for place in places_weighed(len(steps), findings)]
    found: dict[int, Candidate] = {}
    given: set[str] = set()  # the agents that have spoken or lead, and the features that go to one step only
    if steps[0].index:
        given.update(("first_act", "first_turn", *(f"@{step.agent}" for step in steps)))
    for step in steps:
        if found and step.has(Fact.FINAL_ANSWER):
            _once("feeds_answer", next(reversed(found.values()))[1], given)
        if step.kind in ("speech", "call") and not (found and step.failed):
            found[step.index] = (step, _features(step, steps[0].index + len(found), given) | marks.get(step.index, {}))
        if step.has(Fact.LEADS):
            given.add(f"leads {step.agent}")
        if found and (step.kind in ("result", "protocol") or step.failed):
            latest = next(reversed(found.values()))
            _add_outcome(step, found.get(-1 if step.asked_at is None else step.asked_at, latest)[1], given)
    if found and steps[-1] is last:
        next(reversed(found.values()))[1]["last_word"] = 1
    return list(found.values())


def _marks(findings: Iterable[Finding]) -> dict[int, Vector]:
    marks: dict[int, Vector] = defaultdict(dict)
    causes = [finding for finding in findings if finding.mode not in _ENDINGS]
    if first := min((each for each in causes if each.is_alarm), key=lambda each: each.raised_at, default=None):
        marks[first.step]["alarm"] = 1
    for finding in causes:
        if finding.mode in _INVENTING and finding.is_alarm:
            marks[finding.step]["invents"] = 1
    return marks


def _features(step: Step, rank: int, given: set[str]) -> Vector:
    text = step.text or ""
    features = {"early": 1 / math.sqrt(1 + rank), "length": math.log1p(min(len(text), 2000) / 200)}
    if step.calls or "```" in text:
        features["acts"] = 1
        _once("first_act", features, given)
        if step.calls and step.verb == "change":
            features["writes"] = 1
    elif rank == 0 and step.has(Fact.REQUEST):
        return {"request": 1}
    if step.to and step.kind == "speech" and f"leads {step.agent}" in given:
        features["directs"] = 1
    elif not step.has(Fact.REQUEST):
        _once("first_turn", features, given)
    if (agent := f"@{step.agent}") not in given:
        given.add(agent)
        features["debut"] = 1
    if step.has(Fact.FINAL_ANSWER):
        features["concludes"] = 1
    return features


def _add_outcome(outcome: Step, features: Vector, given: set[str]) -> None:
    if outcome.failed:
        features["fails"] = 1
        _once("first_failure", features, given)
    if outcome.has(Fact.NO_PROGRESS):
        _once("stalls", features, given)


def _once(name: str, features: Vector, given: set[str]) -> None:
    if name not in given:
        given.add(name)
        features[name] = 1


def chances(weights: Vector, options: Sequence[Vector]) -> list[float]:
    odds = [math.exp(dot(weights, features)) for features in options]
    total = sum(odds)
    return [each / total for each in odds]


def blame(weights: Vector, suspects: Sequence[Candidate]) -> Blame | None:
    """The likeliest step of the likeliest agent, then the likeliest other steps."""
    if not suspects:
        return None
    chance = chances(weights, [features for _, features in suspects])
    ranked = sorted(range(len(suspects)), key=chance.__getitem__, reverse=True)
    by_agent: dict[str, float] = defaultdict(float)
    # Where a loop of calls begins at the likeliest step, another agent's many harmless steps must not outvote it.
    step, features = suspects[ranked[0]]
    for index in ranked[:1] if "alarm" in features and step.calls else ranked:
        by_agent[suspects[index][0].agent] += chance[index]
    agent = max(by_agent, key=by_agent.__getitem__)
    best = next(index for index in ranked if suspects[index][0].agent == agent)
    ranked.remove(best)
    has_evidence = any(FEATURES[name].is_evidence for name in suspects[best][1])
    first, *others = (_suspect(weights, *suspects[index]) for index in (best, *ranked[:_RUNNERS_UP]))
    return Blame(
        agent=first.agent, step=first.step, reasons=first.reasons, runners_up=others, has_evidence=has_evidence
    )


def _suspect(weights: Vector, step: Step, features: Vector) -> Suspect:
    names = [
        name
        for name in FEATURES
        if name in features and (FEATURES[name].is_evidence or weights.get(name, 0.0) * features[name] > _TELLING)
    ]
    reasons = [FEATURES[name].reason for name in names[:_REASONS]]
    return Suspect(agent=step.agent, step=step.index, reasons=reasons or ["Little else in the run stands out."])
