"""Who is in the fleet, and who leads it."""

import sqlalchemy as sa

from mast_collector.store.tables.core import metadata

leases = sa.Table(
    "leases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),  # "leader", or a replica's own name
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("is_worker", sa.Boolean, nullable=False),
    sa.Column("expires", sa.DateTime(timezone=True), nullable=False),  # by the database's clock
)
