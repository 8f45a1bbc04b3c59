"""Problems: listing them, and resolving one."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, StringConstraints

from mast_collector.store.database import Database
from mast_collector.triage import resolutions
from mast_collector.triage.filters import ByPeriod, ProblemSearch
from mast_collector.triage.periods import start_of
from mast_collector.triage.problem_ids import ProblemKey, key_of
from mast_collector.triage.problems import problem_with_examples, ranked_problems
from mast_collector.web.replies import json_reply


class StateChange(BaseModel, strict=True, extra="forbid"):
    state: Literal["resolved", "open"]
    version: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] | None = None


def problem_routes(database: Database) -> APIRouter:
    router = APIRouter(prefix="/api/v1/problems")

    def stored_key(problem_id: str) -> ProblemKey:
        if key := database.ask(key_of, problem_id):
            return key
        raise HTTPException(404, "no such problem")

    @router.get("")
    def list_problems(wanted: Annotated[ProblemSearch, Query()]) -> Response:
        found = database.ask(ranked_problems, start_of(wanted.period), wanted.limit, wanted.service, wanted.state)
        return json_reply({"problems": found})

    @router.get("/{problem_id}")
    def get_problem(problem_id: str, wanted: Annotated[ByPeriod, Query()]) -> Response:
        if problem := database.ask(problem_with_examples, stored_key(problem_id), start_of(wanted.period)):
            return json_reply(problem)
        raise HTTPException(404, "the problem has no run in this period")

    @router.put("/{problem_id}", status_code=204)
    def set_state(problem_id: str, change: StateChange) -> None:
        if change.state == "resolved":
            resolutions.resolve(database, stored_key(problem_id), change.version or None)
        elif change.version:
            raise HTTPException(400, "a version goes only with the state `resolved`")
        else:
            resolutions.reopen(database, stored_key(problem_id))

    return router
