"""Every threshold and address in the generated files."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from mast_collector.notify.alert_gauges import RECENT_ALARM_SECONDS
from mast_monitor.common.settings import Settings

Seconds = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(gt=0, lt=1)]


def _address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s{}$]+", url):  # braces and dollars would be read as templates
        raise ValueError("give a whole URL that starts with http:// or https://")
    return url.rstrip("/")


Address = Annotated[str, AfterValidator(_address)]


class DashboardSettings(Settings):
    public_url: Address = Field("http://localhost:4318", description="Where people reach the pages.")
    runbooks_url: str | None = Field(
        None, description="Your own runbooks, in place of those that the collector serves."
    )
    prometheus_url: Address = Field("http://prometheus:9090", description="Where Grafana reaches Prometheus.")
    prometheus_job: str = Field("mast-monitor", description="The name of the job that scrapes the collectors.")
    grafana_datasource_uid: str = Field(
        "mast-prometheus", pattern=r"^[\w-]{1,40}$", description="The uid of the Prometheus data source."
    )

    alert_hold_seconds: Seconds = Field(
        600, le=RECENT_ALARM_SECONDS, description="How long after an alarm its alert keeps firing."
    )
    alert_recent_seconds: Seconds = Field(3600, description="The window that is compared with the usual level.")
    alert_usual_seconds: Seconds = Field(86_400, description="The window that gives the usual level.")
    alert_pending_seconds: int = Field(300, ge=0, description="How long a rate or a fault must last before it fires.")
    alert_min_runs: int = Field(20, gt=0, description="The fewest runs that a usual level or a version is judged on.")
    alert_min_failures: int = Field(5, gt=0, description="The fewest flagged or abandoned runs that fire a rate alert.")
    alert_rise_factor: float = Field(1.5, ge=1, description="How many times its former level a share must reach.")
    alert_rise_deviations: float = Field(4, ge=0, description="By how many standard errors it must have risen.")
    alert_new_version_seconds: Seconds = Field(21_600, description="How long a version counts as new.")
    alert_budget: Share = Field(0.05, description="The share of runs that may have an alarm.")
    alert_budgets: dict[str, Share] = Field({}, description="That share for single services, by name.")
    alert_fast_burn: float = Field(10, gt=0, description="The multiple of the budget that is critical over 1 hour.")
    alert_slow_burn: float = Field(3, gt=0, description="The multiple of the budget that warns over 6 hours.")
    alert_hang_seconds: Seconds = Field(600, description="How long an open run may be silent; below `idle_seconds`.")
    alert_abandoned_share: Share = Field(0.1, description="The share of recent runs that may be abandoned.")
    alert_silent_seconds: Seconds = Field(900, description="How long a steady service may send nothing.")
    alert_steady_seconds: Seconds = Field(
        7200, description="For how much of the usual window a service must have been sending to count as steady."
    )
    alert_silent_services: re.Pattern[str] = Field(
        re.compile(".+"), description="A regular expression for the services that must not pause."
    )
    alert_down_seconds: Seconds = Field(180, description="How long the collector or its store may be down.")
    alert_denied_per_minute: float = Field(5, ge=0, description="How many requests may be denied access each minute.")
    alert_backlog_spans: int = Field(10_000, gt=0, description="The backlog at which the analysis is behind.")

    @model_validator(mode="after")
    def _alerts_can_fire(self) -> Self:
        if self.alert_new_version_seconds >= self.alert_usual_seconds:
            raise ValueError("alert_new_version_seconds must be below alert_usual_seconds")
        if self.alert_steady_seconds >= self.alert_usual_seconds:
            raise ValueError("alert_steady_seconds must be below alert_usual_seconds")
        return self
