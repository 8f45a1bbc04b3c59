"""`mast-monitor move`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from mast_cli.terminal import counted, progress, show
from mast_monitor.common.errors import UserError


def move(
    database_url: Annotated[str, typer.Option(help="The empty PostgreSQL database: postgresql://user@host/name.")],
    data_dir: Annotated[Path, typer.Option(help="The folder of the SQLite store.")] = Path("mast-data"),
) -> None:
    """Move a SQLite store into PostgreSQL. The SQLite file stays where it is."""
    from pydantic import SecretStr
    from sqlalchemy.exc import DBAPIError

    from mast_collector.app import Collector
    from mast_collector.settings import CollectorSettings
    from mast_collector.store.claim import claim_store
    from mast_collector.store.database import Database
    from mast_collector.store.move import copy_store, count_rows

    old = CollectorSettings(data_dir=data_dir, database_url=None, nats_url=None, role="all")
    new = old.model_copy(update={"database_url": SecretStr(database_url)})
    with closing(Database(old, create=False)) as source, claim_store(old), claim_store(new):
        # A fleet takes its work from NATS, so it would never see spans that a killed collector left unanalysed.
        pipeline = Collector(old).pipeline
        pipeline.start()
        pipeline.stop()
        rows = count_rows(source)
        with closing(Database(new)) as target, progress("Moving", sum(rows.values())) as advance:
            try:
                copy_store(source, target, advance)
            except DBAPIError as error:
                raise UserError(f"nothing was moved: {error.orig}") from error
    show(f"Moved {counted(rows['spans'], 'span')} and their results. Set MAST_DATABASE_URL to serve them.")


def register(app: typer.Typer) -> None:
    app.command()(move)
