"""What each service has sent."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from mast_collector.store.database import Database
from mast_collector.store.tables.core import services


@dataclass(slots=True)
class Traffic:
    service: str
    last_seen_ns: int = 0
    spans: int = 0
    spans_in_runs: int = 0


def add_traffic(database: Database, connection: sa.Connection, traffic: Iterable[Traffic]) -> None:
    # Sorted, so that two writers take the rows' locks in one order.
    if rows := [asdict(one) for one in sorted(traffic, key=lambda one: one.service)]:
        insert = database.insert(services)
        summed = {name: services.c[name] + insert.excluded[name] for name in ("spans", "spans_in_runs")}
        changed = summed | {"last_seen_ns": insert.excluded.last_seen_ns}
        connection.execute(insert.on_conflict_do_update(index_elements=["service"], set_=changed), rows)


def recent_traffic(connection: sa.Connection, limit: int) -> list[Traffic]:
    query = sa.select(services).order_by(services.c.last_seen_ns.desc()).limit(limit)
    return [Traffic(*row) for row in connection.execute(query)]
