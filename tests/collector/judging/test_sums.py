from contextlib import closing

import sqlalchemy as sa

from mast_collector.app import Collector
from mast_collector.judging.feature import Judging
from mast_collector.judging.sampler import Sampler
from mast_collector.settings import CollectorSettings
from mast_collector.store.judge_budget import Budget
from mast_collector.store.tables.judge import days, hours
from mast_monitor.judge.requests import Usage
from mast_monitor.judge.sampling import DAY_NS
from mast_monitor.judge.settings import JudgeSettings
from tests.support.changes import change


def test_the_sums_of_hours_and_days_go_with_the_last_of_their_runs(store):
    with closing(Collector(CollectorSettings(**store, flagged_retention_days=30))) as collector:
        database = collector.database
        with database.write() as connection:
            for day in (69, 70, 100):
                Sampler(database, JudgeSettings()).sample(connection, [change()], day * DAY_NS)
                Budget(database, JudgeSettings()).reserve(connection, Usage(1, 1), day * DAY_NS)
        next(one for one in collector.features if isinstance(one, Judging)).forget_old_sums(100 * DAY_NS)
        with database.read() as connection:
            assert set(connection.scalars(sa.select(days.c.day))) == {70, 100}
            assert set(connection.scalars(sa.select(hours.c.hour))) == {70 * 24, 100 * 24}
