"""All services side by side."""

from grafana_foundation_sdk.builders import dashboard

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
)
from dashboards.boards.panels import Caption, Query, graph, ranking
from dashboards.promql import events, with_mode_name
from dashboards.records import MODE_RUNS, RUNS, budget
from dashboards.settings import DashboardSettings


def overview(settings: DashboardSettings) -> dashboard.Dashboard:
    runs = f"{settings.public_url}/runs"
    to_service = ("Open the service", "/d/mast-service?var-service={{service}}&${__url_time_range}")
    to_mode = ("Show the runs", runs + "?mode={{mode}}")
    rows: Rows = {
        "Now and in the time range": headline(settings, "", f"{runs}?"),
        "Failures": [
            graph(
                Caption("Flagged runs by service", "The share of closed runs with an alarm.", SHARE, to_service),
                Query(flagged_share("service", WINDOW), "{{service}}"),
            ),
            graph(
                Caption("Runs with each mode", "The share of closed runs, over all services.", SHARE, to_mode),
                Query(mode_share(WINDOW), MODE_LEGEND),
            ),
            ranking(
                Caption("Failure budget used", "Above 100%, a service is over its budget.", SHARE, to_service),
                Query(
                    f"{flagged_share('service', RANGE)} / ({budget(settings, events(RUNS, 'service', RANGE))})",
                    "{{service}}",
                ),
            ),
            ranking(
                Caption(
                    "Most frequent failures",
                    "Flagged runs in the time range.",
                    link=("Show the runs", runs + "?service={{service}}&mode={{mode}}"),
                ),
                Query(
                    with_mode_name(f"round({events(MODE_RUNS, 'service, mode', RANGE)})"), "{{service}}: " + MODE_LEGEND
                ),
            ),
        ],
        "Traffic and cost": [
            graph(
                Caption("Runs closed", "In each window.", link=to_service),
                Query(events(RUNS, "service", WINDOW), "{{service}}"),
                width=8,
            ),
            graph(
                Caption("Tokens after the first alarm", "What stopping the runs would have saved.", link=to_service),
                Query(events("mast_tokens_after_alarm_total", "service", WINDOW), "{{service}}"),
                width=8,
            ),
            graph(
                Caption("The judge's estimate", "The share of the last day's runs that it would flag.", SHARE),
                optional('max by (mode) (mast_judge_estimated_share{bound="estimate"})', "mode", "no estimate"),
                width=8,
            ),
        ],
        "Money": money(settings, ""),
    }
    return assemble(settings, "overview", "Fleet overview", rows)
