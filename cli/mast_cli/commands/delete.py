"""`mast-monitor delete`. What to delete is an argument, never an option, so that no MAST_ variable can name it."""

from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mast_monitor.common.errors import UserError

_PATIENCE_SECONDS = 30


class Kind(StrEnum):
    RUN = "run"
    SERVICE = "service"


def delete(
    kind: Annotated[Kind, typer.Argument(help="What the names are.")],
    names: Annotated[list[str], typer.Argument(help="Run ids, or service names.")],
    data_dir: Annotated[Path | None, typer.Option(help="The folder of the store.", show_default="mast-data")] = None,
) -> None:
    """Delete runs, or all that a service sent, for good. It works while a collector is serving."""
    import sqlalchemy as sa

    from mast_collector.settings import StoreSettings
    from mast_collector.store.database import Database
    from mast_collector.store.deletion import Deleter

    unknown = []
    with closing(Database(StoreSettings(data_dir=data_dir) if data_dir else StoreSettings(), create=False)) as database:
        deleter = Deleter(database)
        try:
            for name in names:
                if kind is Kind.RUN and deleter.delete_run(name):
                    typer.echo(f"Deleted run {name!r}.")
                elif kind is Kind.SERVICE and (count := deleter.delete_service(name)) is not None:
                    typer.echo(f"Deleted service {name!r}. Runs and other traces: {count:,}.")
                else:
                    unknown.append(name)
            if not deleter.erase(_PATIENCE_SECONDS):
                raise UserError("a reader keeps the deleted text in the store's files; run this again when it is done")
        except sa.exc.OperationalError as error:
            raise UserError(f"the store is unavailable ({error.orig}); run this again to finish") from error
    if unknown:
        raise UserError(f"no such {kind}: {', '.join(map(repr, unknown))}")


def register(app: typer.Typer) -> None:
    app.command()(delete)
