"""The frame, rows and queries that the dashboards share."""

import itertools

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as models

from dashboards.boards.panels import Caption, Panel, Query, graph, link, links_to_tagged, number
from dashboards.promql import constant, events, with_mode_name
from dashboards.records import FLAGGED, MODE_RUNS, RUNS
from dashboards.settings import DashboardSettings

Rows = dict[str, list[Panel]]

_TAG = "mast-monitor"
RANGE, WINDOW = "${__range_s}", "${window}"
_WINDOWS = {"5m": "300", "15m": "900", "1h": "3600", "6h": "21600", "1d": "86400"}
SHARE = "percentunit"
_DOLLARS = "currencyUSD"
MODE_LEGEND = "{{mode}} {{mode_name}}"


def headline(settings: DashboardSettings, where: str, runs_url: str) -> list[Panel]:
    def now(gauge: str) -> str:
        return f"sum(max by (service) ({gauge}{{{where}}}))"

    def to_runs(filters: str) -> tuple[str, str]:
        return "Show the runs", runs_url + filters

    closed = events(RUNS, "", RANGE, where=where)
    abandoned = events("mast_runs_total", "", RANGE, where=", ".join(filter(None, [where, 'status="abandoned"'])))
    return [
        number(Caption("Open runs", "Now.", link=to_runs("status=running")), now("mast_runs_active")),
        number(
            Caption("Looping now", "Open runs with a repetition alarm.", link=to_runs("status=running&mode=1.3")),
            now("mast_runs_looping"),
            alarming_from=1,
        ),
        number(Caption("Runs closed", "In the time range.", link=to_runs("")), closed),
        number(
            Caption("Flagged", "The share of closed runs with an alarm.", SHARE, to_runs("flagged=1")),
            f"{flagged_share('', RANGE, where)} >= 0",  # not 0 of 0 runs
            alarming_from=settings.alert_budget,
        ),
        number(
            Caption("Abandoned", "Runs whose root span never came.", link=to_runs("status=abandoned")),
            f"{abandoned} or 0 * {closed}",
        ),
        number(
            Caption("Tokens after alarm", "Spent by closed runs after their first alarm."),
            events("mast_tokens_after_alarm_total", "", RANGE, where=where),
        ),
    ]


def money(settings: DashboardSettings, where: str) -> list[Panel]:
    def by_service(counter: str) -> Query:
        return optional(events(counter, "service", WINDOW, where=where), "service", "no priced runs")

    waste = f"topk(10, max by (service, mode, problem) (mast_problem_cost_after_alarm_dollars{{{where}}}))"
    to_problem = ("Open the problem", settings.public_url + "/problems/{{problem}}")
    return [
        graph(
            Caption("Cost", "Of the priced runs closed in each window.", _DOLLARS),
            by_service("mast_cost_dollars_total"),
            width=8,
        ),
        graph(
            Caption("Waste", "What those runs spent after their first alarm.", _DOLLARS),
            by_service("mast_cost_after_alarm_dollars_total"),
            width=8,
        ),
        graph(
            Caption("Waste by problem", "Over the day before each point.", _DOLLARS, to_problem),
            optional(waste, "service", "no waste", legend="{{service}} {{mode}} {{problem}}"),
            width=8,
        ),
    ]


def flagged_share(by: str, seconds: str, where: str = "") -> str:
    runs = events(RUNS, by, seconds, where=where)
    return f"({events(FLAGGED, by, seconds, where=where)} or 0 * {runs}) / {runs}"


def mode_share(seconds: str, where: str = "") -> str:
    flagged, runs = events(MODE_RUNS, "mode", seconds, where=where), events(RUNS, "", seconds, where=where)
    return with_mode_name(f"{flagged} / on () group_left () {runs}")


def quantiles(histogram: str, where: str = "") -> list[Query]:
    buckets = events(f"{histogram}_bucket", "le", WINDOW, where=where)
    return [Query(f"histogram_quantile({rank / 100}, {buckets})", f"p{rank}") for rank in (50, 99)]


def optional(expression: str, label: str, instead: str, *, legend: str = "") -> Query:
    """For series that a sound system may lack: a line at 0 that says so, where "No data" would look like a fault."""
    return Query(f"{expression}\nor on () {constant(0, label, instead)}", legend or f"{{{{{label}}}}}")


def assemble(settings: DashboardSettings, name: str, title: str, rows: Rows) -> dashboard.Dashboard:
    source = models.VariableOption(text="Prometheus", value=settings.grafana_datasource_uid)
    windows = (
        dashboard.CustomVariable("window")
        .label("Window")
        .description("Each point of a graph covers this much time.")
        .values(",".join(f"{text} : {seconds}" for text, seconds in _WINDOWS.items()))
        .options([models.VariableOption(text == "15m", text, seconds) for text, seconds in _WINDOWS.items()])
        .current(models.VariableOption(text="15m", value=_WINDOWS["15m"]))
    )
    board = (
        dashboard.Dashboard(f"mast-monitor / {title}")
        .uid(f"mast-{name}")
        .tags([_TAG])
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .links([links_to_tagged(_TAG), link("Runs and findings", settings.public_url)])
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus").current(source)
        )
        .with_variable(windows)
    )
    ids = itertools.count(1)
    for heading, panels in rows.items():
        board.with_row(dashboard.Row(heading).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)))
    return board
