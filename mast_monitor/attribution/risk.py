"""How likely a run is to show a failure, from counts that grow with it."""

import math
from collections.abc import Collection

from mast_monitor.attribution.weights import Vector, dot
from mast_monitor.findings import Finding
from mast_monitor.steps import Step

# The weights before training. No feature may lower the risk, so it never falls while a run goes on.
PRIORS = {
    "bias": -2.0,
    "alarms": 2.5,
    "findings": 0.1,
    "repeats": 0.2,
    "errors": 0.1,
    "steps": 0.1,
    "changes_things": 0.3,
    "changes": 0.4,
    "agent_text": 0.5,
    "person_text": 0.9,
}


class Tally:
    def __init__(self) -> None:
        self._steps = 0
        self._errors = 0
        self._repeats = 0
        self._changes = 0
        self._agent_text = 0
        self._person_text = 0

    def add(self, step: Step) -> None:
        self._steps += 1
        self._repeats += step.kind != "person" and step.novelty.times > 1 and step.outcome != "pending"
        if step.kind == "speech":
            self._agent_text += len(step.legible)
        elif step.kind == "result":
            self._errors += step.failed
            self._changes += step.verb == "change"
        elif step.kind == "person" and self._agent_text:
            self._person_text += len(step.legible)

    def features(self, findings: Collection[Finding]) -> Vector:
        return {
            "bias": 1,
            "alarms": math.log2(1 + sum(finding.is_alarm for finding in findings)),
            "findings": math.log2(1 + len(findings)),
            "repeats": math.log1p(self._repeats),
            "errors": math.log1p(self._errors),
            "steps": math.log1p(self._steps / 10),
            "changes_things": min(self._changes, 1),
            "changes": math.log1p(self._changes),
            "agent_text": math.log1p(self._agent_text / 1000),
            "person_text": math.log1p(self._person_text / 200),
        }


def risk(weights: Vector, features: Vector) -> float:
    return 1 / (1 + math.exp(-dot(weights, features)))
