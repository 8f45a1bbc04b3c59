"""Turns detectors' signals into a run's findings: one for each failure, growing as it goes on."""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from mast_monitor.common.times import rfc3339
from mast_monitor.detectors.base import QUOTE_LENGTH, Detector, Signal
from mast_monitor.findings import SEVERITIES, EarlierStep, Evidence, Finding
from mast_monitor.steps import Run, Step
from mast_monitor.taxonomy import CAUSES, MODES

MAX_PER_MODE = 10
MAX_EVIDENCE = 8
MAX_REPEATS = 200
_MAX_SUMMARY = 400
_CHAIN_GAP = 4  # steps


def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=8).hexdigest()


class Findings:
    """A finding is replaced when it grows, never changed, so a result that was handed out stays as it was."""

    def __init__(self, run: Run) -> None:
        self.by_id: dict[str, Finding] = {}
        self.has_alarm = False
        self._run = run

    def record(
        self, detector: Detector, signal: Signal, now: Step, earlier: Sequence[EarlierStep] = ()
    ) -> Finding | None:
        """The finding that the signal raised or grew, or None past the limit for its mode."""
        identity = _digest(self._run.id, detector.name, signal.key)
        same_mode = [finding for finding in self.by_id.values() if finding.mode == detector.mode]
        is_alarm = signal.severity != "info"
        known = self.by_id.get(identity) or next((each for each in same_mode if _is_same_loop(each, signal)), None)
        if known and (known.is_alarm or not is_alarm):
            finding = _grown(known, detector, signal)
        elif sum(each.is_alarm == is_alarm for each in same_mode) < MAX_PER_MODE:
            # A suspicion that becomes an alarm keeps its id, and stands on the alarm's evidence.
            finding = self._raised(known.id if known else identity, detector, signal, now)
            finding.earlier_evidence = list(earlier)
        else:
            return None
        self.by_id[finding.id] = finding
        self.has_alarm = self.has_alarm or finding.is_alarm
        return finding

    def _raised(self, identity: str, detector: Detector, signal: Signal, now: Step) -> Finding:
        mode = MODES[detector.mode]
        causes = [
            each
            for each in self.by_id.values()
            if each.mode in CAUSES.get(mode.code, ()) and _leads_to(each, signal) and not self._descends(each, identity)
        ]
        cause = max(causes, key=lambda each: (each.is_alarm, each.raised_at, each.step), default=None)
        return Finding(
            id=identity,
            mode=mode.code,
            name=mode.name,
            severity=SEVERITIES[SEVERITIES.index(signal.severity)],
            source="detector",
            detector=detector.name,
            agent=signal.agent,
            step=signal.step,
            raised_at=now.index,
            summary=signal.summary[:_MAX_SUMMARY],
            remedy=signal.remedy or detector.remedy or mode.tactical_remedy,
            evidence=_bounded(signal.evidence, now.index),
            signature=_digest(detector.name, signal.pattern),
            repeats=list(signal.repeats[:MAX_REPEATS]),
            follows=cause.id if cause else None,
            time=rfc3339(now.time_ns),
        )

    def _descends(self, finding: Finding, ancestor: str) -> bool:
        return finding.follows is not None and (
            finding.follows == ancestor or self._descends(self.by_id[finding.follows], ancestor)
        )


def _leads_to(finding: Finding, signal: Signal) -> bool:
    """Only what is close in the run is one event. Anything else must be told of on its own."""
    until = max([finding.raised_at, *finding.repeats[-1:]])
    return min([signal.step, *(piece.step for piece in signal.evidence)]) - until <= _CHAIN_GAP


def _is_same_loop(finding: Finding, signal: Signal) -> bool:
    """Repeats that interleave are one loop, whichever detector sees them."""
    return bool(finding.repeats and signal.repeats) and signal.repeats[0] <= finding.repeats[-1]


def _grown(finding: Finding, detector: Detector, signal: Signal) -> Finding:
    if finding.is_alarm and signal.severity == "info":
        return finding
    repeats = sorted({*finding.repeats, *signal.repeats})
    if len(repeats) > MAX_REPEATS:
        del repeats[MAX_REPEATS // 2 : -MAX_REPEATS // 2]
    is_same_kind = (_digest(detector.name, signal.pattern), signal.agent) == (finding.signature, finding.agent)
    summary = signal.summary[:_MAX_SUMMARY] if signal.repeats and is_same_kind else finding.summary
    severity = max(finding.severity, signal.severity, key=SEVERITIES.index)
    return replace(finding, severity=severity, summary=summary, repeats=repeats)


def _bounded(evidence: Sequence[Evidence], now: int) -> list[Evidence]:
    pieces = sorted({piece: None for piece in evidence if 0 <= piece.step <= now}, key=lambda piece: piece.step)
    if len(pieces) > MAX_EVIDENCE:
        del pieces[MAX_EVIDENCE // 2 : -MAX_EVIDENCE // 2]
    return [replace(piece, quote=piece.quote[:QUOTE_LENGTH]) for piece in pieces]
