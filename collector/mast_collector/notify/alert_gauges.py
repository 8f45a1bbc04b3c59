"""The present state of runs and alarms, for alert rules.

Counters can't tell it: they start over at a restart, their first count is no increase, and they can't take back an
alarm that was withdrawn or muted.
"""

import time

from mast_collector.metrics import Metrics, Readings
from mast_collector.store import alert_state
from mast_collector.store.database import Database
from mast_collector.store.outbox import NEWS_SECONDS
from mast_collector.triage.problems import costliest_problems
from mast_collector.triage.resolutions import regressed_by_service

LOOP = "1.3"
RECENT_ALARM_SECONDS = 900
_COSTLIEST_PROBLEMS = 20


def add_alert_gauges(database: Database, metrics: Metrics) -> None:
    def looping() -> Readings:
        return metrics.by_service(database.ask(alert_state.open_with_alarm, LOOP))

    def last_alarms() -> Readings:
        rows = database.ask(alert_state.last_alarms, _ago(RECENT_ALARM_SECONDS), _ago(NEWS_SECONDS))
        return [([metrics.service(service), metrics.mode(mode)], ns / 1e9) for service, mode, ns in rows]

    def last_spans() -> Readings:
        seen = database.ask(alert_state.last_spans, _ago(NEWS_SECONDS))
        return [([metrics.service(service)], ns / 1e9) for service, ns in seen.items()]

    def silences() -> Readings:
        since = database.ask(alert_state.silent_since)
        return metrics.by_service({service: max(0, time.time() - ns / 1e9) for service, ns in since.items()})

    def regressed() -> Readings:
        return metrics.by_service(database.ask(regressed_by_service))

    def waste() -> Readings:
        rows = database.ask(costliest_problems, _ago(NEWS_SECONDS), _COSTLIEST_PROBLEMS)
        return [([metrics.service(key.service), metrics.mode(mode), key.id], dollars) for key, mode, dollars in rows]

    metrics.from_store("mast_problems_regressed", "Resolved problems that have come back.", ["service"], regressed)
    about = "What the last day's runs spent after their first alarm, for the costliest problems."
    metrics.from_store("mast_problem_cost_after_alarm_dollars", about, ["service", "mode", "problem"], waste)
    metrics.from_store("mast_runs_looping", "Open runs with a repetition alarm.", ["service"], looping)
    about = "When the latest standing alarm was raised, if in the last 15 minutes."
    metrics.from_store("mast_last_alarm_timestamp_seconds", about, ["service", "mode"], last_alarms, max)
    about = "When the latest span arrived, if in the last day."
    metrics.from_store("mast_last_span_timestamp_seconds", about, ["service"], last_spans, max)
    about = "The longest that an open run has gone without a span."
    metrics.from_store("mast_longest_run_silence_seconds", about, ["service"], silences, max)


def _ago(seconds: int) -> int:
    return time.time_ns() - seconds * 10**9
