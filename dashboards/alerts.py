"""The alerts, for Prometheus and Grafana alike. An alert fires for each series that its expression returns."""

from dataclasses import dataclass
from typing import Literal

from dashboards.promql import duration, events, job, quoted, stored, with_mode_name
from dashboards.records import FAST_BURN_WINDOWS, RUNS, SLOW_BURN_WINDOWS
from dashboards.settings import DashboardSettings
from mast_collector.notify.alert_gauges import LOOP

Severity = Literal["warning", "critical"]

_SERVICE = "{{ $labels.service }}"
_MODE = "{{ $labels.mode_name }} ({{ $labels.mode }})"
_SHARE = "{{ $value | humanizePercentage }}"
_DURATION = "{{ $value | humanizeDuration }}"
_BY_SERVICE = "/runs?service={{ $labels.service | urlquery }}"
_BY_MODE = _BY_SERVICE + "&mode={{ $labels.mode | urlquery }}"
_FAULT_SECONDS = 120
_DENIED = quoted("unauthenticated|forbidden|cross-site|unknown host")  # browsers and strangers cause a few of these


@dataclass(frozen=True, slots=True)
class Alert:
    name: str
    severity: Severity
    expression: str
    summary: str
    advice: str
    page: str  # the runs behind it
    for_seconds: int = 0

    def annotations(self, settings: DashboardSettings) -> dict[str, str]:
        return {
            "summary": self.summary,
            "description": self.advice,
            "runs_url": settings.public_url + self.page,
            "runbook_url": f"{settings.runbooks_url or settings.public_url + '/runbooks'}#{self.name.lower()}",
        }


def live_alerts(settings: DashboardSettings) -> list[Alert]:
    last_alarm = "mast_last_alarm_timestamp_seconds"
    hold, usual = settings.alert_hold_seconds, duration(settings.alert_usual_seconds)
    last_loop = stored(f'{last_alarm}{{mode="{LOOP}"}}', "service")
    last_other = stored(f'{last_alarm}{{mode!="{LOOP}"}}', "service, mode")
    return [
        Alert(
            "MastRunLooping",
            "warning",
            f"{stored('mast_runs_looping', 'service')} > 0\nor {last_loop} > time() - {hold}",
            f"A run of {_SERVICE} is looping.",
            "Open the run to see which agent repeats which step. Stop the run if it is still going.",
            f"{_BY_SERVICE}&mode={LOOP}",
        ),
        Alert(
            "MastNewFailureMode",
            "warning",
            with_mode_name(
                f"{last_other} > time() - {hold}\n"
                f"unless on (service, mode) max_over_time({last_alarm}[{usual}] offset {duration(hold)})"
            ),
            f"{_SERVICE} has its first {_MODE} in {usual}.",
            "Open the run to see the agent, the step and the remedy.",
            _BY_MODE,
        ),
        Alert(
            "MastProblemRegressed",
            "warning",
            f"{stored('mast_problems_regressed', 'service')} > 0",
            f"A resolved problem of {_SERVICE} has come back.",
            "Open the problem to see which runs and versions have it again.",
            "/problems?service={{ $labels.service | urlquery }}&state=regressed",
        ),
        Alert(
            "MastRunHanging",
            "warning",
            f"{stored('mast_longest_run_silence_seconds', 'service')} > {settings.alert_hang_seconds}\n"
            f"and on () {_listening(settings.alert_hang_seconds)}",
            f"An open run of {_SERVICE} has been silent for {_DURATION}.",
            "Its last step shows what it waits for. Check that the process is alive.",
            f"{_BY_SERVICE}&status=running",
        ),
    ]


