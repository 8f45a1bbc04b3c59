"""The detectors of one run: one of each for every branch, and a fault in one stops no other."""

import logging
from collections.abc import Callable
from typing import Protocol

from mast_monitor.detectors.base import Detector, Signal
from mast_monitor.detectors.settings import Policy
from mast_monitor.findings import Finding
from mast_monitor.meaning.grounding import Grounds
from mast_monitor.steps import EndReason, Run, Step

log = logging.getLogger(__name__)

_MAX_BRANCHES = 32


class Recorder(Protocol):
    def record(self, detector: Detector, signal: Signal) -> Finding | None: ...


class Panel:
    def __init__(
        self,
        run: Run,
        policy: Policy,
        grounds: Grounds,
        kinds: list[type[Detector]],
        recorder: Recorder,
        on_fault: Callable[[str], None] | None,
    ) -> None:
        self.kinds = kinds
        self._run = run
        self._policy = policy
        self._grounds = grounds
        self._recorder = recorder
        self._on_fault = on_fault
        self._branches: dict[int, list[Detector]] = {}  # the least recently active first
        self._shared: list[Detector] = []
        self._shared = self._create(spans_branches=True)
        self._branch: int | None = None

    def observe(self, step: Step) -> None:
        if step.branch != self._branch:
            self._enter(step.branch)
        for detector in self._branches[step.branch]:
            try:
                for signal in detector.observe(step) or ():
                    self._report(detector, signal)
            except Exception:
                self._drop(type(detector))

    def recall(self, step: Step) -> None:
        """A step of an earlier turn. What detectors make of it was reported with that turn."""
        self._enter(0)
        for detector in self._branches[0]:
            try:
                if detector.reads_session:
                    list(detector.observe(step) or ())
            except Exception:
                self._drop(type(detector))

    def finish(self, reason: EndReason | None) -> None:
        for detector in self._all():
            try:
                for signal in detector.finish(reason) or ():
                    self._report(detector, signal)
            except Exception:
                self._drop(type(detector))

    def _enter(self, branch: int) -> None:
        self._branch = branch
        detectors = self._branches.pop(branch, None) or self._create(spans_branches=False) + self._shared
        self._branches[branch] = detectors
        if len(self._branches) > _MAX_BRANCHES:
            del self._branches[next(other for other in self._branches if other != 0)]

    def _create(self, spans_branches: bool) -> list[Detector]:
        detectors = []
        for kind in self.kinds:
            try:
                if kind.spans_branches == spans_branches:
                    detectors.append(kind(self._run, self._policy))
                    detectors[-1].grounds = self._grounds
            except Exception:
                self._drop(kind)
        return detectors

    def _all(self) -> list[Detector]:
        own = [each for detectors in self._branches.values() for each in detectors if not each.spans_branches]
        return own + self._shared

    def _report(self, detector: Detector, signal: Signal) -> None:
        if finding := self._recorder.record(detector, signal):
            self._announce(finding)

    def _announce(self, finding: Finding) -> None:
        for listener in self._branches[self._branch or 0]:
            try:
                listener.notice(finding)
            except Exception:
                self._drop(type(listener))

    def _drop(self, kind: type[Detector]) -> None:
        """A detector that raised loses its place in this run, and only in this one."""
        if kind not in self.kinds:
            return
        log.exception("Detector %s failed on run %r", kind.name, self._run.id)
        self.kinds = [other for other in self.kinds if other is not kind]
        self._shared = [each for each in self._shared if type(each) is not kind]
        for branch, detectors in self._branches.items():
            self._branches[branch] = [each for each in detectors if type(each) is not kind]
        if self._on_fault:
            self._on_fault(kind.name)
