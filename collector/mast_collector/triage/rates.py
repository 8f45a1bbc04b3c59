"""Failure rates over time. A run counts at the time of its first span's arrival."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from mast_collector.store.tables.core import findings, runs
from mast_collector.store.tables.indexes import scanned

_SECOND = 10**9
_BUCKET_SECONDS = (5, 10, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86400, 2 * 86400)
_MOST_BUCKETS = 60
_LEAST_BUCKETS = 24


@dataclass(slots=True)
class Bucket:
    start_ns: int
    runs: int = 0
    flagged: int = 0
    modes: dict[str, int] = field(default_factory=dict)  # the runs with an alarm of each

    def share(self, mode: str | None = None) -> float:
        # At most 1: the counts come from two queries, between which runs may arrive.
        return min((self.modes.get(mode, 0) if mode else self.flagged) / self.runs, 1) if self.runs else 0


@dataclass(slots=True)
class Rates:
    buckets: list[Bucket]
    bucket_ns: int
    total: Bucket
    running: int = 0
    abandoned: int = 0

    @property
    def scale(self) -> float:
        """The share at the top of the chart."""
        highest = max(bucket.share() for bucket in self.buckets)
        return next(top for top in (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 1) if top >= highest)


def failure_rates(connection: sa.Connection, service: str, since_ns: int, now_ns: int) -> Rates | None:
    """None if no run arrived in the period. The chart leaves out the empty time before the first that did."""
    wanted: list[sa.ColumnElement[bool]] = [runs.c.first_seen_ns <= now_ns, runs.c.status.is_not(None)]
    if service:
        wanted.append(scanned(connection, runs.c.service) == service)
    arrivals = sa.select(runs.c.first_seen_ns).where(*wanted, runs.c.first_seen_ns >= since_ns)
    first_ns = connection.scalar(arrivals.order_by(runs.c.first_seen_ns).limit(1))
    if first_ns is None:
        return None
    wanted.append(runs.c.first_seen_ns >= first_ns)
    fitting = (s * _SECOND for s in _BUCKET_SECONDS if s * _SECOND * _MOST_BUCKETS >= now_ns - first_ns)
    size = next(fitting, (now_ns - first_ns) // _MOST_BUCKETS)
    last = now_ns // size
    buckets = {n: Bucket(n * size) for n in range(min(first_ns // size, last + 1 - _LEAST_BUCKETS), last + 1)}
    rates = Rates(list(buckets.values()), size, Bucket(first_ns))
    number = (runs.c.first_seen_ns // sa.literal(size, sa.BigInteger, literal_execute=True)).label("bucket")

    kinds = (sa.true(), runs.c.flagged, runs.c.status == "running", runs.c.status == "abandoned")
    counts = sa.select(number, *(sa.func.count().filter(kind) for kind in kinds)).where(*wanted)
    for n, count, flagged, running, abandoned in connection.execute(counts.group_by(number)):
        for bucket in (buckets[n], rates.total):
            bucket.runs += count
            bucket.flagged += flagged
        rates.running += running
        rates.abandoned += abandoned

    # The flag's own index has only the flagged runs, but lacks their service.
    is_flagged = (scanned(connection, runs.c.flagged) if service else runs.c.flagged) == sa.true()
    alarms = (
        sa.select(number, findings.c.mode, sa.func.count(findings.c.run_id.distinct()))
        .join_from(runs, findings, findings.c.run_id == runs.c.run_id)
        .where(*wanted, is_flagged, ~findings.c.withdrawn, findings.c.severity != "info")
    )
    for n, mode, count in connection.execute(alarms.group_by(number, findings.c.mode)):
        for bucket in (buckets[n], rates.total):
            bucket.modes[mode] = bucket.modes.get(mode, 0) + count
    return rates
