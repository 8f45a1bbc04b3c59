"""The first page: how often runs fail, what to fix first, and what it costs."""

import time

import sqlalchemy as sa
from fastapi import Request, Response

from mast_collector.triage.filters import AnyCasePeriod, ByService
from mast_collector.triage.judged import judge_overview
from mast_collector.triage.periods import start_of
from mast_collector.triage.problems import ranked_problems
from mast_collector.triage.rates import failure_rates
from mast_collector.triage.spending import spending
from mast_collector.web.pages.rendering import render

_PROBLEMS = 15
_SPENDERS = 20


class OverviewFilters(ByService):
    period: AnyCasePeriod = "24h"


def overview_page(
    request: Request, connection: sa.Connection, wanted: OverviewFilters, services: list[str]
) -> Response:
    service, since_ns = wanted.service, start_of(wanted.period)
    problems = ranked_problems(connection, since_ns, _PROBLEMS + 1, service)
    return render(
        "overview.html",
        request,
        service=service,
        services=services,
        period=wanted.period,
        rates=failure_rates(connection, service, since_ns, time.time_ns()),
        problems=problems[:_PROBLEMS],
        has_more=len(problems) > _PROBLEMS,
        spending=spending(connection, service, since_ns)[:_SPENDERS],
        judge=judge_overview(connection, since_ns, service or None),
    )
