"""Runs and their findings."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Query, Response
from pydantic import Field

from mast_collector.store.database import Database
from mast_collector.store.runs import RunFilter, all_runs, result_of
from mast_collector.triage.filters import ByService, RunSearch
from mast_collector.triage.judged import JudgeOverview, judge_overview
from mast_collector.triage.search import matching_runs
from mast_collector.triage.sessions import turns_of
from mast_collector.web.replies import ANY_TEXT, json_reply
from mast_monitor.common.times import nanoseconds
from mast_monitor.findings import Finding, RunResult
from mast_monitor.judge.sampling import DAY_NS
from mast_monitor.steps import session_id_of

DEFAULT_RUNS = 100
MAX_RUNS = 1000
# No evidence: whoever may only send spans must not read their content back.
_GUARD_FIELDS = (
    "id",
    "mode",
    "name",
    "severity",
    "source",
    "detector",
    "agent",
    "step",
    "raised_at",
    "summary",
    "remedy",
)


class _SessionFilters(ByService):
    offset: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=MAX_RUNS)] = MAX_RUNS


class _JudgeFilters(ByService):
    since: datetime | None = None


def run_routes(database: Database, redacted: Callable[[str], str]) -> APIRouter:
    router = APIRouter()

    @router.get("/api/v1/runs")
    def list_runs(search: Annotated[RunSearch, Query()]) -> Response:
        page = database.ask(matching_runs, search, search.limit or DEFAULT_RUNS, redacted)
        return json_reply({"runs": page.results, "next": page.next})

    @router.get(f"/api/v1/runs/{{run_id:{ANY_TEXT}}}")
    def get_run(run_id: str) -> Response:
        with database.read() as connection:
            result = result_of(connection, run_id) or result_of(connection, run_id.lower())
        if not result:
            raise HTTPException(404, "no such run")
        return json_reply(result)

    @router.get(f"/api/v1/sessions/{{session_id:{ANY_TEXT}}}")
    def get_session(session_id: str, wanted: Annotated[_SessionFilters, Query()]) -> Response:
        for stored_id in dict.fromkeys((session_id, session_id_of(redacted(session_id)) or "")):
            turns, total = database.ask(turns_of, stored_id, wanted.service, wanted.offset, wanted.limit)
            if total:
                return json_reply({"session_id": stored_id, "total": total, "turns": turns})
        raise HTTPException(404, "no such session")

    @router.get("/api/v1/judge")
    def get_judge(wanted: Annotated[_JudgeFilters, Query()]) -> Response:
        since_ns = nanoseconds(wanted.since) if wanted.since else time.time_ns() - DAY_NS
        with database.read() as connection:
            return json_reply(judge_overview(connection, since_ns, wanted.service) or JudgeOverview())

    @router.post("/v1/findings")
    def findings_for_guard(run_ids: Annotated[list[str], Body(embed=True, max_length=MAX_RUNS)]) -> Response:
        with database.read() as connection:
            found = {
                result.run_id: [_for_guard(one, result) for one in result.findings]
                for result in all_runs(connection, RunFilter(run_ids=run_ids))
            }
        return json_reply({"runs": found})

    return router


def _for_guard(finding: Finding, result: RunResult) -> dict[str, object]:
    after_nudge = result.nudge is not None and finding.goes_on_after(result.nudge.step)
    return {name: getattr(finding, name) for name in _GUARD_FIELDS} | {"after_nudge": after_nudge}
