"""What each service sends."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from mast_collector.store.database import Database
from mast_collector.triage.filters import AnyCasePeriod, Filters
from mast_collector.triage.periods import start_of
from mast_collector.triage.services import service_reports
from mast_collector.web.replies import json_reply


class ServiceFilters(Filters):
    period: AnyCasePeriod | None = None


def service_routes(database: Database) -> APIRouter:
    router = APIRouter()

    @router.get("/api/v1/services")
    def list_services(wanted: Annotated[ServiceFilters, Query()]) -> Response:
        return json_reply(
            {"services": database.ask(service_reports, start_of(wanted.period) if wanted.period else None)}
        )

    return router
