"""Compares what the detectors or the judge said of each run with its label."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from msgspec import Struct

from mast_monitor.common.intervals import Figure, auroc, resampled, share
from mast_monitor.evaluation.labels import Label
from mast_monitor.findings import Finding, RunResult, Suspect
from mast_monitor.taxonomy import MODES

GROUPS = {
    "streaming": ("1.3", "2.1", "3.1"),
    "six_modes": ("1.3", "2.1", "3.1", "2.6", "3.2", "3.3"),
    "all_modes": tuple(MODES),
}
_TIMED = ("1.3", "2.1")


@dataclass(frozen=True, slots=True)
class Case:
    """One run's label, and what was said of it."""

    label: Label
    modes: frozenset[str]
    findings: Sequence[Finding] = ()
    suspect: Suspect | None = None
    risk: float | None = None


def by_detectors(label: Label, result: RunResult) -> Case:
    findings = [finding for finding in result.findings if finding.source == "detector"]
    modes = frozenset(finding.mode for finding in findings if finding.is_alarm)
    return Case(label, modes, findings, result.blame, result.risk)


def by_judge(label: Label, result: RunResult) -> Case | None:
    """None where the judge gave no verdict."""
    if not (review := result.judge) or review.error:
        return None
    risk = 0.5 if review.succeeded is None else float(not review.succeeded)
    return Case(label, frozenset(review.modes) - set(review.harmless), (), review.mistake, risk)


class Detection(Struct):
    labelled: int
    precision: Figure | None
    recall: Figure | None
    f1: Figure | None


class Scores(Struct):
    """A figure is None where the labels can't give it."""

    runs: int
    modes: dict[str, Detection]
    groups: dict[str, Detection]
    detectors: dict[str, Figure]  # precision; a detector's `info` findings are under "name (info)"
    false_alarms: Figure | None
    alarms_per_mode: Figure | None
    median_steps_off: Figure | None
    blame_agent: Figure | None
    blame_step: Figure | None
    risk_auroc: Figure | None


def score(cases: Sequence[Case]) -> Scores:
    seen = [mode for mode in MODES if any(mode in case.modes or mode in case.label.modes for case in cases)]
    alarmed = [(sum(each.is_alarm for each in case.findings), len(case.modes)) for case in cases]
    blamed = [(case.suspect, case.label.blame) for case in cases if case.label.blame]
    return Scores(
        runs=len(cases),
        modes={mode: _detection(cases, [mode]) for mode in seen},
        groups={name: _detection(cases, modes) for name, modes in GROUPS.items()},
        detectors=_precision_by_detector(cases),
        false_alarms=share(bool(case.modes.difference(case.label.unsure)) for case in cases if case.label.is_clean),
        alarms_per_mode=resampled([alarms / modes for alarms, modes in alarmed if alarms], fmean),
        median_steps_off=resampled([off for case in cases for off in _steps_off(case)], median),
        blame_agent=share(said is not None and said.agent == true.agent for said, true in blamed),
        blame_step=share(said is not None and said.step == true.step for said, true in blamed if true.step is not None),
        risk_auroc=resampled(_comparable(cases), _auroc_within_systems),
    )


def _detection(cases: Sequence[Case], modes: Sequence[str]) -> Detection:
    runs = [
        [(mode in case.modes, mode in case.label.modes) for mode in modes if mode not in case.label.unsure]
        for case in cases
    ]
    pairs = [pair for run in runs for pair in run]
    # For each run: twice its hits, and its alarms plus its labels.
    counts = [(sum(2 * (said and true) for said, true in run), sum(map(sum, run))) for run in runs]
    return Detection(
        labelled=sum(true for _, true in pairs),
        precision=share(true for said, true in pairs if said),
        recall=share(said for said, true in pairs if true),
        f1=resampled([count for count in counts if count[1]], _f1),
    )


def _f1(counts: Sequence[tuple[int, int]]) -> float:
    return sum(hits for hits, _ in counts) / sum(total for _, total in counts)


def _precision_by_detector(cases: Sequence[Case]) -> dict[str, Figure]:
    hits: dict[str, list[bool]] = defaultdict(list)
    for case in cases:
        said = {(each.detector + ("" if each.is_alarm else " (info)"), each.mode) for each in case.findings}
        for name, mode in said:
            if mode not in case.label.unsure:
                hits[name].append(mode in case.label.modes)
    return {name: figure for name in sorted(hits) if (figure := share(hits[name]))}


def _steps_off(case: Case) -> Iterable[int]:
    for mode in _TIMED:
        raised = [each.raised_at for each in case.findings if each.mode == mode and each.is_alarm]
        if raised and (clear_at := case.label.modes.get(mode)) is not None:
            yield abs(min(raised) - clear_at)


def _comparable(cases: Sequence[Case]) -> list[Case]:
    """The runs of those systems that have both failures and successes."""
    outcomes = {(case.label.system, case.label.success) for case in cases}
    known = [case for case in cases if case.label.success is not None]
    return [case for case in known if (case.label.system, not case.label.success) in outcomes]


def _auroc_within_systems(cases: Sequence[Case]) -> float | None:
    """Across systems, a risk would score well by telling the systems apart."""
    risks: dict[str | None, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for case in cases:
        risks[case.label.system][bool(case.label.success)].append(case.risk or 0.0)
    areas = [auroc(failed, succeeded) for failed, succeeded in risks.values() if failed and succeeded]
    return fmean(areas) if areas else None