def trend_alerts(settings: DashboardSettings) -> list[Alert]:
    recent = duration(settings.alert_recent_seconds)
    abandoned = "service:mast_abandoned_runs:recent"
    return [
        Alert(
            "MastModeRateHigh",
            "warning",
            with_mode_name(_mode_rise(settings)),
            f"{_MODE} is in {_SHARE} of the runs of {_SERVICE}, well above its usual level.",
            "Look for what changed: a prompt, a model, a tool or the kind of task.",
            _BY_MODE,
            settings.alert_pending_seconds,
        ),
        _burn(settings, "Fast", "critical", settings.alert_fast_burn, FAST_BURN_WINDOWS),
        _burn(settings, "Slow", "warning", settings.alert_slow_burn, SLOW_BURN_WINDOWS),
        Alert(
            "MastVersionWorse",
            "warning",
            _version_rise(settings),
            f"{_SHARE} of the runs of {_SERVICE} {{{{ $labels.version }}}} fail, more than in the version before.",
            "Pause the rollout or roll back, then compare the two versions' findings.",
            _BY_SERVICE + "&version={{ $labels.version | urlquery }}&flagged=1",
            settings.alert_pending_seconds,
        ),
        Alert(
            "MastRunsAbandoned",
            "warning",
            f"{abandoned} / service:mast_runs:recent > {settings.alert_abandoned_share:g}\n"
            f"and {abandoned} >= {settings.alert_min_failures}",
            f"{_SHARE} of the runs of {_SERVICE} were abandoned in the last {recent}.",
            "Their root spans never came. Look for killed processes and lost spans.",
            f"{_BY_SERVICE}&status=abandoned",
            settings.alert_pending_seconds,
        ),
        Alert(
            "MastServiceSilent",
            "warning",
            _silence(settings),
            f"{_SERVICE} has sent no span for {_DURATION}.",
            "Check that the service runs, and that its exporter reaches the collector.",
            _BY_SERVICE,
        ),
    ]


def collector_alerts(settings: DashboardSettings) -> list[Alert]:
    up, pending = f"up{job(settings)}", settings.alert_pending_seconds
    # Longer than the window, so that one refusal, or the refusals of one restart, can't fire.
    sustained = max(pending, _FAULT_SECONDS + 60)
    backlog, requests = "sum(mast_backlog_spans)", "mast_requests_refused_total"
    return [
        Alert(
            "MastCollectorDown",
            "critical",
            f"absent({up} == 1)",
            "No collector answers Prometheus: agent failures go unseen.",
            "Check the process, then the scrape's address and token.",
            "/runs",
            settings.alert_down_seconds,
        ),
        Alert(
            "MastReplicaDown",
            "warning",
            f"count({up} == 0) and count({up} == 1)",
            "Collector replicas down: {{ $value }}.",
            "The others carry the load. Prometheus' targets page names those that are down.",
            "/runs",
            settings.alert_down_seconds,
        ),
        Alert(
            "MastStoreDown",
            "critical",
            f"count({up} == 1) unless max(mast_store_up) == 1",
            "The collector can't read its store.",
            "Check the disk or the database. Senders retry only for a short while.",
            "/runs",
            settings.alert_down_seconds,
        ),
        Alert(
            "MastCollectorBehind",
            "warning",
            f"{backlog} > {settings.alert_backlog_spans}\n"
            f"or ({backlog} > 0 unless sum(increase(mast_analysis_batches_total[{duration(_FAULT_SECONDS)}])) > 0)",
            "{{ $value | humanize }} spans wait to be analysed, so alarms come late.",
            "Check the collector's CPU and log.",
            "/runs?status=running",
            sustained,
        ),
        Alert(
            "MastCollectorRefusing",
            "warning",
            f"{events(requests, 'reason', _FAULT_SECONDS, where=f'reason!~{_DENIED}')} > 0\n"
            f"or {events(requests, 'reason', _FAULT_SECONDS, where=f'reason=~{_DENIED}')}"
            f" > {settings.alert_denied_per_minute * _FAULT_SECONDS / 60:g}\n"
            f"or {events('mast_spans_refused_total', 'reason', _FAULT_SECONDS)} > 0",
            "The collector keeps refusing spans: {{ $labels.reason }}.",
            "Runs may be incomplete. The senders' logs have the full cause.",
            "/runs",
            sustained,
        ),
        Alert(
            "MastTracerDropping",
            "warning",
            f"{events('mast_tracer_dropped_spans_total', 'reason', _FAULT_SECONDS)} > 0",
            "Tracers keep dropping spans: {{ $labels.reason }}.",
            "Runs may be incomplete. The agents' logs name the cause.",
            "/runs",
            sustained,
        ),
        Alert(
            "MastAnalysisFailing",
            "warning",
            f"{events('mast_detector_errors_total', '', _FAULT_SECONDS)} > 0\n"
            f"or {events('mast_spans_set_aside_total', '', _FAULT_SECONDS)} > 0",
            "The analysis keeps raising errors, so failures may be missed.",
            "The collector's log names the detector and the run.",
            "/runs",
            sustained,
        ),
        Alert(
            "MastOutboxStuck",
            "warning",
            "max by (channel) (mast_outbox_overdue_seconds) > 0",
            f"Findings for the {{{{ $labels.channel }}}} endpoint are {_DURATION} late.",
            "The collector's log has the endpoint's answer.",
            "/runs?flagged=1",
            2 * sustained,
        ),
        Alert(
            "MastJudgeFailing",
            "warning",
            f"{events('mast_judge_faults_total', '', 900)} > 0\n"
            "unless " + events("mast_judge_reviews_total", "", 900, where='outcome="judged"') + " > 0",
            "The judge's model gives only faults.",
            "Check the endpoint, the key and the model's name. Detectors are not affected.",
            "/runs",
            900 + pending,
        ),
    ]


