"""A change to the store's indexes can turn SQLite away from those that keep the pages quick."""

import re

import pytest
import sqlalchemy as sa

from mast_collector.settings import StoreSettings
from mast_collector.store.database import Database
from mast_collector.triage.filters import RunSearch
from mast_collector.triage.problems import ranked_problems
from mast_collector.triage.rates import failure_rates
from mast_collector.triage.search import matching_runs
from mast_collector.triage.spending import spending
from mast_monitor.common.times import nanoseconds
from tests.support.page_runs import finish, looping, spans

HOUR_NS = 3600 * 10**9


@pytest.fixture(scope="module")
def started_ns(site):
    return nanoseconds(finish(site, spans("planned", looping(), "planned"))["started"])


@pytest.fixture
def planned(site, started_ns):
    """A connection, and the steps of its queries' plans."""
    database, steps = Database(StoreSettings(data_dir=site.data_dir), create=False), []

    @sa.event.listens_for(database.engine, "before_cursor_execute")
    def explain(_connection, cursor, statement, parameters, *_):
        steps.extend(row[3] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters).fetchall())

    with database.read() as connection:
        yield connection, steps
    database.close()


@pytest.mark.parametrize("service", ["", "planned"])
def test_the_overview_reads_indexes_alone(planned, started_ns, service):
    connection, steps = planned
    assert failure_rates(connection, service, started_ns - HOUR_NS, started_ns + HOUR_NS).total.flagged
    assert ranked_problems(connection, 0, 10, service)
    spending(connection, service, 0)
    reads = [step for step in steps if {"runs", "findings", "run_summaries"} & set(step.split())]
    # Only a problem's example and its regressions are read whole, each by its run.
    assert reads and all(re.search(r"COVERING INDEX|runs_by_flag|findings_1 \(run_id=\?\)", step) for step in reads)
    assert any("findings_by_problem (signature=? AND service=? AND run_id=?" in step for step in reads)  # a regression


@pytest.mark.parametrize(
    "query", [{"q": "x"}, {"status": "finished", "version": "1"}, {"service": "x", "flagged": True, "mode": "1.3"}]
)
def test_a_search_walks_the_wide_index_in_order(planned, query):
    connection, steps = planned
    matching_runs(connection, RunSearch(**query), 50, str)
    assert any("runs_for_pages" in step for step in steps) and not any("ORDER BY" in step for step in steps)
