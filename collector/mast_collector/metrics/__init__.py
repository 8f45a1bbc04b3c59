"""The Prometheus metrics. Each adds up over the replicas of a fleet."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from mast_collector.metrics.labels import OTHER, ChurningValues, LabelValues, label_text
from mast_collector.metrics.store_gauges import Merge, Readings, StoreGauge, StoreGauges
from mast_collector.store.alert_state import Muted
from mast_collector.store.changes import Listener, RunChange
from mast_monitor.common.times import nanoseconds
from mast_monitor.findings import Finding, RunResult
from mast_monitor.taxonomy import MODES

__all__ = ["OTHER", "Metrics", "Readings"]

_VERSIONS_PER_SERVICE = 10
_AGENTS_PER_SERVICE = 30
_CUSTOM_MODES = 20
_SECONDS = (0.25, 0.5, 1, 2.5, 5, 15, 60, 300)
_STEPS = (0, 2, 4, 8, 16, 32, 64)
_MAX_EXEMPLAR_LENGTH = 128  # OpenMetrics' limit for names and values together


class Metrics(Listener):
    def __init__(self, max_label_values: int, active_runs: Callable[[], Mapping[str, int]]) -> None:
        self.registry = CollectorRegistry()
        self.leads = threading.Event()  # in a fleet, set on one replica only
        self.leads.set()
        self._muted = Muted()

        overflows = self.counter("mast_label_overflows", "Times that a label's value was counted as other.", "label")
        self.service = LabelValues(max_label_values, overflows.labels("service").inc)
        self.mode = LabelValues(len(MODES) + _CUSTOM_MODES, overflows.labels("mode").inc)
        self.mode.admitted.update(MODES)
        self.agent = ChurningValues(
            max_label_values, _AGENTS_PER_SERVICE, overflows.labels("agent").inc, self._forget_agent
        )
        self._version = ChurningValues(
            max_label_values, _VERSIONS_PER_SERVICE, overflows.labels("version").inc, self._forget_version
        )

        ProcessCollector(registry=self.registry)
        self._store_gauges = StoreGauges(self.leads)
        self.registry.register(self._store_gauges)
        self.from_store("mast_runs_active", "Runs that are open.", ["service"], lambda: self.by_service(active_runs()))
        self.from_store("mast_mode_info", "Each mode's name.", ["mode", "mode_name"], self._mode_names)
        self.backlog = Gauge("mast_backlog_spans", "Spans acknowledged and not yet analysed.", registry=self.registry)
        self.refused_spans = self.counter("mast_spans_refused", "Spans refused one by one.", "reason")
        self.refused_requests = self.counter("mast_requests_refused", "Requests refused whole.", "reason")
        self.set_aside = self.counter("mast_spans_set_aside", "Stored spans left out because they crash the analysis.")
        self.store_repairs = self.counter("mast_store_repairs", "Times that a damaged store was rebuilt.")
        self.detector_errors = self.counter("mast_detector_errors", "Times that a detector raised.", "detector")
        self.tracer_drops = self.counter("mast_tracer_dropped_spans", "Spans that tracers report lost.", "reason")
        self.refused_spans.labels("malformed")  # so that a healthy collector shows 0, and not nothing
        self.tracer_drops.labels("queue_full")
        self._deleted = self.counter("mast_runs_deleted", "Runs and other traces deleted.", "reason")
        for reason in ("age", "size", "request"):
            self._deleted.labels(reason)
        self._batches = self.counter("mast_analysis_batches", "Batches of runs analysed and stored.")
        self._spans = self.counter("mast_spans", "Spans stored.", "service")

        self._runs = self.counter("mast_runs", "Runs closed.", "service", "status")
        self._findings = self.counter("mast_findings", "Findings raised.", "service", "mode", "severity", "source")
        self._withdrawn = self.counter("mast_findings_withdrawn", "Findings disproved later.", "service", "mode")
        self._delay = self._histogram("mast_detection_seconds", "From the deciding step to its alarm.", _SECONDS)
        self._steps = self._histogram("mast_detection_steps", "From a failure's first step to its alarm.", _STEPS)
        self._tokens = self.counter("mast_tokens", "Tokens of closed runs.", "service")
        self._wasted = self.counter("mast_tokens_after_alarm", "Tokens spent after a run's first alarm.", "service")
        self._nudged = self.counter("mast_nudged_runs", "Closed runs that the guard nudged.", "service", "outcome")
        self._cost = self.counter("mast_cost_dollars", "What closed runs cost.", "service")
        self._waste = self.counter("mast_cost_after_alarm_dollars", "Spent after a run's first alarm.", "service")
        self._unpriced = self.counter("mast_unpriced_runs", "Closed runs with tokens of no known price.", "service")

        # Versions and agents never meet in one metric: their product with the modes would be too many series.
        by_version, by_agent = ("service", "version"), ("service", "agent")
        self._version_runs = self.counter("mast_version_runs", "Runs closed, each once.", *by_version)
        self._flagged = self.counter("mast_version_flagged_runs", "Closed runs with an alarm.", *by_version)
        self._version_modes = self.counter(
            "mast_version_mode_runs", "Closed runs with an alarm of this mode.", *by_version, "mode"
        )
        self._agent_runs = self.counter("mast_agent_runs", "Closed runs that the agent took part in.", *by_agent)
        self._agent_modes = self.counter(
            "mast_agent_mode_runs", "Closed runs with an alarm of this mode on the agent.", *by_agent, "mode"
        )

    def counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(name, description, labels, registry=self.registry)

    def from_store(
        self, name: str, description: str, labels: Sequence[str], read: Callable[[], Readings], merge: Merge = sum
    ) -> None:
        """A gauge that the leading replica reads at each scrape. Readings with equal label values are merged."""
        self._store_gauges.gauges.append(StoreGauge(name, description, labels, read, merge))

    def by_service(self, values: Mapping[str, float]) -> Readings:
        """With 0 for every other known service."""
        zeros = dict.fromkeys(self.service.admitted.copy(), 0)
        return [([self.service(service)], value) for service, value in {**zeros, **values}.items()]

    def _mode_names(self) -> Readings:
        return [
            ([mode, MODES[mode].name if mode in MODES else "Custom"], 1) for mode in sorted(self.mode.admitted.copy())
        ]

    def watch_analysis(self, pid: Callable[[], int | None]) -> None:
        """Exports the resources of the process that runs the detectors, whose id may change."""
        ProcessCollector("mast_analysis", lambda: str(pid()), registry=self.registry)

    def count_spans(self, service: str, count: int) -> None:
        self._spans.labels(self.service(service)).inc(count)

    def count_deleted(self, reason: str, count: int) -> None:
        self._deleted.labels(reason).inc(count)

    def record(self, connection: sa.Connection, changes: Sequence[RunChange]) -> None:
        if any((change.closed or change.raised) and change.result.findings for change in changes):
            self._muted = Muted(connection)

    def announce(self, changes: Sequence[RunChange]) -> None:
        self._batches.inc()
        for change in changes:
            if change.closed or change.raised or change.withdrawn:
                self._count(change, self.service(change.result.service))

    def _count(self, change: RunChange, service: str) -> None:
        result = change.result
        for finding in change.raised:
            self._count_finding(service, result.run_id, finding)
        for withdrawal in change.withdrawn:
            self._withdrawn.labels(service, self.mode(withdrawal.mode)).inc()
        if change.closed:
            self._runs.labels(service, result.status).inc()
        # The judge sees only a sample, which would bias the shares.
        alarms = [
            alarm for alarm in result.alarms if alarm.source == "detector" and not self._muted.by(result.service, alarm)
        ]
        if change.was_closed:
            raised = {finding.id for finding in change.raised}
            self._count_alarms(service, result, alarms, [alarm for alarm in alarms if alarm.id not in raised])
        elif change.closed:
            self._count_run(service, result)
            self._count_alarms(service, result, alarms, [])

    def _count_finding(self, service: str, run_id: str, finding: Finding) -> None:
        exemplar = _exemplar(run_id, finding.id)
        self._findings.labels(service, self.mode(finding.mode), finding.severity, finding.source).inc(1, exemplar)
        if finding.is_alarm and finding.source == "detector":
            self._steps.labels(service).observe(finding.raised_at - finding.step)
            if finding.time:
                self._delay.labels(service).observe(max(0, time.time_ns() - nanoseconds(finding.time)) / 1e9)

    def _count_run(self, service: str, result: RunResult) -> None:
        self._version_runs.labels(service, self._version(service, result.version)).inc()
        for agent in {self.agent(service, agent) for agent in result.agents}:
            self._agent_runs.labels(service, agent).inc()
        self._tokens.labels(service).inc(max(0, result.tokens))
        self._wasted.labels(service).inc(max(0, result.tokens_after_alarm))
        if result.nudge:
            self._nudged.labels(service, "recovered" if result.nudge.recovered else "failed").inc()
        if result.cost is not None:
            self._cost.labels(service).inc(result.cost)
            self._waste.labels(service).inc(result.cost_after_alarm or 0)
        elif result.tokens:
            self._unpriced.labels(service).inc()

    def _count_alarms(self, service: str, result: RunResult, alarms: list[Finding], counted: list[Finding]) -> None:
        """A run counts once in each series, even when late spans add to the alarms `counted` at its close."""
        if len(alarms) == len(counted):
            return
        version = self._version(service, result.version)
        if not counted:
            self._flagged.labels(service, version).inc()
        now, before = (
            {(self.agent(service, alarm.agent), self.mode(alarm.mode)) for alarm in some} for some in (alarms, counted)
        )
        for mode in {mode for _, mode in now} - {mode for _, mode in before}:
            self._version_modes.labels(service, version, mode).inc()
        for agent, mode in now - before:
            self._agent_modes.labels(service, agent, mode).inc()

    def _forget_version(self, service: str, version: str) -> None:
        for counter in (self._version_runs, self._flagged, self._version_modes):
            counter.remove_by_labels({"service": service, "version": version})

    def _forget_agent(self, service: str, agent: str) -> None:
        for counter in (self._agent_runs, self._agent_modes):
            counter.remove_by_labels({"service": service, "agent": agent})

    def _histogram(self, name: str, description: str, buckets: Sequence[float]) -> Histogram:
        return Histogram(name, description, ["service"], buckets=buckets, registry=self.registry)


def _exemplar(run_id: str, finding_id: str) -> dict[str, str] | None:
    """None for an id that a label can't hold whole, as it would lead nowhere."""
    labels = {"run_id": run_id, "finding_id": finding_id}
    fits = sum(len(name) + len(value) for name, value in labels.items()) <= _MAX_EXEMPLAR_LENGTH
    return labels if fits and label_text(run_id) == run_id else None
