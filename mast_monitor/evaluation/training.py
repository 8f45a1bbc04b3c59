"""Trains the blame and risk models, and prints their cross-validated figures.

python -m mast_monitor.evaluation.training RUNS LABELS
"""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mast_monitor.attribution import blame, risk, weights
from mast_monitor.attribution.weights import Vector, Weights
from mast_monitor.common.errors import UserError
from mast_monitor.engine.analysis import Analysis, Engine
from mast_monitor.evaluation.labels import Label, read_labels
from mast_monitor.evaluation.scores import Case, score
from mast_monitor.inputs.readers.files import Reader
from mast_monitor.steps import Transcript

FOLDS = 10
_ROUNDS = 150
_RATE = 1.0
# Towards the priors: the inverse of their variance. Few systems have both outcomes, and risk must suit all others too.
_BLAME_PULL, _RISK_PULL = 3.0, 40.0
_LEAST_RISK_WEIGHT = 0.1  # so that errors and length count where the labelled runs have too few to tell
_IDENTIFIER = re.compile(r"\b(?=\w*\d)(?=\w*[a-zA-Z])\w{8,}")


@dataclass(frozen=True, slots=True)
class Example:
    label: Label
    suspects: list[blame.Candidate]
    counts: Vector
    marks: frozenset[str]  # what gives its task away: runs that share one stay in one fold


def example(label: Label, analysis: Analysis) -> Example:
    said = " ".join(step.legible for step in analysis.steps if step.kind == "person")
    marks = frozenset({analysis.result().task or analysis.run.id, *_IDENTIFIER.findall(said)})
    return Example(label, blame.candidates(analysis.steps, analysis.findings.values()), analysis.risk_features(), marks)


def train(examples: Sequence[Example]) -> Weights:
    return Weights(blame=_train_blame(examples), risk=_train_risk(examples))


def _train_blame(examples: Sequence[Example]) -> Vector:
    """A conditional logit: the labelled step should take the largest share of its run."""
    runs = [
        (
            [features for _, features in each.suspects],
            [step.index == each.label.blame.step for step, _ in each.suspects],
        )
        for each in examples
        if each.label.blame and any(step.index == each.label.blame.step for step, _ in each.suspects)
    ]

    def errors(current: Vector) -> list[tuple[Vector, float]]:
        return [
            (features, chance - is_culprit)
            for options, truth in runs
            for features, chance, is_culprit in zip(options, blame.chances(current, options), truth, strict=True)
        ]

    return _descend({name: feature.prior for name, feature in blame.FEATURES.items()}, errors, len(runs), _BLAME_PULL)


def _train_risk(examples: Sequence[Example]) -> Vector:
    """A logistic regression on the systems that have both outcomes, each with a base rate of its own."""
    outcomes = {(each.label.system, each.label.success) for each in examples}
    runs = [
        (each.counts | {f"system {each.label.system}": 1}, not each.label.success)
        for each in examples
        if each.label.success is not None and (each.label.system, not each.label.success) in outcomes
    ]
    priors = {name: 0.0 for features, _ in runs for name in features} | risk.PRIORS

    def errors(current: Vector) -> list[tuple[Vector, float]]:
        return [(features, risk.risk(current, features) - failed) for features, failed in runs]

    fitted = _descend(priors, errors, len(runs), _RISK_PULL)
    return {name: fitted[name] if name == "bias" else max(_LEAST_RISK_WEIGHT, fitted[name]) for name in risk.PRIORS}


def _descend(priors: Vector, errors: Callable[[Vector], list[tuple[Vector, float]]], runs: int, pull: float) -> Vector:
    current = dict(priors)
    for _ in range(_ROUNDS):
        slope = {name: pull * (current[name] - prior) for name, prior in priors.items()}
        for features, error in errors(current):
            for name, value in features.items():
                slope[name] += error * value
        current = {name: current[name] - _RATE * slope[name] / (runs + pull) for name in current}
    return {name: round(weight, 3) for name, weight in current.items()}


def folds(examples: Sequence[Example]) -> list[list[Example]]:
    """Split by task: runs with the same request, or whose people quote the same identifier, stay together."""
    tasks: list[tuple[set[str], list[Example]]] = []
    for each in examples:
        marks, runs = set(each.marks), [each]
        for task in [task for task in tasks if not marks.isdisjoint(task[0])]:
            tasks.remove(task)
            marks, runs = marks | task[0], task[1] + runs
        tasks.append((marks, runs))
    return [[run for _, runs in tasks[fold::FOLDS] for run in runs] for fold in range(FOLDS)]


def cross_validated(examples: Sequence[Example]) -> list[Case]:
    """Each run as seen by models that were trained without its task."""
    split = folds(examples)
    cases = []
    for held_out in filter(None, split):
        model = train([each for fold in split if fold is not held_out for each in fold])
        for each in held_out:
            suspect = blame.blame(model.blame, each.suspects)
            cases.append(Case(each.label, frozenset(), (), suspect, risk.risk(model.risk, each.counts)))
    return cases


def main(runs: Path, labels_path: Path, target: Path = weights.PATH) -> None:
    labels, engine = read_labels(labels_path), Engine()
    examples = [
        example(labels[run.run.id], engine.analyse(run))
        for _, run in Reader(lambda problem: print(problem, file=sys.stderr)).read([runs])
        if isinstance(run, Transcript) and run.run.id in labels
    ]
    if not examples:
        raise UserError(f"no transcript in {runs} has a label")
    scores = score(cross_validated(examples))
    print(f"Cross-validated in {FOLDS} folds, split by task:")
    for name in ("blame_agent", "blame_step", "risk_auroc"):
        print(f"  {name:12} {getattr(scores, name) or 'no labels'}")
    target.write_bytes(msgspec.json.format(msgspec.json.encode(train(examples))) + b"\n")
    print(f"Wrote {target}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]), Path(sys.argv[2]))
    except UserError as error:
        sys.exit(str(error))
