"""What each service's runs cost, and how much of it came after an alarm."""

from dataclasses import dataclass

import sqlalchemy as sa

from mast_collector.store.tables.triage import run_summaries as summaries


@dataclass(frozen=True, slots=True)
class Spending:
    service: str
    cost: float | None
    waste: float | None
    unpriced_runs: int


def spending(connection: sa.Connection, service: str, since_ns: int) -> list[Spending]:
    """The most wasteful first. Services that report no tokens are left out."""
    sums = (
        sa.func.sum(summaries.c.cost),
        sa.func.sum(summaries.c.waste),
        sa.func.count().filter(summaries.c.is_unpriced),
    )
    query = sa.select(summaries.c.service, *sums).where(summaries.c.first_seen_ns >= since_ns)
    if service:
        query = query.where(summaries.c.service == service)
    found = (Spending(*row) for row in connection.execute(query.group_by(summaries.c.service)))
    spenders = [one for one in found if one.cost is not None or one.unpriced_runs]
    return sorted(spenders, key=lambda one: (-(one.waste or 0), -(one.cost or 0), one.service))
