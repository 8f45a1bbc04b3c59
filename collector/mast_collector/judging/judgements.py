"""Stored judgements and opinions. Any analysis makes a result anew, so they are kept apart and merged into each."""

from collections.abc import Sequence

import sqlalchemy as sa

from mast_collector.store.opinions import opinions_of
from mast_collector.store.reviews import judgements
from mast_collector.store.spans import spans_of
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.findings import RunResult, Severity, Status
from mast_monitor.judge.merge import merge, relocated
from mast_monitor.judge.opinions import apply
from mast_monitor.steps import Step

_STEPS_ONLY = Engine(detectors=())


def analysed(
    connection: sa.Connection, run_id: str, status: Status, engine: Engine = _STEPS_ONLY
) -> tuple[RunResult, list[Step]]:
    traced = TracedRun(run_id, engine)
    traced.add(spans_of(connection, run_id))
    return traced.result(status), traced.steps


def merge_stored(connection: sa.Connection, results: Sequence[RunResult], severity: Severity) -> None:
    by_id = {result.run_id: result for result in results}
    for run_id, opinions in opinions_of(connection, list(by_id)).items():
        apply(by_id[run_id], opinions, severity)
    for run_id, judgement in judgements(connection, list(by_id)):
        result = by_id[run_id]
        if judgement.verdicts and result.status != "running" and result.steps != judgement.review.steps:
            judgement = relocated(judgement, analysed(connection, run_id, result.status)[1])
        merge(result, judgement, severity)