def _burn(
    settings: DashboardSettings, speed: str, severity: Severity, factor: float, windows: tuple[str, str]
) -> Alert:
    """The long window shows that it matters, and the short one that it is still going on."""
    long, short = windows
    limit = f"clamp_max({factor:g} * service:mast_failure_budget:share, 0.9)"  # or a wide budget could never fire
    return Alert(
        f"MastBudgetBurn{speed}",
        severity,
        f"service:mast_flagged_share:{long} > {limit}\n"
        f"and service:mast_flagged_share:{short} > {limit}\n"
        f"and service:mast_flagged_runs:{long} >= {settings.alert_min_failures}\n"
        f"and service:mast_runs:{long} >= {settings.alert_min_runs}",
        f"{_SHARE} of the runs of {_SERVICE} failed in the last {long}, far over its budget.",
        "Start with the problem that recurs most.",
        f"{_BY_SERVICE}&flagged=1",
        settings.alert_pending_seconds,
    )


def _mode_rise(settings: DashboardSettings) -> str:
    """A share must rise both by a factor, and by more than chance explains in so many runs."""
    share, usual = "service_mode:mast_flagged_share:recent", "service_mode:mast_flagged_share:usual"
    spread = "(1 / service:mast_runs:recent + 1 / service:mast_runs:usual)"
    error = f"sqrt({usual} * (1 - {usual}) * on (service) group_left () {spread})"
    return (
        f"{share} > {settings.alert_rise_factor:g} * {usual}\n"
        f"and {share} > {usual} + {settings.alert_rise_deviations:g} * {error}\n"
        f"and service_mode:mast_flagged_runs:recent >= {settings.alert_min_failures}\n"
        f"and on (service) service:mast_runs:usual >= {settings.alert_min_runs}"
    )


def _version_rise(settings: DashboardSettings) -> str:
    share, previous = "service_version:mast_flagged_share:new", "service:mast_flagged_share:previous"
    spread = "(1 / sum by (service) (service_version:mast_runs:new) + 1 / service:mast_runs:previous)"
    error = f"sqrt({previous} * (1 - {previous}) * {spread})"
    exceeds = f"{share} > on (service) group_left ()"
    return (
        f"{exceeds} ({settings.alert_rise_factor:g} * {previous})\n"
        f"and {exceeds} ({previous} + {settings.alert_rise_deviations:g} * {error})\n"
        f"and service_version:mast_flagged_runs:usual >= {settings.alert_min_failures}\n"
        f"and on (service) service:mast_runs:previous >= {settings.alert_min_runs}\n"
        f"and {events(RUNS, 'service, version', settings.alert_recent_seconds)} > 0"  # not rolled back
    )


def _silence(settings: DashboardSettings) -> str:
    limit, step = settings.alert_silent_seconds, _step(settings.alert_silent_seconds)
    last_span = f"mast_last_span_timestamp_seconds{{service=~{quoted(settings.alert_silent_services.pattern)}}}"
    silence = f"time() - {stored(last_span, 'service')}"
    sending = f"count_over_time(({silence} < {limit})[{duration(settings.alert_usual_seconds)}:{duration(step)}])"
    return (
        f"{silence} > {limit}\nand {sending} * {step} >= {settings.alert_steady_seconds}\nand on () {_listening(limit)}"
    )


def _listening(seconds: int) -> str:
    """Silence means nothing if the collector could not hear, so this holds only if it was up for nearly all of it."""
    step = _step(seconds)
    return f"sum_over_time(max(mast_store_up)[{duration(seconds)}:{duration(step)}]) * {step} >= {0.8 * seconds:g}"


def _step(seconds: int) -> int:
    return max(1, seconds // 10)
