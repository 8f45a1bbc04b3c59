"""The pages' routes."""

from collections.abc import Callable
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from mast_collector.feature import Core
from mast_collector.links import run_link
from mast_collector.store.alert_state import Muted
from mast_collector.store.runs import result_of
from mast_collector.triage import marks
from mast_collector.triage.filters import AnyCasePeriod, ByService, Filters, RunSearch
from mast_collector.triage.mutes import all_mutes
from mast_collector.triage.periods import start_of
from mast_collector.triage.search import matching_runs, service_names
from mast_collector.triage.services import service_reports
from mast_collector.web.pages.conversation import Conversation
from mast_collector.web.pages.hits import Hits
from mast_collector.web.pages.overview import OverviewFilters, overview_page
from mast_collector.web.pages.problem_pages import problem_pages
from mast_collector.web.pages.rendering import download, render, static_file
from mast_collector.web.pages.run_view import RunView
from mast_collector.web.pages.runbooks import runbooks_page
from mast_collector.web.pages.session_page import session_page
from mast_collector.web.pages.step_cache import StepCache
from mast_monitor.common.errors import UserError
from mast_monitor.evaluation.regression_tests import regression_test
from mast_monitor.inputs.dialects.setups import SETUPS

_RUNS_PER_PAGE = 50


class _ServicesFilters(Filters):
    period: AnyCasePeriod = "24h"


class Pages:
    def __init__(self, core: Core, redacted: Callable[[str], str]) -> None:
        self._redacted = redacted
        self.core = core
        self._steps = StepCache(core.engine)

    def routes(self) -> APIRouter:
        pages = APIRouter(include_in_schema=False)
        pages.get("/")(self._overview)
        pages.get("/runs")(self._runs)
        pages.get("/runs/{run_id:path}")(self._run)
        pages.get("/sessions/{session_id:path}")(self._session)
        pages.get("/step")(self._step)
        pages.get("/regression-test")(self._regression_test)
        pages.get("/services")(self._services)
        pages.get("/detectors")(self._detectors)
        pages.get("/runbooks")(runbooks_page)
        pages.get("/static/{name}")(static_file)
        pages.include_router(problem_pages(self.core.database))
        return pages

    def _overview(self, request: Request, wanted: Annotated[OverviewFilters, Query()]) -> Response:
        with self.core.database.read() as connection:
            if services := service_names(connection):
                return overview_page(request, connection, wanted, services)
            return self._connect(request, connection)

    def _connect(self, request: Request, connection: sa.Connection) -> Response:
        address = (self.core.settings.public_url or str(request.base_url)).rstrip("/")
        return render("connect.html", request, address=address, setups=SETUPS, senders=service_reports(connection))

    def _runs(self, request: Request, search: Annotated[RunSearch, Query()]) -> Response:
        with self.core.database.read() as connection:
            if not (services := service_names(connection)):
                return self._connect(request, connection)
            try:
                page = matching_runs(connection, search, search.limit or _RUNS_PER_PAGE, self._redacted)
            except UserError:
                return render("missing.html", request, 404, what="page of runs")
            failed = marks.failed_among(connection, [run.run_id for run in page.results])
            muted = Muted(connection)
        return render("runs.html", request, search=search, services=services, page=page, failed=failed, muted=muted)

    def _run(
        self,
        request: Request,
        run_id: str,
        id: str = "",
        step: str = "",
        finding: str = "",
        grow: str = "",
        q: str = "",
    ) -> Response:
        run_id = run_id or id
        if not run_id:
            return RedirectResponse("/runs")
        with self.core.database.read() as connection:
            if not (run := result_of(connection, run_id) or result_of(connection, run_id.lower())):
                return render("missing.html", request, 404, what="run")
            steps, hits = self._steps.of(connection, run), Hits(q, self._redacted)
            if not (step or finding) and (hit := hits.best_step(steps)) is not None:
                return RedirectResponse(f"{run_link(run.run_id, q=q, step=hit)}#step-{hit}")
            view = RunView(connection, run, steps, _index(step), finding, bool(grow), hits)
        return render("run.html", request, run=run, view=view)

    def _session(self, request: Request, session_id: str, id: str = "", service: str = "", turn: str = "") -> Response:
        with self.core.database.read() as connection:
            return session_page(request, connection, self._steps, session_id or id, service, _index(turn) or 1)

    def _step(self, request: Request, run_id: str = "", step: str = "") -> Response:
        """One step with nothing left out."""
        with self.core.database.read() as connection:
            run = result_of(connection, run_id)
            steps = self._steps.of(connection, run) if run else []
        index = _index(step)
        if not run or index is None or index >= len(steps):
            return render("missing.html", request, 404, what="step")
        return render("step.html", request, run=run, shown=Conversation(steps, run.findings).shown(index, whole=True))

    def _regression_test(self, request: Request, run_id: str = "") -> Response:
        with self.core.database.read() as connection:
            if not (run := result_of(connection, run_id) or result_of(connection, run_id.lower())):
                return render("missing.html", request, 404, what="run")
            return download(*regression_test(run, self._steps.of(connection, run)))

    def _services(self, request: Request, wanted: Annotated[_ServicesFilters, Query()]) -> Response:
        with self.core.database.read() as connection:
            if reports := service_reports(connection, start_of(wanted.period)):
                return render("services.html", request, reports=reports, period=wanted.period)
            return self._connect(request, connection)

    def _detectors(self, request: Request, wanted: Annotated[ByService, Query()]) -> Response:
        service = wanted.service
        with self.core.database.read() as connection:
            return render(
                "detectors.html",
                request,
                service=service,
                services=service_names(connection),
                detectors=marks.precision_by_detector(connection, service),
                mutes=[mute for mute in all_mutes(connection) if service in ("", mute.service)],
            )


def _index(text: str) -> int | None:
    return int(text[:12]) if text.isdecimal() else None
