"""One service, by mode, version and agent."""

from dataclasses import replace

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as models

from dashboards.boards.common import (
    MODE_LEGEND,
    RANGE,
    SHARE,
    WINDOW,
    Rows,
    assemble,
    flagged_share,
    headline,
    mode_share,
    money,
    optional,
    quantiles,
)
from dashboards.boards.panels import DATASOURCE, Caption, Query, graph, ranking
from dashboards.promql import events, with_mode_name
from dashboards.settings import DashboardSettings

_SERVICE = 'service="$service"'


def service(settings: DashboardSettings) -> dashboard.Dashboard:
    runs = f"{settings.public_url}/runs?service=${{service:percentencode}}&"

    def to_runs(filters: str) -> tuple[str, str]:
        return "Show the runs", runs + filters

    def modes_by(label: str) -> Query:
        flagged = events(f"mast_{label}_mode_runs_total", f"{label}, mode", RANGE, where=_SERVICE)
        total = events(f"mast_{label}_runs_total", label, RANGE, where=_SERVICE)
        share = with_mode_name(f"{flagged} / on ({label}) group_left () {total}")
        return optional(share, label, "none flagged", legend=f"{{{{{label}}}}} {MODE_LEGEND}")

    findings = with_mode_name(events("mast_findings_total", "mode", WINDOW, where=_SERVICE))
    rows: Rows = {
        "Now and in the time range": headline(settings, _SERVICE, runs),
        "Failures": [
            graph(
                Caption("Runs with each mode", "The share of closed runs.", SHARE, to_runs("mode={{mode}}")),
                optional(mode_share(WINDOW, _SERVICE), "mode", "none", legend=MODE_LEGEND),
            ),
            graph(
                Caption("Findings", "In each window, muted ones too. Each dot links to the run of one finding."),
                replace(optional(findings, "mode", "none", legend=MODE_LEGEND), exemplars=True),
            ),
            graph(
                Caption(
                    "Flagged runs by version",
                    "The share of each version's closed runs with an alarm.",
                    SHARE,
                    to_runs("version={{version}}&flagged=1"),
                ),
                Query(flagged_share("version", WINDOW, _SERVICE), "{{version}}"),
                width=8,
            ),
            ranking(
                Caption(
                    "Modes by version",
                    "The share of the version's runs.",
                    SHARE,
                    to_runs("version={{version}}&mode={{mode}}"),
                ),
                modes_by("version"),
                width=8,
            ),
            ranking(
                Caption(
                    "Modes by agent",
                    "The share of the runs that the agent took part in.",
                    SHARE,
                    to_runs("agent={{agent}}&mode={{mode}}"),
                ),
                modes_by("agent"),
                width=8,
            ),
        ],
        "Traffic and cost": [
            graph(
                Caption("Runs closed", "In each window.", link=to_runs("status={{status}}")),
                Query(events("mast_runs_total", "status", WINDOW, where=_SERVICE), "{{status}}"),
                width=8,
            ),
            graph(
                Caption("Tokens", "Of the runs closed in each window."),
                Query(events("mast_tokens_total", "", WINDOW, where=_SERVICE), "all"),
                Query(events("mast_tokens_after_alarm_total", "", WINDOW, where=_SERVICE), "after the first alarm"),
                width=8,
            ),
            graph(
                Caption("Steps to detection", "From a failure's first step to the step that decides it."),
                *quantiles("mast_detection_steps", _SERVICE),
                width=8,
            ),
        ],
        "Money": money(settings, _SERVICE),
    }
    services = (
        dashboard.QueryVariable("service")
        .label("Service")
        .datasource(DATASOURCE)
        .query("label_values(mast_runs_active, service)")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )
    return assemble(settings, "service", "Service", rows).with_variable(services)
