"""From a problem to its fix: the list, one problem, and two versions side by side."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response

from mast_collector.store.database import Database
from mast_collector.triage.filters import ByPeriod, ProblemSearch
from mast_collector.triage.periods import start_of
from mast_collector.triage.problem_ids import key_of
from mast_collector.triage.problems import problem_with_examples, ranked_problems, worst_hit_users
from mast_collector.triage.search import service_names
from mast_collector.triage.versions import tally, versions_of
from mast_collector.web.pages.rendering import render
from mast_monitor.common.intervals import wilson
from mast_monitor.evaluation.comparison import Change, compare
from mast_monitor.taxonomy import MODES

_VERSIONS_SHOWN = 8


class _Comparison(ByPeriod):
    service: str = ""
    before: str = ""
    after: str = ""


def problem_pages(database: Database) -> APIRouter:
    router = APIRouter()

    @router.get("/problems")
    def problems_page(request: Request, wanted: Annotated[ProblemSearch, Query()]) -> Response:
        with database.read() as connection:
            found = ranked_problems(connection, start_of(wanted.period), wanted.limit + 1, wanted.service, wanted.state)
            listed = {"problems": found[: wanted.limit], "has_more": len(found) > wanted.limit}
            return render("problems.html", request, 200, services=service_names(connection), **listed, **dict(wanted))

    @router.get("/problems/{problem_id}")
    def problem_page(request: Request, problem_id: str, wanted: Annotated[ByPeriod, Query()]) -> Response:
        with database.read() as connection:
            return _problem_page(request, connection, problem_id, wanted)

    @router.get("/compare")
    def compare_page(request: Request, wanted: Annotated[_Comparison, Query()]) -> Response:
        with database.read() as connection:
            return _compare_page(request, connection, wanted)

    return router


def _problem_page(request: Request, connection: sa.Connection, problem_id: str, wanted: ByPeriod) -> Response:
    since_ns, key = start_of(wanted.period), key_of(connection, problem_id)
    if not (key and (problem := problem_with_examples(connection, key, since_ns))):
        if key and since_ns:
            return _problem_page(request, connection, problem_id, ByPeriod())
        return render("missing.html", request, 404, what="problem")
    versions = versions_of(connection, key.service, since_ns)
    counts = [(one, min(problem.versions.get(one.name, 0), one.runs)) for one in versions[:_VERSIONS_SHOWN]]
    return render(
        "problem.html",
        request,
        problem=problem,
        mode=MODES.get(problem.mode),
        period=wanted.period,
        versions=[(one, count, wilson(count, one.runs)) for one, count in counts],
        users=worst_hit_users(connection, key, since_ns),
    )


def _compare_page(request: Request, connection: sa.Connection, wanted: _Comparison) -> Response:
    """Without a choice, the two newest versions."""
    since_ns, services = start_of(wanted.period), service_names(connection)
    service = wanted.service or next(iter(services), "")
    versions = [one.name for one in versions_of(connection, service, since_ns)]
    after = wanted.after or next(iter(versions), "")
    older = versions[versions.index(after) + 1 :] if after in versions else versions
    before = wanted.before or next(iter(older), "")
    tallies = {name: tally(connection, service, name, since_ns) for name in (before, after) if name}
    without_runs = [name for name, counted in tallies.items() if not counted.runs]
    changes: list[Change] = compare(tallies[before], tallies[after]) if before and after and not without_runs else []
    chosen = {"service": service, "before": before, "after": after, "period": wanted.period}
    choices = {"services": services, "versions": versions}
    return render("compare.html", request, 200, changes=changes, without_runs=without_runs, **chosen, **choices)
